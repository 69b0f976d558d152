"""A snapshot as the page needs it: the bare picture, and the labels that the page paints on it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import cv2
import msgspec
import numpy as np

from streamseg.arrays import Image
from streamseg.base.results import Counts, Region, Runs
from streamseg.base.text import printable
from streamseg.outputs.annotations import figures, legends
from streamseg.outputs.overlay import ID_COLOURS
from streamseg.viewer.monitor import Snapshot
from streamseg.vision.runs import encode

_SIDES = 640, 1280  # the picture's longer side; the page's own width decides between them


def render(snapshot: Snapshot, details: Collection[str], side: int) -> dict[str, Any]:
    assert snapshot.picture
    picture, stamp, objects = snapshot.picture.image, snapshot.picture.stamp, snapshot.objects
    height, width = picture.shape[:2]
    scale = min(1.0, min(max(side, _SIDES[0]), _SIDES[1]) / max(height, width))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    counts = objects.counts if objects else None
    evidence = snapshot.details.get("cues") if "cues" in details else None
    return {
        "index": stamp.index,
        "time": stamp.media_time,
        "width": width,
        "height": height,
        "jpeg": _jpeg(cv2.resize(picture, size)),
        "layers": list(_layers(snapshot, details)),
        "objects": [
            msgspec.structs.asdict(s) | {"colour": _css(ID_COLOURS[s.id].tolist())}
            for s in (objects.objects if objects else ())
        ],
        "counts": counts and _counts(counts),
        "scan": next((each.scan.record() for each in snapshot.segmentations if each.scan), None),
        "cues": evidence and {"names": evidence.names, "jpeg": _jpeg(_heat(evidence.odds))},
        "age_ms": stamp.age_ms(),
    }


def layer(kind: str, runs: Runs, regions: Iterable[Region] = ()) -> dict[str, Any]:
    """At full size, so that the page can tell what lies under any pixel."""
    return {
        "kind": kind,
        "shape": runs.shape,
        "ids": runs.ids.astype("<u2").tobytes(),
        "lengths": runs.lengths.astype("<u2").tobytes(),
        "rows": [
            msgspec.structs.asdict(region) | {"colour": _css(ID_COLOURS[region.id].tolist())}
            for region in regions
        ],
    }


def _layers(snapshot: Snapshot, details: Collection[str]) -> Iterator[dict[str, Any]]:
    """From the bottom up."""
    for each in snapshot.segmentations:
        if each.ground:
            yield layer("ground", each.ground)
        elif each is not snapshot.objects:
            yield layer("region", each.runs, each.regions)
    cells = snapshot.details.get("superpixels") if "superpixels" in details else None
    if cells and cells.labels.size:
        yield layer("superpixel", encode(cells.labels))
    if snapshot.picture and snapshot.picture.ignored:
        yield layer("ignored", snapshot.picture.ignored)
    if snapshot.objects and snapshot.objects.regions:
        yield layer("object", snapshot.objects.runs, snapshot.objects.regions)


def _counts(counts: Counts) -> dict[str, Any]:
    return {
        "figures": [
            {"name": printable(name), "points": points, "colour": _css(colour)}
            for name, points, colour in figures(counts)
        ],
        "legends": [{"text": text, "colour": _css(colour)} for text, _, colour in legends(counts)],
    }


def _heat(odds: np.ndarray) -> Image:
    """Side by side: red speaks for the object, blue against it."""
    lean = np.tanh(np.hstack(list(odds)) / 2)
    channels = 1 - lean.clip(0), 1 - np.abs(lean), 1 + lean.clip(max=0)
    return (255 * np.dstack(channels)).astype(np.uint8)


def _jpeg(image: Image) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def _css(bgr: Sequence[int]) -> str:
    return "#" + bytes(bgr)[::-1].hex()
