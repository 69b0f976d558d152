"""Carries the previous frame's regions into the next frame and fits them to it.

One energy is lowered, first by moving fragments of superpixels and then single pixels. A pixel
pays for a colour that is rare in its region, for leaving the region that flow brought it, and
for each look-alike neighbour in another region. With a network, a fragment also gains by its
classifier score for the region. Pixels that are not active never move.
"""

from typing import NamedTuple

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Floats, Image, IntMatrix, Ints, LabelMap, Matrix
from streamseg.base.kernels import f32, i32, i64, kernel, u32, u64
from streamseg.regions.parameters import Propagation
from streamseg.regions.track_store import TrackStore
from streamseg.vision.description import PixelCues, SuperpixelGraph
from streamseg.vision.palette import COLOURS
from streamseg.vision.pooling import (
    borders,
    intersect,
    look_up,
    pair_distances,
    pool_colour,
)

_SWEEPS = 3
_BOND_AT: Floats = np.float32(0.3) + np.exp(
    -np.arange(766, dtype=np.float32) / 30
)  # by Lab difference


class Models(NamedTuple):
    """What the regions look like, by slot."""

    costs: Matrix  # of each palette colour
    filters: Matrix  # from a embedding to its score for each slot

    @classmethod
    def of(cls, store: TrackStore, filters: Matrix, tuned: Propagation) -> "Models":
        costs = -np.log(store.models()[:, :COLOURS] + np.float32(tuned.rarest_colour))
        return cls(costs, filters)


def move_fragments(
    carried: LabelMap,
    cues: PixelCues,
    colours: LabelMap,
    models: Models,
    graph: SuperpixelGraph,
    tuned: Propagation,
) -> LabelMap:
    """Relabel fragments: the parts of a superpixel that flow brought from one region."""
    count, shift = len(graph.area), graph.shift
    fragments, origins, trust = intersect(cues.superpixels, count, carried, cues.motion.trust)
    area, colour = pool_colour(fragments, len(origins), cues.lab)
    pairs, lengths, strengths = borders(fragments, len(origins), cues.edges)
    axes = np.array([tuned.light, 1, 1], np.float32) / tuned.colour_scale
    unlike = pair_distances(colour * axes, pairs) + pair_distances(
        shift.take(origins[:, 0], axis=0) / tuned.slip_scale, pairs
    )
    bonds = tuned.cohesion * lengths * np.exp(-unlike - strengths)
    regions = origins[:, 1].copy()
    scores = (graph.deep @ models.filters).take(origins[:, 0], axis=0)
    _settle(
        regions,
        tuned.inertia * trust,
        area,
        pairs,
        bonds,
        fragments,
        colours,
        models.costs,
        tuned.score * scores,
    )
    return cv2.copyTo(look_up(regions, fragments), cues.motion.active, carried.copy())


def move_pixels(
    labels: LabelMap,
    carried: LabelMap,
    cues: PixelCues,
    colours: LabelMap,
    costs: Matrix,
    movable: ByteMap,
    tuned: Propagation,
) -> None:
    """Relabel the `movable` pixels along borders, in place."""
    trust = cues.motion.trust
    _polish(
        labels,
        carried,
        trust,
        movable,
        cues.lab,
        colours,
        costs,
        _BOND_AT,
        tuned.pixel_inertia / 255,
    )


@kernel
def _settle(
    regions: Ints,
    inertia: Floats,
    area: Floats,
    pairs: IntMatrix,
    bonds: Floats,
    fragments: LabelMap,
    colours: LabelMap,
    costs: Matrix,
    scores: Matrix,
) -> None:
    """Iterated conditional modes over fragments, in place."""
    count = len(regions)
    ends = np.empty(count, np.int32)
    filled = 0
    for fragment in range(count):
        ends[fragment] = filled
        filled += int(area[fragment])
    sorted_colours = np.empty(fragments.size, np.uint16)
    for y in range(fragments.shape[0]):
        for x in range(fragments.shape[1]):
            sorted_colours[u32(ends[fragments[y, x]])] = colours[y, x]
            ends[fragments[y, x]] += 1
    latest = np.full(count, -1, np.int32)  # each fragment's borders, as a linked list
    earlier = np.empty(2 * len(pairs), np.int32)
    members = pairs.ravel()
    for side in range(len(members)):
        earlier[side], latest[members[side]] = latest[members[side]], side

    brought = regions.copy()
    stale = np.ones(count, np.bool_)
    pull = np.zeros(len(costs), np.float32)
    options = np.empty(len(costs), np.int32)
    listed = np.zeros(len(costs), np.bool_)
    for sweep in range(_SWEEPS):
        for turn in range(count):
            fragment = turn if sweep % 2 == 0 else count - 1 - turn
            if not stale[fragment]:
                continue
            stale[fragment] = False
            best = options[0] = regions[fragment]
            listed[best], choices = True, 1
            side = latest[fragment]
            while side >= 0:
                region = regions[members[side ^ 1]]
                pull[region] += bonds[side >> 1]
                if not listed[region]:
                    listed[region], options[choices] = True, region
                    choices += 1
                side = earlier[side]
            lowest = 1e30
            for region in options[:choices]:
                energy = -pull[region] - inertia[fragment] * (region == brought[fragment])
                energy -= area[fragment] * scores[fragment, region]
                pull[region], listed[region] = 0, False
                if choices > 1:
                    for at in range(ends[fragment] - int(area[fragment]), ends[fragment]):
                        energy += costs[region, sorted_colours[u32(at)]]
                if energy < lowest:
                    best, lowest = region, energy
            if best != regions[fragment]:
                regions[fragment] = best
                side = latest[fragment]
                while side >= 0:
                    stale[members[side ^ 1]] = True
                    side = earlier[side]


@kernel
def _polish(
    labels: LabelMap,
    carried: LabelMap,
    trust: ByteMap,
    movable: ByteMap,
    lab: Image,
    colours: LabelMap,
    costs: Matrix,
    bond_at: Floats,
    inertia: float,
) -> None:
    """Iterated conditional modes over border pixels: one sweep down, one sweep up."""
    rows, columns = labels.shape
    flat, planes, width = labels.ravel(), lab.ravel(), u64(columns)
    # Only pixels near a border as it first lies can come to lie on one within two sweeps.
    near = np.zeros(labels.size + 2 * columns, np.uint8)
    for at in range(width, u64(labels.size - columns)):
        own, one = flat[at], u64(1)
        differs = (flat[at - width] ^ own) | (flat[at + width] ^ own)
        near[at + width] = (differs | (flat[at - one] ^ own) | (flat[at + one] ^ own)) != 0
    queue, length = np.empty(labels.size + 1, np.uint32), u64(0)
    for y in range(1, rows - 1):
        for x in range(1, columns - 1):
            at = u64(y * columns + x)
            queue[length] = at
            close = near[at] | near[at + width] | near[at + width + width]
            close |= near[at + width - u64(1)] | near[at + width + u64(1)]
            length += u64(close & movable[y, x])
    offsets = np.array([v * columns + u for v in (-1, 0, 1) for u in (-1, 0, 1) if u or v])
    palette, trusted, brought = colours.ravel(), trust.ravel(), carried.ravel()
    for turn in range(2 * i64(length)):
        at = queue[u64(turn if turn < i64(length) else 2 * i64(length) - 1 - turn)]
        own = rival = flat[at]
        for side in (1, 6, 3, 4):
            other = flat[u64(at + offsets[side])]
            rival = other if other != own else rival
        if rival == own:
            continue
        gain = costs[own, palette[at]] - costs[rival, palette[at]]
        gain += f32(inertia) * trusted[at] * (i32(rival == brought[at]) - i32(own == brought[at]))
        for side in range(8):
            beside, step = u64(at + offsets[side]), 0
            for c in range(3):
                step += abs(i32(planes[u64(3 * at + c)]) - i32(planes[u64(3 * i64(beside) + c)]))
            gain += bond_at[u32(step)] * f32(i32(flat[beside] == rival) - i32(flat[beside] == own))
        flat[at] = rival if gain > 0 else own
