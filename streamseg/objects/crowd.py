"""Moves all the objects of a frame on together."""

from collections.abc import Mapping

import cv2
import numpy as np

from streamseg.objects.frame import VideoFrame
from streamseg.objects.track import Track


def advance(tracks: Mapping[int, Track], frame: VideoFrame) -> None:
    """Each is told where the others surely were; their rims may well be another's by now."""
    held = {
        object_id: cv2.erode(tracker.crop.on_reduced(tracker.mask), None)
        for object_id, track in tracks.items()
        if len(tracks) > 1 and track.state == "tracked" and (tracker := track.tracker)
    }
    for object_id, track in tracks.items():
        others = [footprint for owner, footprint in held.items() if owner != object_id]
        track.update(frame, np.bitwise_or.reduce(others) if others else None)
