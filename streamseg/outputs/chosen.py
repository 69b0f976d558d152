"""An output that a sink has been given: written in one piece, or recorded in parts."""

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import replace

from streamseg.base.errors import StreamsegError
from streamseg.outputs.claims import claiming
from streamseg.outputs.destinations import is_stream
from streamseg.outputs.recording.names import Names
from streamseg.outputs.recording.plan import Plan
from streamseg.outputs.recording.series import Series
from streamseg.outputs.recording.visits import Visits
from streamseg.outputs.registry import Output
from streamseg.outputs.writer import Target, Writer


class Chosen:
    def __init__(self, output: Output, value: str, plan: Plan) -> None:
        self.output, self.value, self._append = output, value, plan.append
        self.path = path = output.destination.path(value)
        self.names: Names | None = None  # of its parts
        wants_parts = plan.has_parts or (plan.append and not output.appends)
        if wants_parts and path and not is_stream(path):
            self.names = Names(value, output.destination.is_folder, dated=plan.has_parts)
        # A recording replaces nothing, and may have old parts to delete before any frame comes.
        self.opens_early = output.destination.opens_early or bool(self.names)
        # Events are few, and some come long after their thing was last seen.
        self.only_things = bool(self.names) and plan.margin is not None and not output.needs_events

    def check(self, overwrite: bool) -> None:
        if names := self.names:
            self.output.destination.check_parts(names.root, names.root / names.at(time.time()))
        else:
            self.output.destination.check(self.value, overwrite or self._append)

    def claim(self) -> AbstractContextManager[None]:
        if self.names:
            return claiming(self.names.claimed, False, self.names.shown)
        return (
            claiming(self.path, self.output.destination.is_folder) if self.path else nullcontext()
        )


def check_plan(plan: Plan, chosen: Sequence[Chosen], is_watching: bool) -> None:
    if plan.margin is not None and not is_watching:
        raise StreamsegError("--only-things needs `watch`, or a graph with an events node")
    if plan.margin is not None and not any(each.only_things for each in chosen):
        raise StreamsegError("--only-things needs frames to record, as with --video FILE")
    if plan.has_parts and not any(each.names for each in chosen):
        raise StreamsegError("--split needs an output that is a file or a folder")


def open_writers(
    chosen: Sequence[Chosen], target: Target, plan: Plan, to_close: ExitStack
) -> list[Writer]:
    """`target` has all but each one's value."""
    writers: list[Writer] = []
    of_visits: list[Series] = []
    for each in chosen:
        kind, own = each.output.load(), replace(target, value=each.value)
        writer = Series(kind, own, each.names, plan) if each.names else kind(own)
        to_close.enter_context(closing(writer))
        (of_visits if each.only_things else writers).append(writer)
    if of_visits:
        outputs = (each.output for each in chosen if each.only_things)
        pictures = any(output.needs_picture or output.takes_picture for output in outputs)
        writers.append(
            to_close.enter_context(closing(Visits(of_visits, plan.margin or 0, pictures)))
        )
    return writers
