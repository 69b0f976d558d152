"""Cuts a frame's regions by the clip's parts, into the pieces that a revision regroups."""

from typing import NamedTuple

import msgspec
import numpy as np

from streamseg.arrays import ByteMap, Floats, IntMatrix, Ints, LabelMap, Matrix
from streamseg.base.kernels import kernel
from streamseg.regions.merging import (
    ACTIVE,
    AREA,
    RIM,
    ROW_SIZE,
    SHIFT_X,
    TEXTURE,
    Borders,
    X,
    Y,
)
from streamseg.vision import palette
from streamseg.vision.description import PixelCues, SuperpixelGraph
from streamseg.vision.pooling import intersect, look_up, pool_bins, pool_rows

INTRUDER = -1  # the owner of a piece that stands in front of its region's background
_INTRUDER_CONTRAST = np.float32(0.3)  # added to a border of which one side hides the background


class FrameCut(msgspec.Struct, frozen=True):
    """One frame's share of a clip's normalised cut."""

    parts: Ints  # per superpixel
    contrasts: Floats  # per border
    previous_parts: Ints  # the previous frame's parts in this same cut; empty if it has none
    granularity: float
    starts_clip: bool
    ends_clip: bool


class Holdings:
    """Which region holds most of each superpixel."""

    def __init__(self, superpixels: LabelMap, count: int, labels: LabelMap) -> None:
        everywhere = np.full(labels.shape, 255, np.uint8)
        self._fragments, origins, areas = intersect(superpixels, count, labels, everywhere)
        self._superpixel, self._slot = origins.T
        order = np.argsort(areas, kind="stable")
        self.holder: Ints = np.empty(count, np.int32)
        self.holder[self._superpixel[order]] = self._slot[order]  # the largest is written last

    def hand_over(self, new_holder: Ints, successor: Ints) -> LabelMap:
        """The lesser fragments of a superpixel stay with their own region, unless that is gone."""
        kept = successor[self._slot]
        follows = (self._slot == self.holder[self._superpixel]) | ~np.isin(kept, new_holder)
        return look_up(np.where(follows, new_holder[self._superpixel], kept), self._fragments)


class Pieces(NamedTuple):
    piece_of: Ints  # per superpixel
    rows: Matrix
    owners: Ints
    borders: Borders


def cut_pieces(
    holder: Ints,
    hides: np.ndarray,
    anchored: set[int],
    cut: FrameCut,
    cues: PixelCues,
    colours: LabelMap,
    graph: SuperpixelGraph,
) -> Pieces:
    """`hides` marks the superpixels that stand in front of a fixed camera's background."""
    piece_of = _connected_pieces(
        graph.pairs, 2 * (holder * (cut.parts.max() + 1) + cut.parts) + hides
    )
    rows = _piece_rows(piece_of, cues, colours, graph)
    owners, contrasts = np.empty(len(rows), np.int32), cut.contrasts
    owners[piece_of] = holder
    if hides.any():
        owners[piece_of[hides & np.isin(holder, list(anchored))]] = INTRUDER
        contrasts = contrasts + _INTRUDER_CONTRAST * np.not_equal(*hides[graph.pairs].T)
    return Pieces(piece_of, rows, owners, Borders(piece_of[graph.pairs], graph.lengths, contrasts))


def colour_histograms(labels: LabelMap, count: int, colours: LabelMap) -> Matrix:
    """The columns of a row that hold colours and tints."""
    counts = palette.smooth(pool_bins(labels, count, colours, palette.COLOURS))
    return np.hstack((counts, palette.tints(counts)))


def _piece_rows(
    piece_of: Ints, cues: PixelCues, colours: LabelMap, graph: SuperpixelGraph
) -> Matrix:
    count = int(piece_of.max()) + 1
    pieces = look_up(piece_of, cues.superpixels)
    rows = np.empty((count, ROW_SIZE + graph.deep.shape[1]), np.float32)
    rows[:, :TEXTURE] = colour_histograms(pieces, count, colours)
    rows[:, TEXTURE:AREA] = pool_bins(pieces, count, cues.textures, AREA - TEXTURE)
    rows[:, [AREA, ACTIVE, X, Y]] = _pixel_sums(pieces, count, cues.motion.active)
    rim = np.concatenate((pieces[0], pieces[-1], pieces[:, 0], pieces[:, -1]))
    rows[:, RIM] = np.bincount(rim, minlength=count) / len(rim)
    pooled = np.hstack((graph.shift, graph.colour, graph.deep)) * graph.area[:, None]
    rows[:, SHIFT_X:] = pool_rows(piece_of, count, pooled)
    return rows


@kernel
def _connected_pieces(pairs: IntMatrix, keys: Ints) -> Ints:
    """Number the sets of nodes that are joined through pairs with equal keys."""
    root = np.arange(len(keys)).astype(np.int32)
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        if keys[a] == keys[b]:
            while root[a] != a:
                a = root[a]
            while root[b] != b:
                b = root[b]
            root[max(a, b)] = min(a, b)
    count = 0
    for node in range(len(keys)):  # a node's parent comes before it, so is already numbered
        if root[node] == node:
            root[node] = count
            count += 1
        else:
            root[node] = root[root[node]]
    return root


@kernel
def _pixel_sums(pieces: LabelMap, count: int, active: ByteMap) -> np.ndarray:
    sums = np.zeros((count, 4), np.int64)
    for y in range(pieces.shape[0]):
        for x in range(pieces.shape[1]):
            piece = pieces[y, x]
            sums[piece, 0] += 1
            sums[piece, 1] += active[y, x]
            sums[piece, 2] += x
            sums[piece, 3] += y
    return sums
