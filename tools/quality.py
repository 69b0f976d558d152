"""Region quality on labelled data, at the default granularity and over a sweep (ODS, OSS).

A set is a folder of cases. A case holds `video.mp4` and `labels/00000.png`, ..., or one
`frame.jpg` and `labels/` with an image per annotator.
"""

import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import partial, reduce
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated

import typer

import streamseg
from streamseg.evaluation.scores import RegionScores
from streamseg.evaluation.volumes import Tally
from streamseg.media.images import list_images, read_labels

DEFAULT = 0.5
SWEEP = (0.2, 0.3, 0.4, DEFAULT, 0.6, 0.7, 0.8)


def score(case: Path, preset: str, settings: dict[str, str], granularity: float) -> RegionScores:
    video, truths = case / "video.mp4", list_images(case / "labels")
    source = video if video.exists() else case / "frame.jpg"
    scores = RegionScores(boundaries=source != video)
    by_index = {int(path.stem): path for path in truths}
    for result in streamseg.segment(
        source, preset, processes=False, granularity=granularity, settings=settings
    ):
        if source != video:
            scores.add(result.labels, {path.stem: read_labels(path) for path in truths})
        elif result.index in by_index:
            scores.add(result.labels, {"truth": read_labels(by_index[result.index])})
    return scores


def report_videos(cases: list[Path], scores: dict[float, list[RegionScores]]) -> None:
    for case, each in zip(cases, scores[DEFAULT], strict=True):
        vpr = each.vpr
        print(
            f"{case.name:20} VPR F {vpr.f:.3f}  P {vpr.precision:.3f}  R {vpr.recall:.3f}"
            f"  flicker {each.flicker or 0:.4f}"
        )
    f = {granularity: [each.vpr.f for each in row] for granularity, row in scores.items()}
    flicker = statistics.mean(each.flicker or 0 for each in scores[DEFAULT])
    print(f"{'mean':20} VPR F {statistics.mean(f[DEFAULT]):.3f}  flicker {flicker:.4f}")
    if len(scores) > 1:
        best = max(f, key=lambda granularity: sum(f[granularity]))
        oss = statistics.mean(map(max, zip(*f.values(), strict=True)))
        print(f"VPR ODS {statistics.mean(f[best]):.3f} at granularity {best}, OSS {oss:.3f}")


def report_stills(scores: dict[float, list[RegionScores]]) -> None:
    tallies = {granularity: [each.bpr for each in row] for granularity, row in scores.items()}
    totals = {granularity: reduce(Tally.plus, row) for granularity, row in tallies.items()}
    total = totals[DEFAULT]
    print(f"BPR F {total.f:.3f}  P {total.precision:.3f}  R {total.recall:.3f}")
    if len(scores) > 1:
        best = max(totals, key=lambda granularity: totals[granularity].f)
        each_best = (max(case, key=lambda t: t.f) for case in zip(*tallies.values(), strict=True))
        oss = reduce(Tally.plus, each_best).f
        print(f"BPR ODS {totals[best].f:.3f} at granularity {best}, OSS {oss:.3f}")


def main(
    sets: list[Path],
    preset: str = "default",
    sweep: bool = True,
    settings: Annotated[list[str] | None, typer.Option("--set", metavar="NODE.KEY=VALUE")] = None,
) -> None:
    """Score every case in each of SETS."""
    overrides = dict(setting.split("=", 1) for setting in settings or ())
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for folder in sets:
            cases = sorted(path.parent for path in folder.glob("*/labels"))
            run = partial(score, preset=preset, settings=overrides)
            scores = {
                granularity: list(pool.map(partial(run, granularity=granularity), cases))
                for granularity in (SWEEP if sweep else (DEFAULT,))
            }
            if (cases[0] / "video.mp4").exists():
                report_videos(cases, scores)
            else:
                report_stills(scores)


if __name__ == "__main__":
    typer.run(main)
