"""Follows chosen objects pixel by pixel."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from msgspec import Meta

from streamseg.arrays import NO_LABELS, Field, Image, LabelMap
from streamseg.base.errors import StreamsegError
from streamseg.base.paths import user_path
from streamseg.base.results import ObjectStatus, Region, Runs, Stamp
from streamseg.nodes.embedding import NetworkSettings
from streamseg.nodes.late_evidence import Detections, Outlines, Prompt, Prompts
from streamseg.nodes.object_commands import (
    Add,
    BoxValues,
    Command,
    Correct,
    Pick,
    Remove,
    Restore,
    Update,
    fitted,
    read_mask,
)
from streamseg.nodes.skipping import Skipper
from streamseg.nodes.superpixelizer import Superpixels
from streamseg.objects import drawing, masks
from streamseg.objects.auto_start import AutoStart
from streamseg.objects.config import CUES, TrackerConfig
from streamseg.objects.detecting import DetectingTracker
from streamseg.objects.filters import DeepFeatures, FilterCue
from streamseg.objects.frame import VideoFrame
from streamseg.objects.multi_tracker import CHECKPOINT_SIZE
from streamseg.objects.records import RECORDS_SIZE
from streamseg.objects.trail import Patch
from streamseg.runtime.messages import Message, Picture, Segmentation
from streamseg.runtime.node import Node
from streamseg.vision import runs as run_tools
from streamseg.vision.lighting import LightMonitor

log = logging.getLogger(__name__)

_QUEUED_MS, _MOST_HURRIED = 15, 3  # a frame's age on arrival, and how many such in a row
_UNHEARD_SECONDS = 15.0  # from the last frame that a detector answered, until things go unseen
_AWAKE_SECONDS = 2.0  # after a start or evidence, in which no frame is skipped
_LIVE_PROMPTS = 1  # at a time, so that a click does not wait behind a crowd
_MOST_SALIENCY_SUPERPIXELS = 4000  # spatial saliency compares all pairs


def _weight(text: str) -> Meta:
    return Meta(ge=0, le=100, description=f"the weight of {text}; 0 turns it off")


class ObjectSettings(NetworkSettings, frozen=True):
    mask: Annotated[str, Meta(description="an image of the first frame's objects")] = ""
    mask_png: Annotated[bytes, Meta(description="the same, as the file's content")] = b""
    boxes: Annotated[list[BoxValues], Meta(description="X, Y, W, H in the first frame")] = []
    points: Annotated[list[tuple[float, float]], Meta(description="X, Y in the first frame")] = []
    auto: Annotated[bool, Meta(description="find something to follow, and then the next")] = False
    named_only: Annotated[bool, Meta(description="hide movers that no detector has named")] = False
    colour: Annotated[float, _weight("the adaptive colour model")] = 0.5
    anchor: Annotated[float, _weight("the colours anchored to the first frame")] = 1.0
    local_colour: Annotated[float, _weight("the colour models per patch")] = 1.0
    context: Annotated[float, _weight("the filter on colour and grain")] = 1.5
    motion: Annotated[float, _weight("motion against the background")] = 1.0
    temporal: Annotated[float, _weight("temporal saliency")] = 0.0
    spatial: Annotated[float, _weight("spatial saliency")] = 0.0
    deep: Annotated[float, _weight("the network's features")] = 0.0
    shape: Annotated[float, _weight("the flow-warped shape")] = 1.0
    weights: Annotated[
        Literal["local", "global"], Meta(description="whether weights adapt along the edge")
    ] = "local"
    smoothness: Annotated[float, Meta(ge=0, le=100, description="the cost of outline")] = 2.0
    flat_cost: Annotated[
        float, Meta(ge=0, le=1, description="the share of that cost on the strongest edge")
    ] = 0.1
    recover: Annotated[bool, Meta(description="let go of a vanished object and seek it")] = True


class Evidence(Message, frozen=True):
    """Each cue's log-odds on one object's crop."""

    names: list[str]
    odds: Field


class ObjectTracker(Node):
    """A locally weighted graph cut per object."""

    Settings = ObjectSettings
    settings: ObjectSettings
    inputs: tuple[type[Message], ...] = (Picture, Superpixels)
    outputs = (Segmentation,)
    on_request = (Evidence, Prompts)
    late_inputs = (Detections, Outlines)
    role = "objects"
    commands: ClassVar = {
        kind.__name__.lower(): kind for kind in (Add, Correct, Update, Remove, Restore, Pick)
    }

    def wishes(self) -> dict[str, bool]:
        return {"all_superpixels": True} if self.settings.temporal or self.settings.spatial else {}

    def files_read(self) -> list[Path]:
        path = user_path(self.settings.mask)
        return [path, path.parent] if self.settings.mask else []

    def check(self, facts: dict[str, int]) -> None:
        settings, mask = self.settings, self._first_mask()
        if settings.deep:
            settings.fetch()
        if not any(getattr(settings, name) for name in (*CUES, "deep")):
            raise StreamsegError("the object tracker needs a cue with a weight above 0")
        if settings.spatial and facts.get("superpixels", 0) > _MOST_SALIENCY_SUPERPIXELS:
            raise StreamsegError(f"spatial saliency takes {_MOST_SALIENCY_SUPERPIXELS} superpixels")
        if len(settings.boxes) + len(settings.points) > masks.MOST_OBJECTS:
            raise StreamsegError(f"the limit is {masks.MOST_OBJECTS} objects")
        if "height" in facts:
            shape = facts["height"], facts["width"]
            if mask is not None:
                masks.check_mask(mask, shape)
            for box in settings.boxes:
                masks.fit_box(box, shape)
            for point in settings.points:
                masks.fit_point(point, shape)

    def _config(self) -> TrackerConfig:
        settings = self.settings
        cues = dict(CUES)
        if settings.deep:
            cues["deep"] = partial(FilterCue, DeepFeatures(settings.backbone()))
        return TrackerConfig(
            weights={name: getattr(settings, name) for name in cues},
            cues=cues,
            local=settings.weights == "local",
            shape=settings.shape,
            smoothness=settings.smoothness,
            flat_cost=settings.flat_cost,
            recover=settings.recover,
        )

    def open(self) -> None:
        checkpoint = self.context.durable_counters("objects", CHECKPOINT_SIZE, np.float64)
        records = self.context.durable_counters("records", RECORDS_SIZE, np.uint8)
        self._tracker = DetectingTracker(
            self._config(), checkpoint, records, bool(self.late_sources), self.context.live
        )
        self._auto_start = AutoStart()

    def reset(self) -> None:
        self._tracker.interrupt()
        self._hurried, self._heard_until = 0, -np.inf
        self._auto_start.interrupt()
        self._light = LightMonitor()
        self._skipper, self._was_told = Skipper[tuple[Picture, Any]](), True

    def process(self, picture: Picture, cues: Any) -> Iterator[Message]:
        stamp, history = picture.stamp, self._tracker.history
        if self._was_told:
            self._was_told, self._awake_until = False, stamp.media_time + _AWAKE_SECONDS
        may_skip = stamp.media_time > self._awake_until and self._tracker.may_rest
        for each in self._skipper.due(stamp, (picture, cues), may_skip):
            self._found = self._tabulate(each[0], self._advance(*each))
        newest = history.at(None)
        newest.last_index = stamp.index
        newest.is_awaited |= self.context.is_coming(Detections, stamp)
        runs, regions, statuses = self._found
        is_blind = Detections in self.late_sources and stamp.media_time > self._heard_until
        is_blind &= self.context.live  # a file waits for its detector
        yield Segmentation(stamp, runs, regions, stamp.sequence == 0, statuses, is_blind=is_blind)
        if self.context.is_watched(Evidence):
            yield from self._evidence(stamp)
        if self.context.is_wanted(Prompts, stamp):
            yield self._prompts(stamp)

    def _advance(self, picture: Picture, pieces: Any) -> VideoFrame:
        frame = self._frame(picture, pieces.image, pieces.lab, pieces.greyness)
        frame.superpixels = pieces.labels
        self._tracker.update(frame)
        return frame

    def _frame(self, picture: Picture, small: Image, lab: Image, greyness: float) -> VideoFrame:
        stamp, image = picture.stamp, picture.image
        time, index = stamp.media_time, stamp.index
        is_relit = self._light.has_changed(lab, greyness, time)
        light = self._light.is_grey, is_relit
        frame = VideoFrame(image.shape[:2], image, small, lab, NO_LABELS, time, index, *light)
        history = self._tracker.history
        history.is_long = bool(self.late_sources) or self.context.is_watched(Segmentation)
        history.is_needed = history.is_long or self.context.is_commanded or self.settings.auto
        frame.is_awaited = self.context.is_coming(Detections, stamp)
        is_late = self.context.live and bool(self.late_sources) and stamp.age_ms() > _QUEUED_MS
        self._hurried = (self._hurried + 1) * is_late % (_MOST_HURRIED + 1)
        frame.is_hurried = bool(self._hurried)
        return frame

    def _tabulate(
        self, picture: Picture, frame: VideoFrame
    ) -> tuple[Runs, list[Region], list[ObjectStatus]]:
        tracker = self._tracker
        if not tracker.has_begun:
            self._start()
        if self.settings.auto:
            self._auto_start.update(tracker, frame)
        known = {
            each: track
            for each, track in tracker.tracks.items()
            if tracker.records[each].is_known(self.settings.named_only)
        }
        if tracker.given is not None:
            runs = run_tools.encode(tracker.given)
        else:
            runs = drawing.draw(
                {n: track for n, track in tracker.present.items() if n in known},
                picture.image.shape[:2],
            )
        if picture.ignored:
            runs = run_tools.blank(runs, picture.ignored)
        return runs, *drawing.tabulate(known, tracker.records, runs)

    def take_late(self, message: Message) -> None:
        tracker, index = self._tracker, message.stamp.index
        if isinstance(message, Detections):
            self._heard_until = message.stamp.media_time + _UNHEARD_SECONDS
        if isinstance(message, Outlines):
            for outline in message.outlines:
                self._was_told = True
                tracker.answer(outline.ticket, Patch(np.array(outline.box), outline.mask))
        elif isinstance(message, Detections) and message.detections is not None:
            if not tracker.holds(index):
                log.warning(
                    "the detector took %.0f s, too long to use", message.stamp.age_ms() / 1e3
                )
                return
            self._was_told = True
            tracker.take(fitted(message.detections, tracker.frame(index).shape), index, is_raw=True)

    def _prompts(self, stamp: Stamp) -> Prompts:
        tracker = self._tracker
        requests = tracker.requests.send(_LIVE_PROMPTS if self.context.live else masks.MOST_OBJECTS)
        index = next((each.frame_index for each in requests.values()), None)
        if index is None or not tracker.holds(index):
            return Prompts(stamp)
        prompts = [Prompt(n, r.box, [*r.points], [*r.not_points]) for n, r in requests.items()]
        frame = tracker.frame(index)
        frame.is_awaited = True
        return Prompts(stamp, prompts, frame.picture, frame.shape)

    def command(self, command: Command) -> dict[str, object]:
        self._was_told = True
        return command.apply(self._tracker)

    def _start(self) -> None:
        if (mask := self._first_mask()) is not None:
            self._tracker.add_mask(mask, own_ids=True)
        for box in self.settings.boxes:
            self._tracker.add_box(box)
        for point in self.settings.points:
            self._tracker.add_point(point)

    def _first_mask(self) -> LabelMap | None:
        if self.settings.mask:
            return read_mask(user_path(self.settings.mask))
        return read_mask(self.settings.mask_png) if self.settings.mask_png else None

    def _evidence(self, stamp: Stamp) -> Iterator[Evidence]:
        """Of the newest object that shows."""
        for track in reversed(self._tracker.present.values()):
            if track.state == "tracked" and track.tracker and track.tracker.evidence:
                cues = {**track.tracker.evidence, "sum": track.odds}
                yield Evidence(stamp, list(cues), np.stack(list(cues.values())))
                return
