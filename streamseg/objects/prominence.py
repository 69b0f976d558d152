"""The thing in a frame that most catches the eye: by motion and looks together, or looks alone."""

from typing import NamedTuple

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Image, Matrix
from streamseg.movers.finder import Movers
from streamseg.movers.own_motion import OwnMotion, fetch
from streamseg.objects.colour import colour_shares
from streamseg.objects.crop import Box
from streamseg.objects.frame import VideoFrame
from streamseg.objects.parameters import NOTICING
from streamseg.objects.search import largest_part
from streamseg.objects.starts import Start, from_box
from streamseg.vision import palette
from streamseg.vision.averaging import learning_rate
from streamseg.vision.barrier import barrier_distance


class Candidate(NamedTuple):
    """Its maps cover the frame, at any size."""

    blob: ByteMap
    odds: Matrix
    is_mover: bool  # beyond doubt; parallax or looks may account for the others

    def start(self, frame: VideoFrame, other: VideoFrame | None = None) -> Start:
        """The `other` frame, next to this one, shows what moves."""
        box = cv2.boundingRect(cv2.dilate(self.blob, None))
        scale = np.tile(frame.size / self.blob.shape[::-1], 2)
        return from_box(frame, Box(*(scale * box).astype(int).tolist()), other, hint=self.odds)


class Prominence:
    """Flow shows only a thing's fastest parts, and blurs them. Its colours make it whole."""

    def __init__(self) -> None:
        self._motion, self._frames, self._time = OwnMotion(), 0, 0.0

    def update(self, frame: VideoFrame, movers: Movers) -> Candidate | None:
        mask, measured = movers.mask, movers.measured
        if movers.is_fixed:  # then no flow has been measured
            mask, measured = self._motion.update(frame.small, frame.time), self._motion.measured
        elif self._motion.measured:
            self._motion = OwnMotion()
        seconds, self._time = abs(frame.time - self._time), frame.time
        self._frames = self._frames + 1 if measured else 0
        if not measured:
            return None
        size = measured.apart.shape[::-1]
        small = cv2.resize(frame.small, size, interpolation=cv2.INTER_AREA)
        lab = cv2.cvtColor(small, cv2.COLOR_BGR2Lab)
        barrier = _barrier(lab)
        enclosure = _relative(barrier)
        motion = _relative(measured.apart - np.median(measured.apart))
        seen = _with_its_colours(motion * (enclosure + NOTICING.plain) * _centrality(*size), lab)
        share = max(1 / self._frames, learning_rate(seconds, NOTICING.memory))
        earlier = fetch(self._map, measured.origin) if self._frames > 1 else seen
        self._map: Matrix = cv2.addWeighted(seen, share, earlier, 1 - share, 0)
        level = _relative(cv2.GaussianBlur(self._map, (0, 0), 1), 99.7)
        count, parts = cv2.connectedComponents((level > NOTICING.peak_share).view(np.uint8))
        if count < 2:
            return None
        inside = parts == 1 + np.bincount(parts.ravel(), level.ravel())[1:].argmax()
        blob = inside.view(np.uint8)
        is_mover = cv2.resize(mask, size)[inside].mean() > NOTICING.least_moving
        stands_out = (
            np.median(measured.apart[inside]) > NOTICING.least_speed
            and np.median(enclosure[inside]) > NOTICING.least_enclosure
            and np.median(barrier[inside]) > NOTICING.least_barrier / 2
            and cv2.boundingRect(blob)[2] < NOTICING.widest * size[0]
        )
        if not (_is_plausible(blob) and (is_mover or stands_out)):
            return None
        fine = cv2.resize(_relative(self._map, 99.7), frame.small.shape[1::-1])
        return Candidate(blob, np.log(fine / NOTICING.peak_share + 1e-3).clip(-2, 1), is_mover)


def modelled(movers: ByteMap, near: ByteMap | None = None) -> Candidate | None:
    """The largest of a fixed camera's movers, or the one that covers most of `near`."""
    if near is not None:
        parts = cv2.connectedComponents(movers)[1]
        counts = np.bincount(parts[(movers & near) > 0], minlength=1)
        movers = movers & (parts == counts.argmax())
    blob = _largest(movers)
    return None if blob is None else Candidate(blob, 4 * blob - np.float32(2), True)


def still_start(frame: VideoFrame) -> Start | None:
    """What is enclosed by strong edges, and unlike its surroundings."""
    barrier = _barrier(frame.lab)
    blob = _largest(
        (barrier > max(NOTICING.least_barrier, float(barrier.max()) / 2)).view(np.uint8)
    )
    if blob is None:
        return None
    start = Candidate(blob, blob - np.float32(0.5), False).start(frame)
    outside, inside = colour_shares(*start)
    return start if np.sqrt(outside * inside).sum() < NOTICING.most_overlap else None


def _barrier(lab: Image) -> Matrix:
    rim = np.ones(lab.shape[:2], np.uint8)
    rim[1:-1, 1:-1] = 0
    return barrier_distance(lab, rim)


def _relative(values: Matrix, percentile: float = 99.0) -> Matrix:
    """From 0 to 1, which is the peak."""
    return (values / max(float(np.percentile(values, percentile)), 1e-3)).clip(0, 1)


def _centrality(columns: int, rows: int) -> Matrix:
    across, down = (np.linspace(-1, 1, each, dtype=np.float32) ** 2 for each in (columns, rows))
    return np.exp(-NOTICING.centre * (across + down[:, None]))


def _with_its_colours(values: Matrix, lab: Image) -> Matrix:
    """The geometric mean of each value and the usual one for its pixel's colour."""
    colours = palette.quantise(lab)
    sums = [np.bincount(colours.ravel(), each, palette.COLOURS) for each in (values.ravel(), None)]
    total, count = palette.smooth(np.array(sums, np.float32))
    return np.sqrt(values * _relative((total / (count + 1))[colours]))


def _largest(mask: ByteMap) -> ByteMap | None:
    blob = largest_part(cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)))
    return blob if _is_plausible(blob) else None


def _is_plausible(blob: ByteMap) -> bool:
    return bool(NOTICING.least_area < blob.mean() < 0.5)
