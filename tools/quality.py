"""Region quality on labelled data: presets, ablations, a sweep of granularity, and free space.

The data folder holds `scenes/*` (`video.mp4` and `labels/00000.png`, ...), `stills/*` and `bsds/*`
(`frame.jpg` and `labels/` with an image per annotator) and `objects/davis-*` (with `masks/`).
"""

import statistics
from collections.abc import Callable, Iterable
from functools import cache, partial, reduce
from pathlib import Path

import cv2
import numpy as np
from common import Figures, Score, footage, in_parallel
from scoring import Settings, cases, score_regions, truths, with_held_out

import streamseg
from streamseg.evaluation.boundaries import boundary_points, match_boundaries
from streamseg.evaluation.objects import jaccard
from streamseg.evaluation.volumes import Tally
from streamseg.regions.enhancement import enhance_densely
from streamseg.regions.low_rank import decompose
from streamseg.sources.images import list_images
from streamseg.vision.description import Describer
from streamseg.vision.scaling import reduced_shape, shrink
from streamseg.vision.superpixels import slic

SWEEP = (0.3, 0.4, 0.5, 0.6, 0.7)
ROAD = 4  # in CamVid's labels
LIVE: Settings = {
    "source.live": True,
    "source.speed": 0.4,
}  # slowly, so that hardly a frame is dropped
RUNS: dict[str, tuple[str, Settings]] = {
    "default": ("default", {}),
    "learned": ("learned", {}),
    "paper": ("paper", {}),
    "default, plain histograms for the solver": ("default", {"lrd.iterations": 0}),
    "default, no affinity": ("default", {"ncut.affinity": False}),
    "default, one LRD iteration": ("default", {"lrd.iterations": 1}),
    "default, no enhancement": ("default", {"lrd.strength": 0}),
    "default, no Ncut": ("default", {"ncut.parts": 10**6}),
    "default, no flow": ("default", {"features.flow": False}),
    "default, every frame a keyframe": ("default", {"source.key_ms": 0}),
    "default, live": ("default", LIVE),
    "learned, live": ("learned", LIVE),
}


def results_of(
    case: Path, labels: str, preset: str, settings: Settings
) -> Iterable[streamseg.Result]:
    """One for each of the case's true frames. Live, the last result stands for a dropped frame."""
    results = streamseg.segment(case / "video.mp4", preset, processes=False, settings=settings)
    if "source.live" not in settings:
        return results
    given = list(results)
    indexes = np.arange(len(list_images(case / labels)))
    latest = np.searchsorted([each.index for each in given], indexes, "right") - 1
    return [given[max(0, place)] for place in latest]


def score_scene(case: Path, preset: str, settings: Settings) -> tuple[float, float]:
    """VPR F and flicker."""
    results = results_of(case, "labels", preset, settings)
    scores = score_regions(results, truths(case / "labels"))
    return scores.vpr.f, scores.flicker or 0


@cache
def true_boundaries(case: Path) -> list[np.ndarray]:
    """Kept from row to row: thinning them takes longer than segmenting the photograph."""
    return [boundary_points(truth).astype(np.int16) for truth in truths(case / "labels")]


def score_still(case: Path, preset: str, settings: Settings) -> Tally:
    (result,) = streamseg.segment(case / "frame.jpg", preset, processes=False, settings=settings)
    return match_boundaries(result.labels, true_boundaries(case))


def follow_ids(case: Path, preset: str, settings: Settings) -> tuple[float, float]:
    """J of the ids that lie mostly inside the first mask, and the mean number of regions."""
    results = results_of(case, "masks", preset, settings)
    scores, counts, chosen = [], [], None
    for result, mask in zip(results, truths(case / "masks"), strict=True):
        labels, truth = result.labels, mask > 0
        if chosen is None:
            inside, whole = (
                np.bincount(x, minlength=1 << 16) for x in (labels[truth], labels.ravel())
            )
            chosen = inside > whole / 2
        scores.append(jaccard(chosen.take(labels), truth))
        counts.append(len(result.regions))
    return statistics.mean(scores[1:-1]), statistics.mean(counts)


def over(
    score: Callable[..., Score], data: Path, pattern: str, preset: str, settings: Settings
) -> list[Score]:
    return in_parallel(partial(score, preset=preset, settings=settings), cases(data, pattern))


def total(tallies: Iterable[Tally]) -> float:
    return reduce(Tally.plus, tallies).f


def count_regions(case: Path, preset: str, settings: Settings) -> float:
    results = streamseg.segment(case / "video.mp4", preset, False, max_frames=24, settings=settings)
    return statistics.mean(len(result.regions) for result in results)


def matched(data: Path, settings: Settings) -> Settings:
    """With the granularity that gives as many regions as the default has, on DAVIS's first frames.

    Leaving a part out makes regions coarser or finer, which alone would move every score.
    """

    def count(settings: Settings) -> float:
        return statistics.mean(over(count_regions, data, "objects/davis-*", "default", settings))

    wanted, granularity = count({}), 0.5
    for _ in range(2):  # the count grows about e times for each fifth of the range
        ratio = wanted / count(settings | {"ncut.granularity": granularity})
        granularity = float(np.clip(granularity + np.log(ratio) / 5, 0, 1))
    return settings | {"ncut.granularity": granularity}


def measure(data: Path, name: str) -> dict[str, float]:
    run = RUNS[name]
    is_live = run[1] is LIVE
    if name.startswith("default, ") and not (is_live or "keyframe" in name):
        run = "default", matched(data, run[1])
    vpr, flicker = zip(*over(score_scene, data, "scenes/*", *run), strict=True)
    row = with_held_out("VPR F", vpr) | with_held_out("flicker", flicker)
    for title, pattern in () if is_live else (("BPR F", "stills/*"), ("BSDS BPR F", "bsds/*")):
        row |= with_held_out(title, over(score_still, data, pattern, *run), total)
    if name != "paper":
        j, regions = zip(*over(follow_ids, data, "objects/davis-*", *run), strict=True)
        row |= with_held_out("DAVIS J", j) | {"regions": round(statistics.mean(regions), 1)}
    return row


def sweep(data: Path, preset: str) -> dict[str, float]:
    """ODS takes one granularity for the whole set, OSS the best one for each case."""
    runs: list[Settings] = [{"ncut.granularity": granularity} for granularity in SWEEP]
    vpr = np.array([over(score_scene, data, "scenes/*", preset, run) for run in runs])[..., 0]
    bpr = [over(score_still, data, "stills/*", preset, run) for run in runs]
    best = (max(case, key=lambda tally: tally.f) for case in zip(*bpr, strict=True))
    return {
        "VPR ODS": float(vpr.mean(axis=1).max()),
        "VPR OSS": float(vpr.max(axis=0).mean()),
        "BPR ODS": max(map(total, bpr)),
        "BPR OSS": total(best),
    }


def convergence(video: Path) -> Figures:
    """The solver's iterations on the paper's clips; the paper claims 16 without W and 5 with it."""
    describer, described = Describer(), []
    for index, image in enumerate(footage(video, 30)):
        small = shrink(image, reduced_shape(image.shape, 57_600))
        lab = cv2.cvtColor(small, cv2.COLOR_BGR2Lab)
        describer.follow(small, lab, index / 30)
        described.append(describer.describe(slic(lab, 200, 8.0))[0])
    clips = [np.concatenate(described[first : first + 3]) for first in range(0, 27, 3)]

    def iterations(strength: float, tolerance: float) -> float:
        solve = partial(decompose, rank=30, sparsity=0.7, tolerance=tolerance, max_iterations=500)
        inputs = (enhance_densely(rows, strength, 0.7).astype(float).T for rows in clips)
        return round(statistics.mean(solve(x).iterations for x in inputs), 1)

    return {
        name: {f"to {limit:g}": iterations(strength, limit) for limit in (1e-3, 1e-8)}
        for name, strength in (("no enhancement", 0.0), ("enhanced", 0.2))
    }
