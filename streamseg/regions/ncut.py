"""Normalised cuts (Shi and Malik 2000): minimise the sum over parts of cut / volume."""

import heapq

import numpy as np

from streamseg.arrays import Floats, IntMatrix, Ints
from streamseg.base.kernels import inline, kernel

_REFINING_SWEEPS = 3


def sparse_ncut(size: int, pairs: IntMatrix, weights: Floats, parts: int) -> Ints:
    """Cut a sparse graph without eigenvectors. Returns each node's part.

    Neighbours are joined in the order that best serves the Ncut objective; then single nodes
    move to wherever they lower it.
    """
    ends = pairs.ravel()
    order = np.argsort(ends.astype(np.uint16) if size < 65536 else ends, kind="stable")
    starts = np.concatenate(([0], np.bincount(ends, minlength=size).cumsum())).astype(np.int32)
    neighbours, shares = ends[order ^ 1], weights[order >> 1]
    volume = np.bincount(ends, weights.repeat(2), size).astype(np.float32) + np.float32(1e-9)
    labels = _join(starts, neighbours, shares, volume, parts)
    _refine(starts, neighbours, shares, volume, labels)
    return labels


@kernel
def _join(starts: Ints, neighbours: Ints, shares: Floats, volume: Floats, parts: int) -> Ints:
    size = len(volume)
    group = np.arange(size).astype(np.int32)
    volume = volume.copy()
    # Each group's edges are a linked list, so that joining two groups is one splice.
    other, share = neighbours.copy(), shares.copy()
    following = np.arange(1, len(other) + 1).astype(np.int32)
    head, tail = starts[:-1].copy(), starts[1:] - 1
    for node in range(size):
        if head[node] > tail[node]:
            head[node] = -1
        else:
            following[tail[node]] = -1
    seen = np.full(size, -1, np.int32)
    queue = [(-2.0, node) for node in range(size)]
    left = size
    while left > parts and queue:
        node = heapq.heappop(queue)[1]
        if group[node] != node:
            continue
        edge, last = head[node], -1
        head[node] = -1
        while edge >= 0:  # drop inner edges and add up parallel ones
            target = other[edge]
            while group[target] != target:
                group[target] = group[group[target]]
                target = group[target]
            if seen[target] >= 0:
                share[seen[target]] += share[edge]
            elif target != node:
                other[edge], seen[target] = target, edge
                if last < 0:
                    head[node] = edge
                else:
                    following[last] = edge
                last = edge
            edge = following[edge]
        if last < 0:
            continue
        following[last], tail[node] = -1, last
        edge, best, gain = head[node], -1, -1.0
        while edge >= 0:
            seen[other[edge]] = -1
            # The share of each side's cut / volume that this edge accounts for.
            relief = share[edge] * (1 / volume[node] + 1 / volume[other[edge]])
            if relief > gain:
                best, gain = other[edge], relief
            edge = following[edge]
        if not queue or -gain <= queue[0][0]:
            group[best] = node
            volume[node] += volume[best]
            following[last], tail[node] = head[best], tail[best]
            left -= 1
        heapq.heappush(queue, (-gain, node))
    return _numbered(group)


@inline
def _numbered(group: Ints) -> Ints:
    labels = np.full(len(group), -1, np.int32)
    count = 0
    for node in range(len(group)):
        root = node
        while group[root] != root:
            root = group[root]
        if labels[root] < 0:
            labels[root] = count
            count += 1
        labels[node] = labels[root]
    return labels


@kernel
def _refine(starts: Ints, neighbours: Ints, shares: Floats, volume: Floats, labels: Ints) -> None:
    """Minimising Ncut is maximising the sum over parts of inner weight / volume."""
    count = labels.max() + 1
    inner, total, pull = np.zeros(count), np.zeros(count), np.zeros(count)
    members = np.zeros(count, np.int32)
    for node in range(len(labels)):
        total[labels[node]] += volume[node]
        members[labels[node]] += 1
        for edge in range(starts[node], starts[node + 1]):
            if labels[neighbours[edge]] == labels[node]:
                inner[labels[node]] += shares[edge]
    for _ in range(_REFINING_SWEEPS):
        for node in range(len(labels)):
            home = labels[node]
            if members[home] == 1:
                continue
            for edge in range(starts[node], starts[node + 1]):
                pull[labels[neighbours[edge]]] += 2 * shares[edge]
            remaining = max(total[home] - volume[node], 1e-9)
            best, gain = home, inner[home] / total[home] - (inner[home] - pull[home]) / remaining
            for edge in range(starts[node], starts[node + 1]):
                part = labels[neighbours[edge]]
                if part != home:
                    joined = (inner[part] + pull[part]) / (total[part] + volume[node])
                    if joined - inner[part] / total[part] > gain:
                        best, gain = part, joined - inner[part] / total[part]
            for part, sign in ((home, -1), (best, 1)):
                inner[part] += sign * pull[part]
                total[part] += sign * volume[node]
                members[part] += sign
            labels[node] = best
            for edge in range(starts[node], starts[node + 1]):
                pull[labels[neighbours[edge]]] = 0
