"""Moves all the objects of a frame on together."""

from collections.abc import Container, Mapping
from functools import partial

import cv2
import numpy as np

from streamseg.arrays import LabelMap
from streamseg.base.two_threads import share
from streamseg.objects.frame import VideoFrame
from streamseg.objects.owners import Owners
from streamseg.objects.track import Track

_LEAST_SHARED = 4  # objects: with fewer, passing the GIL to and fro costs what a thread gains


def advance(tracks: Mapping[int, Track], frame: VideoFrame, guided: Container[int] = ()) -> None:
    """Each is told where others showed a frame ago, so the order of their turns is no matter."""
    waiting = [object_id for object_id in tracks if object_id not in guided]
    held = _held(tracks, frame) if waiting and len(tracks) > 1 else None

    def update(object_id: int) -> None:
        taken = None if held is None else ((held != 0) & (held != object_id)).view(np.uint8)
        tracks[object_id].update(frame, taken)

    has_network = any(track.tracker and "deep" in track.tracker.cues for track in tracks.values())
    if has_network or len(waiting) >= _LEAST_SHARED:
        share(partial(update, object_id) for object_id in waiting)
    else:
        for object_id in waiting:
            update(object_id)


def _held(tracks: Mapping[int, Track], frame: VideoFrame) -> LabelMap:
    """Who was in front at each reduced pixel. Rims are left out: they may be another's by now."""
    owners = Owners(frame.small.shape)
    density = np.tile(frame.small.shape[1::-1] / frame.size, 2)
    for object_id, track in tracks.items():
        if track.state == "tracked" and (tracker := track.tracker):
            owners.claim(object_id, tracker.mask, track.odds, density * tracker.crop.window)
    labels = owners.labels
    return labels * (cv2.erode(labels, None) == cv2.dilate(labels, None))
