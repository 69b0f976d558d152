"""The tuned numbers of each stage of the regions: for colour, for grey, and with a network.

Lengths are pixels of the reduced frame, and areas are shares of it.
"""

from functools import lru_cache
from typing import Any, NamedTuple


class Contrast(NamedTuple):
    """The clip's graph. Each cue runs from 0 to 1, and adds this to a border's contrast."""

    edge: float = 0.8
    affinity: float = 0.31
    colour: float = 0.2
    motion: float = 0.2
    embedding: float = 0.0  # this one scales the others
    colour_scale: float = 94.0  # the Lab distance that counts half
    motion_scale: float = 3.8  # the same, in pixels a frame
    falloff: float = 0.095  # a weight falls by e for each such step in contrast
    link: float = 0.12  # of a pixel that flow carries, against one of border
    smallest_link: float = 0.15  # of a superpixel's area


class Merging(NamedTuple):
    """The distance between two pieces."""

    colour: float = 0.37
    tint: float = 0.45
    texture: float = 0.75
    least: float = 0.15  # between pieces that look the same
    faint_step: float = 6.0  # between mean colours, in 8-bit Lab; below it colours count for less
    usual_contrast: float = 0.5  # at which a border neither raises nor lowers the distance
    contrast_power: float = 1.2
    height: float = 0.07
    opposition: float = 0.9
    slow: float = 0.16  # pixels a frame, within which flow is noise
    slip_power: float = 0.0  # of the difference in motion, relative to the speed
    usual_area: float = 0.045
    size_power: float = 0.042  # above 0, small pieces need more contrast to stand alone
    contact_power: float = 0.15  # pieces that barely touch need less contrast to stand alone
    sliver: float = 2.0  # anything thinner is likely a blend of its two sides
    # A network scales it by (its cosine distance / scale) ** power.
    embedding_scale: float = 0.4
    embedding_power: float = 2.0  # where the smaller piece has this area,
    embedding_area: float = 0.02
    embedding_growth: float = 0.47  # and this much more for each factor of e
    clash: float = 1.6  # the least that it scales by where two pieces share no colour;
    clash_power: float = 5.0  # this falls fast as they share some


class Propagation(NamedTuple):
    """The energy that fits carried regions to a new frame."""

    rarest_colour: float = 0.00015  # caps what one pixel's colour can cost
    inertia: float = 1.2  # per pixel, at full trust in the flow
    cohesion: float = 12.0  # per pixel of border between fragments of one colour
    colour_scale: float = 10.0  # the Lab distance at which that falls by e
    slip_scale: float = 2.0  # the same, in pixels a frame
    light: float = 0.2  # of L against a and b: shading is no border
    pixel_inertia: float = 1.1  # the same as `inertia`, for single pixels along borders
    score: float = 6.5  # per pixel, for a classifier score of 1
    interval: float = 0.07  # seconds between moves of fragments; pixels move in every frame
    mismatch: float = 19.0  # or sooner, once flow has left this much unexplained, of 255 a frame


class Revision(NamedTuple):
    """Splitting and joining regions against a clip's cut."""

    threshold: float = 0.62  # the merging distance at the middle granularity
    threshold_range: float = 6.5  # from the finest granularity to the coarsest
    first: float = 1.0  # of it, for a scene's first grouping: a join is easier than a split
    split: float = 1.95  # of it, as hysteresis: a region splits only above this
    join_seconds: float = 0.1  # two regions that touch for a moment must not join for good
    stray_likeness: float = 0.38  # a detached piece keeps its id while its colours are this alike
    stray_distance: float = 1.3  # in their sides: how far a thing's parts may lie apart
    stirred: float = 0.3  # the share of active pixels from which a piece may change its id


class Recognition(NamedTuple):
    """Remembering regions, and knowing them again."""

    model_seconds: float = 2.5  # how long a region's model and size take to follow a change
    distance: float = 0.7  # in appearance, below which a piece may be what a region lacks
    overfill: float = 1.2  # of its full size
    reach: float = 0.2  # of the frame's side: how far from where it is expected it may turn up
    stuff: float = 0.05  # the share of the frame, and of its outline, from which a region is stuff


class Parameters(NamedTuple):
    contrast: Contrast = Contrast()
    merging: Merging = Merging()
    propagation: Propagation = Propagation()
    revision: Revision = Revision()


RECOGNITION = Recognition()
COLOUR = Parameters()
GREY = Parameters(
    Contrast(affinity=0.75, colour=0.55, colour_scale=45.0),
    Merging(colour=0.7, least=0.45, usual_contrast=0.67, contact_power=0.4),
    Propagation(cohesion=15.0, light=0.3, pixel_inertia=3.5),
)
LEARNED = Parameters(
    Contrast(embedding=0.4),
    Merging(
        colour=0.55,
        tint=0.44,
        texture=0.0,
        least=0.14,
        contact_power=0.18,
        usual_contrast=0.86,
        height=0.0,
        slip_power=0.2,
        size_power=-0.075,
    ),
    revision=Revision(split=2.5, first=0.75),
)
LEARNED_GREY = LEARNED._replace(
    contrast=GREY.contrast._replace(embedding=LEARNED.contrast.embedding),
    merging=LEARNED.merging._replace(least=0.33),
    propagation=GREY.propagation,
)


@lru_cache(64)
def choose(learned: bool, greyness: float) -> Parameters:
    """Faded video gets numbers between those for colour and for grey, so nothing jumps at dusk."""
    ends: tuple[Any, Any] = (LEARNED, LEARNED_GREY) if learned else (COLOUR, GREY)
    return Parameters._make(
        colour._make(a + greyness * (b - a) for a, b in zip(colour, grey, strict=True))
        for colour, grey in zip(*ends, strict=True)
    )
