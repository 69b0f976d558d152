"""An object's mask in one frame, improved by a box, by points on it, or by points beside it."""

from collections.abc import Sequence

import cv2
import numpy as np

from streamseg.arrays import ByteMap
from streamseg.objects import starts
from streamseg.objects.crop import Box
from streamseg.objects.frame import VideoFrame
from streamseg.objects.matching import box_overlaps
from streamseg.objects.parameters import CORRECTING
from streamseg.objects.trail import Patch
from streamseg.vision.barrier import barrier_distance
from streamseg.vision.scaling import reduced_shape

_HINT_PIXELS = 960 * 540
_CUT_PIXELS = 200 * 200


def agrees(shown: Patch | None, box: Box, least: float = CORRECTING.agreeing_box) -> bool:
    """Whether the box has nothing to add: a mask made from it would most likely be worse."""
    return bool(shown and box_overlaps(shown.box, np.array(box))[0] >= least)


def by_box(
    frame: VideoFrame,
    box: Box,
    shown: Patch | None,
    others: Sequence[Patch],
    later: VideoFrame | None = None,
    learner: starts.Learner = None,
) -> starts.Start:
    """The old mask is a hint, as far as it fits the box, and so are the masks of `others`."""
    whole, shape = Box(0, 0, *frame.shape[::-1]), reduced_shape(frame.shape, _HINT_PIXELS)
    hint = np.zeros(shape, np.float32)
    for other in others:
        if box_overlaps(other.box, np.array(box))[0]:
            hint[other.within(whole, shape) > 0] = -CORRECTING.others_odds
    if shown:
        fit = box_overlaps(shown.box, np.array(box))[0]
        hint[shown.within(whole, shape) > 0] = CORRECTING.own_odds * fit
    return starts.from_box(frame, box, later=later, learner=learner, hint=hint)


def on_frame(start: starts.Start) -> ByteMap:
    crop, mask = start
    return Patch.of(mask, crop.window).on_frame(crop.frame.shape)


def by_points(
    frame: VideoFrame,
    mask: ByteMap,
    wanted: Sequence[tuple[int, int]],
    unwanted: Sequence[tuple[int, int]],
    later: VideoFrame | None,
    learner: starts.Learner,
) -> ByteMap:
    """A point that is on the right side of the outline already changes nothing."""
    for pixel in wanted:
        if not mask[pixel[::-1]]:
            part = on_frame(starts.from_point(frame, pixel, later=later, learner=learner))
            ours, theirs = (np.array(cv2.boundingRect(each)) for each in (mask, part))
            # A part far from the mask means that the mask was on something else.
            mask = mask | part if box_overlaps(ours, theirs, margin=0.5)[0] else part
    for pixel in unwanted:
        if mask[pixel[::-1]]:
            mask = _without(frame, mask, pixel)
    return mask


def _without(frame: VideoFrame, mask: ByteMap, pixel: tuple[int, int]) -> ByteMap:
    """Without what is much easier to reach from the pixel than the rest of the mask is."""
    box, rest = Box(*cv2.boundingRect(mask)), mask.copy()
    size = reduced_shape((box.height, box.width), _CUT_PIXELS)[::-1]
    inside = cv2.resize(mask[box.slices], size, interpolation=cv2.INTER_NEAREST_EXACT)
    picture = cv2.resize(frame.crop(box), size, interpolation=cv2.INTER_AREA)
    x, y = ((np.add(pixel, 0.5) - box[:2]) / box.size * size).astype(int).tolist()
    seed = cv2.circle(np.zeros_like(inside), (x, y), 2, 1, -1)
    inside[y, x] = 1
    barrier = barrier_distance(cv2.cvtColor(picture, cv2.COLOR_BGR2Lab), seed)
    levels = (32 * np.log1p(barrier / CORRECTING.least_barrier)).astype(np.uint8)
    limit = cv2.threshold(levels[inside > 0], 0, 1, cv2.THRESH_OTSU)[0]
    parts = cv2.connectedComponents(inside & (levels <= limit))[1]
    gone = cv2.dilate((parts == parts[y, x]).view(np.uint8), None)
    rest[box.slices] &= 1 - cv2.resize(gone, box[2:], interpolation=cv2.INTER_NEAREST_EXACT)
    return rest
