"""The cues, and the tracker's configuration: which it uses, and how they are weighted and cut."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from streamseg.arrays import ByteMap, Matrix
from streamseg.objects.colour import ColourModel, LocalColourModel
from streamseg.objects.crop import Crop
from streamseg.objects.filters import FilterCue
from streamseg.objects.flow import MotionCue
from streamseg.objects.parameters import MEMORY
from streamseg.objects.saliency import SpatialSaliency, TemporalSaliency


class Cue(Protocol):
    def evidence(self, crop: Crop, expected: ByteMap) -> Matrix:
        """Each pixel's log-odds of being the object. `expected` is roughly where it is."""

    def learn(self, crop: Crop, mask: ByteMap, seconds: float) -> None:
        """Take in a finished frame, `seconds` after the previous one."""


CUES: dict[str, Callable[[], Cue]] = {
    "colour": ColourModel,
    "anchor": partial(ColourModel, MEMORY.recent, MEMORY.anchor),  # too slow to learn a leak
    "local_colour": LocalColourModel,
    "context": FilterCue,
    "motion": MotionCue,
    "temporal": TemporalSaliency,
    "spatial": SpatialSaliency,
}


@dataclass(frozen=True)
class TrackerConfig:
    weights: Mapping[str, float]  # by cue; they hold away from the object's edge
    cues: Mapping[str, Callable[[], Cue]]
    local: bool  # near the edge, weigh each cue by how well it works there
    shape: float  # the weight of the flow-warped shape; at 0 nothing predicts motion
    smoothness: float
    flat_cost: float  # the share of `smoothness` that even the strongest edge costs
    recover: bool  # let go of an object that has vanished, and look for it

    @property
    def is_paper(self) -> bool:
        """Whether it uses nothing but the paper's cues."""
        used = {name for name, weight in self.weights.items() if weight > 0}
        return not self.shape and used <= {"colour", "temporal", "spatial"}

    @property
    def learner(self) -> Callable[[], Cue] | None:
        """The cue, beyond colour and motion, that can help to start."""
        return self.cues["deep"] if self.weights.get("deep") else None
