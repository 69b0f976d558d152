"""Grows the ground from its seeds, piece by piece, across paint and shade."""

import numpy as np

from streamseg.arrays import Flags, Floats, Ints, Matrix
from streamseg.base.kernels import inline, kernel
from streamseg.ground.outlines import Pieces
from streamseg.ground.parameters import Growth
from streamseg.ground.pieces import BLUE, LIGHT, RED, red_light
from streamseg.ground.shapes import Shapes

NONE, BARE, SHADE, PAINT = range(4)  # what a piece is; SHADE is any change of light


class Grower:
    """For one frame. `steps` are the sizes of the borders' steps."""

    def __init__(
        self, pieces: Pieces, steps: np.ndarray, colour: np.ndarray, limits: Growth
    ) -> None:
        self._pieces, self._limits = pieces, limits
        self._may_be_bare = np.abs(pieces.colours - colour).sum(axis=1) < limits.drift
        ends = pieces.borders.pairs.ravel()
        order = np.argsort(ends, kind="stable")
        self._borders = (  # those of piece n are from starts[n] to starts[n + 1]
            np.searchsorted(ends[order], np.arange(len(pieces.areas) + 1)).astype(np.int32),
            ends[order ^ 1],
            pieces.borders.length[order // 2],
            steps[order // 2].astype(np.float32),
        )

    def grow(self, seeds: np.ndarray, shapes: Shapes, barred: np.ndarray) -> Ints:
        """What each piece is."""
        kinds, pieces = np.where(seeds, BARE, NONE).astype(np.int32), self._pieces
        _grow(
            *(kinds, pieces.colours, red_light(pieces.colours), pieces.areas, *self._borders),
            *(
                barred | shapes.stands,
                shapes.is_low,
                shapes.is_large,
                shapes.is_tall,
                shapes.is_narrow,
            ),
            *(self._may_be_bare, shapes.may_be_paint, shapes.is_speck, self._limits),
        )
        return kinds


@inline
def _apart(colours: Matrix, one: int, other: int) -> float:
    total = 0.0
    for axis in range(3):
        total += abs(colours[one, axis] - colours[other, axis])
    return total


@kernel
def is_relit(change: Floats, limits: Growth) -> bool:
    """Whether light alone could make this change. Shade keeps its hue, or takes on the sky's."""
    loss = -change[LIGHT]
    least, most = min(0, loss * limits.blueness), max(0, loss * limits.blueness)
    slack = limits.hue * (1 + abs(loss))
    return (
        -limits.lightest < loss < limits.darkest
        and least - slack < change[BLUE] < most + slack
        and -most / 2 - slack < change[RED] < -least / 2 + slack
    )


@kernel
def _grow(
    kinds: Ints,
    colours: Matrix,
    reds: Floats,
    areas: Ints,
    starts: Ints,
    neighbours: Ints,
    lengths: Ints,
    steps: Floats,
    barred: Flags,
    is_low: Flags,
    is_large: Flags,
    is_tall: Flags,
    is_narrow: Flags,
    may_be_bare: Flags,
    may_be_paint: Flags,
    is_speck: Flags,
    limits: Growth,
) -> None:
    beneath = np.arange(len(kinds))  # for each piece that is taken, the bare one that it lies on

    def contact(piece: int) -> tuple[int, bool]:
        """Its main neighbour on the ground, or -1; and whether bare ground runs on into it."""
        # What rises above the horizon may be a wall, so less of a step counts as its foot.
        soft = limits.soft if is_low[piece] else limits.soft / 2
        source, best, outline, smooth = -1, 0, 0, 0
        for border in range(starts[piece], starts[piece + 1]):
            kind, length = kinds[neighbours[border]], lengths[border]
            outline += length
            smooth += length * (kind == BARE and steps[border] < soft)
            weight = length * (4 if kind == BARE else kind != NONE)
            if weight > best:
                source, best = neighbours[border], weight
        return source, smooth > outline / 10

    def lies_amid(piece: int, bare: int) -> bool:
        """Clutter has pieces of every colour, so a mark must have ground around it."""
        amid, against, outline = 0, 0.0, 0
        for border in range(starts[piece], starts[piece + 1]):
            other, length = neighbours[border], lengths[border]
            outline += length
            if kinds[other] != NONE or (
                not barred[other] and _apart(colours, other, bare) < limits.like
            ):
                amid += length
            elif is_tall[piece]:
                against += length * (areas[other] > limits.fringe * areas[piece])
            elif is_low[other] and not barred[other]:  # what stands may well hide a mark's edge
                against += length * (0.3 if _apart(colours, other, piece) < limits.like else 1)
        if not (is_low[piece] or (is_narrow[piece] and amid >= limits.enclosed_if_high * outline)):
            return False
        need = limits.enclosed_if_tall if is_tall[piece] else limits.enclosed
        return is_large[piece] or amid >= max(need * (amid + against), limits.touched * outline)

    def as_mark(piece: int, bare: int) -> int:
        apart = _apart(colours, piece, bare)
        if is_large[piece] and apart < limits.mended:
            return BARE
        around = reds[bare]
        for border in range(starts[piece], starts[piece + 1]):
            if kinds[neighbours[border]] == SHADE and 2 * areas[neighbours[border]] > areas[piece]:
                around = min(around, reds[neighbours[border]])
        if may_be_paint[piece] and reds[piece] > around:
            return PAINT
        return (
            SHADE
            if apart < limits.like or is_relit(colours[piece] - colours[bare], limits)
            else NONE
        )

    for takes_marks in (False, True):
        has_grown = True
        while has_grown:
            has_grown = False
            for piece in range(len(kinds) - 1, -1, -1):  # from the bottom of the frame
                if kinds[piece] == BARE or barred[piece]:
                    continue
                source, runs_on = contact(piece)
                if source < 0:
                    continue
                bare, kind = beneath[source], NONE
                resumes = kinds[source] != BARE and _apart(colours, piece, bare) < limits.same
                if may_be_bare[piece] and (runs_on or resumes):
                    kind = BARE
                elif takes_marks and kinds[piece] == NONE and lies_amid(piece, bare):
                    kind = as_mark(piece, bare)
                if kind != NONE:
                    kinds[piece], has_grown = kind, True
                    beneath[piece] = piece if kind == BARE else bare

    # An island with nothing in it but marks and specks is a mark, however its pieces lie.
    island, is_seen = np.empty(len(kinds), np.int64), kinds != NONE
    for first in range(len(kinds)):
        source = -1 if is_seen[first] else contact(first)[0]
        if source < 0:
            continue
        island[0], is_seen[first], size, done, is_flat = first, True, 1, 0, True
        while done < size:
            piece, done = island[done], done + 1
            is_flat &= is_speck[piece] or (
                is_low[piece] and not barred[piece] and as_mark(piece, beneath[source]) != NONE
            )
            for other in neighbours[starts[piece] : starts[piece + 1]]:
                if not is_seen[other]:
                    island[size], is_seen[other], size = other, True, size + 1
        if is_flat:
            kinds[island[:size]] = SHADE
