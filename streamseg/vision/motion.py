"""Where each pixel was a frame ago, how far to trust that, and whether the scene was cut."""

import enum

import cv2
import msgspec
import numpy as np

from streamseg.arrays import ByteMap, Field, Floats, Image, IntMatrix, LabelMap, Matrix
from streamseg.base.kernels import f32, i32, kernel, u32, u64
from streamseg.vision.lighting import LightMonitor

NOISE_LEVEL = 6  # a smoothed Lab change up to this is sensor or codec noise
SETTLE_SECONDS = 1.0  # how long a pixel's label stays open after the pixel last changed
MISMATCH_SCALE = 20.0  # the Lab difference at which trust in the flow halves
SAME_LAYOUT = 0.55  # the correlation from which two frames show one scene
RESUME_SECONDS = 2.0  # how long a scene may be interrupted
_SMALLEST_FLOW_SIDE = 32  # DIS refuses or crashes on smaller images
_CUT_TRUST = 170
_CUT_COLOUR_OVERLAP = 0.93


class Link(enum.Enum):
    """What a frame follows."""

    PREVIOUS = enum.auto()
    NOTHING = enum.auto()  # it starts a scene
    BREAK = enum.auto()  # it starts a scene, and the one before it is set aside
    RESUMED = enum.auto()  # the last frame of the scene that was set aside


class Motion(msgspec.Struct, frozen=True):
    """One frame's relation to the frame that it follows."""

    origin: IntMatrix  # each pixel's flat index in that frame
    trust: ByteMap  # 255 where the colour there is the same, 0 where the pixel is new
    active: ByteMap  # 1 where the picture changed lately; labels elsewhere hold still
    seconds: float  # since that frame
    link: Link
    is_relit: bool = False  # all colours have changed since then

    @property
    def fresh(self) -> bool:
        """There is no earlier frame of this scene."""
        return self.link in (Link.NOTHING, Link.BREAK)

    @property
    def after_cut(self) -> bool:
        return self.link is not Link.PREVIOUS


class _Shot:
    """What is remembered of one scene: its last frame, and where it has been changing."""

    def __init__(self, calm: Image, grey: ByteMap, time: float) -> None:
        self.calm, self.grey, self.time = calm, grey, time
        self.settled = calm.copy()
        self.open_for = np.zeros(grey.shape, np.float32)
        self.remainder = np.zeros((*grey.shape, 2), np.float32)
        self.light = LightMonitor()


class MotionEstimator:
    """Follows a stream of frames of one size."""

    def __init__(self, flow: bool = True) -> None:
        self._uses_flow = flow
        self._dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._dis.setGradientDescentIterations(8)
        self._shot: _Shot | None = None
        self._set_aside: _Shot | None = None

    def update(
        self, lab: Image, grey: ByteMap, time: float, greyness: float = 0.0
    ) -> tuple[Motion, Field]:
        """The motion, and the flow (rows, columns, 2) as x and y pixels back to the last frame.

        A black frame, a flash or a hand on the lens is a cut, but the scene comes back after it.
        """
        calm = calmed(lab)
        if self._set_aside and time - self._set_aside.time > RESUME_SECONDS:
            self._set_aside = None
        for shot, link in ((self._shot, Link.PREVIOUS), (self._set_aside, Link.RESUMED)):
            if shot and (found := self._follow(shot, link, calm, grey, time, greyness)):
                if link is Link.RESUMED:
                    self._shot, self._set_aside = shot, None
                return found
        link = Link.BREAK if self._shot and not self._set_aside else Link.NOTHING
        self._set_aside = self._set_aside or self._shot
        self._shot = _Shot(calm, grey, time)
        self._shot.light.has_changed(calm, greyness, time)
        origin, nothing = np.arange(grey.size, dtype=np.int32), np.zeros_like(grey)
        motion = Motion(origin.reshape(grey.shape), nothing, nothing, 0.0, link)
        return motion, np.zeros_like(self._shot.remainder)

    def _follow(
        self, shot: _Shot, link: Link, calm: Image, grey: ByteMap, time: float, greyness: float
    ) -> tuple[Motion, Field] | None:
        flow, difference = self._flow(grey, shot.grey), cv2.absdiff(calm, shot.settled)
        moved, remainder = _exceeds_noise(difference), np.empty_like(shot.remainder)
        changed = cv2.dilate(moved, np.ones((5, 5), np.uint8))
        origin, trust = _trace(flow, changed, calm, shot.calm, shot.remainder, remainder)
        if link is Link.RESUMED or cv2.mean(trust)[0] < _CUT_TRUST:
            # A cut loses the layout. A fast pan loses it too, but keeps the colours.
            warped = shot.calm[..., 0].take(origin[::2, ::2])
            signs = (
                layout_correlation(calm[::2, ::2, 0], warped) < SAME_LAYOUT,
                may_be_cut(*map(colour_signature, (calm, shot.calm))),
            )
            if any(signs) if link is Link.RESUMED else all(signs):
                return None
        # Each pixel is compared with its colour at its last change, so that slow drift adds up.
        cv2.copyTo(calm, moved, shot.settled)
        seconds, is_relit = time - shot.time, shot.light.has_changed(calm, greyness, time)
        active = _keep_open(shot.open_for, changed, seconds, SETTLE_SECONDS)
        shot.calm, shot.grey, shot.time, shot.remainder = calm, grey, time, remainder
        return Motion(origin, trust, active, seconds, link, is_relit), flow

    def _flow(self, grey: ByteMap, before: ByteMap) -> Field:
        rows, columns = grey.shape
        if not self._uses_flow or min(rows, columns) < _SMALLEST_FLOW_SIDE:
            return np.zeros((rows, columns, 2), np.float32)
        return self._dis.calc(grey, before, None)


def warp(labels: LabelMap, motion: Motion) -> LabelMap:
    """Carry the previous frame's label map into this frame."""
    return _gather(labels, motion.origin)


def calmed(lab: Image) -> Image:
    """With less noise: frames are compared in this form."""
    return cv2.blur(lab, (3, 3))


def colour_signature(calm: Image) -> Floats:
    """The product of two signatures is the overlap of their frames' colours, 0..1."""
    counts = cv2.calcHist([calm], [0, 1, 2], None, [16, 32, 32], [0, 256] * 3).ravel()
    return np.sqrt(counts / calm[..., 0].size)


def may_be_cut(signature: Floats, earlier: Floats) -> bool:
    """Every scene cut changes the colours this much, though not only a cut does."""
    return bool(signature @ earlier < _CUT_COLOUR_OVERLAP)


def layout_correlation(light: np.ndarray, other: np.ndarray) -> float:
    """How alike two patterns of light and dark are, up to 1. A blank picture has no pattern."""
    first, second = light.astype(np.float32), other.astype(np.float32)
    if min(first.std(), second.std()) < 1:
        return 0.0
    return float(cv2.matchTemplate(first, second, cv2.TM_CCOEFF_NORMED)[0, 0])


@kernel
def _gather(labels: LabelMap, origin: IntMatrix) -> LabelMap:
    moved, flat, source = np.empty(labels.size, np.uint16), labels.ravel(), origin.ravel()
    for at in range(len(moved)):
        moved[at] = flat[u32(source[at])]
    return moved.reshape(labels.shape)


@kernel
def _exceeds_noise(difference: Image) -> ByteMap:
    flat, changed = difference.ravel(), np.empty(difference.size // 3, np.uint8)
    for at in range(len(changed)):
        changed[at] = i32(flat[3 * at]) + flat[3 * at + 1] + flat[3 * at + 2] > NOISE_LEVEL
    return changed.reshape(difference.shape[:2])


@kernel
def _keep_open(open_for: Matrix, changed: ByteMap, seconds: float, settle: float) -> ByteMap:
    active = np.empty(changed.shape, np.uint8)
    for y in range(changed.shape[0]):
        for x in range(changed.shape[1]):
            open_for[y, x] = settle if changed[y, x] else max(0.0, open_for[y, x] - seconds)
            active[y, x] = open_for[y, x] > 0
    return active


@kernel
def _trace(
    flow: Field, changed: ByteMap, now: Image, before: Image, owed: Field, remainder: Field
) -> tuple[IntMatrix, ByteMap]:
    rows, columns = changed.shape
    origin = np.empty((rows, columns), np.int32)
    trust = np.empty((rows, columns), np.uint8)
    trust_at = np.empty(766, np.uint8)
    for difference in range(len(trust_at)):
        trust_at[difference] = int(255 / (1 + (difference / MISMATCH_SCALE) ** 2))
    ours, theirs = now.reshape(rows, 3 * columns), before.ravel()
    flows, remainders = flow.reshape(rows, 2 * columns), remainder.reshape(rows, 2 * columns)
    debts = owed.reshape(rows, 2 * columns)
    fetched, differences = np.empty(3 * columns, np.uint8), np.empty(columns, np.uint16)
    right, bottom, zero = f32(columns - 1), f32(rows - 1), f32(0)
    for y in range(rows):
        steps, left_over, moves, source = flows[y], remainders[y], changed[y], origin[y]
        debt = debts[y]
        for x in range(columns):
            # Flow bleeds from moving things onto still ones, so only changed pixels follow it.
            # What rounding leaves is carried on, or slow motion would never move a label.
            dx = steps[2 * x] * f32(moves[x]) + debt[2 * x]
            dy = steps[2 * x + 1] * f32(moves[x]) + debt[2 * x + 1]
            whole_x, whole_y = np.rint(dx), np.rint(dy)
            left_over[2 * x], left_over[2 * x + 1] = dx - whole_x, dy - whole_y
            u = min(max(f32(i32(x)) + whole_x, zero), right)
            v = min(max(f32(y) + whole_y, zero), bottom)
            source[x] = i32(v * f32(columns) + u)
        for x in range(columns):
            for c in range(3):
                fetched[3 * x + c] = theirs[u64(3 * source[x] + c)]
        line = ours[y]
        for x in range(columns):
            difference = i32(0)
            for c in range(3):
                difference += abs(i32(line[3 * x + c]) - i32(fetched[3 * x + c]))
            differences[x] = difference
        for x in range(columns):
            trust[y, x] = trust_at[differences[x]]
    return origin, trust
