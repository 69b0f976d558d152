"""Whether objects can be trusted: a late detector, strays and held, and what confidence means.

A crowd is a folder `crowds/mots-*` with `video.mp4` and `masks/00000.png`, ..., in which each
person keeps an id and 255 is not scored.
"""

import contextlib
import itertools
import statistics
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from common import in_parallel
from scoring import cases, truths

import streamseg
from streamseg.evaluation.identities import VOID, IdentityScore, Overlaps
from streamseg.sources.frames import Decoded
from streamseg.sources.video_file import VideoFile

CROWDS, DAVIS = "crowds/mots-*", "objects/davis-*"
DETECTORS = {
    "boxes": ("default", False),
    "masks": ("default", True),
    "learned, boxes": ("learned", False),
    "learned, masks": ("learned", True),
}
PRESETS = ["default", "learned"]
CALIBRATED = {
    f"{preset}, {name}": (preset, pattern)
    for preset in PRESETS
    for name, pattern in (("MOTS", CROWDS), ("DAVIS", DAVIS))
}
DETECT_EVERY, DETECT_DELAY = 10, 8  # frames
START_EVERY, FOLLOW_FOR = 200, 300
ON_ITS_THING = 0.25  # of a mask
BINS = (0, 0.5, 0.7, 0.9, 1)


class Followed(NamedTuple):
    confidences: list[float]  # of every reported mask
    are_right: list[bool]
    are_held: list[bool]  # for every true sighting of those that were started


def labelled(case: Path) -> Iterator[tuple[Decoded, np.ndarray]]:
    with contextlib.closing(VideoFile(case / "video.mp4", 30)) as file:
        frames = (frame for frame in file if isinstance(frame, Decoded))
        for frame, truth in zip(frames, truths(case / "masks"), strict=True):
            yield frame, truth if case.match(CROWDS) else (truth > 0).view(np.uint8)


def people(truth: np.ndarray) -> list[int]:
    return [each for each in np.unique(truth).tolist() if each not in (0, VOID)]


def detect(truth: np.ndarray, with_masks: bool, seed: int) -> list[streamseg.Detection]:
    masks = [truth == each for each in np.random.default_rng(seed).permutation(people(truth))]
    return [
        streamseg.Detection(cv2.boundingRect(m.view(np.uint8)), mask=m if with_masks else None)
        for m in masks
    ]


def score_late_detector(case: Path, preset: str, with_masks: bool) -> float:
    score = IdentityScore()
    with streamseg.Tracker(preset=preset) as tracker:
        for index, (frame, truth) in enumerate(labelled(case)):
            (result,) = tracker.push(frame.image, frame.time)
            score.add(*Overlaps.of(result.labels, truth)[:3])
            if index % DETECT_EVERY == 0:
                detections = detect(truth, with_masks, index)
            if index % DETECT_EVERY == DETECT_DELAY:
                tracker.update(detections, index=index - DETECT_DELAY)
    return score.idf1


def follow(clip: tuple[Path, int], preset: str) -> Followed:
    """Everyone in view in a case's frame, from the true mask. That frame is not scored."""
    frames = itertools.islice(labelled(clip[0]), clip[1], clip[1] + FOLLOW_FOR)
    (frame, truth), followed = next(frames), Followed([], [], [])
    if not (started := people(truth)):
        return followed
    with streamseg.Tracker(np.where(truth == VOID, 0, truth), preset) as tracker:
        tracker.push(frame.image, frame.time)
        for frame, truth in frames:
            (result,) = tracker.push(frame.image, frame.time)
            found, true, ious, shares = Overlaps.of(result.labels, truth)
            own = {n: (found.index(n), true.index(n)) for n in set(found) & set(true)}
            followed.confidences.extend(result.objects[n].confidence for n in found)
            followed.are_right.extend(n in own and shares[own[n]] >= ON_ITS_THING for n in found)
            followed.are_held.extend(n in own and ious[own[n]] > 0.5 for n in true if n in started)
    return followed


@cache  # strays and calibration read the same runs
def follow_all(data: Path, pattern: str, preset: str) -> dict[str, Followed]:
    clips = [
        (case, start)
        for case in cases(data, pattern)
        for start in range(0, len(list((case / "masks").glob("*.png"))), START_EVERY)
    ]
    videos = {case.name: Followed([], [], []) for case, _ in clips}
    for (case, _), run in zip(
        clips, in_parallel(partial(follow, preset=preset), clips), strict=True
    ):
        videos[case.name].confidences.extend(run.confidences)
        videos[case.name].are_right.extend(run.are_right)
        videos[case.name].are_held.extend(run.are_held)
    return videos


def with_mean(title: str, scores: dict[str, float]) -> dict[str, float]:
    each = {f"{title}, {name}": score for name, score in scores.items()}
    return {title: statistics.mean(scores.values()), **each}


def late_detector(data: Path, name: str) -> dict[str, float]:
    (preset, with_masks), videos = DETECTORS[name], cases(data, CROWDS)
    scores = in_parallel(partial(score_late_detector, preset=preset, with_masks=with_masks), videos)
    return with_mean("IDF1", {case.name: score for case, score in zip(videos, scores, strict=True)})


def strays(data: Path, preset: str) -> dict[str, float]:
    videos = follow_all(data, CROWDS, preset).items()
    astray = {name: 1 - float(np.mean(each.are_right or [True])) for name, each in videos}
    held = {name: float(np.mean(each.are_held)) for name, each in videos}
    return with_mean("strays", astray) | with_mean("held", held)


def calibration(data: Path, name: str) -> dict[str, float]:
    """For each bin of confidence: the share of its masks that are right, and their number."""
    preset, pattern = CALIBRATED[name]
    videos = follow_all(data, pattern, preset).values()
    bins = np.digitize([value for each in videos for value in each.confidences], BINS[1:-1])
    are_right = np.array([value for each in videos for value in each.are_right])
    shares, counts = {}, {}
    for number, (low, high) in enumerate(itertools.pairwise(BINS)):
        if (inside := bins == number).any():
            shares[f"{low} to {high}"] = float(are_right[inside].mean())
            counts[f"masks, {low} to {high}"] = float(inside.sum())
    return shares | counts
