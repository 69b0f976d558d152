"""Scores the shipped free_space graph on CamVid's stills and its drive."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import STREAMSEG, in_parallel
from PIL import Image

from streamseg.ground.finder import ground_ends

UNLABELLED, ROAD, PAVEMENT, ROAD_USERS = 0, 4, 5, (9, 10, 11)
SLACK = 10  # rows
SETS = {
    "stills": "roads/*",
    "stills, by day": "roads/0006R0*",
    "stills, at dusk": "roads/0001TP*",
    "drive": "scenes/camvid",
}


def _frames(case: Path) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The free pixels and the true classes."""
    is_still = (case / "frame.jpg").exists()
    source = case / ("frame.jpg" if is_still else "video.mp4")
    truths = [case / "labels.png"] if is_still else sorted(case.glob("labels/*.png"))
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["run", "free_space", f"--set=source.uri={source}", "--labels", folder]
        subprocess.run([*STREAMSEG, *arguments], check=True, capture_output=True)
        for found, truth in zip(sorted(Path(folder).glob("*.png")), truths, strict=True):
            yield np.array(Image.open(found)) > 0, np.array(Image.open(truth))


def tally(free: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Pixels in both and in either; columns that meet a road user, and those that run past it.

    The last count lets the ground run on over what is unlabelled, so that a bonnet does not end it.
    """
    road, labelled = truth == ROAD, truth != UNLABELLED
    stops = np.array(ground_ends(np.isin(truth, (UNLABELLED, ROAD, PAVEMENT))))
    meets = (stops > 0) & np.isin(truth[stops - 1, np.arange(len(stops))], ROAD_USERS)
    overruns = [
        (stops - ground_ends(each) > SLACK)[meets].sum() for each in (free, free | ~labelled)
    ]
    return np.array([(free & road).sum(), ((free | road) & labelled).sum(), meets.sum(), *overruns])


def _tally_case(case: Path) -> np.ndarray:
    return np.sum([tally(free, truth) for free, truth in _frames(case)], axis=0)


def measure(data: Path, row: str) -> dict[str, float]:
    tallies = in_parallel(_tally_case, sorted(data.glob(SETS[row])))
    both, either, meets, past, past_bonnet = np.sum(tallies, axis=0).tolist()
    return {
        "road IoU": both / either,
        "overrun": past / meets,
        "over the bonnet": past_bonnet / meets,
    }
