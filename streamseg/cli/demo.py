"""Built-in scenes: cut-outs that move over a photograph, all from scikit-image."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
from skimage import data

from streamseg.arrays import ByteMap, Image
from streamseg.outputs.recorder import Recorder
from streamseg.outputs.video import write_h264

WIDTH, HEIGHT, FPS = 640, 360, 30
LINES = {"gate": (320, 0, 320, HEIGHT)}  # of the scene that is watched
ZONES = {"lawn": (400, 250, 600, 250, 620, 355, 380, 355)}

_Sprite = tuple[Image, np.ndarray]  # its pixels and its mask


def scene(frames: int = 180) -> Iterator[tuple[Image, ByteMap]]:
    """Each BGR frame, and which cut-out (1 to 3, or 0) shows at each pixel."""
    scenery, sprites = _scenery(), _sprites()
    for index in range(frames):
        seconds = index / FPS
        left = round((scenery.shape[1] - WIDTH) * (1 - np.cos(seconds / 2)) / 2)
        corners = (
            (250 - 220 * np.cos(0.6 * seconds), 30 + 20 * np.sin(1.5 * seconds)),
            (280 + 250 * np.cos(0.5 * seconds), 150 + 15 * np.sin(2.5 * seconds)),
            (230 + 200 * np.cos(0.45 * seconds), 228 + 5 * np.sin(6 * seconds)),
        )
        yield _compose(scenery[:, left : left + WIDTH], sprites, corners)


def passing_scene(frames: int = 360) -> Iterator[tuple[Image, ByteMap]]:
    """As `scene`, but the camera is fixed. Two cut-outs pass to the right, and one to the left."""
    scenery, sprites = _scenery()[:, 100 : 100 + WIDTH], _sprites()
    for index in range(frames):
        seconds = index / FPS
        corners = (
            (WIDTH - 150 * (seconds - 2.5), 14 + 8 * np.sin(1.5 * seconds)),
            (190 * (seconds - 5.5) - 76, 142 + 5 * np.sin(2.5 * seconds)),
            (160 * (seconds - 1) - 150, 230 + 4 * np.sin(6 * seconds)),
        )
        yield _compose(scenery, sprites, corners)


def write_frames(path: Path, frames: Iterable[tuple[Image, ByteMap]]) -> None:
    with closing(Recorder(path)) as recorder:
        for index, (image, _) in enumerate(frames):
            write_h264(recorder, image, index / FPS)


def _compose(
    scenery: Image, sprites: Iterable[_Sprite], corners: Iterable[tuple[float, float]]
) -> tuple[Image, ByteMap]:
    """A cut-out may hang over the left or right edge."""
    image, truth = scenery.copy(), np.zeros((HEIGHT, WIDTH), np.uint8)
    for number, ((pixels, mask), (x, y)) in enumerate(zip(sprites, corners, strict=True), 1):
        left, right = max(0, int(x)), min(WIDTH, int(x) + mask.shape[1])
        if left < right:
            window = np.s_[int(y) : int(y) + mask.shape[0], left:right]
            shown = np.s_[:, left - int(x) : right - int(x)]
            image[window][mask[shown]] = pixels[shown][mask[shown]]
            truth[window][mask[shown]] = number
    return image, truth


def _sprites() -> tuple[_Sprite, ...]:
    return (
        _oval(data.chelsea()[20:290, 90:400], (132, 116)),
        _oval(data.retina()[60:1350, 60:1350], (76, 76)),
        _horse(),
    )


def _scenery() -> Image:
    """A launch pad at dusk, above a lawn."""
    scenery = _resized(data.rocket()[90:400], (840, HEIGHT))
    lawn = cv2.resize(data.grass()[:120], (840, 80), interpolation=cv2.INTER_AREA)
    scenery[-80:] = (lawn[..., None] * [0.2, 0.5, 0.3] + [20, 55, 25]).astype(np.uint8)
    return scenery


def _oval(photograph: np.ndarray, size: tuple[int, int]) -> _Sprite:
    return _resized(photograph, size), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, size) > 0


def _horse() -> _Sprite:
    size = (150, 122)
    coat = _resized(np.dstack([data.moon()] * 3), size) // 2 + np.array([130, 150, 160])
    shape = cv2.resize(np.uint8(~data.horse()) * 255, size, interpolation=cv2.INTER_AREA)
    return coat.clip(0, 255).astype(np.uint8), shape > 127


def _resized(rgb: np.ndarray, size: tuple[int, int]) -> Image:
    return cv2.cvtColor(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2BGR)
