"""The table of regions that goes out with each frame's labels."""

import numpy as np

from streamseg.arrays import Field, Image, LabelMap, Matrix
from streamseg.base.kernels import kernel
from streamseg.base.results import Region, Runs
from streamseg.regions.track_store import TrackStore
from streamseg.vision.description import FLOW_STEP
from streamseg.vision.pooling import pool_colour
from streamseg.vision.region_rows import region_row
from streamseg.vision.runs import measure


def tabulate(
    slots: LabelMap, full: Runs, small: Image, velocity: Matrix, store: TrackStore
) -> tuple[Runs, list[Region]]:
    """The full-size runs with ids in place of slots, and a row for each id in them.

    `velocity` is per slot, in reduced pixels a second.
    """
    count = len(velocity)
    colours = pool_colour(slots, count, small)[1].tolist()
    scale = np.divide(full.shape, slots.shape)[::-1]
    velocities = (velocity * scale).tolist()
    ids = np.zeros(count, np.uint16)
    regions = []
    for slot, measured in enumerate(measure(full, count)):
        if slot and measured[0]:
            track = store.tracks[slot]
            ids[slot] = track.id
            row = region_row(track.id, measured, colours[slot], velocities[slot], track.born)
            regions.append(row)
    regions.sort(key=lambda region: region.id)
    return Runs(full.shape, ids[full.ids], full.lengths), regions


@kernel
def slot_velocities(slots: LabelMap, count: int, flow: Field, seconds: float) -> Matrix:
    """Each slot's mean velocity, from samples of the flow."""
    sums, area = np.zeros((count, 2), np.float32), np.zeros(count, np.float32)
    for y in range(flow.shape[0]):
        for x in range(flow.shape[1]):
            slot = slots[FLOW_STEP * y, FLOW_STEP * x]
            area[slot] += 1
            for axis in range(2):
                sums[slot, axis] -= flow[y, x, axis]
    for slot in range(count):
        for axis in range(2):
            sums[slot, axis] /= max(area[slot], 1) * max(seconds, 1e-6)
    return sums
