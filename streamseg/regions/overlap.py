"""Carries ids between clips by the frame that they share (Xu, Xiong and Corso 2012)."""

import msgspec
import numpy as np

from streamseg.arrays import Ints, LabelMap
from streamseg.regions.identity import match_greedily
from streamseg.regions.pieces import FrameCut
from streamseg.regions.spectral import Spectrum, spectral_ncut
from streamseg.regions.track_store import TrackStore
from streamseg.vision.description import PixelCues, SuperpixelGraph
from streamseg.vision.pooling import look_up


class RelaxedCut(msgspec.Struct, frozen=True):
    """A clip's cut before its rounding into parts, which has to wait for the previous clip's."""

    spectrum: Spectrum
    starts: Ints  # where each new frame's superpixels begin, and where the last frame's end


class StreamingCut:
    """Cuts each clip so that no part of the previous clip is split on the frame that they share."""

    def __init__(self) -> None:
        self._latest: Ints = np.empty(0, np.int32)
        self._waiting: list[Ints] = []

    def constrain(self, cut: FrameCut, relaxed: RelaxedCut | None) -> FrameCut:
        """In place of a frame's share of the free cut. `relaxed` comes with a clip's first."""
        previous = self._latest
        if relaxed and len(previous) == len(cut.previous_parts) > 0:
            shared = slice(relaxed.starts[0] - len(previous), relaxed.starts[0])
            groups = np.arange(relaxed.starts[-1], dtype=np.int32)
            groups[shared] = -1 - previous
            labels = spectral_ncut(relaxed.spectrum, groups)
            previous, self._waiting = labels[shared], np.split(labels, relaxed.starts)[1:-1]
        elif cut.starts_clip:
            self._waiting = []
        if self._waiting:
            cut = msgspec.structs.replace(cut, parts=self._waiting.pop(0), previous_parts=previous)
        self._latest = cut.parts
        return cut


class OverlapMatcher:
    """Labels a stream of frames with the slots of a track store; each part of a cut is a region."""

    def __init__(self, store: TrackStore) -> None:
        self._store = store

    def update(
        self, cues: PixelCues, graph: SuperpixelGraph | None, cut: FrameCut | None, index: int
    ) -> LabelMap:
        assert graph and cut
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
