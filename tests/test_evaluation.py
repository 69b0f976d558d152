import json

import cv2
import numpy as np
import pytest
from helpers import cli
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from streamseg import StreamsegError
from streamseg.evaluation.boundaries import boundary_tally
from streamseg.evaluation.folders import score_folders
from streamseg.evaluation.scores import RegionScores


def halves(split, size=200):
    return np.tile(1 + (np.arange(size) >= split), (size, 1)).astype(np.uint8)


def scored(found, truths):
    scores = RegionScores(boundaries=False)
    for labels, truth in zip(found, truths, strict=True):
        scores.add(labels, {"": truth})
    return scores


def test_vpr_by_its_formula():
    vpr = scored([np.array([[1, 1, 2, 2, 2, 2, 3, 9]])], [np.array([[1, 1, 1, 1, 2, 2, 2, 0]])]).vpr
    assert (vpr.precision, vpr.recall) == ((5 - 4) / (7 - 4), (4 - 2) / (7 - 2))


def test_trivial_answers_score_nothing():
    truth = halves(8, 20)
    assert scored([np.ones_like(truth)], [truth]).vpr.f == 0
    assert scored([np.arange(400).reshape(20, 20)], [truth]).vpr.f == 0


@given(st.permutations(range(1, 6)), st.integers(0, 99))
def test_renaming_ids_changes_nothing(names, seed):
    truth = np.random.default_rng(seed).integers(1, 6, (3, 9, 9))
    assert scored(np.array([0, *names])[truth], truth).vpr.f == 1


def test_flicker_counts_only_changes_away_from_true_borders():
    truth = halves(100)
    assert scored([truth, halves(103)], [truth, truth]).flicker == 0
    assert scored([truth, halves(113)], [truth, truth]).flicker == 10 / 193
    assert scored([truth, 3 - truth], [truth, truth]).flicker == 1


def test_boundaries_match_one_to_one_within_the_tolerance():
    assert boundary_tally(halves(102), [halves(100)]).f == 1
    assert boundary_tally(halves(103), [halves(100)]).f == 0
    doubled = boundary_tally(halves(99) + halves(102), [halves(100)])
    assert (doubled.precision, doubled.recall) == (0.5, 1)
    two = boundary_tally(halves(100), [halves(100), halves(30)])
    assert (two.precision, two.recall) == (1, 0.5)


def save(path, labels):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(path, labels)


def test_the_command_reads_palette_and_colour_truth(tmp_path):
    for index in range(3):
        save(tmp_path / f"found/{index:05d}.png", halves(90).astype(np.uint16) * 300)
    save(tmp_path / "truth/a/00000.png", np.dstack([halves(90), halves(90) * 0, halves(90) * 0]))
    palette = Image.fromarray(halves(90))
    palette.putpalette([0, 0, 0, 9, 9, 9, 9, 9, 9])
    (tmp_path / "truth/b").mkdir()
    for index in range(2):
        palette.save(tmp_path / f"truth/b/{index:05d}.png")
    report = json.loads(cli("evaluate", tmp_path / "found", tmp_path / "truth", "--json").stdout)
    assert (report["frames"], report["vpr"]["f"], report["bpr"]["f"]) == (2, 1, 1)
    assert "flicker  0.0000" in cli("evaluate", tmp_path / "found", tmp_path / "truth").stdout


def test_one_image_is_scored_against_each_annotator(tmp_path):
    save(tmp_path / "found/frame.png", halves(100))
    save(tmp_path / "truth/0.png", halves(100))
    save(tmp_path / "truth/1.png", halves(30))
    assert score_folders(tmp_path / "found", tmp_path / "truth")["bpr"]["recall"] == 0.5


def test_missing_frames_and_wrong_sizes_are_errors(tmp_path):
    save(tmp_path / "found/0.png", halves(5, 10))
    save(tmp_path / "truth/0.png", halves(5, 12))
    with pytest.raises(StreamsegError, match=r"10x10.*12x12"):
        score_folders(tmp_path / "found", tmp_path / "truth")
    save(tmp_path / "truth/1.png", halves(5, 12))
    with pytest.raises(StreamsegError, match="no labels for 1 of"):
        score_folders(tmp_path / "found", tmp_path / "truth")
