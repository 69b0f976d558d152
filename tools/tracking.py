"""Object tracking on labelled videos: every start, the presets, and local against global weights.

A case is a folder with `video.mp4` and `masks/00000.png`, ... Those named `davis-*` are averaged
by J and contour F; of those named `segtrack-*`, each one's wrong pixels are shown.
"""

from functools import partial
from pathlib import Path

from common import in_parallel
from scoring import Settings, cases, score_tracking, truths, with_held_out

GLOBAL: Settings = {"object_tracker.weights": "global"}
RUNS: dict[str, tuple[str, str, Settings]] = {
    "default": ("default", "mask", {}),
    "default, box": ("default", "box", {}),
    "default, point": ("default", "point", {}),
    "default, auto": ("default", "auto", {}),
    "default, global weights": ("default", "mask", GLOBAL),
    "default, no flow": (
        "default",
        "mask",
        {"object_tracker.shape": 0, "object_tracker.motion": 0},
    ),
    "learned": ("learned", "mask", {}),
    "learned, box": ("learned", "box", {}),
    "learned, point": ("learned", "point", {}),
    "paper": ("paper", "mask", {}),
    "paper, global weights": ("paper", "mask", GLOBAL),
}


def score(case: Path, preset: str, start: str, settings: Settings) -> dict[str, float]:
    masks, contours = list(truths(case / "masks")), case.name.startswith("davis-")
    return score_tracking(case / "video.mp4", masks, preset, start, settings, contours)


def measure(data: Path, name: str) -> dict[str, float]:
    preset, start, settings = RUNS[name]
    davis = cases(data, "objects/davis-*")
    segtrack = cases(data, "objects/segtrack-*") if start == "mask" else []
    run = partial(score, preset=preset, start=start, settings=settings)
    scores = in_parallel(run, davis + segtrack)
    row: dict[str, float] = {}
    for title, key in (("J", "j"), ("contour F", "contour_f")):
        row |= with_held_out(title, [each[key] for each in scores[: len(davis)]])
    for case, each in zip(segtrack, scores[len(davis) :], strict=True):
        row[case.name.removeprefix("segtrack-")] = round(each["wrong_pixels"])
    return row
