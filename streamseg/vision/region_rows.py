"""A row of the table that goes out with each frame's labels."""

from collections.abc import Sequence

from streamseg.base.results import Region


def region_row(
    region_id: int,
    measured: tuple[int, tuple[int, int, int, int], float, float],
    bgr: Sequence[float],
    velocity: Sequence[float],
    born: int,
) -> Region:
    """`measured` is one item of `runs.measure`. Values are rounded as users get them."""
    area, box, x, y = measured
    centroid, speed = (round(x, 2), round(y, 2)), (round(velocity[0], 1), round(velocity[1], 1))
    colour = round(bgr[2]), round(bgr[1]), round(bgr[0])
    return Region(region_id, box, area, centroid, speed, colour, born)
