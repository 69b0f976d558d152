"""Compares the scores on real data with those in docs/benchmarks.md, and changes nothing."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import assisting
import crowds
import night
import quality
import roads
import tables
import tracking
import typer
import watching

from streamseg import StreamsegError

# The tables that do not depend on the machine: their rows, and how one is measured.
SCORED: dict[str, tuple[list[str], Callable[[Path, str], dict[str, float]]]] = {
    "region quality": (list(quality.RUNS), quality.measure),
    "sweep": (["default", "learned", "paper"], quality.sweep),
    "free space": (list(roads.SETS), roads.measure),
    "object quality": (list(tracking.RUNS), tracking.measure),
    "late detector": (list(crowds.DETECTORS), crowds.late_detector),
    "strays": (crowds.PRESETS, crowds.strays),
    "calibration": (list(crowds.CALIBRATED), crowds.calibration),
    "night": (list(night.RUNS), night.measure),
    "movers": (["default"], lambda data, _: watching.movers(data)),
    "things": (list(watching.RUNS), lambda data, row: watching.things(data, **watching.RUNS[row])),
    "models": (list(assisting.RUNS), lambda data, row: assisting.RUNS[row](data)),
    "counts": ([*watching.CHANGES, watching.EMPTY], watching.counts),
}
HEADLINE_PARTS, HEADLINE_ROWS = ["region quality", "object quality"], ["default", "learned"]
COUNTS = ("regions", "fewest regions", "wide ids")  # neither more nor fewer is better
PIXEL_SHARE = 10  # wrong pixels may grow by this many tolerances, as a share of the figure


def measure(
    data: Path, parts: list[str], rows: list[str] | None
) -> Iterator[tuple[str, str, dict[str, float]]]:
    """Each chosen part and row, and its scores. Names are checked before anything runs."""
    if unknown := [part for part in parts if part not in SCORED]:
        raise StreamsegError(f"{unknown[0]!r} is no table of scores: {'; '.join(SCORED)}")
    known = [(part, row) for part in parts for row in SCORED[part][0]]
    names = dict.fromkeys(row for _, row in known)
    if unknown := [row for row in rows or () if row not in names]:
        raise StreamsegError(f"there is no row {unknown[0]!r}: {'; '.join(names)}")
    for part, row in known:
        if not rows or row in rows:
            yield part, row, SCORED[part][1](data, row)


def is_worse(column: str, score: float, committed: float, tolerance: float) -> bool:
    if column in COUNTS or column.startswith("masks, "):
        return False
    if (true := watching.TRUE_COUNTS.get(column)) is not None:
        return abs(score - true) > abs(committed - true)
    if committed > 1:  # only wrong pixels are
        return score > committed * (1 + PIXEL_SHARE * tolerance)
    return (
        not (committed - score) * (-1 if column.startswith(("flicker", "strays")) else 1)
        <= tolerance
    )


def main(
    data: Path,
    part: list[str] | None = None,
    row: list[str] | None = None,
    headline: bool = False,
    tolerance: float = 0.01,
) -> None:
    """Score DATA, and fail if a score is worse than the committed one by more than the tolerance.

    --headline takes only the default and learned rows of region and object quality.
    """
    if headline:
        part, row = part or HEADLINE_PARTS, row or HEADLINE_ROWS
    verdicts = []
    for table, name, scores in measure(data, part or list(SCORED), row):
        committed = tables.read(table).get(name, {})
        for column, score in scores.items():
            verdict = "no committed figure"
            if column in committed:
                verdicts.append(is_worse(column, score, committed[column], tolerance))
                verdict = f"was {committed[column]:g}{', WORSE' * verdicts[-1]}"
            print(f"{table} | {name} | {column}: {round(score, 3):g}, {verdict}", flush=True)
    if any(verdicts) or not verdicts:
        raise StreamsegError(f"{sum(verdicts)} worse, of {len(verdicts)} committed figures")


def run(command: Callable[..., None]) -> None:
    try:
        typer.run(command)
    except StreamsegError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    run(main)
