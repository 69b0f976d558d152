"""The tuned numbers of the background model. Levels are those of 8-bit YCrCb."""

from typing import NamedTuple


class Noise(NamedTuple):
    """What is no change. Each deviation is added to the pixel's own, learnt one."""

    light: float = 2.0  # levels
    light_share: float = 0.03  # and this share of the pixel's brightness
    chroma: float = 1.0
    chroma_share: float = 0.008
    saturation: float = 0.05  # of the pixel's own chroma
    slope: float = 1.0
    slope_share: float = 0.01
    slip: float = 0.3  # pixels by which an edge may be out of place
    threshold: float = 14.0  # the sum of squared deviations at which the log-odds are 0
    outlier: float = 9.0  # a squared deviation teaches no more than this
    darkest_shadow: float = 0.45  # of the lit brightness
    shadow: float = 0.7  # the share of the threshold that a shadow's darkness can reach
    penumbra: float = 0.07  # the gradient that its rim may add, as a share of its darkness
    surest: float = 1.5  # log-odds


class Learning(NamedTuple):
    """How the model follows the scene."""

    mean_seconds: float = 4.0
    variance_seconds: float = 8.0
    restless: float = 0.2  # the share of frames in which a pixel flips, from which it is water
    flip_frames: float = 50.0  # over which that share is taken
    at_rest: float = 9.0  # levels by which a resting pixel may vary
    unrest: float = 4.0  # a second of change undoes this many of rest


class Light(NamedTuple):
    """Light that changes at once over a part of the scene."""

    sudden: float = 0.12  # of the frame: a change of so much at once is one of light,
    reach: float = 0.2  # unless it lies within half this share of the frame's size of a mover


class Shaping(NamedTuple):
    """From each pixel's log-odds to blobs."""

    reach: float = 0.75  # what a pixel passes to its neighbour, unless a new edge parts them
    edge: float = 12.0  # the step, in levels, that halves it
    least_area: float = 0.0003  # of the frame
    closing: int = 3  # pixels


class Ghosts(NamedTuple):
    """A ghost's outline is an edge in the model, and a thing's is one in the frame."""

    rest_seconds: float = 0.2  # before the test
    known_seconds: float = 1.0  # for which background must have shown, to be believed
    margin: float = 2.0  # the ratio of the two edges that overturns such background
    same_texture: float = 0.8  # the correlation from which a resting blob is only a light
    whole: float = 0.7  # the share of its blob that must then be at rest
    open_outline: float = 0.3  # the least share of the outline that must border on background


class Steadiness(NamedTuple):
    """Whether the camera is fixed, by the share of the model's textured windows in place."""

    at_rest: float = 0.2  # pixels; less is not worth the blur of a warp
    in_place: float = 0.3  # pixels
    faint: float = 40.0  # the texture, as a squared gradient, at which a window counts half
    better: float = 0.85  # the most of the misfit that a warp may leave
    reach: float = 0.15  # of the frame's size: the largest warp
    drift: float = 2.0  # pixels, on average over a second, from which the model moves along
    pan: float = 5.0  # pixels that the view must go within about a second,
    straight: float = 0.8  # and the share of its path that this must be
    sure: float = 0.6  # the share from which it counts as fixed at once,
    fixed: float = 0.22  # above which it must otherwise stay,
    moving: float = 0.13  # and below which it moves
    hidden: float = 0.1  # what a window under a mover counts against
    memory: float = 0.4  # seconds, of that share
    doubt_seconds: float = 2.0  # for which a fixed camera may seem to move
    jolt_seconds: float = 0.5  # or show quite another picture
    flood: float = 0.55  # the share of the frame that no things cover
    first_seconds: float = 0.4  # for which a stream's first model must hold
    later_seconds: float = 1.5  # and one that is learnt after the camera has moved


NOISE, LEARNING, LIGHT, SHAPING = Noise(), Learning(), Light(), Shaping()
GHOSTS, STEADINESS = Ghosts(), Steadiness()
