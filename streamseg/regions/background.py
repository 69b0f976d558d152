"""What a fixed camera sees when nothing is in the way, and which region each pixel of it is."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Field, Floats, Image, Ints, LabelMap
from streamseg.base.kernels import f32, kernel
from streamseg.vision.description import SuperpixelGraph
from streamseg.vision.motion import SETTLE_SECONDS, Motion, calmed
from streamseg.vision.relighting import relight, split_planes

_QUIET_SHARE = 0.8  # of the frame, for the camera to count as fixed
_REPLACE_SECONDS = 30.0  # something that rests this long, like a parked car, becomes background
_FEWEST_MATCHES = 0.4  # below this share, the camera has moved
_TOLERANCE = 7  # in 8-bit Lab
_SHADE = 0.15  # and this share of the lightness, so that soft shadows and reflections pass
_STALE = 1.5  # a change of light from which new pixels would not fit the stored ones
_MOVING = 0.15  # pixels a frame


class BackgroundModel:
    """Pixels that look as they did at rest get the label that they had at rest."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.slots: set[int] = set()
        self._labels: LabelMap = np.zeros(shape, np.uint16)  # 0 where nothing is known
        self._colours = np.zeros((3, *shape), np.float32)
        self._rested = np.zeros(shape, np.float32)
        self._shows = self._hidden = self._nowhere = np.zeros(shape, np.uint8)
        self._fixed_for = 0.0
        self._leaving: set[int] = set()  # slots that seemed to move off at the last look

    def match(self, lab: Image, active: ByteMap) -> ByteMap:
        """Compare a new frame. Returns `active`, less the pixels where the background shows."""
        if not self.slots:
            return active
        planes = split_planes(calmed(lab))
        expected = relight(self._colours, planes, self._hidden | (self._labels == 0))
        if np.abs(expected[:, ::16, ::16] - self._colours[:, ::16, ::16]).mean() > _STALE:
            self._colours = expected  # not in every frame, or the fits' errors would add up
        shows, self._hidden = _match(planes, expected, self._labels)
        if cv2.countNonZero(shows) > _FEWEST_MATCHES * shows.size:
            self._shows = cv2.morphologyEx(shows, cv2.MORPH_OPEN, None)
            self._shows |= (self._labels > 0) & (active | self._hidden == 0)  # leftover specks
            return active & ~self._shows
        self._labels[:], self.slots, self._fixed_for = 0, set(), 0.0
        self._shows = self._hidden = self._nowhere
        return active

    def restore(self, labels: LabelMap) -> LabelMap:
        """Put the background's labels where it shows, in place."""
        return cv2.copyTo(self._labels, self._shows, labels) if self.slots else labels

    def hidden_by(self, superpixels: LabelMap, areas: Floats) -> np.ndarray:
        """Which superpixels are clearly something in front of it."""
        if not self.slots:
            return np.zeros(len(areas), bool)
        return np.bincount(superpixels[self._hidden > 0], minlength=len(areas)) > areas / 2

    def release_movers(self, labels: LabelMap, holder: Ints, graph: SuperpixelGraph) -> None:
        """A region that moves off as a whole, like a parked car, stops being background."""
        if not self.slots:
            return
        size = max(*self.slots, int(holder.max())) + 1
        area = np.bincount(holder, graph.area, size)
        moving = np.bincount(holder, graph.area * (np.hypot(*graph.shift.T) > _MOVING), size)
        suspects, self._leaving = self._leaving, set()
        for slot in self.slots.intersection(np.flatnonzero(moving > area / 2).tolist()):
            place = self._labels == slot
            # Flow bleeds onto still neighbours, and a passer-by may have taken the region's label.
            # Only a thing that leaves uncovers as much other background as it newly covers.
            changed = self._hidden > 0
            was, gained = place.sum(), np.count_nonzero((labels == slot) & changed & ~place)
            vacated = np.isin(labels[place & changed], list(self.slots - {slot})).sum()
            if min(gained, vacated) > max(0.05 * was, 0.5 * max(gained, vacated)):
                self._leaving.add(slot)
            if slot in self._leaving & suspects:  # a passing leg can fake it once
                self.slots.remove(slot)
                self._labels[place] = self._shows[place] = self._hidden[place] = 0

    def learn(self, lab: Image, labels: LabelMap, motion: Motion) -> None:
        """Take in, about once a second, the pixels that have rested long enough."""
        if cv2.countNonZero(motion.active) > (1 - _QUIET_SHARE) * labels.size:
            self._fixed_for = 0.0
            return
        self._fixed_for += motion.seconds
        if self._fixed_for >= SETTLE_SECONDS:
            self._rested += self._fixed_for
            self._rested *= (motion.active | self._shows) == 0
            due = (self._rested >= SETTLE_SECONDS) & (self._labels == 0)
            due |= self._rested >= _REPLACE_SECONDS
            np.copyto(self._labels, labels, where=due)
            np.copyto(self._colours, split_planes(calmed(lab)), where=due)
            self.slots = set(np.flatnonzero(np.bincount(self._labels.ravel())).tolist()) - {0}
            self._fixed_for = 0.0


@kernel
def _match(planes: Field, expected: Field, labels: LabelMap) -> tuple[ByteMap, ByteMap]:
    seen, usual, slots = planes.reshape(3, -1), expected.reshape(3, -1), labels.ravel()
    shows, hidden = np.empty(len(slots), np.uint8), np.empty(len(slots), np.uint8)
    for i in range(len(slots)):
        tolerance = f32(_TOLERANCE) + f32(_SHADE) * usual[0, i]
        tint = abs(seen[1, i] - usual[1, i]) + abs(seen[2, i] - usual[2, i])
        lighter, known = seen[0, i] - usual[0, i], slots[i] > 0
        shows[i] = known & (abs(lighter) <= tolerance) & (tint <= f32(_TOLERANCE + 0.5))
        beyond_shade = (lighter > f32(2) * tolerance) | (-lighter > f32(3) * tolerance)
        hidden[i] = known & (beyond_shade | (tint > f32(2 * _TOLERANCE + 0.5)))
    return shows.reshape(labels.shape), hidden.reshape(labels.shape)
