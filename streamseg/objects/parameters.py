"""The tuned numbers of the objects' stages. Presets differ only in the node's settings.

Evidence is in log-odds, and pixels are those of the crop, unless a comment says otherwise.
"""

from typing import NamedTuple


class Memory(NamedTuple):
    """The time constants of the running averages, in seconds."""

    adaptive: float = 0.3  # the adaptive colour model
    recent: float = 1.0  # surroundings, local colours, the filter, and the object's size
    identity: float = 2.0  # what a hidden object is recognised by
    slip: float = 5.0  # how long a sudden change counts against a mask
    original: float = 8.0  # the appearance that confidence is measured against
    anchor: float = 5.0  # the anchored colours


class Window(NamedTuple):
    """The part of the frame that becomes the crop."""

    margin: float = 0.15  # on each side, of the object's size
    least_margin: float = 20.0  # pixels of the frame; down to half of it around a small object
    shrinking: float = 0.95  # the least share of its size that it keeps in a frame
    detail: float = 8.0  # a side of the crop over the root of the window's


class Histograms(NamedTuple):
    """The colour models."""

    least_share: float = 0.0002  # added to each colour's, so that an unseen colour says nothing
    least_count: float = 0.3  # the same for a patch, in pixels
    spread: float = 0.4  # what a bin or a patch passes to its neighbours
    chroma_knee: float = 11.5  # of U and V: beyond it, bins widen
    chroma_gain: float = 48.0
    grain_blur: float = 1.5  # pixels


class Regression(NamedTuple):
    """The linear filter."""

    ridge: float = 0.05
    first_share: float = 0.3  # of the fit: the first frame is never forgotten
    refit_seconds: float = 0.095  # a fit costs more than all the rest of a frame's learning
    least_variance: float = 0.01
    gain: float = 8.0  # from its output, about -0.5 to 0.5, to log-odds
    reach: int = 4  # cells from a cell to its context
    mixes: int = 48  # random features
    light_scale: float = 50.0  # the L that makes a feature of 1
    chroma_scale: float = 10.0  # the same for a and b


class ShapePrior(NamedTuple):
    """The last mask, moved by the flow. Deep inside it, the log-odds are 1."""

    outside: float = 1.5  # against a pixel just outside it
    far: float = 0.04  # and more for each pixel further out
    softness: float = 3.0  # pixels
    mismatch: float = 30.0  # the BGR difference at which trust in it halves


class Motion(NamedTuple):
    """Motion against the background. Speeds are in pixels a frame."""

    noise: float = 0.1  # of the flow
    step: float = 0.5  # between the slowest bins
    least_share: float = 0.003  # added to each bin's
    leak: float = 0.3  # the share of a mask that may be background
    grey_gain: float = 2.5  # it counts this much more where there is no colour


class Paper(NamedTuple):
    """What Gu, Ma and Xie leave open. Their own sigmas have no units."""

    position_sigma: float = 1.0  # superpixel widths
    feature_sigma: float = 0.05  # its square is a cosine distance
    ridge: float = 0.01  # a flat patch has a singular covariance, which has no logarithm
    least_distance: float = 0.003  # by cosine; equation 3 divides by it
    bins: int = 32  # for each of Y, U and V
    bin_sigma: float = 0.4  # bins
    least_share: float = 0.00001  # added to each bin's
    memory: float = 2.0  # seconds, of the histograms
    window: int = 41  # pixels: the side of equation 8's
    least_spread: float = 0.01  # equation 8 divides by it


class Weighting(NamedTuple):
    """How the cues are combined."""

    reach: int = 5  # blocks: the side of the window
    least_spread: float = 1.8  # keeps a cue that is constant on both sides from taking all
    global_share: float = 0.6  # added to each separation, so the priors hold where none separates
    surest: float = 4.0  # no one cue may overrule the rest


class Following(NamedTuple):
    """From one frame's mask to the next."""

    momentum: float = 0.7  # how much of a frame's velocity replaces the earlier one
    longest_step: float = 0.5  # seconds over which a velocity is trusted
    taken_odds: float = 2.0  # against a pixel that another object held a frame ago
    decided_odds: float = 0.7  # the mean around a pixel from which it is left out of the cut
    island_odds: float = 0.8  # the mean from which a detached part counts, as beyond a pole
    find_seconds: float = 0.1  # a find teaches as much as following for this long


class Signs(NamedTuple):
    """What speaks for or against a mask; as weights, the log-odds that each adds."""

    distance: float  # from the anchor's colours, 0 to 1
    correlation: float  # with the anchor's pattern
    continuity: float  # the lowest correlation of late with its recent pattern
    wholeness: float  # the same for the logarithm of its area, against the usual one
    size: (
        float  # the logarithm of its area against `usual_pixels`: small things are easily confused
    )
    separation: float  # of a find: the mean evidence inside, less that just outside
    constant: float


TRUST = Signs(-9.0, 2.5, 2.0, 1.0, 0.5, 0.0, 4.4)  # of a mask that was followed
FINDING = Signs(-8.0, 1.0, 3.0, 1.0, 0.0, 0.3, 2.8)  # of one that a search proposes


class Life(NamedTuple):
    """When an object is let go, sought and given up. Areas are shares of its usual one."""

    given: float = 0.99  # the confidence in a mask from outside
    trust_seconds: float = 0.15  # over which the signs are averaged
    sure: float = 0.95  # the confidence from which a frame may change the anchor
    usual_pixels: float = 3000.0
    shock: float = 0.3  # a fall in correlation beyond this, within one frame, counts at once
    hide_below: float = 0.5
    show_from: float = 0.65
    find_from: float = 0.6
    doubt_per_second: float = 0.5  # log-odds against a find, for the time away
    doubt_per_detour: float = 1.0  # and for the logarithm of its distance from the object's way
    doubt_per_rival: float = 2.0  # and if a look-alike was about
    doubt_per_cosine: float = 10.0  # and for how far a network's likeness is below this:
    neutral_cosine: float = 0.6
    lane: float = 1.5  # of its size: with a look-alike about, it must turn up this near its way
    doubt_seconds: float = 0.5  # for which a doubted mask is followed unseen
    occluded_seconds: float = 3.0  # hidden for longer counts as lost
    expiry_seconds: float = 10.0
    pause: float = 0.1  # between searches, as a share of the time away
    remnant: float = 0.05  # less is not the object
    dwindled: float = 0.4  # below this, look for the rest of it elsewhere
    healthy: float = 0.75  # a search starts from the last frame with this much
    regrowth: float = 1.5  # a find must be this many times what still shows
    moving: float = 0.15  # of its size a second; it is at rest again below half of that
    pace_seconds: float = 0.5  # over which that speed is taken
    edge: float = 0.02  # of the frame: so near its edge counts as on it, for a given box too


class Redetection(NamedTuple):
    """The search for a hidden object."""

    core: float = 0.7  # of the object's size: the box that its colours should fill
    least_response: float = 0.1
    nearness: float = 0.15  # how much of a response each step of its own size from its way costs
    rivalry: float = 0.6  # a look-alike responds this strongly, beside the object
    smoothness: float = 3.0


class BackgroundModel(NamedTuple):
    """What a fixed camera sees behind the objects."""

    pixels: int = 480 * 270
    noise: float = 10.0  # the largest difference in B, G or R that is no change
    stale: float = 2.0  # the median difference in B, G or R from which the light is fitted anew
    still_share: float = 0.6  # of the pixels on edges, unchanged, for the camera to count as fixed
    warm_up: float = 0.4  # seconds for which it must have been so
    seconds: float = 3.0  # the longest that a new colour must last
    gain: float = 1.5
    against: float = 2.0
    surest: float = 1.0


class Starting(NamedTuple):
    """A first mask from a box or a point."""

    box_barrier: float = 2.2  # the gain of being enclosed by edges
    box_gain: float = 1.5  # of being central, and of moving
    box_bias: float = 1.0  # at its centre, before the gain; it falls by 1 to each side
    box_stretch: float = 0.5  # the share made up of what a row or a column lacks
    box_neutral: float = 3.0  # a learner's evidence above which it speaks for the object
    least_fill: float = 0.05  # of the box; with less, the whole box is the object
    least_barrier: float = 1.0  # added to each, since flat areas have none
    colour_gain: float = 1.5
    least_own: float = 0.2  # of a colour's share in the mask, once the outside's is taken off
    cue_gain: float = 0.73  # of local colour and of motion
    smoothness: float = 8.0
    flat_cost: float = 0.1  # the share of it on the strongest edge; in a search too


class Clicking(NamedTuple):
    """The guesses at what a point means, and the outline of the best."""

    bias: float = 1.3  # at the point; it falls by 1 to the window's rim
    motion: float = 0.6
    form: float = 0.6  # in a guess's merit, beside 1 for being found again: of shape and motion
    alike: float = 2.0  # the same, against sharing colours with its surroundings
    width: float = 0.1  # and against the log of its window's: a part is better than a leak
    hold: float = 6.0  # of the best guess, by the distance from its outline over its size
    neutral: float = 1.0  # a learner's evidence above which it speaks for the object


class Matching(NamedTuple):
    """Detections and objects. Overlaps are intersections over unions."""

    least_overlap: float = 0.15
    relabelling_overlap: float = 0.6  # the same, for a detection with another label
    margin: float = 0.3  # of its size, around a place that is only guessed
    guess: float = 0.7  # what such a place counts, against one where the object showed
    least_likeness: float = 0.75  # of the colours at such a place
    likeness_per_second: float = 0.04  # more is needed, the longer it was not confirmed
    path_seconds: float = 0.5  # over which a path's speed is taken
    whole: float = 0.8  # of its usual box: with less, an object is vanishing
    misses: int = 2  # frames whose detections leave an object out, before it is let go,
    missed_seconds: float = 0.5  # and the least time without a detection
    covered: float = 0.5  # of its mask by others' detections, from which one miss is enough
    missed: float = 0.3  # what each miss takes off an object's claim to a detection
    member: float = 0.2  # of a mover's mask by new detections, from which it is a group
    double: float = 0.8  # of the smaller of two boxes: if they share more, they are of one thing
    double_guided: float = 0.5  # the same, for a thing that movers place
    doubled_seconds: float = 1.0  # for which a mover may lie on another's detections
    least_outlined: int = 32  # pixels: a slow model's mask of a smaller thing is not worth its time
    judged: int = 32  # detections, over which is taken the share that one blob agrees with;
    trusted: tuple[float, float] = (0.45, 0.3)  # the share to win trust in movers, and to keep it
    least_fill: float = 0.25  # of a box, by movers, for them to be its mask
    sure_score: float = 0.97  # from which one detection is enough
    vote_memory: float = 0.95  # what a label's votes keep at each detection
    dormant_seconds: float = 3.0  # from then until it is removed


class Correcting(NamedTuple):
    """A better mask for a known object."""

    agreeing_box: float = 0.85  # the overlap from which a box changes nothing
    agreeing_mask: float = 0.9  # the same for a detection's mask
    paced_box: float = 0.7  # the same live, where each correction is old and costs frames
    sure_box: float = 0.6  # the overlap from which a detection bears a mask out
    own_odds: float = 2.0  # for the old mask's pixels, times its overlap with the box
    others_odds: float = 4.0  # against those of another object
    least_barrier: float = 10.0  # around a point to exclude: lower ones are all alike
    lesson_seconds: float = 3.0  # a correction teaches as much as following for this long


class CatchingUp(NamedTuple):
    """Late evidence on its way to the newest frame. A step follows one object into one frame."""

    steps: int = 24  # for each new frame, shared by all that are behind
    least_steps: int = 5  # but so many for each
    paced_steps: int = 3  # live, with slow models, for one object at a time
    longest_stride: float = 0.15  # seconds


class Noticing(NamedTuple):
    """The automatic start."""

    least_speed: float = 0.3  # reduced pixels a frame, against a thing's surroundings
    plain: float = 0.3  # what motion counts where no edges enclose it, beside 1 where they do
    centre: float = 0.7  # prominence falls by e to this power towards each side of the frame
    memory: float = 0.15  # seconds, of prominence
    peak_share: float = 0.35  # of the peak prominence, at a thing's outline
    least_moving: float = 0.25  # the share of a thing that must be a mover, for it to be one
    least_enclosure: float = 0.35  # or else its colours' barrier, of the frame's highest,
    widest: float = 0.7  # and the most of the frame's width: more is a road or the sky
    lasting_seconds: float = 0.25  # for which a mover is seen before it takes an object's place
    unmoved: float = 0.6  # the overlap with its first place from which it has not moved
    young_seconds: float = 1.0  # for which a start may be made again, and longer while
    growth: float = 1.2  # the thing grows by this factor within that time
    retry_seconds: float = 0.15
    better: float = 0.1  # how much better a new start must overlap the evidence
    still_seconds: float = 0.5  # without motion, before looks alone may decide
    least_area: float = 0.002  # of the frame; the most is half
    least_barrier: float = 35.0  # around a still thing; half of it around a doubtful mover
    most_overlap: float = 0.25  # of a still thing's colours with those around it


class Guiding(NamedTuple):
    """Things and blobs. Overlaps are of boxes, and distances are between appearances."""

    margin: float = 0.3  # of its size, around each box
    margin_per_second: float = 0.5  # and more, while the thing is hidden
    least_overlap: float = 0.12
    least_ratio: float = 0.3  # of the two areas
    least_cover: float = 0.2  # of its expected mask, by a blob that it joins
    joining: float = 0.25  # how well a blob of its own must fit, for it not to join a larger one
    newcomer: float = 0.6  # what is left of the fit to a blob that was another's a frame ago
    looks: float = 1.5  # the power of the likeness in that fit
    stranger: float = 0.55  # the distance from which a blob is not a hidden thing
    same: float = 0.35  # and below which it is one whose place is not known
    leap: float = 0.5  # the share of a change in size that is not taken for motion
    in_one_piece: float = 0.9  # of its area
    size_seconds: float = 0.3
    velocity_seconds: float = 0.5
    alone: float = 0.95  # the confidence in a blob of its own,
    in_group: float = 0.8  # and in a share of one
    exit_seconds: float = 0.6  # from vanishing at the frame's edge until it is retired
    hidden_seconds: float = 3.0  # the same, elsewhere
    unmoved_seconds: float = 10.0  # the same, for one that only the cut follows


class Groups(NamedTuple):
    """A merged blob and its things' templates. A pixel of the right colour scores 1."""

    reach: float = 0.35  # of a thing's size: how far it may be from where it was expected
    inertia: float = 0.15  # the cost of that far
    colour: float = 15.0  # the Lab distance that scores a half
    covering: float = 0.4  # for any pixel of the blob
    empty: float = 0.4  # against one outside it
    nearness: float = 0.3  # against a pixel at one size from the thing's centre
    crumb: float = 0.2  # of a share's largest part; smaller ones are dropped
    own: float = 0.85  # of its area, that the better fit keeps from the others
    least_shown: float = 0.25  # of a thing's area; with less, it is hidden


class Arriving(NamedTuple):
    """When a blob gets an id. Sizes are the root of an area."""

    seconds: float = 0.3  # less for one that goes further than it must
    frames: int = 3
    absence_seconds: float = 0.15
    kept_shape: float = 0.5  # of its mask, from one frame to the next
    least_area: float = 0.0006  # of the frame
    way: float = 2.5  # reduced pixels that it must have gone,
    way_share: float = 0.1  # and this share of its size
    restless: float = 0.7  # the share of its box on leaves or water,
    restless_way: float = 15.0  # from which it must go this far
    near: float = 0.2  # of a thing's size: a blob within this may be a part of it
    parting_seconds: float = 0.4  # for such a part, and with a moving camera
    apart: float = 0.3  # of their joint size: the gap from which two parts are two things,
    stretched: float = 1.15  # if together they have outgrown the thing by this much
    sibling: float = 0.3  # of the larger part's area, for two that move side by side


THINGS, GROUPS, NEWCOMERS = Guiding(), Groups(), Arriving()
BACKGROUND = BackgroundModel()
MEMORY, WINDOW, HISTOGRAMS, REGRESSION = Memory(), Window(), Histograms(), Regression()
SHAPE, MOTION, PAPER, WEIGHTING = ShapePrior(), Motion(), Paper(), Weighting()
FOLLOWING, LIFE, SEARCH = Following(), Life(), Redetection()
STARTING, CLICKING, NOTICING = Starting(), Clicking(), Noticing()
MATCHING, CORRECTING, CATCHING_UP = Matching(), Correcting(), CatchingUp()
