"""The tables of docs/benchmarks.md, the one place where figures are kept, and the README's."""

import re
from collections.abc import Iterable
from pathlib import Path

from common import Figures

ROOT = Path(__file__).resolve().parent.parent
PAGE, README = ROOT / "docs/benchmarks.md", ROOT / "README.md"
Cells = dict[str, dict[str, str]]


def read(part: str) -> Figures:
    return {
        name: {column: float(cell) for column, cell in row.items()}
        for name, row in _cells(part).items()
    }


def write(part: str, figures: Figures, order: Iterable[str] = ()) -> None:
    """Rows that are in `order` but not in `figures` stay as they are."""
    new = {name: {key: _cell(value) for key, value in row.items()} for name, row in figures.items()}
    known = _cells(part) | new
    cells = {name: known[name] for name in order or new if name in known}
    columns = list(dict.fromkeys(key for row in (*new.values(), *cells.values()) for key in row))
    rows = [["", *columns], ["---", *["---:"] * len(columns)]]
    for name, row in cells.items():
        title = f"`{name}`" if re.search(r"--|\(|=", name) else name
        rows.append([title, *(row.get(column, "") for column in columns)])
    _replace(PAGE, part, "".join(f"| {' | '.join(row)} |\n" for row in rows))


def headlines() -> str:
    """The README's table."""

    def ours(part: str, column: str, form: str) -> str:
        figures = (read(part)[preset][column] for preset in ("default", "learned"))
        return " | ".join(map(form.format, figures))

    def best(part: str, column: str) -> str:
        return f"{max(row.get(column, 0) for row in read(part).values()):.2f}"

    recipe = read("region speed")["scikit-image recipe"]["frames/s"]
    grabcut = read("object speed")["GrabCut"]["frames/s"]
    live = [read("live")[row]["p95 ms"] for row in ("one camera", "one camera, learned")]
    watch = read("watch speed")
    rows = [
        (
            "Regions: VPR F",
            ours("region quality", "VPR F", "{:.2f}"),
            best("region peers", "VPR F"),
        ),
        (
            "Regions: frames a second at 640x360",
            ours("region speed", "frames/s", "{:.0f}"),
            f"{recipe:.1f} for scikit-image, which keeps no ids",
        ),
        (
            "Objects: J on DAVIS 2016's training set",
            ours("object quality", "J", "{:.2f}"),
            best("object peers", "J"),
        ),
        (
            "Objects: frames a second at 480p",
            ours("object speed", "frames/s", "{:.0f}"),
            f"{grabcut:.0f} for GrabCut",
        ),
        ("Things: IDF1 on PETS 2009", ours("things", "IDF1", "{:.2f}"), ""),
        (
            "Things: frames a second at 640x360",
            f"{watch['default']['frames/s']:.0f} | ",
            f"{watch['GSOC']['frames/s']:.0f} for GSOC, which keeps no ids",
        ),
        ("720p RTSP, decoded frame to result (p95)", "{:.0f} ms | {:.0f} ms".format(*live), ""),
        (
            "16 RTSP cameras at 360p and 10 Hz: results a second each, p95, memory",
            "{results/s:.1f}, {p95 ms:.0f} ms, {MB:.0f} MB | ".format_map(
                read("many cameras")["segment"]
            ),
            "",
        ),
    ]
    head = "| | Default | `--preset learned` | CPU peers |\n|---|---|---|---|\n"
    return head + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def write_readme() -> None:
    _replace(README, "figures", headlines())


def _cell(value: float) -> str:
    return f"{value:.3f}" if value < 1 and round(value, 2) != value else f"{round(value, 2):g}"


def _split(page: Path, part: str) -> tuple[str, str, str]:
    """The text before a marked table, the table, and the text after it."""
    text, mark = page.read_text(), f"<!-- {part} -->\n"
    start = text.index(mark) + len(mark)
    end = text.index("<!-- end -->", start)
    return text[:start], text[start:end], text[end:]


def _replace(page: Path, part: str, table: str) -> None:
    before, _, after = _split(page, part)
    page.write_text(before + table + after)


def _cells(part: str) -> Cells:
    lines = _split(PAGE, part)[1].splitlines()
    rows = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines]
    return {
        name: {column: cell for column, cell in zip(rows[0][1:], cells, strict=True) if cell}
        for name, *cells in rows[2:]
    }
