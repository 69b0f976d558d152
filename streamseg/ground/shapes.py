"""Tells by its outline whether a piece stands up from the ground, or could lie on it."""

import numpy as np
import scipy

from streamseg.base.kernels import needs
from streamseg.ground.outlines import Pieces
from streamseg.ground.parameters import GROWTH, SHAPES
from streamseg.ground.pieces import BLUE, LIGHT, RED, red_light

needs("scipy.sparse", "scipy.sparse.csgraph")


class Shapes:
    """Of the pieces of one frame, whose ground has `colour` and ends at the row `horizon`.

    `weights` turn a step in the three axes of colour into its size.
    """

    def __init__(
        self, pieces: Pieces, colour: np.ndarray, weights: np.ndarray, horizon: float
    ) -> None:
        self._pieces, self._colour, self._steps = pieces, colour, pieces.borders.step @ weights
        self._setting = colour, weights, horizon
        borders, frame_rows = pieces.borders, len(pieces.labels)
        outline = np.maximum(pieces.around(borders.length), 1)
        self._sides = np.maximum(pieces.around(borders.rows), 1)
        # The horizon lies somewhat above the last ground that shows.
        self._depth = np.maximum(pieces.middles - horizon, 0) + 0.05 * frame_rows
        width = 2 * pieces.areas / outline / self._depth
        self.is_low = pieces.tops >= horizon
        self._is_hairline = self.is_low & (width < SHAPES.hairline)
        self._has_paints_hue = _white_or_yellow(pieces.colours, colour)
        self.is_narrow = width < SHAPES.widest_paint
        self.may_be_paint = self._has_paints_hue & self.is_narrow
        recedes = self._recedes()
        # A mottled pole comes in short lengths, whose borders cannot be followed.
        is_sliver = (self._sides > SHAPES.sliver * outline) & ~self._is_hairline
        is_sliver &= pieces.colours[:, LIGHT] < colour[LIGHT] - GROWTH.like
        self.stands = (self._has_upright_sides() | is_sliver) & ~recedes
        self.is_tall = (self._sides > outline / 2) & ~recedes  # what lies flat is foreshortened
        self.is_speck = self.is_low & (np.sqrt(pieces.areas) < SHAPES.speck * self._depth)
        self.is_large = (
            pieces.areas
            > np.where(self.is_tall, SHAPES.large_if_tall, SHAPES.large) * pieces.labels.size
        )

    def stand_together(self, is_bare: np.ndarray) -> np.ndarray:
        """The fragments of mottled things: each could be a mark, but their joint outline stands."""
        pieces, count = self._pieces, len(is_bare)
        is_fragment = self.is_low & ~(is_bare | self._is_hairline | self.stands)
        pairs = pieces.borders.pairs
        are_kin = is_fragment[pairs].all(axis=1) & (self._steps < GROWTH.drift)
        joined = pairs[are_kin | is_bare[pairs].all(axis=1)]
        links = scipy.sparse.coo_array((np.ones(len(joined)), tuple(joined.T)), (count, count))
        groups = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
        is_mottle = is_fragment & (np.bincount(groups)[groups] >= SHAPES.mottle)
        if not is_mottle.any():
            return is_mottle
        wholes = Shapes(pieces.merged(groups), *self._setting)
        return is_mottle & wholes.stands[groups]

    def _has_upright_sides(self) -> np.ndarray:
        pieces = self._pieces
        first, second = pieces.borders.pairs.T
        is_edge = (
            (self._steps > SHAPES.edge) & ~self._is_hairline[first] & ~self._is_hairline[second]
        )
        upright = pieces.borders.upright * is_edge
        change = pieces.colours - self._colour
        is_foreign = (np.abs(change[:, RED:]).sum(axis=1) > 0.25) | (
            change[:, LIGHT] < -GROWTH.darkest
        )
        is_foreign &= ~(self._has_paints_hue & (red_light(change) > 0))
        # An edge is one piece's. A shadow that a box hides in part must not stand by its sides.
        is_bare = np.abs(change).sum(axis=1) < GROWTH.same
        claim = pieces.around(upright) / self._sides * ~is_bare + is_foreign
        cedes = claim[first] - claim[second]
        own = pieces.around(
            upright * ((cedes > -0.1) | (claim[second] < SHAPES.upright_share)),
            upright * ((cedes < 0.1) | (claim[first] < SHAPES.upright_share)),
        )
        stands = (own >= SHAPES.upright_rows) & (own > SHAPES.upright_share * self._sides)
        # One plumb edge against bare ground is enough: a box may be one piece with its shadow.
        plumb = pieces.borders.plumb * is_edge
        against_ground = pieces.around(plumb * is_bare[second], plumb * is_bare[first])
        return stands | (
            ~is_bare
            & (against_ground >= np.maximum(SHAPES.plumb_rows, SHAPES.plumb_share * self._sides))
        )

    def _recedes(self) -> np.ndarray:
        """A line that runs straight ahead looks upright, but narrows towards the horizon.

        That puts the centroid of a strip h rows long h^2 / (12 depth) below its middle.
        """
        pieces = self._pieces
        rows = pieces.bottoms - pieces.tops + 1
        sag = pieces.middles - (pieces.tops + pieces.bottoms) / 2
        is_lighter = red_light(pieces.colours) > red_light(self._colour)
        narrows = sag > 0.3 * rows**2 / (12 * self._depth) - 0.1
        return (
            narrows
            & (rows**2 > SHAPES.strip * pieces.areas)
            & self.is_low
            & self.may_be_paint
            & is_lighter
        )


def _white_or_yellow(colours: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """Or a mix of either with the ground's hue."""
    red, blue = colours[:, RED], colours[:, BLUE]
    reddest = max(ground[RED], 0) + np.minimum(0.08 - blue / 4, 0.25)
    return (
        (min(ground[RED], 0) - 0.08 < red) & (red < reddest) & (blue < max(ground[BLUE], 0) + 0.08)
    )
