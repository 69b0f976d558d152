"""The plainest way to carry ids between clips: match their parts on the frame that they share."""

import numpy as np

from streamseg.arrays import Ints, LabelMap
from streamseg.regions.identity import match_greedily
from streamseg.regions.pieces import FrameCut
from streamseg.regions.track_store import TrackStore
from streamseg.vision.description import PixelCues, SuperpixelGraph
from streamseg.vision.pooling import look_up


class OverlapMatcher:
    """Labels a stream of frames with the slots of a track store; each part of a cut is a region."""

    def __init__(self, store: TrackStore) -> None:
        self._store = store

    def update(
        self, cues: PixelCues, graph: SuperpixelGraph, cut: FrameCut, index: int
    ) -> LabelMap:
        if cues.motion.after_cut or cut.starts_clip:
            shared = not cues.motion.after_cut and len(cut.previous_parts) > 0
            self._slot_of = self._match(cut.previous_parts) if shared else {}
            self._store.keep_only(set(self._slot_of.values()))
        slot_of_part = np.zeros(cut.parts.max() + 1, np.int32)
        for part in np.unique(cut.parts).tolist():
            if part not in self._slot_of:
                self._slot_of[part] = self._store.add(index)
            slot_of_part[part] = self._slot_of[part]
        self._slots: Ints = slot_of_part[cut.parts]
        self._area: np.ndarray = graph.area
        return look_up(self._slots, cues.superpixels)

    def _match(self, parts: Ints) -> dict[int, int]:
        """Pair parts with slots by the area that they share."""
        shared = np.zeros((parts.max() + 1, self._slots.max() + 1))
        np.add.at(shared, (parts, self._slots), self._area)
        return match_greedily(shared)
