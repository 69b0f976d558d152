"""Things whose blobs have merged: where each one is, and which pixels are its own.

Each thing's template is laid where it best explains what the others leave, as in Senior et al.
(2006). Unlike a cut, a template keeps its size, so it cannot creep onto a look-alike beside it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Field, Floats, Image, Matrix
from streamseg.base.kernels import f32, inline, kernel
from streamseg.objects.crop import Box
from streamseg.objects.parameters import GROUPS, Groups
from streamseg.objects.trail import Patch


class Member(NamedTuple):
    template: Field  # see `Appearance`
    box: np.ndarray  # where it is expected
    area: float


class Share(NamedTuple):
    centre: np.ndarray
    patch: Patch | None  # None if nothing of it shows


def divide(image: Image, group: Patch, members: Sequence[Member]) -> list[Share]:
    """`image` is the reduced frame, in whose pixels all places are given."""
    window = Box(*group.box.astype(int).tolist())
    lab, corner = (
        cv2.cvtColor(image[window.slices], cv2.COLOR_BGR2Lab),
        np.append(group.box[:2], (0, 0)),
    )
    expected = np.array([member.box - corner for member in members], np.float32)
    boxes, fits = expected.copy(), np.zeros(len(members))
    claims = np.zeros((len(members), *group.mask.shape), np.float32)
    order = np.argsort(-(boxes[:, 1] + boxes[:, 3]))  # the lower in the picture is the nearer
    for number in np.tile(order, 2):
        claims[number] = 0
        template, box = members[number].template, expected[number]
        reach = GROUPS.reach * float(box[2:].prod()) ** 0.5 + 2
        *boxes[number, :2], fits[number] = _search(
            lab, group.mask, claims.max(axis=0), template, box, reach, GROUPS
        )
        _claim(lab, template, boxes[number], claims[number], GROUPS)
    shown, room = list[int](), float(group.mask.sum())
    for number in np.argsort(-fits).tolist():  # a blob of one thing's size shows only one
        if not shown or room > GROUPS.least_shown * members[number].area:
            shown.append(number)
            room -= GROUPS.own * members[number].area
    owners = np.take(shown, _owners(claims[shown], boxes[shown]))
    shares = []
    for number, box in enumerate(boxes + corner):
        mask = _main_parts(group.mask & (owners == number))
        patch = (
            Patch.of(mask, window)
            if mask.sum() > GROUPS.least_shown * min(members[number].area, int(group.mask.sum()))
            else None
        )
        shares.append(Share(box[:2] + box[2:] / 2, patch))
    return shares


def _owners(claims: Field, boxes: Matrix) -> np.ndarray:
    """A pixel that no template covers goes to the nearest."""
    y, x = (np.arange(side, dtype=np.float32) + 0.5 for side in claims.shape[1:])
    for claim, (left, top, width, height) in zip(claims, boxes, strict=True):
        across, down = (x - left) / width - 0.5, (y - top) / height - 0.5
        claim[:] = cv2.blur(claim, (3, 3)) - GROUPS.nearness * (across**2 + down[:, None] ** 2)
    return claims.argmax(axis=0)


def _main_parts(mask: ByteMap) -> ByteMap:
    count, parts, stats, _ = cv2.connectedComponentsWithStats(mask)
    if count <= 2:
        return mask
    areas = stats[1:, cv2.CC_STAT_AREA]
    return np.append(False, areas > GROUPS.crumb * areas.max()).view(np.uint8).take(parts)


@inline
def _likeness(lab: Image, y: int, x: int, template: Field, v: int, u: int, groups: Groups) -> float:
    distance = f32(0.25) * (f32(lab[y, x, 0]) - template[v, u, 0]) ** 2
    for channel in (1, 2):
        distance += f32(2) * (f32(lab[y, x, channel]) - template[v, u, channel]) ** 2
    return f32(1) / (f32(1) + distance * f32(1 / groups.colour**2))


@kernel
def _search(
    lab: Image,
    mask: ByteMap,
    taken: Matrix,
    template: Field,
    box: Floats,
    reach: float,
    groups: Groups,
) -> tuple[float, float, float]:
    """The best corner for the box within `reach`, and how well the template fits there."""
    rows, columns = template.shape[:2]
    total = f32(template[..., 3].sum() + 1)
    best, step = (0.0, 0.0, 0.0), max(1.0, reach / 8)
    most, steps = -np.inf, int(reach / step)
    for down in range(-steps, steps + 1):
        for right in range(-steps, steps + 1):
            left, top = box[0] + step * right, box[1] + step * down
            score = fit = f32(0)
            for v in range(rows):
                y = int(np.floor(top + (v + 0.5) * box[3] / rows))
                for u in range(columns):
                    x, weight = (
                        int(np.floor(left + (u + 0.5) * box[2] / columns)),
                        template[v, u, 3],
                    )
                    if min(x, y) < 0 or y >= mask.shape[0] or x >= mask.shape[1] or mask[y, x] == 0:
                        score -= weight * f32(groups.empty)
                        continue
                    own = f32(groups.covering) + _likeness(lab, y, x, template, v, u, groups)
                    score += weight * max(own - taken[y, x], f32(0))
                    fit += weight * (own - f32(groups.covering))
            merit = score / total - groups.inertia * (down**2 + right**2) / steps**2
            if merit > most:
                most, best = merit, (left, top, fit / total)
    return best


@kernel
def _claim(lab: Image, template: Field, box: Floats, claim: Matrix, groups: Groups) -> None:
    rows, columns = template.shape[:2]
    for y in range(max(int(box[1] + 0.5), 0), min(int(box[1] + box[3] + 0.5), claim.shape[0])):
        v = min(max(int((y + 0.5 - box[1]) * rows / box[3]), 0), rows - 1)
        for x in range(max(int(box[0] + 0.5), 0), min(int(box[0] + box[2] + 0.5), claim.shape[1])):
            u = min(max(int((x + 0.5 - box[0]) * columns / box[2]), 0), columns - 1)
            own = f32(groups.covering) + _likeness(lab, y, x, template, v, u, groups)
            claim[y, x] = own * min(template[v, u, 3] * f32(1 / 200), f32(1))
