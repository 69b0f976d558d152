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
    cut: FrameCut | None  # None for a frame that passed before its clip was cut
    relaxed: RelaxedCut | None = None  # with the first new frame of a clip, if it joins all pairs
    is_late: bool = False  # the cut is of the frame before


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
        if not clip.graphs:
            yield from (Parts(stamp, None) for stamp in clip.stamps)
            return
        granularity = self.settings.granularity
        places = [len(clip.graphs) - 1] if clip.is_late else clip.places
        first = next(place for place in places if place is not None)
        count = max(2, round(self.settings.parts * 9 ** (granularity - 0.5)))
        starts, relaxed = frame_starts(clip.graphs), None
        if self.settings.graph == "all":
            weights = dense_affinity(affinity.basis, affinity.coefficients)
            spectrum = relax(favour_neighbours(weights, clip.graphs, self.settings.locality), count)
            labels = spectral_ncut(spectrum)
            relaxed = RelaxedCut(spectrum, starts[first:])
            contrasts = [np.zeros_like(graph.lengths) for graph in clip.graphs]
        else:
            points = affinity_vectors(affinity.coefficients, affinity.singular_values)
            if not self.settings.affinity:
                points = np.zeros_like(points)
            labels, contrasts = over_cut(clip.graphs, points, count)
        parts = np.split(labels, starts[1:-1])
        for stamp, i in zip(clip.stamps, places, strict=True):
            if i is None:
                yield Parts(stamp, None)
                continue
            previous, is_last = parts[i - 1] if i else labels[:0], i == len(parts) - 1
            cut = FrameCut(parts[i], contrasts[i], previous, granularity, i == first, is_last)
            yield Parts(stamp, cut, relaxed if i == first else None, clip.is_late)
