"""Region quality on labelled data: presets, ablations, a sweep of granularity, and free space.

The data folder holds `scenes/*` (`video.mp4` and `labels/00000.png`, ...), `stills/*` (`frame.jpg`
and `labels/` with an image per annotator) and `objects/davis-*` (`video.mp4` and `masks/`).
"""

import statistics
import subprocess
import tempfile
from collections.abc import Iterable
from functools import partial, reduce
from pathlib import Path

import cv2
import numpy as np
import typer
from common import STREAMSEG, Figures, footage, in_parallel

import streamseg
from streamseg.evaluation.objects import jaccard
from streamseg.evaluation.scores import RegionScores
from streamseg.evaluation.volumes import Tally
from streamseg.regions.enhancement import enhance_densely
from streamseg.regions.low_rank import decompose
from streamseg.sources.images import list_images, read_labels
from streamseg.vision.description import Describer
from streamseg.vision.scaling import reduced_shape, shrink
from streamseg.vision.superpixels import slic

SWEEP = (0.3, 0.4, 0.5, 0.6, 0.7)
ROAD = 4  # in CamVid's labels
RUNS: dict[str, tuple[str, dict[str, object]]] = {
    "default": ("default", {}),
    "learned": ("learned", {}),
    "paper": ("paper", {}),
    "default, no LRD affinity": ("default", {"ncut.affinity": False}),
    "default, one LRD iteration": ("default", {"lrd.iterations": 1}),
    "default, no enhancement": ("default", {"lrd.strength": 0}),
    "default, no flow": ("default", {"features.flow": False}),
    "default, clips as when live": ("default", {"clip_buffer.max_wait_ms": 45}),
    "learned, clips as when live": ("learned", {"clip_buffer.max_wait_ms": 25}),
}


def score(case: Path, preset: str, settings: dict[str, object]) -> RegionScores:
    video, truths = case / "video.mp4", list_images(case / "labels")
    source = video if video.exists() else case / "frame.jpg"
    scores = RegionScores(boundaries=source != video)
    by_index = {int(path.stem): path for path in truths}
    for result in streamseg.segment(source, preset, processes=False, settings=settings):
        if source != video:
            scores.add(result.labels, {path.stem: read_labels(path) for path in truths})
        elif result.index in by_index:
            scores.add(result.labels, {"truth": read_labels(by_index[result.index])})
    return scores


def follow_ids(case: Path, preset: str, settings: dict[str, object]) -> tuple[float, float]:
    """J of the ids that lie mostly inside the first mask, and the mean number of regions."""
    results = streamseg.segment(case / "video.mp4", preset, processes=False, settings=settings)
    scores, counts, chosen = [], [], None
    for result, path in zip(results, list_images(case / "masks"), strict=True):
        labels, truth = result.labels, read_labels(path) > 0
        if chosen is None:
            inside, whole = (
                np.bincount(x, minlength=1 << 16) for x in (labels[truth], labels.ravel())
            )
            chosen = inside > whole / 2
        scores.append(jaccard(chosen.take(labels), truth))
        counts.append(len(result.regions))
    return statistics.mean(scores[1:-1]), statistics.mean(counts)


def score_set(folder: Path, preset: str, settings: dict[str, object]) -> list[RegionScores]:
    cases = sorted(path.parent for path in folder.glob("*/labels"))
    return in_parallel(partial(score, preset=preset, settings=settings), cases)


def total(tallies: Iterable[Tally]) -> float:
    return reduce(Tally.plus, tallies).f


def measure(data: Path, names: Iterable[str] = RUNS) -> Figures:
    figures: Figures = {}
    for name in names:
        preset, settings = RUNS[name]
        scenes = score_set(data / "scenes", preset, settings)
        row = {
            "VPR F": statistics.mean(each.vpr.f for each in scenes),
            "flicker": statistics.mean(each.flicker or 0 for each in scenes),
            "BPR F": total(each.bpr for each in score_set(data / "stills", preset, settings)),
        }
        if name != "paper":
            follow = partial(follow_ids, preset=preset, settings=settings)
            j, regions = np.mean(in_parallel(follow, sorted(data.glob("objects/davis-*"))), axis=0)
            row |= {"DAVIS J": float(j), "regions": round(float(regions), 1)}
        figures[name] = row
        print(name, row, [round(each.vpr.f, 3) for each in scenes], flush=True)
    return figures


def sweep(data: Path, preset: str = "default") -> Figures:
    """ODS takes one granularity for the whole set, OSS the best one for each case."""
    runs = [{"ncut.granularity": granularity} for granularity in SWEEP]
    vpr = np.array(
        [[s.vpr.f for s in score_set(data / "scenes", preset, dict(run))] for run in runs]
    )
    bpr = [[s.bpr for s in score_set(data / "stills", preset, dict(run))] for run in runs]
    best = (max(case, key=lambda tally: tally.f) for case in zip(*bpr, strict=True))
    row = {
        "VPR ODS": float(vpr.mean(axis=1).max()),
        "VPR OSS": float(vpr.max(axis=0).mean()),
        "BPR ODS": max(map(total, bpr)),
        "BPR OSS": total(best),
    }
    print(preset, row, flush=True)
    return {preset: row}


def free_space(data: Path) -> Figures:
    case = data / "scenes/camvid"
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["run", "free_space", f"--set=source.uri={case}/video.mp4", "--labels", folder]
        subprocess.run([*STREAMSEG, *arguments], check=True, capture_output=True)
        pairs = zip(list_images(Path(folder)), list_images(case / "labels"), strict=True)
        scores = [jaccard(read_labels(ours) > 0, read_labels(true) == ROAD) for ours, true in pairs]
    print("free space, IoU with road", statistics.mean(scores), flush=True)
    return {"CamVid": {"IoU with road": statistics.mean(scores)}}


def convergence(video: Path) -> Figures:
    """The solver's iterations on the paper's clips; the paper claims 16 without W and 5 with it."""
    describer, described = Describer(), []
    for index, image in enumerate(footage(video, 30)):
        small = shrink(image, reduced_shape(image.shape, 57_600))
        lab = cv2.cvtColor(small, cv2.COLOR_BGR2Lab)
        described.append(describer.describe(small, lab, slic(lab, 200, 8.0), index / 30)[0])
    clips = [np.concatenate(described[first : first + 3]) for first in range(0, 27, 3)]

    def iterations(strength: float, tolerance: float) -> float:
        solve = partial(decompose, rank=30, sparsity=0.7, tolerance=tolerance, max_iterations=500)
        inputs = (enhance_densely(rows, strength, 0.7).astype(float).T for rows in clips)
        return round(statistics.mean(solve(x).iterations for x in inputs), 1)

    return {
        name: {f"to {limit:g}": iterations(strength, limit) for limit in (1e-3, 1e-8)}
        for name, strength in (("no enhancement", 0.0), ("enhanced", 0.2))
    }


def main(data: Path, run: list[str] | None = None) -> None:
    """Score the sets in DATA: only the named runs, or else everything."""
    measure(data, run or RUNS)
    if not run:
        sweep(data)
        free_space(data)


if __name__ == "__main__":
    typer.run(main)
