"""What the command line shows: log lines, progress, the health table and the summary."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress import MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from streamseg.base.errors import redact
from streamseg.base.results import Counts
from streamseg.base.text import printable
from streamseg.runtime.health import Health

# Users' text is printed, so nothing in it may be read as markup.
console = Console(stderr=True, markup=False, emoji=False, highlight=False)
_REDRAW_SECONDS = 0.5
_LOG_SECONDS = 10.0


class _LogLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def say(text: str) -> None:
    say_plainly(redact(text))


def say_plainly(text: str) -> None:
    """For text that holds no password."""
    with contextlib.suppress(OSError):  # after SIGHUP there is no terminal
        console.print(f"streamseg: {text}", soft_wrap=True)


def show_logs(verbose: bool) -> None:
    logging.root.handlers = [_LogLines()]
    logging.getLogger("streamseg").setLevel(logging.DEBUG if verbose else logging.INFO)


@contextlib.contextmanager
def showing(health: Health) -> Iterator[Callable[[], None]]:
    """Yields a function to call often. It redraws a terminal, or else logs now and then."""
    live = any(source.live for source in health.graph.sources.values())
    draw = (lambda: _health_tables(health)) if live else _source_bars(health)
    screen = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
    period = _REDRAW_SECONDS if console.is_terminal else _LOG_SECONDS
    due = time.monotonic() + (0 if console.is_terminal else period)

    def refresh() -> None:
        nonlocal due
        if time.monotonic() < due:
            return
        due = time.monotonic() + period
        if console.is_terminal:
            with contextlib.suppress(OSError):
                screen.start()
                screen.update(draw(), refresh=True)
        elif health.began:
            for source in health.accounts:
                figures = _source_figures(health, source).items()
                say(f"{source}: " + ", ".join(f"{name} {value}" for name, value in figures))

    try:
        yield refresh
    finally:
        with contextlib.suppress(OSError):
            screen.stop()


def summarise(health: Health) -> None:
    if health.began is None or not any(a.done for a in health.accounts.values()):
        return
    seconds = time.monotonic() - health.began
    rows = {
        name: {
            "frames": str(node.frames),
            "CPU ms a frame": f"{1000 * node.seconds / max(1, node.frames):.2f}",
            "restarts": str(node.restarts),
        }
        for name, node in health.nodes.items()
    }
    with contextlib.suppress(OSError):
        console.print(_table("node", rows))
    for source, account in health.accounts.items():
        say(
            f"{source}: {account.decoded} frames read, {account.done} done, "
            f"{account.dropped} dropped, {account.lost} lost; "
            f"{seconds:.1f} s, {account.done / seconds:.0f} frames a second"
            + (f"; {account.damaged} damaged" if account.damaged else "")
        )
    for name, node in health.nodes.items():
        for line in count_lines(node.report.counts) if node.report.counts else ():
            say_plainly(f"{name}: {line}")  # a name may look like a login, but is none
        if mqtt := node.report.mqtt:
            say(f"{name}: MQTT: {mqtt.sent} events sent, {mqtt.unsent + mqtt.waiting} not sent")


def count_lines(counts: Counts) -> Iterator[str]:
    yield f"{counts.appeared} appeared, {counts.left} left"
    for name, line in counts.lines.items():
        ways = ", ".join(f"{number} {way}" for way, number in line.crossed.items())
        yield f"line {printable(name)}: {sum(line.crossed.values())} crossed ({ways})"
    for name, zone in counts.zones.items():
        visits = f"{zone.entered} entered, {zone.exited} exited, {zone.occupancy} inside"
        yield f"zone {printable(name)}: {visits}"


def progress_bars(**options: Any) -> Progress:
    _, *columns = Progress.get_default_columns()
    name = TextColumn("{task.description}", markup=False)
    return Progress(name, *columns, MofNCompleteColumn(), TimeElapsedColumn(), **options)


@contextlib.contextmanager
def drawing(bars: Progress) -> Iterator[None]:
    with contextlib.suppress(OSError):
        bars.start()
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            bars.stop()


def _source_bars(health: Health) -> Callable[[], RenderableType]:
    bars = progress_bars()
    tasks = {source: bars.add_task(source, total=None) for source in health.accounts}

    def draw() -> RenderableType:
        for source, account in health.accounts.items():
            bars.update(tasks[source], completed=account.done, total=account.expected)
        return bars.get_renderable()

    return draw


def _health_tables(health: Health) -> RenderableType:
    sources = {source: _source_figures(health, source) for source in health.accounts}
    nodes = {
        name: {
            "frames/s": f"{node.rate():.1f}",
            "CPU ms a frame": f"{node.recent_ms():.1f}",
            "restarts": str(node.restarts),
        }
        for name, node in health.nodes.items()
    }
    return Group(_table("source", sources), "", _table("node", nodes))


def _source_figures(health: Health, source: str) -> dict[str, str]:
    account, output = health.accounts[source], health.output(source)
    age, p95 = health.result_age(source), output.latency_ms(95)
    return {
        "state": account.state,
        "results/s": f"{output.rate():.1f}",
        "done": str(account.done),
        "dropped": str(account.dropped),
        "lost": str(account.lost),
        "damaged": str(account.damaged),
        "age": "-" if age is None else f"{age:.1f} s",
        "p95": "-" if p95 is None else f"{p95:.0f} ms",
    }


def _table(heading: str, rows: dict[str, dict[str, str]]) -> Table:
    table = Table(heading, box=None)
    for column in next(iter(rows.values())):
        table.add_column(column, justify="right")
    for name, cells in rows.items():
        table.add_row(name, *cells.values())
    return table
