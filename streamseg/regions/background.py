"""What a fixed camera sees when nothing is in the way, and which region each pixel of it is."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Floats, Image, Ints, LabelMap, Matrix
from streamseg.base.kernels import f32, i32, kernel
from streamseg.vision.description import SuperpixelGraph
from streamseg.vision.motion import SETTLE_SECONDS, Motion, calmed

_QUIET_SHARE = 0.8  # of the frame, for the camera to count as fixed
_REPLACE_SECONDS = 30.0  # something that rests this long, like a parked car, becomes background
_FEWEST_MATCHES = 0.4  # below this share, the camera has moved or the light has changed
_TOLERANCE = 7  # in 8-bit Lab
_SHADE = 0.15  # and this share of the lightness, so that soft shadows and reflections pass
_MOVING = 0.15  # pixels a frame


class BackgroundModel:
    """Pixels that look as they did at rest get the label that they had at rest."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.slots: set[int] = set()
        self._labels: LabelMap = np.zeros(shape, np.uint16)  # 0 where nothing is known
        self._colours = np.zeros((*shape, 3), np.uint8)
        self._rested = np.zeros(shape, np.float32)
        self._shows = self._hidden = self._nowhere = np.zeros(shape, np.uint8)
        self._fixed_for = 0.0
        self._leaving: set[int] = set()  # slots that seemed to move off at the last look

    def match(self, lab: Image, active: ByteMap) -> ByteMap:
        """Compare a new frame. Returns `active`, less the pixels where the background shows."""
        if not self.slots:
            return active
        known = self._labels[::8, ::8] > 0
        now, then = (image[::8, ::8][known].astype(np.float32) for image in (lab, self._colours))
        if len(now):
            # Automatic exposure and white balance move every pixel at once.
            gain = float(np.median((now[:, 0] + 1) / (then[:, 0] + 1)))
            green, blue = np.median(now[:, 1:] - then[:, 1:], axis=0).astype(int).tolist()
            calm = calmed(lab)
            shows, self._hidden = _match(calm, self._colours, self._labels, gain, green, blue)
            if cv2.countNonZero(shows) > _FEWEST_MATCHES * shows.size:
                self._shows = cv2.morphologyEx(shows, cv2.MORPH_OPEN, None)
                self._shows |= (self._labels > 0) & (active | self._hidden == 0)  # leftover specks
                return active & ~self._shows
        self._labels[:], self.slots, self._fixed_for = 0, set(), 0.0
        self._shows = self._hidden = self._nowhere
        return active

    def repaint(self, lab: Image, before: Image) -> None:
        """The light has changed: map each colour as the last frame's went, hidden ones too."""
        if self.slots:
            old, new = (calmed(each)[::4, ::4].reshape(-1, 3) for each in (before, lab))
            change = np.linalg.lstsq(np.column_stack((old, np.ones(len(old)))), new)[0]
            self._colours = cv2.transform(self._colours, change.T)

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
            seen = calmed(lab), labels, motion.active, self._shows
            _learn(*seen, self._fixed_for, self._colours, self._labels, self._rested)
            self.slots = set(np.flatnonzero(np.bincount(self._labels.ravel())).tolist()) - {0}
            self._fixed_for = 0.0


@kernel
def _match(
    lab: Image, colours: Image, labels: LabelMap, gain: float, green: int, blue: int
) -> tuple[ByteMap, ByteMap]:
    shows, hidden = np.empty(labels.shape, np.uint8), np.empty(labels.shape, np.uint8)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            expected = f32(gain) * f32(colours[y, x, 0])
            tolerance = f32(_TOLERANCE) + f32(_SHADE) * expected
            tint = abs(i32(lab[y, x, 1]) - i32(colours[y, x, 1]) - green)
            tint += abs(i32(lab[y, x, 2]) - i32(colours[y, x, 2]) - blue)
            lighter, known = f32(lab[y, x, 0]) - expected, labels[y, x] > 0
            shows[y, x] = known & (abs(lighter) <= tolerance) & (tint <= _TOLERANCE)
            beyond_shade = (lighter > 2 * tolerance) | (-lighter > 3 * tolerance)
            hidden[y, x] = known & (beyond_shade | (tint > 2 * _TOLERANCE))
    return shows, hidden


@kernel
def _learn(
    lab: Image,
    labels: LabelMap,
    active: ByteMap,
    shows: ByteMap,
    seconds: float,
    colours: Image,
    known: LabelMap,
    rested: Matrix,
) -> None:
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            rested[y, x] = 0 if active[y, x] or shows[y, x] else rested[y, x] + seconds
            if rested[y, x] >= (_REPLACE_SECONDS if known[y, x] else SETTLE_SECONDS):
                known[y, x] = labels[y, x]
                for channel in range(3):
                    colours[y, x, channel] = lab[y, x, channel]
