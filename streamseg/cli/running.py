"""Runs a graph for the command line, until its end or a signal."""

import contextlib
import signal
from collections.abc import Callable, Iterator

from streamseg.cli.console import say, showing, summarise
from streamseg.runtime.graph import Graph
from streamseg.runtime.supervisor import Supervisor


def run_graph(graph: Graph, metrics: str | None) -> int:
    """Returns the exit status. A signal is how a live run ends, so that counts as success."""
    graph.check()
    supervisor = Supervisor(graph)
    with contextlib.ExitStack() as stack:
        if metrics:
            from streamseg.net.metrics import serving_metrics

            stack.enter_context(serving_metrics(supervisor.health, metrics))
        stack.callback(summarise, supervisor.health)
        signals = stack.enter_context(_draining_on_signals(supervisor))
        stack.enter_context(supervisor)
        refresh = stack.enter_context(showing(supervisor.health))
        while supervisor.step():
            refresh()
    if not signals:
        return 0
    say(f"stopped by {signal.Signals(signals[0]).name}")
    return 0 if all(source.live for source in graph.sources.values()) else 128 + signals[0]


@contextlib.contextmanager
def _draining_on_signals(supervisor: Supervisor) -> Iterator[list[int]]:
    """The first signal finishes the frames under way. Another Ctrl-C gives them up."""
    signals: list[int] = []

    def handle(number: int, _: object) -> None:
        impatient = number == signal.SIGINT and signals.count(number) == 1
        signals.append(number)
        supervisor.drain()
        compiling_here = supervisor.health.began is None and supervisor.works_here
        if impatient or compiling_here:
            raise KeyboardInterrupt

    with handling_signals(handle), contextlib.suppress(KeyboardInterrupt):
        yield signals


@contextlib.contextmanager
def handling_signals(handle: Callable[[int, object], None]) -> Iterator[None]:
    """Those that ask a program to stop."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as nohup asks
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
