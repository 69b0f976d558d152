"""How much colour a picture has, and when the light on a whole scene changes."""

import math

import cv2
import numpy as np

from streamseg.arrays import Floats, Image
from streamseg.base.kernels import f32, kernel, preparations
from streamseg.vision.pooling import LIGHT_WEIGHT

GREY_CHROMA, FULL_CHROMA = 2.8, 5.0  # RMS Lab distance from the cast: of grey, and of colour
_MOST_CHROMA = 20.0  # that one pixel counts for, so that a coloured caption leaves a picture grey
CHANGE = 5.0  # the Lab shift of the whole picture that colour models do not survive
CHANGE_SECONDS = 0.5  # slower changes are left to the models' own learning
USUAL_SPREAD, MOST_GAIN = 45.0, 2.5  # of L, to which a flat grey picture is stretched
_STEP = 7  # pixels between samples

# OpenCV builds megabytes of tables at its first conversion.
preparations.append(lambda: cv2.cvtColor(np.zeros((1, 1, 3), np.uint8), cv2.COLOR_BGR2Lab))


def to_lab(image: Image) -> tuple[Image, float]:
    """A BGR picture in 8-bit Lab, and its greyness: 0 in colour, 1 from a night camera.

    An infrared picture is often tinted. Its tint tells nothing apart, so it is taken out.
    Brightness is all that is left, so its contrast is raised if it is low.
    """
    lab = cv2.cvtColor(image, cv2.COLOR_BGR2Lab)
    cast, chroma = _fit_cast(lab, _STEP)
    greyness = float(np.interp(chroma, (GREY_CHROMA, FULL_CHROMA), (1, 0)))
    if greyness:
        mean, spread = (each[0, 0] for each in cv2.meanStdDev(lab[::_STEP, ::_STEP]))
        gain = np.clip(USUAL_SPREAD / (spread + 1), 1, MOST_GAIN) ** greyness
        _correct(lab, cast * np.float32(greyness), gain, 128 + (mean - 128) / gain - gain * mean)
    return lab, greyness


def is_grey(lab: Image) -> bool:
    return _fit_cast(lab, _STEP)[1] < (GREY_CHROMA + FULL_CHROMA) / 2


class LightMonitor:
    """Notices a switch between day and night, or a step in exposure or white balance."""

    def __init__(self) -> None:
        self._lab: Image | None = None
        self._shift = np.zeros(4, np.float32)
        self._time = 0.0
        self.is_grey = False

    def has_changed(self, lab: Image, greyness: float, time: float) -> bool:
        """Give it every frame of a stream of one size."""
        previous, seconds, was_grey = self._lab, time - self._time, self.is_grey
        self._lab, self._time, self.is_grey = (
            lab,
            time,
            greyness == 1 or (was_grey and greyness > 0.5),
        )
        if previous is None:
            return False
        size = _add_common_shift(lab, previous, math.exp(-seconds / CHANGE_SECONDS), self._shift)
        changed = self.is_grey != was_grey or size > CHANGE
        if changed:
            self._shift[:] = 0
        return changed


@kernel
def _add_common_shift(now: Image, before: Image, kept: float, shift: Floats) -> float:
    """Add the change that two thirds of the pixels show at least, and return the sum's size.

    Motion brightens as many pixels as it darkens, so it adds nothing.
    """
    counts = np.zeros((4, 1025), np.int32)  # L, a, b, and the distance from grey
    for y in range(0, now.shape[0], _STEP):
        for x in range(0, now.shape[1], _STEP):
            vivid = 0
            for channel in range(3):
                new, old = int(now[y, x, channel]), int(before[y, x, channel])
                counts[channel, 512 + new - old] += 1
                vivid += (abs(new - 128) - abs(old - 128)) * (channel > 0)
            counts[3, 512 + vivid] += 1
    for channel in range(4):
        below = counts[channel].cumsum()
        low, high = np.searchsorted(below, below[-1] * np.array([1, 2]) / 3) - 512
        shift[channel] = kept * shift[channel] + max(low, 0) + min(high, 0)
    return LIGHT_WEIGHT * abs(shift[0]) + max(abs(shift[1]) + abs(shift[2]), abs(shift[3]))


@kernel
def _fit_cast(lab: Image, step: int) -> tuple[Floats, float]:
    """The cast (a and b at L = 0, then their slopes), and the pixels' RMS distance from it.

    A cast has one hue and changes only slowly with L. Any line would explain sky over sand.
    """
    sample = lab[::step, ::step]
    count = sample.shape[0] * sample.shape[1]
    light = green = blue = squares = light_green = light_blue = 0.0
    for y in range(sample.shape[0]):
        for x in range(sample.shape[1]):
            level, a, b = float(sample[y, x, 0]), sample[y, x, 1] - 128.0, sample[y, x, 2] - 128.0
            light, green, blue = light + level, green + a, blue + b
            squares += level * level
            light_green, light_blue = light_green + level * a, light_blue + level * b
    light, green, blue = light / count, green / count, blue / count
    along = (light_green / count - light * green) * green + (
        light_blue / count - light * blue
    ) * blue
    growth = along / ((green**2 + blue**2) * (squares / count - light**2) + 1e-3)
    growth = min(max(growth, -1 / (light + 1)), 1 / (light + 1))
    base = 1 - growth * light
    cast = np.array([green * base, blue * base, green * growth, blue * growth], np.float32)
    distance = f32(0)
    for y in range(sample.shape[0]):
        for x in range(sample.shape[1]):
            a = f32(sample[y, x, 1]) - f32(128) - cast[0] - cast[2] * f32(sample[y, x, 0])
            b = f32(sample[y, x, 2]) - f32(128) - cast[1] - cast[3] * f32(sample[y, x, 0])
            distance += min(a * a + b * b, f32(_MOST_CHROMA**2))
    return cast, np.sqrt(distance / count)


@kernel
def _correct(lab: Image, cast: Floats, gain: float, offset: float) -> None:
    for y in range(lab.shape[0]):
        for x in range(lab.shape[1]):
            for axis in range(2):
                value = f32(lab[y, x, axis + 1]) - cast[axis] - cast[axis + 2] * f32(lab[y, x, 0])
                lab[y, x, axis + 1] = min(max(value + f32(0.5), f32(0)), f32(255))
            lab[y, x, 0] = min(max(gain * lab[y, x, 0] + offset + 0.5, 0), 255)
