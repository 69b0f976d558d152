"""The ground in front of a robot."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Image
from streamseg.base.metres import BLOCKED, FREE, UNKNOWN
from streamseg.ground.growth import BARE, NONE, Grower
from streamseg.ground.outlines import Pieces
from streamseg.ground.parallax import Parallax
from streamseg.ground.parameters import CUTTING, GROWTH, LIGHT_LEVELS, PARALLAX, SHAPES
from streamseg.ground.patch import GroundSample, Patch
from streamseg.ground.perspective import Perspective
from streamseg.ground.pieces import LIGHT, cut, grey_level, roughness
from streamseg.ground.shapes import Shapes

_ROUNDS = 3  # ground that is found raises the horizon, which lets more be found


class GroundFinder:
    """Ground is what lies flat, and is reached from the patch across nothing but paint and shade.

    `leniency` scales how much its colour may change.
    """

    def __init__(self, patch: Patch, leniency: float = 1.0) -> None:
        self._sample, self._parallax = GroundSample(patch), Parallax()
        self._limits = GROWTH._replace(soft=GROWTH.soft * leniency, drift=GROWTH.drift * leniency)
        self._horizon, self._time = np.inf, 0.0  # a row

    def update(
        self,
        image: Image,
        time: float,
        perspective: Perspective,
        ignored: ByteMap | None = None,
        things: ByteMap | None = None,
    ) -> ByteMap:
        """Each pixel as BLOCKED, FREE or UNKNOWN."""
        rows, place = len(image), self._sample.place(image.shape)
        coarseness = min(max(roughness(image[place]) / CUTTING.smooth, 1), CUTTING.coarsest)
        pieces = cut(image, perspective.leans, coarseness)
        horizon = perspective.horizon
        sunk = self._horizon + SHAPES.horizon_sinks * rows * (time - self._time)
        self._horizon = min(sunk, SHAPES.horizon * rows) if horizon is None else horizon
        self._time = time
        levels = grey_level(pieces.colours)
        is_dark = levels < LIGHT_LEVELS.darkest
        barred = is_dark | _mostly_in(pieces, ignored) | _mostly_in(pieces, things)
        in_patch = (
            pieces.share_in(place) * pieces.areas * (~barred & (levels < LIGHT_LEVELS.brightest))
        )
        if not in_patch.any():
            return np.full(image.shape[:2], UNKNOWN, np.uint8)
        is_ground = self._grow(pieces, coarseness, in_patch, barred, horizon is None) != NONE
        states = np.where(is_ground, FREE, BLOCKED).astype(np.uint8)
        states[is_dark & ~_has_sharp_foot(pieces, is_ground)] = UNKNOWN

        free = (states == FREE).view(np.uint8).take(pieces.labels)
        for mask in (ignored, things):
            free = free if mask is None else free & (mask == 0)
        raised = self._parallax.update(image, free, self._horizon / rows, time) & free
        if raised.any():  # a piece that is raised in good part is one thing
            states[(pieces.share_in(raised > 0) > PARALLAX.of_piece) & (in_patch == 0)] = BLOCKED
        pixels = states.take(pieces.labels)
        pixels[raised > 0] = BLOCKED
        if horizon is not None:
            _doubt_what_passes(pixels, horizon - SHAPES.slope * rows)
        return pixels

    def _grow(
        self,
        pieces: Pieces,
        coarseness: float,
        in_patch: np.ndarray,
        barred: np.ndarray,
        seeks_horizon: bool,
    ) -> np.ndarray:
        main = int(np.argmax(in_patch * np.sqrt(pieces.areas)))  # paint may fill half the patch
        level = float(grey_level(pieces.colours[main]))
        trust = level / (level + LIGHT_LEVELS.chroma_noise)
        weights = np.array([1, trust, trust]) / coarseness
        stands = Shapes(pieces, pieces.colours[main], weights, self._horizon).stands[main]
        # A wall that is near enough to fill the patch fills the top of the frame too.
        lies_flat = not stands and pieces.tops[main] > min(0, self._horizon)
        colour = self._sample.learn(pieces, main, lies_flat, self._time)
        apart = np.abs(pieces.colours - colour).sum(axis=1)
        seeds = (in_patch > in_patch.sum() / 50) & (apart < GROWTH.like)
        seeds[main] = apart[main] < LIGHT_LEVELS.jump
        grower = Grower(pieces, pieces.borders.step @ weights, colour, self._limits)
        kinds = np.where(seeds, BARE, NONE)
        for turn in range(_ROUNDS):
            is_bare = kinds == BARE
            tops = pieces.tops[is_bare & (pieces.areas > pieces.areas[is_bare].sum() / 200)]
            highest = tops.min(initial=len(pieces.labels)) - SHAPES.beyond_ground
            if seeks_horizon and highest < self._horizon:
                self._horizon = highest
            elif turn:
                break
            shapes = Shapes(pieces, colour, weights, self._horizon)
            kinds = grower.grow(seeds, shapes, barred)
        return np.where(shapes.stand_together(kinds == BARE) & ~seeds, NONE, kinds)


def _mostly_in(pieces: Pieces, mask: ByteMap | None) -> np.ndarray | bool:
    return mask is not None and pieces.share_in(mask > 0) > 0.5


def _has_sharp_foot(pieces: Pieces, is_ground: np.ndarray) -> np.ndarray:
    """A black thing has one. Ground that fades into the dark has none."""
    first, second = pieces.borders.pairs.T
    is_sharp = pieces.borders.step[:, LIGHT] > LIGHT_LEVELS.foot
    return pieces.around(is_sharp & is_ground[second], is_sharp & is_ground[first]) > 0


def _doubt_what_passes(states: ByteMap, row: float) -> None:
    """Ground that runs on above the horizon has taken in something upright, at an unknown range."""
    if row > 0:
        below = states[min(int(row), len(states) - 1) :]
        states[:, (below[0] == FREE) & (below != BLOCKED).all(axis=0)] = UNKNOWN


def ground_ends(free: np.ndarray) -> list[int]:
    """Per column, the top row of the ground that runs unbroken up from the frame's bottom.

    It is the frame's height where the bottom pixel is not ground.
    """
    blocked = cv2.transpose((free[::-1] == 0).view(np.uint8))
    return (len(free) - np.where(blocked.any(axis=1), blocked.argmax(axis=1), len(free))).tolist()
