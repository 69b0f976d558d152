"""The sink: hands results to subscribers, to files, or to the calling program."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, defstruct

from streamseg.base import extras
from streamseg.base.errors import StreamsegError
from streamseg.base.results import Result
from streamseg.net.broker import Broker
from streamseg.net.ros import check_topic
from streamseg.net.tls import Trust
from streamseg.outputs.claims import claiming
from streamseg.outputs.registry import OUTPUTS, sink_options
from streamseg.outputs.writer import Target, Writer
from streamseg.runtime.messages import Picture, Segmentation
from streamseg.runtime.node import Node, NodeSettings, Report, SourceState

for _output in OUTPUTS:
    if not _output.extra:
        _output.load()  # only kernels that are imported get compiled ahead of a frame


def _setting(name: str, metavar: str, text: str) -> tuple[str, Any, object]:
    kind = {"": bool, "ENDPOINT": str | int}.get(metavar, str)  # a bare port is a number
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
        self._outputs = [
            (output, str(value)) for output in OUTPUTS if (value := getattr(settings, output.name))
        ]
        self._paths = [
            (path, output.destination.is_folder)
            for output, value in self._outputs
            if (path := output.destination.path(value))
        ]
        self.prints = [out.name for out, value in self._outputs if out.destination.prints(value)]
        if any(output.needs_picture for output, _ in self._outputs):
            self.inputs = (Segmentation, Picture)
        elif any(output.takes_picture for output, _ in self._outputs):
            self.inputs, self.optional_inputs = (Segmentation, Picture), (Picture,)
        self._writers: list[Writer] = []
        self._all_open = False
        self._to_close = ExitStack()

    def files_written(self) -> list[Path]:
        return [path for path, _ in self._paths]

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
            for path, is_folder in sorted(self._paths, key=lambda each: each[0].absolute()):
                claims.enter_context(claiming(path, is_folder))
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
        for output, value in self._outputs:
            output.destination.check(value, self.settings.overwrite)

    def _open_writers(self, early: bool, resume: bool) -> None:
        source, live = self.context.source, self.context.live
        for output, value in self._outputs:
            if output.destination.opens_early == early:
                target = Target(value, self.settings, source, live, resume, self.context)
                writer = output.load()(target)
                self._writers.append(self._to_close.enter_context(closing(writer)))
