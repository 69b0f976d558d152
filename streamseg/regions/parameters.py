"""The tuned numbers of the regions' stages, for colour, for grey, and with a network."""

from functools import lru_cache
from typing import Any, NamedTuple


class Contrast(NamedTuple):
    """What each cue, from 0 to 1, adds to the contrast across a border."""

    edge: float = 0.8
    affinity: float = 0.31
    colour: float = 0.2
    motion: float = 0.2
    colour_scale: float = 94.0  # the Lab distance that counts half
    motion_scale: float = 3.8  # the same, in pixels a frame


class Merging(NamedTuple):
    """The distance between two pieces."""

    colour: float = 0.37
    tint: float = 0.45
    texture: float = 0.75
    least: float = 0.15  # between pieces that look the same
    usual_contrast: float = 0.5  # at which a border neither raises nor lowers the distance
    contrast_power: float = 1.2
    height: float = 0.07
    opposition: float = 0.9
    slip_power: float = 0.0  # of the difference in motion, relative to the speed
    size_power: float = 0.042  # above 0, small pieces need more contrast to stand alone
    contact_power: float = 0.15  # pieces that barely touch need less contrast to stand alone


class Propagation(NamedTuple):
    """The energy that fits carried regions to a new frame."""

    colour: float = 1.0  # of a fragment's colour costs
    inertia: float = 1.2  # per pixel, at full trust in the flow
    cohesion: float = 12.0  # per pixel of border between fragments of one colour
    light: float = 0.2  # of L against a and b: shading is no border
    pixel_inertia: float = 1.1


class Revision(NamedTuple):
    """Multiples of the merging threshold."""

    split: float = 1.95  # hysteresis: a region splits only above this
    first: float = 1.0  # for a scene's first grouping: a join is easier than a split


class Parameters(NamedTuple):
    contrast: Contrast = Contrast()
    merging: Merging = Merging()
    propagation: Propagation = Propagation()
    revision: Revision = Revision()


COLOUR = Parameters()
GREY = Parameters(
    Contrast(affinity=0.75, colour=0.55, motion=0.25, colour_scale=45.0, motion_scale=2.5),
    Merging(
        colour=0.7,
        texture=0.8,
        least=0.45,
        usual_contrast=0.66,
        contrast_power=1.3,
        height=0.1,
        opposition=0.8,
        size_power=0.057,
        contact_power=0.4,
    ),
    Propagation(cohesion=15.0, light=0.3, pixel_inertia=3.5),
    Revision(split=2.05),
)
LEARNED = Parameters(
    merging=Merging(
        colour=0.55,
        tint=0.44,
        texture=0.0,
        least=0.14,
        usual_contrast=0.86,
        height=0.0,
        slip_power=0.2,
        size_power=-0.075,
        contact_power=0.18,
    ),
    propagation=Propagation(colour=1.9),
    revision=Revision(split=2.5, first=0.75),
)
LEARNED_GREY = LEARNED._replace(
    contrast=GREY.contrast,
    merging=LEARNED.merging._replace(least=0.25),
    propagation=GREY.propagation._replace(colour=LEARNED.propagation.colour),
)


@lru_cache(64)
def choose(learned: bool, greyness: float) -> Parameters:
    """Faded video gets numbers between those for colour and for grey, so nothing jumps at dusk."""
    ends: tuple[Any, Any] = (LEARNED, LEARNED_GREY) if learned else (COLOUR, GREY)
    return Parameters._make(
        colour._make(a + greyness * (b - a) for a, b in zip(colour, grey, strict=True))
        for colour, grey in zip(*ends, strict=True)
    )
