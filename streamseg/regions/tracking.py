"""Regions with lasting ids: carried along by flow, and revised against each clip's cut."""

import cv2
import msgspec
import numpy as np
from msgspec.structs import replace

from streamseg.arrays import ByteMap, Floats, Ints, LabelMap, Matrix
from streamseg.kernels import kernel
from streamseg.regions import merging, propagation
from streamseg.regions.backdrop import Backdrop
from streamseg.regions.identity import match_greedily
from streamseg.regions.merging import ACTIVE, AREA, ROW_SIZE, SHIFT_X, TEXTURE, X, Y
from streamseg.regions.roster import Roster
from streamseg.vision import palette
from streamseg.vision.description import PixelCues, SuperpixelGraph
from streamseg.vision.motion import warp
from streamseg.vision.palette import COLOURS
from streamseg.vision.pooling import intersect, look_up, pool_bins, pool_rows

THRESHOLD = 0.84  # the merging distance at the middle granularity
SPLIT_MARGIN = 1.5  # hysteresis: a region splits above this multiple of the threshold,
JOIN_MARGIN = 1.0  # and two regions join below this one
JOIN_SECONDS = 0.39  # over which the distance between two regions is averaged
FIT_SECONDS = 0.07  # between moves of whole fragments; pixels move in every frame
STRAY_LIKENESS = 0.37  # a detached piece keeps its id while its colours are this much the region's
# Added to a border's contrast when none, one or both of its sides hide the backdrop.
_BACKDROP_CONTRAST = np.array([0, 0.3, -0.15], np.float32)
_STIRRED = 0.3  # the share of active pixels from which a piece may change its id


class FrameCut(msgspec.Struct, frozen=True):
    """One frame's share of a clip's normalised cut."""

    parts: Ints  # per superpixel
    contrasts: Floats  # per border
    previous_parts: Ints  # the previous frame's parts in this same cut; empty if it has none
    granularity: float
    starts_clip: bool
    ends_clip: bool


class RegionTracker:
    """Labels a stream of frames with the slots of a roster."""

    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._elapsed = 0.0  # since the last revision
        self._unfitted = 0.0  # since fragments were last moved
        self._granularity: float | None = None

    def update(
        self, cues: PixelCues, graph: SuperpixelGraph, cut: FrameCut, index: int
    ) -> LabelMap:
        colours, motion, shows = palette.quantise(cues.lab), cues.motion, None
        if motion.fresh:
            self._start_scene(cues.superpixels.shape)
            labels = carried = np.zeros_like(cues.superpixels)
        else:
            self._elapsed += motion.seconds
            carried = warp(self._labels, motion)
            if cut.ends_clip and cut.granularity != self._granularity:
                self._backdrop = Backdrop(carried.shape)
            shows = self._backdrop.match(cues.lab)
            if shows is not None:
                cv2.copyTo(self._backdrop.labels, shows, carried)
                cues = replace(cues, motion=replace(motion, active=motion.active & ~shows))
            self._unfitted += motion.seconds
            if cut.ends_clip or self._unfitted > FIT_SECONDS:
                labels = propagation.move_fragments(
                    carried, cues, colours, self._costs, graph, self._deep
                )
                self._unfitted = 0.0
            else:
                labels = carried.copy()
        self._roster.anchored = self._backdrop.slots
        if motion.fresh or cut.ends_clip:
            labels = self._revise(labels, cues, colours, graph, cut, shows, index)
            self._costs: Matrix = propagation.colour_costs(*self._roster.models())
            self._deep: Matrix = self._roster.deep_models(graph.deep.shape[1])
            self._elapsed = 0.0
            if shows is not None:
                cv2.copyTo(self._backdrop.labels, shows, labels)
        movable = np.ones_like(cues.edges) if motion.fresh else cues.motion.active
        propagation.move_pixels(labels, carried, cues, colours, self._costs, movable)
        self._backdrop.learn(cues.lab, labels, motion, shows)
        self._labels: LabelMap = labels
        return labels

    def _start_scene(self, shape: tuple[int, int]) -> None:
        self._roster.keep_only(())
        self._backdrop = Backdrop(shape)
        self._gaps: dict[tuple[int, int], float] = {}
        self._elapsed = self._unfitted = 0.0

    def _revise(
        self,
        labels: LabelMap,
        cues: PixelCues,
        colours: LabelMap,
        graph: SuperpixelGraph,
        cut: FrameCut,
        shows: ByteMap | None,
        index: int,
    ) -> LabelMap:
        """Split off what no longer fits its region, name it, and join regions that became one."""
        threshold = THRESHOLD * 5 ** (0.5 - cut.granularity)
        count = len(graph.area)
        fragments, origins, areas = intersect(cues.superpixels, count, labels, _full(labels))
        by_area = np.argsort(areas, kind="stable")
        held_by = np.empty(count, np.int32)
        held_by[origins[by_area, 0]] = origins[by_area, 1]  # the largest fragment is written last

        keys, contrasts = held_by * (cut.parts.max() + 1) + cut.parts, cut.contrasts
        if shows is not None:  # whatever hides the backdrop is something else
            hiding = self._backdrop.hidden > 0
            hides = np.bincount(cues.superpixels[hiding], minlength=count) > graph.area / 2
            keys = 2 * keys + hides
            sides = hides[graph.pairs].sum(axis=1)
            contrasts = np.maximum(0, contrasts + _BACKDROP_CONTRAST[sides])
        piece_of = merging.connected_pieces(graph.pairs, keys)
        rows = _piece_rows(piece_of, cues, colours, graph)
        owners = np.empty(len(rows), np.int32)
        owners[piece_of] = held_by
        if shows is not None:
            owners[piece_of[hides & np.isin(held_by, list(self._roster.anchored))]] = -1
        borders = merging.Borders(piece_of[graph.pairs], graph.lengths, contrasts)
        afresh, self._granularity = cut.granularity != self._granularity, cut.granularity
        if afresh:
            former, owners = owners, np.zeros_like(owners)
        elif not cues.motion.fresh:
            within = merging.merge(rows, owners, borders, threshold * SPLIT_MARGIN)
            piece_of, rows, borders = within.group_of[piece_of], within.rows, within.borders
            owners = self._disown(within)
        groups = merging.merge(rows, owners, borders, threshold)
        owners = groups.owners
        if afresh:
            _inherit(owners, groups.group_of, former, rows[:, AREA])
            self._roster.keep_only(set(owners.tolist()))
        for group in np.flatnonzero(owners == 0):
            owners[group] = self._roster.admit(groups.rows[group], labels.size, index)
        regions = merging.unite(groups)
        successor = self._join(
            regions, threshold * JOIN_MARGIN, max(labels.max(), *self._roster.tracks) + 1
        )
        owners = successor[owners]
        slots, member_of = np.unique(successor[regions.owners], return_inverse=True)
        totals = pool_rows(member_of.astype(np.int32), len(slots), regions.rows)

        # A fragment keeps its region unless it holds a superpixel that changed hands,
        # or its region is gone.
        given_to = owners[groups.group_of[piece_of]][origins[:, 0]]
        kept = successor[origins[:, 1]]
        follows = (origins[:, 1] == held_by[origins[:, 0]]) | ~np.isin(kept, slots)
        self._roster.observe(slots, totals, self._elapsed, cues.motion.seconds)
        return look_up(np.where(follows, given_to, kept), fragments)

    def _disown(self, groups: merging.Grouping) -> Ints:
        """Of a region that fell into several groups, the one most like it keeps the id."""
        rows, owners = groups.rows, np.maximum(groups.owners, 0)
        colours = rows[:, :COLOURS] / rows[:, AREA, None]
        likeness = np.sqrt(colours * self._roster.models()[0][owners]).sum(axis=1)
        claim = rows[:, AREA] * likeness**2
        pairs = groups.borders.pairs
        siblings = pairs[owners[pairs[:, 0]] == owners[pairs[:, 1]]]
        loses = likeness < STRAY_LIKENESS
        loses[np.where(claim[siblings[:, 0]] < claim[siblings[:, 1]], *siblings.T)] = True
        strongest = np.zeros(owners.max() + 1, np.float32)
        np.maximum.at(strongest, owners, claim)
        loses &= (claim < strongest[owners]) & (rows[:, ACTIVE] > _STIRRED * rows[:, AREA])
        return np.where(loses, 0, owners)

    def _join(self, regions: merging.Grouping, threshold: float, size: int) -> Ints:
        """Each slot's successor: itself, or a larger neighbour that it has long resembled."""
        anchored = self._roster.anchored
        area = np.bincount(regions.owners, regions.rows[:, AREA], size)
        pairs = regions.owners[regions.borders.pairs].tolist()
        now = dict(zip(map(tuple, pairs), regions.distances.tolist(), strict=True))
        memory = float(np.exp(-self._elapsed / JOIN_SECONDS))
        unknown = threshold / JOIN_MARGIN
        self._gaps = {
            pair: gap + memory * (self._gaps.get(pair, max(gap, unknown)) - gap)
            for pair, gap in now.items()
        }
        successor = np.arange(size, dtype=np.int32)
        changed: set[int] = set()
        for _, pair in sorted((gap, pair) for pair, gap in self._gaps.items() if gap < threshold):
            small, large = sorted(pair, key=lambda slot: (slot in anchored, area[slot]))
            if changed.isdisjoint(pair) and small not in anchored:
                successor[small] = large
                changed.update(pair)
        return successor


def _inherit(owners: Ints, group_of: Ints, former: Ints, areas: Floats) -> None:
    """At a new granularity, each old region's id goes to the group that holds most of it."""
    shared = np.zeros((len(owners), former.max() + 1))
    np.add.at(shared, (group_of, former), areas)
    for group, slot in match_greedily(shared).items():
        owners[group] = slot


def _full(labels: LabelMap) -> ByteMap:
    return np.full(labels.shape, 255, np.uint8)


def _piece_rows(
    piece_of: Ints, cues: PixelCues, colours: LabelMap, graph: SuperpixelGraph
) -> Matrix:
    count = int(piece_of.max()) + 1
    pieces = look_up(piece_of, cues.superpixels)
    rows = np.empty((count, ROW_SIZE + graph.deep.shape[1]), np.float32)
    rows[:, :COLOURS] = palette.smooth(pool_bins(pieces, count, colours, COLOURS))
    rows[:, [AREA, TEXTURE, ACTIVE, X, Y]] = _pixel_sums(
        pieces, count, cues.gradient, cues.motion.active
    )
    pooled = np.hstack((graph.shift, graph.deep)) * graph.area[:, None]
    rows[:, SHIFT_X:] = pool_rows(piece_of, count, pooled)
    return rows


@kernel
def _pixel_sums(pieces: LabelMap, count: int, gradient: ByteMap, active: ByteMap) -> np.ndarray:
    sums = np.zeros((count, 5), np.int64)
    for y in range(pieces.shape[0]):
        for x in range(pieces.shape[1]):
            piece = pieces[y, x]
            sums[piece, 0] += 1
            sums[piece, 1] += gradient[y, x]
            sums[piece, 2] += active[y, x]
            sums[piece, 3] += x
            sums[piece, 4] += y
    return sums
