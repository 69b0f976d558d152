"""A region's mask as COCO RLE, or as polygons."""

import cv2
import numpy as np

from streamseg.arrays import Ids, Ints, LabelMap
from streamseg.base.kernels import kernel
from streamseg.base.results import Region
from streamseg.vision import runs

_POLYGON_TOLERANCE = 0.7  # pixels: enough to straighten a staircase


def coco_rles(labels: LabelMap, ids: list[int]) -> list[dict[str, object]]:
    """As pycocotools writes them: runs go down the columns, and start with the zeros."""
    columns = runs.encode(cv2.transpose(labels))
    ends = columns.lengths.cumsum(dtype=np.int32)
    counts = (_counts_text(columns.ids, ends, each).tobytes().decode() for each in ids)
    return [{"size": list(labels.shape), "counts": text} for text in counts]


@kernel
def _counts_text(ids: Ids, ends: Ints, wanted: int) -> np.ndarray:
    """Each count, less the one two before it, in groups of 5 bits with a bit for "more"."""
    text = np.empty(7 * (len(ids) + 1), np.uint8)
    size = written = start = before = last = 0
    inside = False
    for run in range(len(ids) + 1):
        if run < len(ids) and (ids[run] == wanted) == inside:
            continue
        position = ends[run - 1] if run else 0
        count = position - start
        value = count - before if written > 2 else count
        more = True
        while more:
            group, value = value & 31, value >> 5
            more = value != (-1 if group & 16 else 0)
            text[size] = 48 + group + 32 * more
            size += 1
        before, last, start, inside, written = last, count, position, not inside, written + 1
    return text[:size]


def polygons(labels: LabelMap, region: Region) -> list[dict[str, list]]:
    """One entry per connected part: its outline and its holes, as [x, y] of border pixels."""
    x, y, width, height = region.box
    mask = (labels[y : y + height, x : x + width] == region.id).view(np.uint8)
    contours, family = cv2.findContours(
        mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE, offset=(x, y)
    )
    rings = [cv2.approxPolyDP(each, _POLYGON_TOLERANCE, True)[:, 0].tolist() for each in contours]
    parents = family[0, :, 3].tolist()
    parts = {i: {"outline": rings[i], "holes": []} for i, up in enumerate(parents) if up < 0}
    for ring, parent in zip(rings, parents, strict=True):
        if parent >= 0:
            parts[parent]["holes"].append(ring)
    return list(parts.values())
