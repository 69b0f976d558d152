"""A fixed camera's background: each pixel's mean colour, and how much it varies at rest."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Field, Image, Matrix
from streamseg.base.kernels import f32, kernel
from streamseg.movers.parameters import LEARNING, NOISE, Learning, Noise
from streamseg.vision.averaging import learning_rate
from streamseg.vision.relighting import relight, split_planes

_FIRST_VARIANCES = np.array([25, 4, 9], np.float32)[:, None, None]
_NEVER = 1e9  # seconds
_BELT = 8  # pixels of a thing, in a column, that may look like the background
_FLIPS, _LAST, _COLOUR, _RESTED, _SHOWN = range(5)  # the planes of a pixel's history


class BackgroundModel:
    """One Gaussian a pixel over brightness, chroma and gradient. It learns outside the movers."""

    def __init__(self, planes: Field) -> None:
        self._mean, self.expected = planes.copy(), planes
        self._variances = np.ones_like(planes) * _FIRST_VARIANCES
        self._deviations = np.zeros_like(planes)
        self._history = np.zeros((5, *planes.shape[1:]), np.float32)
        self.changed: ByteMap = np.zeros(planes.shape[1:], np.uint8)  # in shadow too
        self.age = 0.0

    @property
    def rested(self) -> Matrix:
        """The seconds for which what covers each pixel has been at rest."""
        return self._history[_RESTED]

    @property
    def shown(self) -> Matrix:
        """The seconds for which each pixel's background has been seen."""
        return self._history[_SHOWN]

    @property
    def restless(self) -> ByteMap:
        """1 where pixels have lately kept turning into movers and back, as leaves do."""
        return (cv2.blur(self._history[_FLIPS], (15, 15)) > LEARNING.restless / 2).view(np.uint8)

    def expect(self, planes: Field, covered: ByteMap) -> None:
        """Set `expected`: the background in this frame's light."""
        self.expected = relight(self._mean, planes, covered)

    def compare(self, planes: Field) -> Matrix:
        """Each pixel's log-odds of being something else."""
        odds, self.changed = _compare(
            planes, self.expected, self._variances, self._deviations, NOISE
        )
        _unshade(odds, self.changed, NOISE.surest)
        return odds

    def learn(self, planes: Field, odds: Matrix, covered: ByteMap, seconds: float) -> None:
        """Take in the frame last compared."""
        self.age += seconds
        shares = _note(planes[0], odds, covered, seconds, self._history, LEARNING)
        mean_rate, variance_rate = (
            learning_rate(seconds, min(memory, self.age + 1e-6))
            for memory in (LEARNING.mean_seconds, LEARNING.variance_seconds)
        )
        _approach(self._mean, self.expected, planes, shares, mean_rate)
        _approach(self._variances, self._variances, self._deviations, shares, variance_rate)

    def replace(self, planes: Field, where: ByteMap, may_leave: bool = False) -> None:
        """What shows there is background from now on. If it `may_leave`, it is never believed."""
        for plane, seen in enumerate(planes):
            cv2.copyTo(seen, where, self.expected[plane])
        self._mean = self.expected.copy()
        self.rested[where > 0], self.shown[where > 0] = 0, -_NEVER * may_leave

    def move(self, warp: np.ndarray, planes: Field) -> None:
        """To the view of a frame, which supplies what has newly come into it."""
        size, self._mean = planes.shape[:0:-1], planes.copy()
        for plane, expected in zip(self._mean, self.expected, strict=True):
            cv2.warpAffine(expected, warp, size, plane, cv2.INTER_CUBIC, cv2.BORDER_TRANSPARENT)
        self.expected = self._mean.copy()
        for plane in (*self._variances, *self._history):
            plane[:] = cv2.warpAffine(
                plane, warp, size, None, cv2.INTER_NEAREST, cv2.BORDER_REPLICATE
            )


def planes_of(image: Image) -> Field:
    """Y, Cr and Cb, with 0 for grey: (3, rows, columns)."""
    return split_planes(cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb))


@kernel
def _compare(
    planes: Field, expected: Field, variances: Field, deviations: Field, noise: Noise
) -> tuple[Matrix, ByteMap]:
    """A shadow scales brightness, chroma and gradient alike, so it only counts for its darkness."""
    rows, row = planes.shape[1:]
    odds = np.full((rows, row), -f32(noise.surest), np.float32)
    shaded = np.zeros((rows, row), np.uint8)
    # Flat views, each shifted to the second row, let the loop vectorise.
    up, old_up = planes[0].ravel(), expected[0].ravel()
    seen, left, right, down = up[row:], up[row - 1 :], up[row + 1 :], up[2 * row :]
    known, old_left, old_right = old_up[row:], old_up[row - 1 :], old_up[row + 1 :]
    old_down, out = old_up[2 * row :], odds.ravel()[row:]
    red, blue = planes[1].ravel()[row:], planes[2].ravel()[row:]
    old_red, old_blue = expected[1].ravel()[row:], expected[2].ravel()[row:]
    old, new = variances.reshape(3, -1), deviations.reshape(3, -1)
    lights, chromas, slopes = old[0, row:], old[1, row:], old[2, row:]
    new_lights, new_chromas, new_slopes = new[0, row:], new[1, row:], new[2, row:]
    is_shaded = shaded.ravel()[row:]
    one, half, most = f32(1), f32(0.5), f32(noise.outlier)
    for i in range((rows - 2) * row):
        ratio = (seen[i] + f32(8)) / (known[i] + f32(8))
        shade = min(max(ratio, f32(noise.darkest_shadow)), one)
        across, along = (old_right[i] - old_left[i]) * half, (old_down[i] - old_up[i]) * half
        slip = (across**2 + along**2) * f32(noise.slip**2)
        light = (seen[i] - known[i]) ** 2
        unshaded = ((ratio - shade) * (known[i] + f32(8))) ** 2
        chroma = (red[i] - shade * old_red[i]) ** 2 + (blue[i] - shade * old_blue[i]) ** 2
        slope = ((right[i] - left[i]) * half - shade * across) ** 2
        slope += ((down[i] - up[i]) * half - shade * along) ** 2
        of_light = lights[i] + (f32(noise.light) + f32(noise.light_share) * known[i]) ** 2 + slip
        of_slope = slopes[i] + (f32(noise.slope) + f32(noise.slope_share) * known[i]) ** 2 + slip
        of_chroma = chromas[i] + (f32(noise.chroma) + f32(noise.chroma_share) * known[i]) ** 2
        of_chroma += f32(noise.saturation**2) * (old_red[i] ** 2 + old_blue[i] ** 2)
        new_lights[i], new_chromas[i] = min(light, most * of_light), min(chroma, most * of_chroma)
        new_slopes[i] = min(slope, most * of_slope)
        of_slope += f32(noise.penumbra**2) * ((one - shade) * known[i]) ** 2
        own = min(light / of_light, f32(noise.shadow * noise.threshold) + unshaded / of_light)
        own += chroma / of_chroma
        is_shaded[i] = light > f32(noise.threshold) * of_light
        # A gradient also changes beside a thing, so it can only back up the pixel's own change.
        total = (own + min(slope / of_slope, f32(2) * own)) * f32(1 / noise.threshold)
        out[i] = min(
            max(f32(2.5) * (total - one) / (total + one), -f32(noise.surest)), f32(noise.surest)
        )
    odds[0], odds[-1] = odds[1], odds[-2]
    odds[:, 0], odds[:, -1] = odds[:, 1], odds[:, -2]
    return odds, shaded


@kernel
def _unshade(odds: Matrix, shaded: ByteMap, surest: float) -> None:
    """Shadows lie beside and below things. What has a mover above and below it is a grey shirt."""
    rows, columns = odds.shape
    slack = np.zeros((2, rows, columns), np.uint8)  # 0 where a run from above, or below, has ended
    for side, step in ((0, 1), (1, -1)):
        for row_number in range(1, rows):
            y = row_number if step > 0 else rows - 1 - row_number
            now, last, row, dark = slack[side, y], slack[side, y - step], odds[y], shaded[y]
            for x in range(columns):
                is_kept = (row[x] >= f32(surest)) | ((last[x] > 0) & (dark[x] > 0))
                now[x] = _BELT if is_kept else max(last[x], 1) - 1
    above, below, out, dark = slack[0].ravel(), slack[1].ravel(), odds.ravel(), shaded.ravel()
    for i in range(len(out)):
        out[i] = f32(surest) if (above[i] > 0) & (below[i] > 0) & (dark[i] > 0) else out[i]


@kernel
def _note(
    light: Matrix,
    odds: Matrix,
    covered: ByteMap,
    seconds: float,
    history: Field,
    learning: Learning,
) -> Matrix:
    """Returns 1 where a pixel is to be learnt: outside the movers, and on leaves and water."""
    shares = np.empty_like(odds)
    seen, evidence, is_covered, share = light.ravel(), odds.ravel(), covered.ravel(), shares.ravel()
    flat = history.reshape(len(history), -1)
    flips, last, colour = flat[_FLIPS], flat[_LAST], flat[_COLOUR]
    rested, shown = flat[_RESTED], flat[_SHOWN]
    for i in range(len(seen)):
        now = f32(evidence[i] > 0)
        flips[i] += (abs(now - last[i]) - flips[i]) * f32(1 / learning.flip_frames)
        last[i] = now
        share[i] = f32((is_covered[i] == 0) | (flips[i] > f32(learning.restless)))
    step, undone = f32(seconds), f32(-learning.unrest * seconds)
    for i in range(len(seen)):
        change = seen[i] - colour[i]
        is_same = abs(change) < f32(learning.at_rest)
        time = (rested[i] + (step if is_same else undone)) * f32(is_covered[i] != 0)
        colour[i] += change * (f32(0.1) * f32(is_same) if time > 0 else f32(1))
        rested[i] = max(time, f32(0))
    for i in range(len(seen)):
        shown[i] += step * share[i]
    return shares


@kernel
def _approach(values: Field, hidden: Field, seen: Field, shares: Matrix, rate: float) -> None:
    """Move `values` towards `seen` where the share is 1, and towards `hidden` where it is 0."""
    share = shares.ravel()
    for plane in range(len(values)):
        value, old, new = values[plane].ravel(), hidden[plane].ravel().copy(), seen[plane].ravel()
        for i in range(len(value)):
            value[i] += (old[i] + share[i] * (new[i] - old[i]) - value[i]) * f32(rate)
