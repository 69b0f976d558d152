"""Cuts each clip's graph into parts."""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from streamseg.nodes.clip_buffer import Clip, check_dense
from streamseg.nodes.lrd import Affinity
from streamseg.regions.clip_graph import frame_starts, over_cut
from streamseg.regions.low_rank import affinity_vectors, dense_affinity
from streamseg.regions.overlap import RelaxedCut
from streamseg.regions.pieces import FrameCut
from streamseg.regions.spectral import favour_neighbours, relax, spectral_ncut
from streamseg.runtime.messages import Message
from streamseg.runtime.node import Node, NodeSettings


class Parts(Message, frozen=True):
    cut: FrameCut
    relaxed: RelaxedCut | None = None  # with the first new frame of a clip, if it joins all pairs


class NcutSettings(NodeSettings, frozen=True):
    granularity: Annotated[
        float, Meta(ge=0, le=1, description="0 gives a few regions, 1 gives many")
    ] = 0.5
    graph: Annotated[
        Literal["neighbours", "all"], Meta(description="which superpixels the graph joins")
    ] = "neighbours"
    locality: Annotated[
        float, Meta(ge=0, lt=1, description="the share of an all-pairs graph given to neighbours")
    ] = 0.0
    affinity: Annotated[bool, Meta(description="weigh neighbours by the low-rank affinity")] = True
    parts: Annotated[
        int, Meta(ge=2, le=10**6, description="parts a clip, at the middle granularity")
    ] = 160


class NcutLabeler(Node):
    """A normalised cut of the graph that the low-rank affinity weights."""

    Settings = NcutSettings
    settings: NcutSettings
    inputs = (Clip, Affinity)
    outputs = (Parts,)
    stateless = True
    adjustable = ("granularity",)

    def check(self, facts: dict[str, int]) -> None:
        if self.settings.graph == "all":
            check_dense(facts, 'graph = "all"')

    def process(self, clip: Clip, affinity: Affinity) -> Iterator[Parts]:
        granularity = self.settings.granularity
        count = max(2, round(self.settings.parts * 9 ** (granularity - 0.5)))
        starts, relaxed = frame_starts(clip.graphs), None
        if self.settings.graph == "all":
            weights = dense_affinity(affinity.basis, affinity.coefficients)
            spectrum = relax(favour_neighbours(weights, clip.graphs, self.settings.locality), count)
            labels = spectral_ncut(spectrum)
            relaxed = RelaxedCut(spectrum, starts[-clip.new_frames - 1 :])
            contrasts = [np.zeros_like(graph.lengths) for graph in clip.graphs]
        else:
            points = affinity_vectors(affinity.coefficients, affinity.singular_values)
            if not self.settings.affinity:
                points = np.zeros_like(points)
            labels, contrasts = over_cut(clip.graphs, points, count)
        parts = np.split(labels, starts[1:-1])
        first, last = len(parts) - clip.new_frames, len(parts) - 1
        for i in range(first, last + 1):
            previous = parts[i - 1] if i else labels[:0]
            cut = FrameCut(parts[i], contrasts[i], previous, granularity, i == first, i == last)
            yield Parts(clip.stamps[i], cut, relaxed if i == first else None)
