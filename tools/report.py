"""Runs the benchmarks, and writes their tables and the plot into the manual and the README."""

import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import assisting
import compare
import cv2
import driving
import latency
import many_cameras
import quality
import speed
import tables
import watching
from common import STREAMSEG, Figures, footage
from matplotlib.figure import Figure

from streamseg import StreamsegError

DOCS = tables.PAGE.parent
SPEED_CASES = ("bear", "car-turn", "hike", "soccerball")  # from a large object to a small one
# Peers that are not run here, as the page explains: their quality, and their speed as a multiple
# of the peer that is.
OTHER_REGION_PEERS = {"video_segment": (6.2, 0.64), "StreamGBH": (0.47, 0.47)}
OTHER_OBJECT_PEERS = {"BVS": (0.92, 0.709), "ObjectFlow": (0.0028, 0.732)}


def plot() -> None:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    panels = (
        ("Regions", "region", "x recipe", "VPR F", OTHER_REGION_PEERS, "the scikit-image recipe"),
        ("Objects", "object", "x GrabCut", "J", OTHER_OBJECT_PEERS, "GrabCut"),
    )
    for axes, (title, kind, ratio, score, peers, unit) in zip(
        figure.subplots(1, 2), panels, strict=True
    ):
        speeds, scores = tables.read(f"{kind} speed"), tables.read(f"{kind} quality")
        ours = {
            name: (speeds[name][ratio], scores[name][score])
            for name in ("default", "learned", "paper")
        }
        for points, colour, label in ((ours, "tab:blue", "streamseg"), (peers, "grey", "peers")):
            axes.scatter(*zip(*points.values(), strict=True), color=colour, label=label)
            for name, place in points.items():
                axes.annotate(name, place, (0, 6), textcoords="offset points", ha="center")
        axes.set(title=title, xscale="log", xlabel=f"speed, times that of {unit}", ylabel=score)
        axes.margins(0.15)
        axes.legend(loc="upper left")
    figure.savefig(DOCS / "benchmarks.png", dpi=90)


def demo_picture(folder: Path) -> None:
    """The README's picture: three frames of what `streamseg demo` writes."""
    subprocess.run([*STREAMSEG, "demo"], cwd=folder, check=True)
    frames = footage(folder / "streamseg-demo.mp4")[10::70]
    strip = cv2.resize(cv2.hconcat(frames), None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA)
    cv2.imwrite(DOCS / "demo.jpg", strip)


def main(
    data: Path,
    part: list[str] | None = None,
    row: list[str] | None = None,
    gsoc: Path | None = None,
) -> None:
    """Measure on DATA: every part of the page, the named ones, or only some rows of scores.

    --gsoc names a virtual environment with opencv-contrib-python-headless; else one is made.
    """
    video = data / "clips/dashcam-highway.mp4"
    people = data / "clips/surveillance-people.mp4"
    cases = [data / f"objects/davis-{name}" for name in SPEED_CASES]
    with tempfile.TemporaryDirectory() as folder:
        bench = cache(lambda: speed.Bench(video, Path(folder), frames=600))
        # Timings compare only within one run, so these tables are measured whole.
        whole: dict[str, Callable[[], Figures]] = {
            "convergence": lambda: quality.convergence(video),
            "region speed": lambda: speed.regions(bench()),
            "object speed": lambda: speed.objects(bench(), cases),
            "crowd speed": lambda: speed.crowd(bench(), data / "crowds/mots-0002", Path(folder)),
            "watch speed": lambda: watching.speed(bench(), data, Path(folder), gsoc),
            "model speed": lambda: assisting.speed(data),
            "live models": lambda: assisting.live(data, Path(folder)),
            "sinks": lambda: speed.sinks(bench()),
            "interfaces": lambda: speed.interfaces(bench(), people),
            "scaling": lambda: speed.scaling(bench()),
            "live": lambda: latency.measure(video),
            "many cameras": lambda: many_cameras.crowd(people, Path(folder)),
            "stillness": lambda: many_cameras.stillness(people, Path(folder)),
            "ranges": lambda: driving.measure("ranges"),
            "robot": lambda: driving.measure("robot"),
            "scan rate": lambda: driving.measure("rate"),
        }
        known = [*compare.SCORED, *([] if row else [*whole, "pictures", "readme"])]
        parts = part or known
        if unknown := [name for name in parts if name not in known]:
            raise StreamsegError(f"--part {unknown[0]!r} is not one of: {'; '.join(known)}")
        scored = [name for name in parts if name in compare.SCORED]
        for table, name, scores in compare.measure(data, scored, row):
            print(table, name, scores, sep=" | ", flush=True)
            tables.write(table, {name: scores}, compare.SCORED[table][0])
        for name in filter(whole.__contains__, parts):
            tables.write(name, whole[name]())
        tables.write_readme()
        if "pictures" in parts:
            plot()
            demo_picture(Path(folder))


if __name__ == "__main__":
    compare.run(main)
