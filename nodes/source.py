"""The source: reads frames, and makes the reduced copy that the work is done on."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from streamseg.base.paths import user_path
from streamseg.base.results import Stamp
from streamseg.runtime.messages import Frame, Message, Picture
from streamseg.runtime.node import Capture, Gap, Source, SourceState
from streamseg.sources.frames import rotate
from streamseg.sources.ignore_mask import IgnoreMask
from streamseg.sources.inputs.arrays import ArrayInput
from streamseg.sources.inputs.base import LiveInput
from streamseg.sources.registry import input_for
from streamseg.sources.schedule import Schedule
from streamseg.sources.settings import SourceSettings
from streamseg.sources.tone_mapping import ToneMapper
from streamseg.vision.scaling import reduced_shape, shrink


class VideoSource(Source):
    """Reads a video, an image, a folder of images, a stream, a ROS topic or a camera."""

    Settings = SourceSettings
    settings: SourceSettings
    outputs = (Picture, Frame)
    adjustable = ("ignore_areas",)

    def __init__(self, settings: SourceSettings, arrays: Iterable[object] | None = None) -> None:
        super().__init__(settings)
        self.max_frames = settings.max_frames
        self.is_blank = settings.uri == ""
        named = input_for(settings)
        self.live = isinstance(named, LiveInput)
        self.input = named if arrays is None else ArrayInput(settings, arrays)
        self._mask_path = user_path(settings.ignore) if settings.ignore else None
        self._after_break: Capture | None = None
        self._shape: tuple[int, ...] | None = None

    def files_read(self) -> Iterable[Path]:
        mask = [self._mask_path] if self._mask_path else []
        return *self.input.files_read(), *mask

    def check(self, facts: dict[str, int]) -> None:
        first = self.input.check()
        mask = self._ignore_mask(self.settings)
        if first is not None:
            shape = rotate(first, self.settings.rotate).shape
            facts["height"], facts["width"] = shape[:2]
            if mask:
                mask.check(shape)

    def open(self) -> None:
        self._mask = self._ignore_mask(self.settings)
        self._tones = ToneMapper()
        self._schedule: Schedule | None = None
        self.input.open(self.context)

    def adjust(self, settings: SourceSettings) -> None:
        self._mask, self.settings = self._ignore_mask(settings), settings
        self._schedule = None

    def _ignore_mask(self, settings: SourceSettings) -> IgnoreMask | None:
        is_needed = self._mask_path or settings.ignore_areas
        return IgnoreMask(self._mask_path, settings.ignore_areas) if is_needed else None

    def grab(self) -> Capture | Gap:
        capture, self._after_break = self._after_break or self.input.grab(), None
        if isinstance(capture, Gap):
            return capture
        shape, self._shape = self._shape, capture.content.shape[:2]
        if shape is None and self._mask and not self.context.restarted:
            self._mask.check(rotate(capture.content, self.settings.rotate).shape)
        if shape not in (None, self._shape):
            self._after_break = capture
            return Gap.BREAK
        self.frame_bytes = 3 * math.prod(self._shape)
        return capture

    def process(self, stamp: Stamp, capture: Capture) -> Iterator[Message]:
        image, ignored = rotate(capture.content, self.settings.rotate), None
        image = self._tones.apply(image, self._mask.seen if self._mask else None)
        small = shrink(image, reduced_shape(image.shape, self.settings.work_pixels))
        if self._mask:
            ignored, small = self._mask.apply(image.shape, small)
        if stamp.sequence == 0 or self._schedule is None:
            key_ms = self.context.wishes.get("key_ms", self.settings.key_ms)
            one_of_many = self.live and not self.context.only_source
            self._schedule = Schedule(key_ms / 1000, self.settings.skip_still, one_of_many)
        stamp = self._schedule.mark(stamp, small)
        yield Frame(stamp, small)
        yield Picture(stamp, image, ignored, capture.intrinsics)

    def progress(self) -> tuple[SourceState, int, int | None]:
        return self.input.progress()

    def close(self) -> None:
        self.input.close()
