"""An object's surroundings, scaled to a crop whose shape follows the object's.

So a small object costs little, a large one's cost is bounded, and a place on the crop is a
place on the object.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Field, Floats, Image, Ints, LabelMap, Matrix
from streamseg.base.kernels import inline, kernel
from streamseg.objects.frame import VideoFrame
from streamseg.objects.parameters import WINDOW
from streamseg.vision import palette
from streamseg.vision.lighting import is_grey
from streamseg.vision.scaling import shrink

STEP = 8  # a crop's sides are multiples of it
LEAST_SIDE, MOST_SIDE = 40, 160  # optical flow needs the least
_GRID = np.dstack(np.meshgrid(*[np.arange(MOST_SIDE, dtype=np.float32)] * 2))


class Box(NamedTuple):
    """In pixels of the full-size frame."""

    x: int
    y: int
    width: int
    height: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    @property
    def centre(self) -> np.ndarray:
        return np.array([self.x + self.width / 2, self.y + self.height / 2])

    @property
    def size(self) -> np.ndarray:
        return np.array([self.width, self.height], float)


def window_around(
    centre: np.ndarray, size: np.ndarray, shape: tuple[int, ...], previous: Box | None = None
) -> Box:
    """The part of the frame to look at, for an object of this centre and size (x, y)."""
    corner, extent, sides = [], [], size.tolist()
    least = min(max(WINDOW.margin * max(sides), WINDOW.least_margin / 2), WINDOW.least_margin)
    for axis, (middle, side) in enumerate(zip(centre.tolist(), sides, strict=True)):
        wanted = side + 2 * (WINDOW.margin * (side * max(sides)) ** 0.5 + least)
        if previous:
            wanted = max(wanted, WINDOW.shrinking * previous[2 + axis])
        extent.append(min(round(wanted), shape[1 - axis]))
        corner.append(min(max(round(middle - extent[-1] / 2), 0), shape[1 - axis] - extent[-1]))
    return Box(*corner, *extent)


def shape_for(window: Box) -> tuple[int, int]:
    """A crop's rows and columns. They grow with the root of the window's, within limits."""
    rows, columns = (
        min(max(STEP * round(WINDOW.detail * side**0.5 / STEP), LEAST_SIDE), MOST_SIDE)
        for side in (window.height, window.width)
    )
    return rows, columns


@dataclass
class Crop:
    """One frame through one window. Each derived picture is made when it is first needed."""

    frame: VideoFrame
    window: Box
    shape: tuple[int, int] = (0, 0)  # rows, columns; by default, what suits the window
    flow: Field | None = None  # x and y on the crop, back to the previous crop
    _derived: dict[object, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.shape = self.shape if any(self.shape) else shape_for(self.window)
        self.scale = self.window.size / self.shape[::-1]  # a pixel's width and height in the frame

    @property
    def grid(self) -> Field:
        """Each pixel's own x and y."""
        return _GRID[: self.shape[0], : self.shape[1]]

    @cached_property
    def image(self) -> Image:
        return np.ascontiguousarray(shrink(self.frame.crop(self.window), self.shape))

    @cached_property
    def grey(self) -> ByteMap:
        return cv2.cvtColor(self.image, cv2.COLOR_BGR2GRAY)

    @cached_property
    def slopes(self) -> list[Matrix]:
        """Of the brightness, along x and along y."""
        return [cv2.Sobel(self.grey, cv2.CV_32F, *order, ksize=1) for order in ((1, 0), (0, 1))]

    @cached_property
    def lab(self) -> Image:
        return cv2.cvtColor(self.image, cv2.COLOR_BGR2Lab)

    @cached_property
    def colours(self) -> LabelMap:
        return palette.quantise(self.lab)

    @cached_property
    def is_grey(self) -> bool:
        """Whether texture has to stand in for colour. A red ball on a grey floor keeps its own."""
        return self.frame.is_grey and is_grey(self.lab)

    def derived(self, make: Callable[["Crop"], Any]) -> Any:
        """`make(self)`, made once however many cues ask."""
        if make not in self._derived:
            self._derived[make] = make(self)
        return self._derived[make]

    def measured(self, measure: Callable[["Crop", ByteMap], Any], mask: ByteMap) -> Any:
        """`measure(self, mask)`, made once while cues ask about the same mask."""
        if self._derived.get(measure, (None,))[0] is not mask:
            self._derived[measure] = mask, measure(self, mask)
        return self._derived[measure][1]

    def sample(self, values: np.ndarray, covering: Box | None = None) -> np.ndarray:
        """A map that covers the whole frame, or `covering`, as this crop sees it."""
        border = cv2.BORDER_CONSTANT if covering else cv2.BORDER_REPLICATE
        covering = covering or Box(0, 0, *self.frame.shape[::-1])
        density = np.array(values.shape[1::-1]) / covering.size
        scale = self.scale * density
        to_map = _placing(scale, np.subtract(self.window[:2], covering[:2]) * density)
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(values, to_map, self.shape[::-1], flags=flags, borderMode=border)

    def on_reduced(self, values: np.ndarray) -> np.ndarray:
        """A map of this crop, put in its place in the reduced frame; 0 elsewhere."""
        rows, columns = self.frame.small.shape[:2]
        density = np.array([columns, rows]) / self.frame.size
        scale = self.scale * density
        to_frame = _placing(scale, self.window[:2] * density)
        return cv2.warpAffine(values, to_frame, (columns, rows), flags=cv2.INTER_NEAREST)

    def box_of(self, mask: ByteMap) -> tuple[np.ndarray, np.ndarray]:
        """The centre and size, in the frame, of the box around a mask on this crop."""
        x, y, width, height = cv2.boundingRect(mask)
        centre = self.window[:2] + self.scale * (x + width / 2, y + height / 2)
        return centre, self.scale * (width, height)

    def centroid_of(self, mask: ByteMap) -> np.ndarray:
        return self.window[:2] + _middle(mask) * self.scale

    def area_of(self, mask: ByteMap) -> float:
        return cv2.countNonZero(mask) * self.window.width * self.window.height / mask.size


def fineness(shape: tuple[int, ...]) -> float:
    """A crop's side over that of the largest, for which lengths are tuned."""
    return float((shape[0] * shape[1]) ** 0.5 / MOST_SIDE)


def signed_distance(mask: ByteMap) -> Matrix:
    """The way to the mask's edge, in pixels of the largest crop: positive inside."""
    inside, outside = (cv2.distanceTransform(m, cv2.DIST_L2, 3) for m in (mask, 1 - mask))
    return (inside - outside).clip(-MOST_SIDE, MOST_SIDE) / np.float32(fineness(mask.shape))


@kernel
def _middle(mask: ByteMap) -> np.ndarray:
    area = across = down = 0
    for y in range(mask.shape[0]):
        for x in range(mask.shape[1]):
            inside = mask[y, x] != 0
            area, across, down = area + inside, across + inside * x, down + inside * y
    return np.array([across / area + 0.5, down / area + 0.5])


@inline
def between_cells(side: int, cells: int) -> tuple[Ints, Floats]:
    """For each pixel along a side: the cell whose centre is before it, and its way to the next."""
    first, share = np.empty(side, np.int32), np.empty(side, np.float32)
    for i in range(side):
        position = min(max((i + 0.5) * cells / side - 0.5, 0.0), cells - 1.0001)
        first[i], share[i] = int(position), position - int(position)
    return first, share


def _placing(scale: np.ndarray, corner: np.ndarray) -> np.ndarray:
    """The affine map that scales, then shifts. OpenCV counts from pixel centres."""
    (wide, high), (x, y) = scale.tolist(), corner.tolist()
    return np.array([[wide, 0, x + wide / 2 - 0.5], [0, high, y + high / 2 - 0.5]])
