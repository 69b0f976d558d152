"""From labels at the reduced size to full-size runs whose borders follow the picture's edges."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Floats, Ids, Image, Ints, LabelMap
from streamseg.base.kernels import f32, i32, kernel, u32, u64
from streamseg.base.results import Runs

# How much a reduced pixel's vote counts, by its summed BGR difference from the full-size pixel.
_VOTE_AT = (1 / (1 + (np.arange(766) / 16) ** 2) ** 2).astype(np.float32)


class Upsampler:
    """Enlarges a stream of label maps of one size. Its cost follows the borders, not the area.

    A full-size pixel lies among four reduced ones. Where those disagree they vote, weighted by
    nearness and by likeness in colour. Where nothing has changed, the earlier vote stands.
    """

    def __init__(self, reduced: tuple[int, ...], full: tuple[int, ...]) -> None:
        self._rows, self._columns = _axis(reduced[0], full[0]), _axis(reduced[1], full[1])
        self._voted = np.zeros((full[0], full[1]), np.uint16)
        self._previous: LabelMap | None = None

    def enlarge(self, labels: LabelMap, small: Image, picture: Image, active: ByteMap) -> Runs:
        """`picture` is BGR like `small`, or has one channel of grey."""
        vote_at = _VOTE_AT
        if picture.shape[2] == 1:
            small, vote_at = to_grey(small), _VOTE_AT[::3].copy()
        if self._previous is None:
            stale = np.ones_like(active)
        else:
            stale = active | (labels != self._previous)
        self._previous = labels
        ids, lengths = _enlarge(
            labels, stale, small, picture, *self._rows, *self._columns, vote_at, self._voted
        )
        return Runs((picture.shape[0], picture.shape[1]), ids, lengths)


def to_grey(image: Image) -> Image:
    """With one channel."""
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).reshape(*image.shape[:2], 1)


@kernel
def _axis(reduced: int, full: int) -> tuple[Ints, Floats]:
    """Where the pixels between two reduced centres begin, and each pixel's way to the second."""
    starts, shares = np.empty(reduced + 1, np.int32), np.empty(full, np.float32)
    begun = 0
    for pixel in range(full):
        position = min(max((pixel + 0.5) * reduced / full - 0.5, 0), reduced - 1)
        cell = int(position + 1e-9)  # so that rounding cannot put a centre in the cell before
        starts[begun : cell + 1], begun = pixel, cell + 1
        shares[pixel] = position - cell
    starts[begun:] = full
    return starts, shares


@kernel
def _enlarge(
    labels: LabelMap,
    stale: ByteMap,
    small: Image,
    picture: Image,
    row_starts: Ints,
    row_shares: Floats,
    column_starts: Ints,
    column_shares: Floats,
    vote_at: Floats,
    voted: LabelMap,
) -> tuple[Ids, Ids]:
    rows, columns = labels.shape
    ids, ends = np.empty(voted.size + 1, np.uint16), np.empty(voted.size + 1, np.uint16)
    mixed = np.empty(columns, np.uint32)
    is_grey = picture.shape[2] == 1
    one, run = f32(1), u64(0)
    for v in range(rows):
        w = min(v + 1, rows - 1)
        count = 0
        for u in range(columns):
            t = min(u + 1, columns - 1)
            a = labels[v, u]
            mixed[count] = u
            count += ((a ^ labels[v, t]) | (a ^ labels[w, u]) | (a ^ labels[w, t])) != 0
        for u in mixed[:count]:
            t = u32(min(u + 1, columns - 1))
            if not (stale[v, u] | stale[v, t] | stale[w, u] | stale[w, t]):
                continue
            a, b, c, d = labels[v, u], labels[v, t], labels[w, u], labels[w, t]
            for y in range(u32(row_starts[v]), u32(row_starts[v + 1])):
                for x in range(u32(column_starts[u]), u32(column_starts[u + 1])):
                    da = db = dc = dd = 0
                    for channel in range(3):
                        value = i32(picture[y, x, channel])
                        da += abs(value - i32(small[v, u, channel]))
                        db += abs(value - i32(small[v, t, channel]))
                        dc += abs(value - i32(small[w, u, channel]))
                        dd += abs(value - i32(small[w, t, channel]))
                        if is_grey:  # not in the range, which must be constant to unroll
                            break
                    down, right = row_shares[y], column_shares[x]
                    va = vote_at[u32(da)] * (one - down) * (one - right)
                    vb = vote_at[u32(db)] * (one - down) * right
                    vc = vote_at[u32(dc)] * down * (one - right)
                    vd = vote_at[u32(dd)] * down * right
                    va += vb * f32(a == b) + vc * f32(a == c) + vd * f32(a == d)
                    vb += vc * f32(b == c) + vd * f32(b == d)
                    vc += vd * f32(c == d)
                    upper, lower = (a if va >= vb else b), (c if vc >= vd else d)
                    voted[y, x] = upper if max(va, vb) >= max(vc, vd) else lower
        for y in range(row_starts[v], row_starts[v + 1]):
            # Write the open run at every step, and move on only when the label changes.
            x, current = 0, labels[v, 0]
            for step in range(count + 1):
                u = mixed[step] if step < count else u32(columns)
                if column_starts[u] > x:
                    label = labels[v, min(u, columns - 1)]
                    ids[run], ends[run] = current, x
                    run += u64((label != current) & (x > 0))
                    x, current = column_starts[u], label
                while step < count and x < column_starts[u + 1]:
                    label = voted[y, x]
                    ids[run], ends[run] = current, x
                    run += u64((label != current) & (x > 0))
                    x, current = x + 1, label
            ids[run], ends[run] = current, x
            run += u64(1)
    lengths = np.empty(run, np.uint16)
    start = 0
    for each in range(len(lengths)):
        lengths[each] = ends[each] - start
        start = 0 if ends[each] == voted.shape[1] else ends[each]
    return ids[: len(lengths)].copy(), lengths
