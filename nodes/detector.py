"""Names the things in some of the frames, with a model or with a user's function."""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated

import msgspec
from msgspec import Meta

from streamseg.arrays import Image
from streamseg.base.detections import detection_rows
from streamseg.base.errors import StreamsegError
from streamseg.base.extras import require
from streamseg.base.results import LONGEST_LABEL
from streamseg.models import functions, hub
from streamseg.models.devices import check_device
from streamseg.models.idling import Idling
from streamseg.nodes.late_evidence import Detections
from streamseg.nodes.model_settings import ModelSettings
from streamseg.nodes.movers import MoverMask
from streamseg.nodes.object_commands import Detection
from streamseg.objects.crop import Box
from streamseg.objects.masks import MOST_OBJECTS, fit_box
from streamseg.runtime.messages import Message, Picture
from streamseg.runtime.node import Node

_MOSTLY = 0.5


class DetectorSettings(ModelSettings, frozen=True):
    model: Annotated[str, Meta(description="a name on the hub, a folder, or module:function")] = (
        hub.DETECTOR
    )
    classes: Annotated[list[str | int] | str, Meta(description="to keep; none keeps all")] = []
    short_side: Annotated[
        Annotated[int, Meta(ge=64, le=2160)] | None,
        Meta(description="of the model's input; unset is the frame's, within 400 to 480"),
    ] = None
    start_score: Annotated[
        Annotated[float, Meta(ge=0, le=1)] | None,
        Meta(description="the least that starts a thing; unset suits the model"),
    ] = None
    idle_seconds: Annotated[
        float, Meta(ge=0, le=86_400, description="between looks at a scene in which nothing moves")
    ] = 60.0
    movers: Annotated[bool, Meta(description="whether a movers node is among its inputs")] = True


class DetectorNode(Node):
    """Boxes and class names, a few times a second. A model needs the [models] extra."""

    Settings = DetectorSettings
    settings: DetectorSettings
    inputs: Sequence[type[Message]] = (Picture, MoverMask)
    outputs = (Detections,)
    lagging = True
    interval = 0.4

    def __init__(
        self, settings: DetectorSettings, function: functions.Function | None = None
    ) -> None:
        super().__init__(settings)
        self._function = function
        if not settings.movers:
            self.inputs = (Picture,)
        names = settings.classes
        names = list(names.split(",")) if isinstance(names, str) else names
        self._classes = {hub.class_key(str(name)) for name in names} - {""}
        if settings.classes and not self._classes:
            raise StreamsegError(f"{settings.classes!r} names no class")

    def check(self, facts: dict[str, int]) -> None:
        if self._function is not None:
            return
        if functions.names_a_function(self.settings.model):
            functions.check_function(self.settings.model)
        else:
            require("models", "--detect")
            check_device(self.settings.device)
            hub.detector_files(self.settings.model, self._classes)

    def open(self) -> None:
        settings = self.settings
        if self._function is None and functions.names_a_function(settings.model):
            self._function = functions.load_function(settings.model)
        if self._function is None:
            threads = settings.plan_threads(self.context.live)
            from streamseg.models.detector import Detector

            self._model = Detector(
                hub.detector_files(settings.model),
                self._classes,
                settings.device,
                threads,
                settings.short_side,
                settings.start_score,
            )

    def reset(self) -> None:
        self._idling = Idling(self.settings.idle_seconds)

    def process(self, picture: Picture, movers: MoverMask | None = None) -> Iterator[Detections]:
        stamp = picture.stamp
        if movers and not self._idling.should_look(movers.mask, movers.is_fixed, stamp.media_time):
            yield Detections(stamp, None)
            return
        seen = self._detect(picture.image, is_fixed=bool(movers and movers.is_fixed))
        if picture.ignored:
            ignored = picture.ignored.decode() > 0
            boxes = (Box(*fit_box(each.box, ignored.shape, may_overhang=1)) for each in seen)
            shares = [ignored[box.slices].mean() for box in boxes]
            seen = [each for each, share in zip(seen, shares, strict=True) if share <= _MOSTLY]
        yield Detections(stamp, sorted(seen, key=lambda each: -each.score)[:MOST_OBJECTS])

    def _detect(self, image: Image, is_fixed: bool) -> list[Detection]:
        if self._function is None:
            # A fixed camera would see the same cone as a person for weeks, and has its movers.
            return [
                Detection(box, label[:LONGEST_LABEL], score, class_id, may_start=is_sure)
                for box, label, class_id, score, is_sure in self._model.detect(image, is_fixed)
            ]
        answer = self._function(image.copy())
        try:
            seen = msgspec.convert(detection_rows(answer), list[Detection])
            seen = [each for each in seen if self._is_wanted(each) and _shows(each, image.shape)]
        except (StreamsegError, msgspec.ValidationError) as error:
            problem = str(error).replace("`", "").replace("$", "detections")
            raise StreamsegError(f"the detector's function gave a bad answer: {problem}") from None
        for each in seen:
            each.may_start = each.score >= (self.settings.start_score or 0)
        return seen

    def _is_wanted(self, detection: Detection) -> bool:
        names = {hub.class_key(detection.label or ""), str(detection.class_id)}
        return not self._classes or bool(names & self._classes)


def _shows(detection: Detection, shape: tuple[int, ...]) -> bool:
    """Any detector gives a sliver or a box beyond the edge now and then, which must end no run."""
    box = detection.box
    if not all(map(math.isfinite, box)) or min(box[2:]) < 0:
        raise StreamsegError(f"{box} is not a box's x, y, width and height")
    try:
        fit_box(box, shape, may_overhang=1)
    except StreamsegError:
        return False
    detection.fitted((shape[0], shape[1]))  # refuses a mask of another size
    return True
