"""Reads images, folders of images, and label images."""

import contextlib
import io
import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageOps, ImageSequence

from streamseg.base.errors import StreamsegError, failing_to
from streamseg.sources.frame_order import in_order
from streamseg.sources.frames import Decoded, check_size, to_bgr
from streamseg.vision.davis_palette import number_colours

SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in ("avif", "bmp", "jfif", "jpeg", "jpg", "pgm", "png", "ppm", "tif", "tiff", "webp")
)


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def is_lossy(path: Path) -> bool:
    """Whether a mask in this file has ripples around its outline."""
    return path.suffix.lower() in (".jfif", ".jpeg", ".jpg")


def list_images(folder: Path) -> list[Path]:
    """The folder's images in natural order, without hidden files."""
    with failing_to(f"read {folder}"):
        paths = [path for path in folder.iterdir() if is_image(path) and path.name[0] != "."]
    by_stem: dict[str, Path] = {}
    for path in sorted(paths):
        twin = by_stem.setdefault(path.stem, path)
        if twin != path:
            raise StreamsegError(f"{twin} and {path.name} both claim to be frame {path.stem}")
    return [by_stem[stem] for stem in in_order(by_stem, folder)]


def read_images(paths: Sequence[Path], fps: float) -> Iterator[Decoded]:
    """Every frame of every file. The pages of a stack or an animation are numbered."""
    index = 0
    for path in paths:
        with _opened(path) as file:
            # A phone's JPEG may hold a depth map or a preview as a second picture.
            paged = file.format != "MPO" and getattr(file, "is_animated", False)
            for number, page in enumerate(ImageSequence.Iterator(file) if paged else [file]):
                name = f"{path.stem}-{number:05d}" if paged else path.stem
                yield Decoded(to_bgr(_pixels(page, path), str(path)), index / fps, name)
                index += 1


def decode_image(content: bytes) -> np.ndarray:
    with _opened(content) as file:
        return _pixels(file, content)


def read_labels(path: Path | bytes, as_objects: bool = False) -> np.ndarray:
    """A label image's values: grey levels, palette indices, or 0xRRGGBB. Transparent is 0.

    `as_objects` turns colours into small ids, and VOC's void outline (index 255) into 0.
    """
    with _opened(path) as file:
        image = ImageOps.exif_transpose(file)
        if len(image.getbands()) == 1:
            values = np.asarray(image).astype(np.int32)
            if as_objects and image.mode == "P" and (values % 255).any():
                values[values == 255] = 0
            return values
        red, green, blue, alpha = np.asarray(image.convert("RGBA"), np.int32).transpose(2, 0, 1)
    painted = alpha > alpha.max() // 2  # layers are often half transparent
    if not (red | green | blue)[painted].any() and not painted.all():
        return painted.astype(np.int32)  # in black, on a clear layer
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return np.where(painted, red, 0)
    packed = np.where(painted, red << 16 | green << 8 | blue, 0)
    return number_colours(packed) if as_objects else packed


def _pixels(page: Pillow.Image, source: Path | bytes) -> np.ndarray:
    if _is_deep_colour(page):
        page.load()  # Pillow names a damaged file's fault, where OpenCV would print it
        if (deep := _deep_colour(page, source)) is not None:
            return deep
    page = ImageOps.exif_transpose(page)
    if page.mode[0] in "IF":
        values = np.asarray(page)
        fits = page.mode == "I" and 0 <= values.min() <= values.max() < 1 << 16
        return values.astype(np.uint16) if fits else values  # Pillow widens a 16-bit PGM
    if page.has_transparency_data:
        return np.asarray(page.convert("RGBA"))[..., [2, 1, 0, 3]]
    if page.mode == "L":
        return np.asarray(page)
    raw = page.convert("RGB").tobytes("raw", "BGR")
    return np.frombuffer(raw, np.uint8).reshape(page.height, page.width, 3)


def _is_deep_colour(page: Pillow.Image) -> bool:
    """Whether Pillow, which has no mode for it, would keep only the high bytes."""
    tiles = getattr(page, "tile", None)
    if page.mode not in ("RGB", "RGBA") or not tiles:
        return False
    arguments = tiles[0][3]
    if page.format == "PPM":
        return isinstance(arguments, tuple) and arguments[-1] > 255
    return page.format in ("PNG", "TIFF") and ";16" in str(arguments)


def _deep_colour(page: Pillow.Image, source: Path | bytes) -> np.ndarray | None:
    flags = cv2.IMREAD_UNCHANGED if page.mode == "RGBA" else cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR
    if isinstance(source, bytes):
        return cv2.imdecode(np.frombuffer(source, np.uint8), flags)
    _, pages = cv2.imreadmulti(os.fsencode(source), page.tell(), 1, flags=flags)
    return pages[0] if pages else None


@contextlib.contextmanager
def _opened(source: Path | bytes) -> Iterator[Pillow.Image]:
    path = source if isinstance(source, Path) else "the given data"
    try:
        with warnings.catch_warnings(action="ignore"):  # of sizes that the next line refuses
            file = Pillow.open(source if isinstance(source, Path) else io.BytesIO(source))
        with file:
            check_size(*file.size, path)
            yield file
    except Pillow.DecompressionBombError:
        raise StreamsegError(f"{path} is larger than the limit of 8K (8192x4320)") from None
    except Pillow.UnidentifiedImageError:
        raise StreamsegError(f"{path} is not an image") from None
    except (OSError, SyntaxError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise StreamsegError(f"cannot read {path}: {reason}") from None
