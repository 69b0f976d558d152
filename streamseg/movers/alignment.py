"""How far a shaking or knocked camera has moved from the view that was learnt."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Field, Matrix
from streamseg.base.kernels import f32, kernel
from streamseg.movers.parameters import STEADINESS

_SIDE, _SPACING = 13, 18  # pixels, of the windows
_LEAST_WINDOWS, _MOST_FOLLOWED = 8, 50
_SLIP, _TEXTURE, _COVERED = 2, 3, 4  # a window's columns, after x and y
_LEAST_TEXTURE = 6.0  # a squared gradient; less is grain
_ENDING = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03)


def align(
    frame: Field, expected: Field, covered: ByteMap
) -> tuple[Field, np.ndarray | None, float]:
    """The frame in the model's view, and the warp from the model to the frame if one is needed.

    Then the share of the model's textured windows that are in place.
    """
    windows = _measure(expected[0], frame[0], covered)
    in_place = _share_in_place(windows)
    windows = windows[windows[:, _COVERED] == 0]
    if len(windows) < _LEAST_WINDOWS or np.median(windows[:, _SLIP]) < STEADINESS.at_rest:
        return frame, None, in_place
    strongest = np.argsort(-windows[:, _TEXTURE])[:_MOST_FOLLOWED]
    warp = _follow(expected[0], frame[0], windows[strongest, :2])
    if warp is None:
        return frame, None, in_place
    planes, flags = expected.copy(), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for plane, seen in zip(planes, frame, strict=True):  # what is out of view stays as expected
        cv2.warpAffine(seen, warp, plane.shape[::-1], plane, flags, cv2.BORDER_TRANSPARENT)
    if _misfit(planes[0], expected[0]) >= STEADINESS.better * _misfit(frame[0], expected[0]):
        return frame, None, in_place  # it has followed the traffic, or the waves
    return planes, warp, _share_in_place(_measure(expected[0], planes[0], covered))


def shift_of(warp: np.ndarray | None, shape: tuple[int, ...]) -> np.ndarray:
    """Of the frame's corners: (4, 2)."""
    corners = np.array([(0, 0), (0, 1), (1, 0), (1, 1)], float) * shape[::-1]
    return 0 * corners if warp is None else corners @ warp[:, :2].T + warp[:, 2] - corners


def _share_in_place(windows: Matrix) -> float:
    """Faint texture may be the codec's, and a plain scene counts as in place."""
    weights = windows[:, _TEXTURE] / (windows[:, _TEXTURE] + STEADINESS.faint)
    plainness = 4 / (1 + weights.sum()) ** 2
    is_free = windows[:, _COVERED] == 0
    in_place = weights @ (is_free & (windows[:, _SLIP] < STEADINESS.in_place))
    total = weights @ np.where(is_free, 1, STEADINESS.hidden)
    return float((in_place + plainness) / (total + plainness))


def _misfit(light: Matrix, expected: Matrix) -> float:
    """Of the gradients, away from the rim that a warp leaves as expected."""
    rows, columns = light.shape
    inner = np.s_[rows // 12 : -rows // 12 : 2, columns // 12 : -columns // 12 : 2]
    return float(np.abs(cv2.Laplacian(light[inner] - expected[inner], -1)).clip(max=40).mean())


def _follow(expected: Matrix, light: Matrix, places: Matrix) -> np.ndarray | None:
    gain = (cv2.mean(light)[0] + 1) / (cv2.mean(expected)[0] + 1)
    before, after = cv2.convertScaleAbs(expected, alpha=gain), cv2.convertScaleAbs(light)
    found = cv2.calcOpticalFlowPyrLK(
        before, after, places, None, winSize=(_SIDE, _SIDE), criteria=_ENDING
    )
    warp = cv2.estimateAffinePartial2D(places, found[0], None, cv2.RANSAC, 1.0, 60)[0]
    if warp is None:
        return None
    is_near = np.abs(shift_of(warp, light.shape)).max() < STEADINESS.reach * light.size**0.5
    return warp if is_near else None


@kernel
def _measure(before: Matrix, after: Matrix, covered: ByteMap) -> Matrix:
    """For each window with texture in both directions, a row of the columns above.

    The slip is the length of one Lucas-Kanade step, or infinite if the pattern is another.
    """
    rows, columns = before.shape
    windows, count = np.empty((before.size // _SPACING**2 + rows + columns, 5), np.float32), 0
    for top in range(1, rows - _SIDE, _SPACING):
        for left in range(1, columns - _SIDE, _SPACING):
            xx = xy = yy = shared = power = f32(0)
            old_x = old_y = new_x = new_y = old_sum = new_sum = hidden = f32(0)
            for y in range(top, top + _SIDE):
                for x in range(left, left + _SIDE):
                    across, down = (
                        before[y, x + 1] - before[y, x - 1],
                        before[y + 1, x] - before[y - 1, x],
                    )
                    rise, fall = (
                        after[y, x + 1] - after[y, x - 1],
                        after[y + 1, x] - after[y - 1, x],
                    )
                    old, new = before[y, x], after[y, x]
                    xx, xy, yy = xx + across * across, xy + across * down, yy + down * down
                    shared, power = shared + across * rise + down * fall, power + rise**2 + fall**2
                    hidden += covered[y, x]
                    old_x, old_y, old_sum = old_x + across * old, old_y + down * old, old_sum + old
                    new_x, new_y, new_sum = new_x + across * new, new_y + down * new, new_sum + new
            texture = ((xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)) / _SIDE**2
            if texture < _LEAST_TEXTURE:
                continue
            gain = (new_sum + 1) / (old_sum + 1)  # which takes out a change of exposure
            u, v = new_x / gain - old_x, new_y / gain - old_y
            slip = 2 * np.hypot(yy * u - xy * v, xx * v - xy * u) / (xx * yy - xy * xy)
            is_same = shared > 0.7 * np.sqrt((xx + yy) * power)
            windows[count, 0], windows[count, 1] = left + _SIDE // 2, top + _SIDE // 2
            windows[count, _SLIP], windows[count, _TEXTURE] = slip if is_same else np.inf, texture
            windows[count, _COVERED] = hidden
            count += 1
    return windows[:count]
