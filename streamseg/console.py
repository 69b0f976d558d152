"""Runs a graph for the command line: signals, progress and the closing summary."""

import contextlib
import logging
import signal
import time
from collections.abc import Iterator

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table

from streamseg.errors import redact
from streamseg.runtime.graph import CALLER, Graph
from streamseg.runtime.health import Health
from streamseg.runtime.supervisor import Supervisor

# Users' text is printed, so nothing in it may be read as markup.
console = Console(stderr=True, markup=False, emoji=False, highlight=False)
_REFRESH_SECONDS = 0.25


class _LogLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def say(text: str) -> None:
    with contextlib.suppress(OSError):  # after SIGHUP there is no terminal
        console.print(f"streamseg: {redact(text)}", soft_wrap=True)


def show_logs(verbose: bool) -> None:
    logging.root.handlers = [_LogLines()]
    logging.getLogger("streamseg").setLevel(logging.DEBUG if verbose else logging.INFO)


def run_graph(graph: Graph) -> int:
    """Run to the end, or until a signal. Returns the exit status."""
    graph.check()
    supervisor = Supervisor(graph)
    health = supervisor.health
    try:
        with _draining_on_signals(supervisor) as signals, supervisor, _progress(health) as bar:
            shown = 0.0
            while supervisor.step():
                if time.monotonic() - shown > _REFRESH_SECONDS:
                    shown = time.monotonic()
                    for task, account in zip(bar.task_ids, health.accounts.values(), strict=True):
                        bar.update(task, completed=account.done, total=account.expected)
                    bar.refresh()
    finally:
        _summarise(health)
    if signals:
        say(f"stopped by {signal.Signals(signals[0]).name}")
    return 128 + signals[0] if signals else 0


@contextlib.contextmanager
def _draining_on_signals(supervisor: Supervisor) -> Iterator[list[int]]:
    """The first signal finishes the frames under way. Another Ctrl-C gives them up."""
    signals: list[int] = []

    def handle(number: int, _: object) -> None:
        impatient = number == signal.SIGINT and signals.count(number) == 1
        signals.append(number)
        supervisor.drain()
        compiling_here = supervisor.health.began is None and list(supervisor.graph.hosts) == [
            CALLER
        ]
        if impatient or compiling_here:
            raise KeyboardInterrupt

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as nohup asks
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        with contextlib.suppress(KeyboardInterrupt):
            yield signals
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _progress(health: Health) -> Progress:
    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    for source in health.accounts:
        bar.add_task(source, total=None)
    return bar


def _summarise(health: Health) -> None:
    if health.began is None or not any(a.decoded for a in health.accounts.values()):
        return
    seconds = time.monotonic() - health.began
    table = Table("node", box=None)
    for heading in ("frames", "CPU ms a frame"):
        table.add_column(heading, justify="right")
    for name, node in health.nodes.items():
        table.add_row(name, str(node.frames), f"{1000 * node.seconds / max(1, node.frames):.2f}")
    with contextlib.suppress(OSError):
        console.print(table)
    for source, account in health.accounts.items():
        say(
            f"{source}: {account.decoded} frames read, {account.done} done, "
            f"{account.dropped} dropped, {account.lost} lost; "
            f"{seconds:.1f} s, {account.done / seconds:.0f} frames a second"
        )
