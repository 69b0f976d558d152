"""The ground finder's constants. Colours are natural logarithms, so 0.1 is about 10%."""

from typing import NamedTuple


class Cutting(NamedTuple):
    pixels: int = 172_800  # of the picture that is cut; a pole must be over a pixel wide in it
    contrast: float = 0.06
    grain: float = 0.3  # the contrast that a single pixel needs
    least_area: int = 16
    smooth: float = 0.025  # rougher ground needs more contrast, in proportion
    coarsest: float = 3.0


class Growth(NamedTuple):
    """All are floats, since a kernel takes them."""

    soft: float = 0.09  # a border with a smaller step is no edge
    drift: float = 0.5  # the most that bare ground differs from the patch
    same: float = 0.1  # between the ground on the two sides of a mark
    like: float = 0.15
    mended: float = 0.25  # a large piece within this is ground of another age
    darkest: float = 1.0  # shade; a tyre or the gap under a car is darker
    lightest: float = 0.7  # sunlight, seen from the shade
    blueness: float = 0.25  # the most that shade gains in BLUE for what it loses in LIGHT
    hue: float = 0.05  # how far shade may stray from that
    touched: float = 0.3  # the share of a mark's outline that ground must touch
    enclosed: float = 0.5  # the same, leaving out what stands before it
    enclosed_if_high: float = 0.55  # above the horizon; a skirting board has ground on one side
    enclosed_if_tall: float = 0.9  # it may be a wheel or a leg
    fringe: float = 0.1  # a neighbour with less of its area than this says nothing


class Shapes(NamedTuple):
    """A width in pixels over its depth below the horizon is a width in camera heights."""

    edge: float = 0.07  # the least step of an upright edge
    upright_rows: int = 16
    upright_share: float = 0.5  # of a piece's sides
    speck: float = 0.06  # camera heights across
    strip: float = 1.5  # the least length over width of a line
    plumb_rows: int = 12
    plumb_share: float = 0.1
    mottle: int = 4  # the fewest fragments that are judged as one
    sliver: float = 0.75  # of its outline is sides
    hairline: float = 0.02  # camera heights; anything thinner is a joint or a crack
    widest_paint: float = 0.5  # camera heights
    large: float = 0.005  # of the frame; clutter has no pieces this large
    large_if_tall: float = 0.02
    horizon: float = 0.45  # of the frame's height: where it is unless ground shows higher
    beyond_ground: float = 4.0  # rows from the highest ground to that horizon
    slope: float = 0.05  # of the frame's height: how far real ground may pass a known horizon
    horizon_sinks: float = 0.03  # frame heights a second, while no ground shows that high


class Light(NamedTuple):
    darkest: float = 9.0  # of 255; nothing can be told below it
    brightest: float = 252.0
    foot: float = 0.4  # the least step from the ground to a black thing
    chroma_noise: float = 60.0  # the level at which half of a change in hue is noise
    memory_seconds: float = 0.2
    jump: float = 0.3  # a sudden change of the patch's colour beyond this is something in it
    blocked_seconds: float = 30.0  # after which a new colour that lies flat is the ground's
    across: float = 0.6  # if it takes this share of the frame's width


class Flow(NamedTuple):
    """Lengths are in pixels of the picture whose flow is taken."""

    pixels: int = 43_200
    least_side: int = 32
    points: int = 80
    least_points: int = 16
    baseline: float = 8.0  # how far the ground moves between keyframes
    least: float = 0.3  # parallax that counts
    bending: float = 0.05  # and this share of the ground's own flow
    better: float = 1.4  # the flow must explain the pictures this much better than the ground's
    noise: float = 0.2  # squared grey levels
    margin: int = 8  # at the sides, where a lens bends the flow most
    speck: int = 3
    least_area: int = 80
    least_height: float = 0.15  # of the camera's
    again: float = 0.25  # of a thing must have shown in the comparison before
    of_piece: float = 0.7
    lost_seconds: float = 1.0  # for which the answer stands while the ground cannot be followed


PARALLAX = Flow()
CUTTING, GROWTH, SHAPES, LIGHT_LEVELS = Cutting(), Growth(), Shapes(), Light()
