"""Where each pixel was a frame ago, how far to trust that, and whether the scene was cut."""

import cv2
import msgspec
import numpy as np

from streamseg.arrays import ByteMap, Field, Floats, Image, IntMatrix, LabelMap, Matrix
from streamseg.kernels import f32, i32, kernel, u32, u64

NOISE_LEVEL = 6  # a smoothed Lab change up to this is sensor or codec noise
SETTLE_SECONDS = 1.0  # how long a pixel's label stays open after the pixel last changed
MISMATCH_SCALE = 20.0  # the Lab difference at which trust in the flow halves
_SMALLEST_FLOW_SIDE = 32  # DIS refuses or crashes on smaller images
_CUT_TRUST = 170
_CUT_CORRELATION = 0.55
_CUT_COLOUR_OVERLAP = 0.93


class Motion(msgspec.Struct, frozen=True):
    """One frame's relation to the frame before it."""

    origin: IntMatrix  # each pixel's flat index in the previous frame
    trust: ByteMap  # 255 where the colour there is the same, 0 where the pixel is new
    active: ByteMap  # 1 where the picture changed lately; labels elsewhere hold still
    seconds: float  # since the previous frame
    fresh: bool  # there is no previous frame of this scene


class MotionEstimator:
    """Follows a stream of frames of one size."""

    def __init__(self, flow: bool = True) -> None:
        self._uses_flow = flow
        self._dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._dis.setGradientDescentIterations(8)
        self._time: float | None = None

    def update(self, lab: Image, grey: ByteMap, time: float) -> tuple[Motion, Field]:
        """The motion, and the flow (rows, columns, 2) as x and y pixels back to the last frame."""
        calm = calmed(lab)
        found = None if self._time is None else self._follow(calm, grey, time - self._time)
        if found is None:
            self._settled = calm.copy()
            self._open_for = np.zeros(grey.shape, np.float32)
            self._remainder = np.zeros((*grey.shape, 2), np.float32)
            origin = np.arange(grey.size, dtype=np.int32).reshape(grey.shape)
            nothing = np.zeros_like(grey)
            found = Motion(origin, nothing, nothing, 0.0, True), np.zeros_like(self._remainder)
        self._calm, self._grey, self._time = calm, grey, time
        return found

    def _follow(self, calm: Image, grey: ByteMap, seconds: float) -> tuple[Motion, Field] | None:
        flow = self._flow(grey)
        changed = cv2.dilate(_note_changes(calm, self._settled), np.ones((5, 5), np.uint8))
        origin, trust = _trace(flow, changed, calm, self._calm, self._remainder, MISMATCH_SCALE)
        if cv2.mean(trust)[0] < _CUT_TRUST and _is_cut(calm, self._calm, origin):
            return None
        active = _keep_open(self._open_for, changed, seconds, SETTLE_SECONDS)
        return Motion(origin, trust, active, seconds, False), flow

    def _flow(self, grey: ByteMap) -> Field:
        rows, columns = grey.shape
        if not self._uses_flow or min(rows, columns) < _SMALLEST_FLOW_SIDE:
            return np.zeros((rows, columns, 2), np.float32)
        return self._dis.calc(grey, self._grey, None)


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


def _is_cut(now: Image, before: Image, origin: IntMatrix) -> bool:
    """A cut loses the layout. A fast pan loses it too, but keeps the colours."""
    light = now[::2, ::2, 0].astype(np.float32)
    warped = before[..., 0].take(origin[::2, ::2]).astype(np.float32)
    correlation = cv2.matchTemplate(light, warped, cv2.TM_CCOEFF_NORMED)[0, 0]
    if min(light.std(), warped.std()) < 1:
        correlation = 0
    signatures = map(colour_signature, (now, before))
    return bool(correlation < _CUT_CORRELATION) and may_be_cut(*signatures)


@kernel
def _gather(labels: LabelMap, origin: IntMatrix) -> LabelMap:
    moved, flat, source = np.empty(labels.size, np.uint16), labels.ravel(), origin.ravel()
    for at in range(len(moved)):
        moved[at] = flat[u32(source[at])]
    return moved.reshape(labels.shape)


def _note_changes(calm: Image, settled: Image) -> ByteMap:
    """Compare with each pixel's colour at its last change, so that slow drift adds up."""
    changed = _exceeds_noise(cv2.absdiff(calm, settled))
    cv2.copyTo(calm, changed, settled)
    return changed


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
    flow: Field, changed: ByteMap, now: Image, before: Image, remainder: Field, scale: float
) -> tuple[IntMatrix, ByteMap]:
    rows, columns = changed.shape
    origin = np.empty((rows, columns), np.int32)
    trust = np.empty((rows, columns), np.uint8)
    trust_at = np.empty(766, np.uint8)
    for difference in range(len(trust_at)):
        trust_at[difference] = int(255 / (1 + (difference / scale) ** 2))
    ours, theirs = now.reshape(rows, 3 * columns), before.ravel()
    flows, remainders = flow.reshape(rows, 2 * columns), remainder.reshape(rows, 2 * columns)
    fetched, differences = np.empty(3 * columns, np.uint8), np.empty(columns, np.uint16)
    right, bottom, zero = f32(columns - 1), f32(rows - 1), f32(0)
    for y in range(rows):
        steps, left_over, moves, source = flows[y], remainders[y], changed[y], origin[y]
        for x in range(columns):
            # Flow bleeds from moving things onto still ones, so only changed pixels follow it.
            # What rounding leaves is carried on, or slow motion would never move a label.
            dx = steps[2 * x] * f32(moves[x]) + left_over[2 * x]
            dy = steps[2 * x + 1] * f32(moves[x]) + left_over[2 * x + 1]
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
