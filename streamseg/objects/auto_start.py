"""Finds something worth following: what moves against the background, or else what stands out."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Matrix
from streamseg.objects.colour import colour_shares
from streamseg.objects.crop import Box
from streamseg.objects.flow import own_motion
from streamseg.objects.frame import VideoFrame
from streamseg.objects.parameters import MOTION, NOTICING
from streamseg.objects.search import largest_part
from streamseg.objects.starts import Start, from_box
from streamseg.vision.barrier import barrier_distance
from streamseg.vision.dense_flow import FlowFinder


class AutoStart:
    """Give it every frame until it answers."""

    def __init__(self) -> None:
        self._flow = FlowFinder()
        self._grey: ByteMap | None = None
        self._blob: ByteMap | None = None

    def find(self, frame: VideoFrame) -> Start | None:
        grey, previous = cv2.cvtColor(frame.small, cv2.COLOR_BGR2GRAY), self._grey
        self._grey = grey
        if previous is None or previous.shape != grey.shape or min(grey.shape) < 32:
            self._look_at, self._blob = frame.time + NOTICING.still_seconds, None
            return None
        speed = self._speed(grey, previous)
        peak = float(np.percentile(speed[::2, ::2], NOTICING.peak_percentile))
        limit = max(NOTICING.least_speed, NOTICING.peak_share * peak)
        blob = _plausible((speed > limit).view(np.uint8))
        before, self._blob = self._blob, blob
        if blob is not None and before is not None and (blob & before).any():  # twice in a row
            return _start(frame, blob, np.log((speed + MOTION.noise) / limit).clip(-2, 1))
        if frame.time < self._look_at:
            return None
        self._look_at = frame.time + NOTICING.still_seconds
        return _salient(frame)

    def _speed(self, grey: ByteMap, previous: ByteMap) -> Matrix:
        """Against the background, and only near a change: flow in flat, still areas is noise."""
        own = own_motion(self._flow(grey, previous), np.ones(grey.shape, bool))
        change = cv2.blur(cv2.absdiff(grey, previous), (3, 3))
        stirred = cv2.dilate(change, np.ones((11, 11), np.uint8)) > 8
        return cv2.blur(cv2.magnitude(*cv2.split(own)) * stirred, (5, 5))


def _salient(frame: VideoFrame) -> Start | None:
    rim = np.ones(frame.colours.shape, np.uint8)
    rim[1:-1, 1:-1] = 0
    barrier = barrier_distance(frame.lab, rim)
    blob = _plausible((barrier > max(NOTICING.least_barrier, barrier.max() / 2)).view(np.uint8))
    if blob is None:
        return None
    start = _start(frame, blob, blob - np.float32(0.5))
    outside, inside = colour_shares(*start)
    return start if np.sqrt(outside * inside).sum() < NOTICING.most_overlap else None


def _plausible(mask: ByteMap) -> ByteMap | None:
    blob = largest_part(cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)))
    return blob if NOTICING.least_area < blob.mean() < 0.5 else None


def _start(frame: VideoFrame, blob: ByteMap, hint: Matrix) -> Start:
    x, y, width, height = cv2.boundingRect(cv2.dilate(blob, np.ones((5, 5), np.uint8)))
    scale = np.tile(frame.size / blob.shape[::-1], 2)
    return from_box(frame, Box(*(scale * (x, y, width, height)).astype(int).tolist()), hint=hint)
