"""A snapshot as the page needs it: a JPEG, and what to write over it."""

from collections.abc import Collection, Sequence
from typing import Any

import cv2
import msgspec
import numpy as np

from streamseg.arrays import Image, LabelMap
from streamseg.outputs.annotations import draw_figures, legends
from streamseg.outputs.overlay import FILL, ID_COLOURS, overlay
from streamseg.runtime.messages import Segmentation
from streamseg.viewer.monitor import Snapshot

_LONGEST_SIDE = 960
_SMALLEST_NAMED = 0.002  # of the frame
_OBJECT_FILL = 150


def render(snapshot: Snapshot, layers: Collection[str]) -> dict[str, Any]:
    assert snapshot.picture
    picture, stamp, objects = snapshot.picture.image, snapshot.picture.stamp, snapshot.objects
    height, width = picture.shape[:2]
    scale = min(1.0, _LONGEST_SIDE / max(height, width))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    image = cv2.resize(picture, size)
    fill, line = FILL * ("fill" in layers), int("outlines" in layers)
    if objects and objects.regions:
        fill //= 3  # so that the objects stand out
    tags = []
    for layer in snapshot.regions:
        labels = _resized(layer.runs.decode(), size)
        image = overlay(image, labels, fill, line)
        tags += _tags(layer, labels, scale) if "ids" in layers else []
    if "superpixels" in layers and "superpixels" in snapshot.details:
        cells = _resized(snapshot.details["superpixels"].labels, size)
        image[1:, 1:][(cells[1:, 1:] != cells[:-1, 1:]) | (cells[1:, 1:] != cells[1:, :-1])] = 40
    if objects and objects.regions:
        labels = _resized(objects.runs.decode(), size)
        image = overlay(image, labels, _OBJECT_FILL, 3)
        names = {status.id: {"object": True, "label": status.label} for status in objects.objects}
        tags += [tag | names.get(tag["id"], {}) for tag in _tags(objects, labels, scale, 0)]
    counts = objects.counts if objects else None
    if counts:
        draw_figures(image, counts, scale)
    evidence = snapshot.details.get("cues") if "cues" in layers else None
    return {
        "index": stamp.index,
        "width": width,
        "height": height,
        "jpeg": _jpeg(image),
        "tags": tags,
        "objects": [
            msgspec.structs.asdict(s) | {"colour": _css(ID_COLOURS[s.id].tolist())}
            for s in (objects.objects if objects else ())
        ],
        "legends": [  # the browser writes them, since it has fonts for every script
            {"text": text, "x": x, "y": y, "colour": _css(colour)}
            for text, (x, y), colour in (legends(counts) if counts else ())
        ],
        "cues": evidence and {"names": evidence.names, "jpeg": _jpeg(_heat(evidence.odds))},
        "age_ms": stamp.age_ms(),
    }


def _resized(labels: LabelMap, size: tuple[int, int]) -> LabelMap:
    return cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)


def _tags(
    layer: Segmentation, labels: LabelMap, scale: float, smallest: float = _SMALLEST_NAMED
) -> list[dict[str, Any]]:
    """Where to write each id: the centroid may lie outside its region, the deepest point not."""
    coarse = np.pad(labels[::8, ::8], 1)
    inner = cv2.erode(coarse, None) == cv2.dilate(coarse, None)
    depth = cv2.distanceTransform(inner.view(np.uint8), cv2.DIST_L2, 3) + 1
    tags = []
    for region in layer.regions:
        best, (x, y) = cv2.minMaxLoc(depth, (coarse == region.id).view(np.uint8))[1::2]
        if region.area * scale**2 >= smallest * labels.size:
            place = (8 * (x - 1) / scale, 8 * (y - 1) / scale) if best > 0 else region.centroid
            tags.append({"id": region.id, "x": place[0], "y": place[1]})
    return tags


def _heat(odds: np.ndarray) -> Image:
    """Side by side: red speaks for the object, blue against it."""
    lean = np.tanh(np.hstack(list(odds)) / 2)
    channels = 1 - lean.clip(0), 1 - np.abs(lean), 1 + lean.clip(max=0)
    return (255 * np.dstack(channels)).astype(np.uint8)


def _jpeg(image: Image) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()


def _css(bgr: Sequence[int]) -> str:
    return "#" + bytes(bgr)[::-1].hex()
