"""What is known of each region: those in view, and those lost a moment ago."""

from collections.abc import Container
from dataclasses import dataclass, field

import numpy as np

from streamseg.arrays import Floats, Ints, Matrix
from streamseg.regions.identity import IdPool
from streamseg.regions.merging import (
    AREA,
    RIM,
    SHIFT_X,
    SHIFT_Y,
    TEXTURE,
    TINT,
    X,
    Y,
    appearance_distance,
)
from streamseg.regions.parameters import RECOGNITION, Merging
from streamseg.vision.averaging import learning_rate


def _origin() -> np.ndarray:
    return np.zeros(2)


@dataclass
class Track:
    """One region. Positions are x and y in pixels of the reduced frame."""

    id: int
    born: int
    model: Floats = field(default_factory=lambda: np.zeros(0, np.float32))  # its row over its area
    area: float = 0.0  # 0 while it is out of view
    full_area: float = 0.0
    position: np.ndarray = field(default_factory=_origin)
    velocity: np.ndarray = field(default_factory=_origin)  # a second
    unseen: float = 0.0  # seconds
    is_stuff: bool = False


class TrackStore:
    """Tracks by slot. Label maps hold slots, which stay small; slot 0 is nobody."""

    def __init__(self, pool: IdPool, memory: float) -> None:
        self._pool, self._memory = pool, memory
        self.tracks: dict[int, Track] = {}
        self.anchored: set[int] = set()  # part of a fixed camera's background: never forgotten

    def add(self, index: int) -> int:
        """The slot of a new region, born in frame `index`."""
        slot = next(slot for slot in range(1, len(self.tracks) + 2) if slot not in self.tracks)
        self.tracks[slot] = Track(self._pool.take(), index)
        return slot

    def keep_only(self, slots: Container[int]) -> None:
        for slot in [slot for slot in self.tracks if slot not in slots]:
            self._pool.retire(self.tracks.pop(slot).id)

    def restore(self, tracks: dict[int, Track]) -> None:
        """Go back to the tracks of a scene that was interrupted."""
        self.keep_only(())
        self.tracks = tracks
        for track in tracks.values():
            self._pool.take_back(track.id)

    def repaint(self, histograms: Matrix) -> None:
        """Take these colours, by slot, for those in view: the light has changed."""
        for slot, track in self.tracks.items():
            if slot < len(histograms) and (area := histograms[slot, :TINT].sum()):
                track.model = np.concatenate((histograms[slot] / area, track.model[TEXTURE:]))

    def models(self) -> Matrix:
        """Each slot's model; zeros where a slot is free."""
        known = np.array([track.model for track in self.tracks.values()])
        models = np.zeros((max(self.tracks) + 1, known.shape[1]), np.float32)
        models[list(self.tracks)] = known
        return models

    def stuff_slots(self) -> list[int]:
        return [slot for slot, track in self.tracks.items() if track.is_stuff]

    def admit(
        self, row: Floats, frame_area: float, index: int, tuned: Merging, threshold: float
    ) -> int:
        """The slot for a piece that belongs to nobody: of a region that is back, or a new one.

        `threshold` is the appearance distance below which the piece joins a stuff region.
        """
        area = float(row[AREA])
        model = row / area
        slot = self._recognise(model, area, frame_area, tuned, threshold)
        if not slot:
            slot = self.add(index)
            track = self.tracks[slot]
            track.model, track.position, track.full_area = model, model[X : Y + 1], area
            track.is_stuff = bool(is_stuff(row, frame_area))
        self.tracks[slot].area += area
        return slot

    def observe(self, slots: Ints, rows: Matrix, elapsed: float, frame_seconds: float) -> None:
        """Update the tracks from the summed rows of their pieces; the others are out of view."""
        per_second = 1 / frame_seconds if frame_seconds > 0 else 0.0
        means = rows / rows[:, AREA, None]
        learning = learning_rate(elapsed, RECOGNITION.model_seconds)
        wide = is_stuff(rows, rows[:, AREA].sum()).tolist()
        seen = {slot: i for i, slot in enumerate(slots.tolist())}
        for slot, track in list(self.tracks.items()):
            if slot in seen:
                mean = means[seen[slot]]
                track.area, track.is_stuff = float(rows[seen[slot], AREA]), wide[seen[slot]]
                track.full_area = max(track.area, track.full_area * (1 - learning))
                # The last sliver of a region that is being hidden says little about it.
                share = learning * (track.area / track.full_area) ** 2
                track.model = track.model + share * (mean - track.model)
                track.position, track.velocity = (
                    mean[X : Y + 1],
                    mean[SHIFT_X : SHIFT_Y + 1] * per_second,
                )
                track.unseen = 0.0
            else:
                track.area, track.is_stuff = 0.0, False
                track.unseen += elapsed
                if track.unseen > self._memory and slot not in self.anchored:
                    self._pool.retire(self.tracks.pop(slot).id)

    def _recognise(
        self, model: Floats, area: float, frame_area: float, tuned: Merging, threshold: float
    ) -> int:
        """The region that a piece most likely belongs to, or 0."""
        slots = [slot for slot in self.tracks if slot not in self.anchored]
        if not slots:
            return 0
        distances = appearance_distance(
            model[None], np.array([self.tracks[slot].model for slot in slots]), tuned
        )[0]
        for distance, slot in sorted(zip(distances.tolist(), slots, strict=True)):
            track = self.tracks[slot]
            # Sky or ground shows wherever there is a gap; a thing is in one place at a time.
            if distance < threshold and track.is_stuff:
                return slot
            if distance < RECOGNITION.distance and _is_missed(
                track, model[X : Y + 1], area, frame_area
            ):
                return slot
        return 0


def is_stuff(rows: np.ndarray, frame_area: float | np.floating) -> np.ndarray:
    """Which rows are of sky, ground or the like: large, and running on out of the frame."""
    return (rows[..., AREA] > RECOGNITION.stuff * frame_area) & (rows[..., RIM] > RECOGNITION.stuff)


def _is_missed(track: Track, position: Floats, area: float, frame_area: float) -> bool:
    """Whether the track lacks about this much area, and could be at this position by now."""
    if track.area > 0 and track.area + area > RECOGNITION.overfill * track.full_area:
        return False
    miss = np.hypot(*(position - track.position - track.velocity * track.unseen))
    return bool(
        miss < track.full_area**0.5 + RECOGNITION.reach * frame_area**0.5 * (1 + 2 * track.unseen)
    )
