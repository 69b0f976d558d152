"""Runs the benchmarks, and writes their tables and the plot into docs/benchmarks.md."""

import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import cv2
import latency
import night
import quality
import speed
import tracking
import typer
from common import STREAMSEG, Figures, footage
from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parent.parent / "docs"
PAGE = DOCS / "benchmarks.md"
SPEED_CASES = ("bear", "car-turn", "hike", "soccerball")  # from a large object to a small one
# Peers that are not run here, as the page explains: their quality, and their speed as a multiple
# of the peer that is.
OTHER_REGION_PEERS = {"video_segment": (6.2, 0.64), "StreamGBH": (0.47, 0.47)}
OTHER_OBJECT_PEERS = {"BVS": (0.92, 0.709), "ObjectFlow": (0.0028, 0.732)}


def table(figures: Figures) -> str:
    columns = list(dict.fromkeys(key for row in figures.values() for key in row))
    rows = [["", *columns], ["---", *["---:"] * len(columns)]]
    for name, row in figures.items():
        title = f"`{name}`" if re.search(r"--|\(|=", name) else name
        rows.append([title, *(_cell(row.get(column)) for column in columns)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _cell(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.3f}" if value < 1 and round(value, 2) != value else f"{round(value, 2):g}"


def write(part: str, figures: Figures) -> None:
    pattern = rf"(?<=<!-- {part} -->\n).*?(?=<!-- end -->)"
    PAGE.write_text(re.sub(pattern, table(figures), PAGE.read_text(), count=1, flags=re.S))


def read(part: str, column: str) -> dict[str, float]:
    """A column of a table on the page, which is the one place where figures are kept."""
    text = PAGE.read_text().partition(f"<!-- {part} -->\n")[2].partition("<!-- end -->")[0]
    head, _, *rows = ([cell.strip() for cell in line.split("|")[1:]] for line in text.splitlines())
    return {row[0]: float(row[head.index(column)]) for row in rows if row[head.index(column)]}


def plot() -> None:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    panels = (
        ("Regions", "region", "x recipe", "VPR F", OTHER_REGION_PEERS, "the scikit-image recipe"),
        ("Objects", "object", "x GrabCut", "J", OTHER_OBJECT_PEERS, "GrabCut"),
    )
    for axes, (title, kind, ratio, score, peers, unit) in zip(
        figure.subplots(1, 2), panels, strict=True
    ):
        speeds, scores = read(f"{kind} speed", ratio), read(f"{kind} quality", score)
        ours = {name: (speeds[name], scores[name]) for name in ("default", "learned", "paper")}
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


def main(data: Path, part: list[str] | None = None) -> None:
    """Measure on DATA: every part of the page, or the named ones."""
    video = data / "clips/dashcam-highway.mp4"
    with tempfile.TemporaryDirectory() as folder:
        bench = speed.Bench(video, Path(folder), frames=600)
        cases = [data / f"objects/davis-{name}" for name in SPEED_CASES]
        parts: dict[str, Callable[[], Figures]] = {
            "region quality": lambda: quality.measure(data),
            "sweep": lambda: quality.sweep(data) | quality.sweep(data, "learned"),
            "free space": lambda: quality.free_space(data),
            "convergence": lambda: quality.convergence(video),
            "object quality": lambda: tracking.measure(data / "objects"),
            "night": lambda: night.measure(data),
            "region speed": lambda: speed.regions(bench),
            "object speed": lambda: speed.objects(bench, cases),
            "sinks": lambda: speed.sinks(bench),
            "interfaces": lambda: speed.interfaces(bench),
            "scaling": lambda: speed.scaling(bench),
            "live": lambda: latency.measure(video),
        }
        for name in part or parts:
            if name != "pictures":
                write(name, parts[name]())
        if not part or "pictures" in part:
            plot()
            demo_picture(Path(folder))


if __name__ == "__main__":
    typer.run(main)
