"""Scores on generated scenes stay at the baseline, which `python tools/baseline.py` rewrites."""

import baseline
import pytest


@pytest.mark.parametrize("row", baseline.ROWS)
@pytest.mark.parametrize("measure", [baseline.regions, baseline.objects])
def test_no_score_falls_below_the_baseline(request, measure, row):
    if "learned" in row:
        request.getfixturevalue("network")
    assert baseline.regressions(row, measure(row, {})) == {}


def test_the_baseline_notices_a_missing_stage():
    scores = baseline.regions("default, colour", {"ncut.affinity": False})
    assert "VPR F" in baseline.regressions("default, colour", scores)
