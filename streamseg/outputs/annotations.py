"""Writes on the overlay: captions, lines and zones with their counts, and where the ground ends."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from streamseg.arrays import Image
from streamseg.base.results import Counts, Point, Result
from streamseg.base.text import printable
from streamseg.outputs.overlay import ID_COLOURS

LINE_COLOUR, ZONE_COLOUR, OCCUPIED_COLOUR = (0, 230, 255), (255, 220, 120), (90, 150, 255)  # BGR
GROUND_COLOUR = (80, 255, 80)
_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


class Legend(NamedTuple):
    text: str
    place: Point  # of its lower left corner
    colour: Sequence[int]


def annotate(image: Image, result: Result) -> None:
    if result.ground and (ends := result.extras.get("ground_ends")):
        edge = np.column_stack([np.arange(len(ends)), ends]).astype(np.int32)
        cv2.polylines(image, [edge], False, GROUND_COLOUR, 1 + max(image.shape) // 1500)
    if result.counts:
        _draw_figures(image, result.counts)
    for legend in _captions(result):
        _write(image, legend, [])
    taken: list[tuple[int, int, int, int]] = []
    for legend in legends(result.counts) if result.counts else ():
        _write(image, legend, taken)


def figures(counts: Counts) -> list[tuple[str, list[Point], Sequence[int]]]:
    """Each zone's and line's name, points and colour."""
    zones = [(name, z.points, _zone_colour(z.occupancy)) for name, z in counts.zones.items()]
    return [*zones, *((name, line.points, LINE_COLOUR) for name, line in counts.lines.items())]


def _draw_figures(image: Image, counts: Counts) -> None:
    weight, last = 2 + max(image.shape) // 1500, np.subtract(image.shape[1::-1], 1)
    for _, points, colour in figures(counts):
        corners, is_closed = [np.minimum(np.round(points), last).astype(np.int32)], len(points) > 2
        cv2.polylines(image, corners, is_closed, _BLACK, weight + 2)
        cv2.polylines(image, corners, is_closed, colour, weight, cv2.LINE_AA)


def legends(counts: Counts) -> Iterator[Legend]:
    doubt = "; the detector is not answering" * counts.blind
    yield Legend(f"{counts.appeared} appeared, {counts.left} left{doubt}", (0, 0), _WHITE)
    for name, line in counts.lines.items():
        ways = ", ".join(f"{number} {way}" for way, number in line.crossed.items())
        yield Legend(f"{printable(name)}: {ways}", min(line.points, key=sum), LINE_COLOUR)
    for name, zone in counts.zones.items():
        text = f"{printable(name)}: {zone.occupancy} inside, {zone.entered} entered"
        yield Legend(text, min(zone.points, key=sum), _zone_colour(zone.occupancy))


def _zone_colour(occupancy: int) -> tuple[int, int, int]:
    return OCCUPIED_COLOUR if occupancy else ZONE_COLOUR


def _captions(result: Result) -> Iterator[Legend]:
    """Above its box: each detected object's label, id and score, and each watched one's id."""
    for status in result.objects.values():
        region = result.regions.get(status.id)
        if region and (status.score is not None or result.counts):
            text = str(status.id)
            if status.score is not None:
                text = f"{printable(status.label or 'object')} {text} {status.score:.2f}"
            yield Legend(text, region.box[:2], ID_COLOURS[status.id].tolist())


@lru_cache(4096)
def _as_written(character: str) -> str:
    """An escape for what the font lacks, so that names stay apart.

    OpenCV 5 draws one sign for all of those, and OpenCV 4 a question mark for each byte.
    """
    own, *missing = (
        cv2.putText(np.zeros((40, 40), np.uint8), each, (4, 28), _FONT, 0.8, 255)
        for each in (character, "\U0010fffd", "?" * len(character.encode()))
    )
    is_missing = any(np.array_equal(own, each) for each in missing)
    return ascii(character)[1:-1] if is_missing else character


def _write(image: Image, legend: Legend, taken: list[tuple[int, int, int, int]]) -> None:
    """Inside the image, and below the boxes in `taken` that it would cover."""
    scale = max(0.4, max(image.shape) / 2000)
    font, weight = (_FONT, scale), round(2 * scale)
    text = "".join(map(_as_written, legend.text))
    (width, above), below = cv2.getTextSize(text, *font, weight)
    width, height = width + 4, above + below + 2
    x = max(0, min(round(legend.place[0]), image.shape[1] - width))
    y = max(0, round(legend.place[1]) - height)
    for top, left, right, bottom in sorted(taken):
        if left < x + width and x < right and top < y + height and y < bottom:
            y = bottom
    taken.append((y, x, x + width, y + height))
    cv2.rectangle(image, (x, y, width, height), legend.colour, -1)
    cv2.putText(image, text, (x + 2, y + above + 1), *font, _BLACK, weight, cv2.LINE_AA)
