"""What a fixed camera sees behind the objects. It tells an object from a wall of its colour."""

from collections.abc import Iterable

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Field, Image, Matrix
from streamseg.base.kernels import i32, kernel
from streamseg.movers.background import planes_of
from streamseg.objects.crop import Crop
from streamseg.objects.frame import VideoFrame
from streamseg.objects.parameters import BACKGROUND
from streamseg.vision.relighting import relight
from streamseg.vision.scaling import reduced_shape

UNKNOWN = 255


class Background:
    """Each pixel's colour at rest. A new one replaces it by lasting longer, unless on an object."""

    _ages: Field  # seconds that the colour has been seen (0: unknown), and that its rival has
    _rival: Image
    _differences: ByteMap

    def __init__(self) -> None:
        self._colours: Image | None = None
        self._sample: ByteMap | None = None
        self._time = self._began = 0.0

    def compare(self, frame: VideoFrame) -> ByteMap | None:
        """Each pixel's difference from the background, or UNKNOWN. None while the camera moves."""
        self._seconds, self._time = frame.time - self._time, frame.time
        before, self._sample = self._sample, cv2.extractChannel(frame.small[::3, ::3], 1)
        is_steady = before is not None and _is_still(
            self._sample, cv2.absdiff(before, self._sample)
        )
        if self._colours is None and not is_steady:
            return None
        rows, columns = reduced_shape(frame.shape, BACKGROUND.pixels)
        self._picture = cv2.resize(frame.picture, (columns, rows))
        if self._colours is not None:
            known, light = cv2.compare(self._ages[0], 0, cv2.CMP_GT), self._colours[::5, ::5, 1]
            self._colours = _relit(self._colours, self._picture, known)
            self._differences = _differences(self._picture, self._colours)
            # Any picture can be fitted to a blank one, so the edges of both must match.
            changes = (self._differences & known)[::5, ::5]
            if _is_still(light, changes) and (
                is_steady or _is_still(self._picture[::5, ::5, 1], changes)
            ):
                is_warm = frame.time - self._began >= BACKGROUND.warm_up
                return self._differences | ~known if is_warm else None
        self._began = frame.time
        self._colours = self._picture.copy() if is_steady else None
        self._rival = self._picture.copy()
        self._ages = np.zeros((2, rows, columns), np.float32)
        self._differences = np.zeros((rows, columns), np.uint8)
        return None

    def learn(self, objects: Iterable[tuple[Crop, ByteMap]]) -> None:
        """Take in the frame last compared, but for these masks."""
        if self._colours is not None:
            _learn(
                self._picture,
                self._differences,
                _differences(self._picture, self._rival),
                self._cover(objects),
                self._seconds,
                self._colours,
                self._rival,
                self._ages,
            )

    def forget(self, crop: Crop, mask: ByteMap, later: Iterable[VideoFrame]) -> None:
        """A thing that stood here before it was picked has been taken for background.

        It was in the `later` frames too, through which late evidence is carried.
        """
        is_unknown = crop.frame.differences is None
        if self._colours is not None and (is_unknown or background_share(crop, mask) > 0.5):
            covered = self._cover([(crop, mask)]) > 0
            self._ages[0, covered] = 0
            for frame in later:
                if frame.differences is not None:
                    frame.differences[covered] = UNKNOWN

    def _cover(self, objects: Iterable[tuple[Crop, ByteMap]]) -> ByteMap:
        covered = np.zeros_like(self._differences)
        for crop, mask in objects:
            scale = np.tile(covered.shape[::-1] / crop.frame.size, 2)
            x, y, width, height = (scale * crop.window).round().astype(int).tolist()
            place = covered[y : y + height, x : x + width]
            if place.size:
                place |= cv2.resize(cv2.dilate(mask, None, iterations=2), place.shape[::-1])
        return covered


def background_odds(crop: Crop) -> Matrix:
    """Background that shows speaks firmly against. The rest may be a shadow or a stranger."""
    return cv2.LUT(crop.derived(_on_crop), _ODDS)


def background_share(crop: Crop, mask: ByteMap) -> float:
    """How much of a mask is known to be background."""
    if crop.frame.differences is None:
        return 0.0
    return cv2.mean((crop.derived(_on_crop) < BACKGROUND.noise).view(np.uint8), mask)[0]


def _on_crop(crop: Crop) -> ByteMap:
    assert crop.frame.differences is not None
    return crop.sample(crop.frame.differences)


def _odds_table() -> np.ndarray:
    odds = np.log((np.arange(256) + 1) / BACKGROUND.noise) * BACKGROUND.gain
    odds[UNKNOWN] = 0
    return odds.clip(-BACKGROUND.against, BACKGROUND.surest).astype(np.float32)


_ODDS = _odds_table()


def _relit(colours: Image, picture: Image, known: ByteMap) -> Image:
    """In the picture's light. The fit takes a millisecond, so it waits for a clear change."""
    change = cv2.subtract(picture[::16, ::16], colours[::16, ::16], dtype=cv2.CV_16S)
    if np.abs(np.median(change, axis=(0, 1))).max() <= BACKGROUND.stale:
        return colours
    light, red, blue = relight(planes_of(colours), planes_of(picture), ~known)
    merged = cv2.merge([light, red + 128, blue + 128]).round().clip(0, 255).astype(np.uint8)
    return cv2.cvtColor(merged, cv2.COLOR_YCrCb2BGR)


def _is_still(light: np.ndarray, differences: np.ndarray) -> bool:
    """Judged on edges: seen from a car, a plain sky and road never change either."""
    edges = cv2.morphologyEx(light, cv2.MORPH_GRADIENT, None) > 3 * BACKGROUND.noise
    unchanged = np.count_nonzero(edges & (differences < BACKGROUND.noise))
    return bool(unchanged >= BACKGROUND.still_share * np.count_nonzero(edges))


@kernel
def _differences(picture: Image, colours: Image) -> ByteMap:
    now, then = picture.ravel(), colours.ravel()
    largest = np.empty(len(now) // 3, np.uint8)
    for at in range(len(largest)):
        step = i32(0)
        for channel in range(3):
            step = max(step, abs(i32(now[3 * at + channel]) - i32(then[3 * at + channel])))
        largest[at] = min(step, UNKNOWN - 1)
    return largest.reshape(picture.shape[:2])


@kernel
def _learn(
    picture: Image,
    difference: ByteMap,
    rival_difference: ByteMap,
    covered: ByteMap,
    seconds: float,
    colours: Image,
    rival: Image,
    ages: Field,
) -> None:
    for y in range(covered.shape[0]):
        for x in range(covered.shape[1]):
            if covered[y, x]:
                ages[1, y, x] = 0
            elif difference[y, x] < BACKGROUND.noise:
                ages[0, y, x], ages[1, y, x] = min(ages[0, y, x] + seconds, BACKGROUND.seconds), 0
                for c in range(3):  # a running median, which follows the daylight
                    colours[y, x, c] += np.sign(i32(picture[y, x, c]) - i32(colours[y, x, c]))
            elif rival_difference[y, x] >= BACKGROUND.noise:
                ages[1, y, x] = 0
                for c in range(3):
                    rival[y, x, c] = picture[y, x, c]
            else:
                ages[1, y, x] += seconds
                if ages[1, y, x] > ages[0, y, x]:
                    ages[0, y, x] = ages[1, y, x]
                    for c in range(3):
                        colours[y, x, c] = picture[y, x, c]
