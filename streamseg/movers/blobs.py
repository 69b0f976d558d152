"""From each pixel's evidence to solid blobs, and which of those are no thing."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Field, Floats, LabelMap, Matrix
from streamseg.base.kernels import f32, kernel
from streamseg.movers.background import BackgroundModel
from streamseg.movers.parameters import GHOSTS, SHAPING


def solid_mask(odds: Matrix, change: Matrix) -> ByteMap:
    """`change` is the frame's brightness less the model's. Evidence does not cross its edges."""
    mask = np.zeros(odds.shape, np.uint8)
    rough = cv2.morphologyEx((odds > 0).view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    x, y, width, height = cv2.boundingRect(cv2.dilate(rough, np.ones((17, 17), np.uint8)))
    if not width:
        return mask
    place = np.s_[y : y + height, x : x + width]
    calm, steps = odds[place].copy(), change[place].copy()
    for _ in range(4):  # the kernel runs down and up, which vectorises
        _spread(calm, steps, SHAPING.reach, SHAPING.edge)
        calm, steps = cv2.transpose(calm), cv2.transpose(steps)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(SHAPING.closing),) * 2)
    mask[place] = cv2.medianBlur((calm > 0).view(np.uint8), 3)
    closed = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, disc)
    outlines = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    large = [each for each in outlines if cv2.contourArea(each) > SHAPING.least_area * mask.size]
    return cv2.drawContours(np.zeros_like(mask), large, -1, 1, cv2.FILLED)


def with_shadows(mask: ByteMap, changed: ByteMap) -> ByteMap:
    """What is not to be learnt: the movers, their rims, and shade that may be a part of them."""
    if not cv2.countNonZero(mask):
        return mask
    count, parts = cv2.connectedComponents(mask | cv2.medianBlur(changed, 3), ltype=cv2.CV_16U)
    is_attached = np.zeros(count, np.uint8)
    is_attached[parts[mask > 0]] = 1
    return cv2.dilate(is_attached.take(parts), None, iterations=2)


def settle(mask: ByteMap, planes: Field, model: BackgroundModel, park_seconds: float) -> None:
    """Move ghosts, patches of light and parked things from the mask into the model.

    A ghost is the ground that a thing has uncovered, after it was itself taken for background.
    """
    resting = cv2.morphologyEx(mask & (model.rested >= GHOSTS.rest_seconds), cv2.MORPH_OPEN, None)
    if not resting.any():
        return
    count, parts = cv2.connectedComponents(resting, ltype=cv2.CV_16U)
    new_edge, old_edge, bordering, outline = _outlines(
        parts, count, mask | model.changed, planes, model.expected
    ).T
    texture = _texture_correlations(parts, count, planes[0], model.expected[0])
    inside = np.flatnonzero(resting)
    members = parts.ravel()[inside]
    area, known, parked = (
        np.bincount(members, weights, count)
        for weights in (
            None,
            model.shown.ravel()[inside] > GHOSTS.known_seconds,
            model.rested.ravel()[inside] > park_seconds,
        )
    )
    is_known = known > area / 2
    is_ghost = old_edge > np.where(is_known, GHOSTS.margin, 1) * new_edge
    is_ghost &= bordering > GHOSTS.open_outline * outline
    is_ghost |= texture > GHOSTS.same_texture
    if (is_ghost & is_known).any():  # else a standing person would be eaten, bit by bit
        _, blobs, stats, _ = cv2.connectedComponentsWithStats(mask)
        whole = np.zeros(count)
        whole[members] = stats[blobs.ravel()[inside], cv2.CC_STAT_AREA]
        is_ghost &= ~is_known | (area > GHOSTS.whole * whole)
    for is_gone, may_leave in ((is_ghost, False), (parked > area / 2, True)):
        if is_gone.any():
            gone = cv2.dilate(is_gone.view(np.uint8).take(parts), None, iterations=2)
            gone &= model.rested > 0
            model.replace(planes, gone, may_leave)
            mask &= 1 - gone


@kernel
def _spread(odds: Matrix, change: Matrix, reach: float, edge: float) -> None:
    """One axis of Gastal and Oliveira's recursive filter, in place."""
    rows, columns = odds.shape
    passed = np.empty_like(odds)
    for y in range(1, rows):
        row, above, share, now, last = odds[y], odds[y - 1], passed[y], change[y], change[y - 1]
        for x in range(columns):
            share[x] = f32(reach) / (f32(1) + ((now[x] - last[x]) * f32(1 / edge)) ** 2)
        for x in range(columns):
            row[x] += share[x] * (above[x] - row[x])
    for y in range(rows - 2, -1, -1):
        row, below, share = odds[y], odds[y + 1], passed[y + 1]
        for x in range(columns):
            row[x] += share[x] * (below[x] - row[x])


@kernel
def _outlines(parts: LabelMap, count: int, mask: ByteMap, planes: Field, expected: Field) -> Matrix:
    """For each part: the contrast across its outline in the frame and in the model, where it
    borders on background; then the length of that stretch, and of the whole outline."""
    sums = np.zeros((count, 4), np.float32)
    rows, columns = parts.shape
    for y in range(rows):
        for x in range(columns):
            part = parts[y, x]
            if part == 0:
                continue
            for down, right in ((0, 1), (1, 0), (0, -1), (-1, 0)):
                v, u = y + 3 * down, x + 3 * right
                if min(v, u) < 0 or v >= rows or u >= columns or parts[y + down, x + right] == part:
                    continue
                sums[part, 3] += 1
                if mask[v, u]:
                    continue
                q, p = min(max(y - down, 0), rows - 1), min(max(x - right, 0), columns - 1)
                new = old = f32(0)
                for plane in range(3):
                    weight = f32(2 if plane else 1)
                    new += weight * abs(planes[plane, q, p] - planes[plane, v, u])
                    old += weight * abs(expected[plane, q, p] - expected[plane, v, u])
                sums[part, 0] += new / (new + old + f32(10))
                sums[part, 1] += old / (new + old + f32(10))
                sums[part, 2] += 1
    return sums


@kernel
def _texture_correlations(parts: LabelMap, count: int, seen: Matrix, known: Matrix) -> Floats:
    """For each part, between the gradients of the frame and of the model."""
    sums = np.zeros((3, count), np.float32)
    for y in range(parts.shape[0] - 1):
        for x in range(parts.shape[1] - 1):
            part = parts[y, x]
            if part == 0:
                continue
            for v, u in ((y + 1, x), (y, x + 1)):
                new, old = seen[v, u] - seen[y, x], known[v, u] - known[y, x]
                sums[0, part] += new * old
                sums[1, part] += new * new + f32(1)
                sums[2, part] += old * old + f32(1)
    return sums[0] / np.sqrt(sums[1] * sums[2] + f32(1))
