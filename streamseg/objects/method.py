"""A way of following objects: which cues, and how they are weighted and cut."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from streamseg.arrays import ByteMap, Matrix
from streamseg.objects.colour import AnchoredColourModel, ColourModel, LocalColourModel
from streamseg.objects.filters import FilterCue
from streamseg.objects.movement import MotionCue
from streamseg.objects.saliency import SpatialSaliency, TemporalSaliency
from streamseg.objects.view import View


class Cue(Protocol):
    def evidence(self, view: View, expected: ByteMap) -> Matrix:
        """Each pixel's log-odds of being the object. `expected` is roughly where it is."""

    def learn(self, view: View, mask: ByteMap, seconds: float) -> None:
        """Take in a finished frame, `seconds` after the previous one."""


CUES: dict[str, Callable[[], Cue]] = {
    "colour": ColourModel,
    "anchor": AnchoredColourModel,
    "local_colour": LocalColourModel,
    "context": FilterCue,
    "motion": MotionCue,
    "temporal": TemporalSaliency,
    "spatial": SpatialSaliency,
}


@dataclass(frozen=True)
class Method:
    weights: Mapping[str, float]  # by cue; they hold away from the object's edge
    local: bool = True  # near the edge, weigh each cue by how well it works there
    shape: float = 1.0  # the weight of the flow-warped shape; at 0 nothing predicts motion
    smoothness: float = 2.0
    flat_cost: float = 0.1  # the share of `smoothness` that even the strongest edge costs
    recover: bool = True  # let go of an object that has vanished, and look for it
    cues: Mapping[str, Callable[[], Cue]] = field(default_factory=lambda: CUES)

    @property
    def learners(self) -> list[Callable[[], Cue]]:
        """The cues, beyond colour and motion, that can help to start and to recognise."""
        return [self.cues["deep"]] if self.weights.get("deep") else []
