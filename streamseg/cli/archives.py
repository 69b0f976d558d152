"""Runs an archive for the command line: several videos at once, until the last or a signal."""

import contextlib
import logging
import os
import signal
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from streamseg.api.archives.jobs import Job, Outcome, named_settings, plan
from streamseg.api.archives.videos import Folder
from streamseg.api.archives.worker import Progress, stop_workers
from streamseg.base.errors import redact
from streamseg.base.text import printable
from streamseg.cli.console import console, count_lines, drawing, progress_bars, say, say_plainly
from streamseg.cli.running import handling_signals
from streamseg.runtime.graph_file import Tables

log = logging.getLogger(__name__)


class _Stopped(BaseException):
    """Not an Exception, which a job would report as its video's failure."""


def is_archive(tables: Tables, sources: Sequence[str]) -> bool:
    """{name} counts too, so that a shell's pattern may match a single video."""
    if len(sources) != 1 or named_settings(tables):
        return bool(sources)
    folder = Folder(sources[0])
    if folder.videos and not folder.is_archive:
        log.warning("%s is read as a folder of images; its videos are left out", sources[0])
    return folder.is_archive


def run_archive(tables: Tables, sources: Sequence[str], at_once: int | None) -> int:
    """Returns the exit status."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    at_once, began = at_once or cores or 1, time.monotonic()
    jobs = plan(tables, sources, at_once)
    signals: list[int] = []
    outcomes: list[Outcome] = []
    bars = progress_bars(console=console, transient=True, disable=not console.is_terminal)
    whole = bars.add_task("videos", total=len(jobs))

    def run(job: Job) -> Outcome | None:
        def watch(progress: Progress) -> None:
            if signals:
                raise _Stopped
            bars.update(bar, completed=progress.frames, total=progress.expected, visible=True)

        if signals:
            return None
        bar = bars.add_task(printable(job.name), total=None, visible=False)
        try:
            return job.run(watch)
        except _Stopped:
            return None
        finally:
            bars.remove_task(bar)

    with contextlib.ExitStack() as stack:
        stack.enter_context(handling_signals(lambda number, _: signals.append(number)))
        stack.callback(stop_workers)
        stack.enter_context(drawing(bars))
        threads = stack.enter_context(ThreadPoolExecutor(at_once))
        for future in as_completed([threads.submit(run, job) for job in jobs]):
            if outcome := future.result():
                outcomes.append(outcome)
                bars.advance(whole)
                _tell(outcome, f"[{len(outcomes)}/{len(jobs)}] ")
    _summarise(outcomes, len(jobs), time.monotonic() - began)
    if len(outcomes) < len(jobs):
        say(f"stopped by {signal.Signals(signals[0]).name}; the same command goes on from here")
        return 128 + signals[0]
    return int(any(outcome.state == "failed" for outcome in outcomes))


def _tell(outcome: Outcome, place: str = "") -> None:
    if outcome.state == "failed":
        say_plainly(printable(f"{place}{redact(outcome.name)} failed: {outcome.error}"))
    elif outcome.state == "done":
        figures = [f"{outcome.frames} frames, {outcome.seconds:.1f} s"]
        figures += count_lines(outcome.counts) if outcome.counts else ()
        say_plainly(printable(f"{place}{outcome.name}: {'; '.join(figures)}"))


def _summarise(outcomes: list[Outcome], total: int, seconds: float) -> None:
    """Failures are told again, since the first lines may have scrolled away."""
    states = Counter(outcome.state for outcome in outcomes)
    for outcome in outcomes if states["done"] else ():
        if outcome.state == "failed":
            _tell(outcome)
    say(
        f"{total} video{'s' * (total != 1)}: {states['done']} done, "
        f"{states['skipped']} skipped as finished, {states['failed']} failed"
        + (f", {total - len(outcomes)} left" if len(outcomes) < total else "")
        + f"; {sum(outcome.frames for outcome in outcomes)} frames, {seconds:.1f} s"
    )
