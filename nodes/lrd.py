"""Finds each clip's low-rank affinity."""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from streamseg.arrays import Floats, Matrix
from streamseg.nodes.clip_buffer import Observations, check_dense
from streamseg.regions.enhancement import enhance_densely, enhance_locally
from streamseg.regions.low_rank import decompose
from streamseg.runtime.messages import ClipMessage
from streamseg.runtime.node import Node, NodeSettings


class Affinity(ClipMessage, frozen=True):
    """Z in factors; see `Decomposition`."""

    basis: Matrix
    coefficients: Matrix
    singular_values: Floats


class LowRankSettings(NodeSettings, frozen=True):
    enhancement: Annotated[
        Literal["neighbours", "all"],
        Meta(description="which superpixels may borrow from each other"),
    ] = "neighbours"
    strength: Annotated[float, Meta(ge=0, le=1, description="the paper's a; 0 is none")] = 0.3
    threshold: Annotated[float, Meta(ge=0, lt=1, description="the paper's tau")] = 0.7
    rank: Annotated[int, Meta(ge=1, le=152, description="the paper's r")] = 8
    sparsity: Annotated[float, Meta(gt=0, le=1000, description="the paper's lambda")] = 0.7
    penalty: Annotated[float, Meta(ge=1e-6, le=1e6, description="the paper's first beta")] = 10.0
    directions: Annotated[
        int, Meta(ge=1, le=152, description="singular directions of X to keep")
    ] = 16
    iterations: Annotated[
        int, Meta(ge=0, le=500, description="the most a clip; 0 passes X on as it is")
    ] = 3
    tolerance: Annotated[float, Meta(gt=0, le=1, description="the residual to stop at")] = 1e-3


class LowRankSolver(Node):
    """Correlation enhancement, then the fixed-rank decomposition."""

    Settings = LowRankSettings
    settings: LowRankSettings
    inputs = (Observations,)
    outputs = (Affinity,)
    stateless = True

    def check(self, facts: dict[str, int]) -> None:
        if self.settings.enhancement == "all":
            check_dense(facts, 'enhancement = "all"')

    def process(self, clip: Observations) -> Iterator[Affinity]:
        settings, rows = self.settings, clip.histograms
        head = clip.stamp, clip.number, clip.new_frames
        if not (settings.iterations and rows.size):  # Z = X^T X
            yield Affinity(*head, rows.T, rows.T, np.ones(rows.shape[1], np.float32))
            return
        if settings.enhancement == "all":
            rows = enhance_densely(rows, settings.strength, settings.threshold)
        else:
            rows = enhance_locally(rows, clip.neighbours, settings.strength, settings.threshold)
        solved = decompose(
            rows.T,
            rank=settings.rank,
            sparsity=settings.sparsity,
            tolerance=settings.tolerance,
            max_iterations=settings.iterations,
            directions=settings.directions,
            penalty=settings.penalty,
        )
        factors = solved.basis, solved.coefficients, solved.singular_values
        yield Affinity(*head, *factors)
