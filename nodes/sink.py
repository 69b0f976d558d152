"""The sink: hands results to subscribers, to files, or to the calling program."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, defstruct

from streamseg.base import extras
from streamseg.base.errors import StreamsegError
from streamseg.base.results import Result
from streamseg.net.broker import Broker
from streamseg.net.ros import check_topic
from streamseg.net.tls import Trust
from streamseg.outputs.chosen import Chosen, check_plan, open_writers
from streamseg.outputs.recording.plan import Plan
from streamseg.outputs.registry import OUTPUTS, sink_options
from streamseg.outputs.writer import Target, Writer
from streamseg.runtime.messages import Picture, Segmentation
from streamseg.runtime.node import Node, NodeSettings, Report, SourceState

for _output in OUTPUTS:
    if not _output.extra:
        _output.load()  # only kernels that are imported get compiled ahead of a frame


def _setting(name: str, metavar: str, text: str) -> tuple[str, Any, object]:
    kind = {"": bool, "ENDPOINT": str | int, "SECONDS": str | float}.get(metavar, str)
    described = Meta(description=f"{metavar}: {text}" if metavar else text)
    return name, Annotated[kind, described], "" if metavar else False


SinkSettings: Any = defstruct(
    "SinkSettings",
    [_setting(*option) for option in sink_options()],
    bases=(NodeSettings,),
    module=__name__,
    frozen=True,
)


class Sink(Node):
    """Publishes results and writes them to files. For the overlay it also takes Picture."""

    Settings = SinkSettings
    inputs: tuple[type, ...] = (Segmentation,)

    def __init__(self, settings: Any, deliver: Callable[[Result], None] | None = None) -> None:
        super().__init__(settings)
        self._deliver = deliver
        self._plan = plan = Plan.of(settings)
        self._chosen = chosen = [
            Chosen(output, str(value), plan)
            for output in OUTPUTS
            if (value := getattr(settings, output.name))
        ]
        self.prints = [c.output.name for c in chosen if c.output.destination.prints(c.value)]
        if any(each.output.needs_picture for each in chosen):
            self.inputs = (Segmentation, Picture)
        elif any(each.output.takes_picture for each in chosen):
            self.inputs, self.optional_inputs = (Segmentation, Picture), (Picture,)
        self._writers: list[Writer] = []
        self._all_open = False
        self._to_close = ExitStack()

    def files_written(self) -> list[Path]:
        return [each.path for each in self._chosen if each.path]

    def check(self, facts: dict[str, int]) -> None:
        for output in OUTPUTS:
            is_on, option = getattr(self.settings, output.name), output.name.replace("_", "-")
            if is_on and output.needs_events and "events" not in facts:
                raise StreamsegError(f"--{option} needs `watch`, or a graph with an events node")
            if is_on and output.extra:
                extras.require(output.extra, f"--{option}")
            for flag in output.options:
                owners = [each.name for each in OUTPUTS if flag in each.options]
                is_used = any(getattr(self.settings, owner) for owner in owners)
                if getattr(self.settings, flag) and not is_used:
                    needs = " or --".join(owners).replace("_", "-")
                    raise StreamsegError(f"--{flag.replace('_', '-')} needs --{needs}")
        check_plan(self._plan, self._chosen, is_watching="events" in facts)
        if self.settings.ros_prefix:
            check_topic(self.settings.ros_prefix.rstrip("/"))
        self._check_destinations()
        if self.settings.mqtt_ca_file:
            if not Broker.at(self.settings.mqtt).is_tls:
                raise StreamsegError("--mqtt-ca-file needs an mqtts URL")
            Trust(self.settings.mqtt_ca_file).context()

    @contextmanager
    def claim(self) -> Iterator[None]:
        with ExitStack() as claims:
            for each in sorted(self._chosen, key=lambda each: Path(each.path or "").absolute()):
                claims.enter_context(each.claim())
            self._check_destinations()  # another run may have come and gone since `check`
            yield

    def open(self) -> None:
        self._open_writers(early=True, resume=self.context.restarted)

    def notice(self, state: SourceState) -> None:
        for writer in self._writers:
            writer.notice(state)

    def process(self, segmentation: Segmentation, picture: Picture | None = None) -> None:
        if not self._all_open:
            begun = self.context.durable_counters("begun", 1)
            self._open_writers(early=False, resume=bool(begun[0]))
            begun[0] = self._all_open = True
            self._last_event = self.context.durable_counters("event", 1)
        result = segmentation.result()
        result.events[:0] = (
            e for e in segmentation.earlier_events if e.number > self._last_event[0]
        )
        for writer in self._writers:
            writer.write(result, picture.image if picture else None)
        if result.events:
            self._last_event[0] = result.events[-1].number
        if self._deliver:
            self._deliver(result)

    def report(self) -> Report | None:
        return next((Report(mqtt=d) for each in self._writers if (d := each.delivery())), None)

    def close(self) -> None:
        self._to_close.close()

    def _check_destinations(self) -> None:
        for each in self._chosen:
            each.check(self.settings.overwrite)

    def _open_writers(self, early: bool, resume: bool) -> None:
        context = self.context
        target = Target("", self.settings, context.source, context.live, resume, context)
        due = [each for each in self._chosen if each.opens_early == early]
        self._writers += open_writers(due, target, self._plan, self._to_close)
