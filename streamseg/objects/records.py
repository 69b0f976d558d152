"""What is known of an object apart from its track: its trail, and what a detector said of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from streamseg.arrays import Floats
from streamseg.base.results import LONGEST_LABEL
from streamseg.objects.masks import MOST_OBJECTS
from streamseg.objects.parameters import MATCHING
from streamseg.objects.trail import Trail

_MOST_LABELS = 8  # that have votes
_ROW = np.dtype([("id", int), ("score", float), ("class", int), ("label", f"U{LONGEST_LABEL}")])
RECORDS_SIZE = MOST_OBJECTS * _ROW.itemsize  # bytes, of their checkpoint


@dataclass
class Record:
    trail: Trail = field(default_factory=Trail)
    colours: Floats | None = None  # of the last evidence, to compare with a detection's
    label: str | None = None
    class_id: int | None = None
    score: float | None = None  # None until a detection matches it
    votes: dict[tuple[str | None, int | None], float] = field(default_factory=dict)
    confirmed_at: float = -np.inf  # the time of the newest frame with evidence for it
    confirmed_box: np.ndarray | None = None
    hits: int = 0  # strong detections in a row; a sure one counts twice
    missed_at: float = -np.inf
    misses: int = 0  # frames in a row whose detections left it out
    dormant_since: float | None = None  # it is not followed, but a detection can still claim it
    is_mover: bool = False  # the movers started it
    is_vouched_for: bool = False  # a user or a detector says that it is a thing, moving or not

    def name(self, label: str | None, class_id: int | None, score: float) -> None:
        if label is not None:
            self.label, self.class_id = label, class_id
        self.score, self.is_vouched_for = score, True

    def vote(
        self, label: str | None, class_id: int | None, score: float, is_strong: bool, is_still: bool
    ) -> None:
        """The label is the one with the most score, old votes counting less.

        A detector invents things now and then, so it vouches for one only when sure, or twice.
        What `is_still` before a fixed camera needs twice that: it may be a cone or a sign.
        """
        votes = {name: MATCHING.vote_memory * each for name, each in self.votes.items()}
        self.hits = (self.hits + 1 + (score >= MATCHING.sure_score)) * is_strong
        self.is_vouched_for |= self.hits >= 2 + 2 * is_still
        votes[label, class_id] = votes.get((label, class_id), 0) + score
        leaders = sorted(votes, key=votes.__getitem__)[-_MOST_LABELS:]
        self.votes, self.score = {name: votes[name] for name in leaders}, score
        if self.is_vouched_for:
            self.label, self.class_id = leaders[-1]

    def confirm(self, time: float, box: np.ndarray, colours: Floats) -> None:
        self.confirmed_at, self.confirmed_box, self.colours = time, box, colours
        self.misses = 0

    def miss(self, time: float, is_explained: bool) -> bool:
        """A frame's detections leave it out. Returns whether it is now to be let go.

        A detector may overlook a thing, but a mask that `is_explained` is on another.
        """
        if self.score is None or time <= max(self.confirmed_at, self.missed_at):
            return False
        self.missed_at, self.misses, self.hits = time, self.misses + 1, 0
        is_overdue = time - self.confirmed_at >= MATCHING.missed_seconds
        is_gone = (
            is_explained
            or not self.is_vouched_for
            or (self.misses >= MATCHING.misses and is_overdue)
        )
        return self.dormant_since is None and is_gone

    def is_known(self, named_only: bool) -> bool:
        """Whether users are to hear of it."""
        return self.is_vouched_for or (self.is_mover and not named_only)

    def is_retired(self, time: float) -> bool:
        since = self.dormant_since
        return since is not None and time - since > MATCHING.dormant_seconds

    def forget_places(self) -> None:
        """The next frame will not continue the last."""
        self.trail, self.confirmed_box = Trail(), None
        self.confirmed_at = self.missed_at = -np.inf
        if self.dormant_since is not None:
            self.dormant_since = -np.inf


def save(records: Mapping[int, Record], checkpoint: np.ndarray) -> None:
    rows = [
        (object_id, each.score, -1 if each.class_id is None else each.class_id, each.label or "")
        for object_id, each in records.items()
        if each.score is not None and each.is_vouched_for
    ]
    checkpoint.view(_ROW)[:] = rows + [(0, 0.0, 0, "")] * (MOST_OBJECTS - len(rows))


def restore(checkpoint: np.ndarray) -> dict[int, Record]:
    return {
        object_id: Record(
            label=label or None,
            class_id=None if kind < 0 else kind,
            score=score,
            is_vouched_for=True,
        )
        for object_id, score, kind, label in checkpoint.view(_ROW).tolist()
        if object_id
    }
