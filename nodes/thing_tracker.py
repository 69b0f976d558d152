"""The object tracker, with the movers to start, guide and retire its objects."""

import cv2
import numpy as np

from streamseg.base.errors import StreamsegError
from streamseg.movers.finder import Movers
from streamseg.nodes.late_evidence import Detections
from streamseg.nodes.movers import MoverMask
from streamseg.nodes.object_tracker import ObjectTracker
from streamseg.objects.frame import VideoFrame
from streamseg.objects.things import Things
from streamseg.runtime.messages import Picture
from streamseg.vision.lighting import to_lab


class ThingTracker(ObjectTracker):
    """An id for each thing that comes and goes."""

    inputs = (Picture, MoverMask)

    def check(self, facts: dict[str, int]) -> None:
        for name in ("auto", "temporal", "spatial"):
            if getattr(self.settings, name):
                raise StreamsegError(f"{name} needs an object_tracker, not a thing_tracker")
        super().check(facts)

    def reset(self) -> None:
        super().reset()
        self._things = Things(self._tracker, Detections in self.late_sources)

    def _advance(self, picture: Picture, movers: MoverMask) -> VideoFrame:
        frame, mask = self._frame(picture, movers.image, *to_lab(movers.image)), movers.mask
        if picture.ignored:
            ignored = picture.ignored.decode().astype(np.uint8)
            mask = mask & (1 - cv2.resize(ignored, mask.shape[::-1]))
        self._things.update(frame, Movers(mask, movers.is_fixed, movers.restless))
        return frame
