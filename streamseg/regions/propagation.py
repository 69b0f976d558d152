"""Carries the previous frame's regions into the next frame and fits them to it.

One energy is lowered, first by moving fragments of superpixels and then single pixels. A pixel
pays for a colour that is rare in its region, for leaving the region that flow brought it, and
for each look-alike neighbour in another region. Pixels that are not active never move.
"""

import numpy as np

from streamseg.arrays import ByteMap, Floats, Image, IntMatrix, Ints, LabelMap, Matrix
from streamseg.kernels import i32, kernel, u32
from streamseg.vision.description import PixelCues, SuperpixelGraph
from streamseg.vision.pooling import borders, intersect, look_up, pair_gaps, pool_colour

RAREST_COLOUR = 0.00021  # caps what one pixel's colour can cost
INERTIA = 0.72  # per pixel, at full trust in the flow
COHESION = 15.0  # per pixel of border between fragments of one colour
COHESION_SCALE = 8.2
PIXEL_INERTIA = 0.92
PIXEL_COHESION = 0.93
PIXEL_SCALE = 30.0
AREA_PRIOR = 0.051  # small regions have sharp histograms, and would otherwise spread
SLIP_SCALE = 3.5  # pixels a frame
EDGE_GAIN = 0.71
LIGHT_WEIGHT = 0.21
DEEP_GAIN = 2.0  # per pixel, for a network's cosine of 1
_SWEEPS = 3


def colour_costs(models: Matrix, areas: Floats) -> Matrix:
    """What each palette colour costs in each region, from histograms that sum to 1."""
    return -np.log(models + np.float32(RAREST_COLOUR)) - AREA_PRIOR * np.log1p(areas)[:, None]


def move_fragments(
    carried: LabelMap,
    cues: PixelCues,
    colours: LabelMap,
    costs: Matrix,
    graph: SuperpixelGraph,
    deep_models: Matrix,
) -> LabelMap:
    """Relabel fragments: the parts of a superpixel that flow brought from one region."""
    count, shift = len(graph.area), graph.shift
    fragments, origins, trust = intersect(cues.superpixels, count, carried, cues.motion.trust)
    area, colour = pool_colour(fragments, len(origins), cues.lab)
    pairs, lengths, strengths = borders(fragments, len(origins), cues.edges)
    axes = np.array([LIGHT_WEIGHT, 1, 1], np.float32) / COHESION_SCALE
    unlike = pair_gaps(colour * axes, pairs) + pair_gaps(shift[origins[:, 0]] / SLIP_SCALE, pairs)
    bonds = COHESION * lengths * np.exp(-unlike - EDGE_GAIN * strengths)
    regions = origins[:, 1].copy()
    fits = (DEEP_GAIN * graph.deep @ deep_models.T)[origins[:, 0]]
    _settle(regions, INERTIA * trust, area, pairs, bonds, fragments, colours, costs, fits)
    return np.where(cues.motion.active, look_up(regions, fragments), carried)


def move_pixels(
    labels: LabelMap,
    carried: LabelMap,
    cues: PixelCues,
    colours: LabelMap,
    costs: Matrix,
    movable: ByteMap,
) -> None:
    """Relabel the `movable` pixels along borders, in place."""
    bond_at = PIXEL_COHESION * (0.3 + np.exp(-np.arange(766, dtype=np.float32) / PIXEL_SCALE))
    trust = cues.motion.trust
    _polish(labels, carried, trust, movable, cues.lab, colours, costs, bond_at, PIXEL_INERTIA / 255)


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
    fits: Matrix,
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
                energy -= area[fragment] * fits[fragment, region]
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
    around, bonds = np.empty(9, np.uint16), np.zeros(9, np.float32)
    for sweep in range(2):
        for row in range(rows):
            y = rows - 1 - row if sweep else row
            up, down = max(y - 1, 0), min(y + 1, rows - 1)
            for column in range(columns):
                x = columns - 1 - column if sweep else column
                left, right = max(x - 1, 0), min(x + 1, columns - 1)
                own = labels[y, x]
                differs = (labels[up, x] ^ own) | (labels[down, x] ^ own)
                differs |= (labels[y, left] ^ own) | (labels[y, right] ^ own)
                if not (differs and movable[y, x]):
                    continue
                around[0], count = own, 1
                for v in range(up, down + 1):
                    for u in range(left, right + 1):
                        if v != y or u != x:
                            step = 0
                            for c in range(3):
                                step += abs(i32(lab[y, x, c]) - i32(lab[v, u, c]))
                            option = 0
                            while option < count and around[option] != labels[v, u]:
                                option += 1
                            around[option], count = labels[v, u], max(count, option + 1)
                            bonds[option] += bond_at[step]
                lowest = 1e30
                for option in range(count):
                    region = around[option]
                    energy = costs[region, colours[y, x]] - bonds[option]
                    energy -= inertia * trust[y, x] * (region == carried[y, x])
                    bonds[option] = 0
                    if energy < lowest:
                        labels[y, x], lowest = region, energy
