"""Slow nodes answer late. On a file they are waited for; live they hold nothing up."""

import numpy as np
import pytest

from streamseg.api.session import Session

TABLES = {
    "source": {},
    "seer": {"type": "slow_nodes:Seer", "inputs": ["source"]},
    "listener": {"type": "slow_nodes:Listener", "inputs": ["source", "seer", "adviser"]},
    "adviser": {"type": "slow_nodes:Adviser", "inputs": ["listener"]},
    "sink": {"inputs": ["source", "listener"]},
}


def blank(count, rows=64):
    return [np.zeros((rows, 64, 3), np.uint8)] * count


def news(results):
    return [result.extras["news"] for result in results]


@pytest.mark.parametrize("processes", [True, False])
def test_an_answer_comes_just_before_the_next_frame(processes):
    results = Session(TABLES, blank(6), {}, {"seer.jitter": 0.05}, processes).results()
    assert news(results) == [
        [],
        [["Sighting", 0, 0, 1], ["Hint", 0, 0, 0]],
        [["Hint", 0, 1, 2]],
        [["Hint", 0, 2, 3]],
        [["Sighting", 0, 3, 2], ["Hint", 0, 3, 4]],
        [["Hint", 0, 4, 6]],
    ]
