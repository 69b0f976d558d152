"""Regions with lasting ids: carried along by flow, and revised against each clip's cut."""

import itertools

import cv2
import numpy as np
from msgspec.structs import replace

from streamseg.arrays import Ints, LabelMap
from streamseg.regions import merging, parameters, propagation
from streamseg.regions.background import BackgroundModel
from streamseg.regions.classifier import Classifier
from streamseg.regions.identity import match_greedily
from streamseg.regions.merging import ACTIVE, AREA, X, Y
from streamseg.regions.pieces import FrameCut, Holdings, Pieces, colour_histograms, cut_pieces
from streamseg.regions.track_store import TrackStore, is_stuff
from streamseg.vision import palette
from streamseg.vision.averaging import blend
from streamseg.vision.description import PixelCues, SuperpixelGraph
from streamseg.vision.motion import Link, warp
from streamseg.vision.palette import COLOURS
from streamseg.vision.pooling import pool_rows

Distances = dict[tuple[int, int], float]  # by pair of slots, the lower first


class RegionTracker:
    """Labels a stream of frames with the slots of a track store."""

    _labels: LabelMap
    _background: BackgroundModel
    _classifier: Classifier
    _models: propagation.Models
    _distances: Distances

    def __init__(self, store: TrackStore) -> None:
        self._store = store
        self._elapsed = 0.0  # since the last revision
        self._unfitted = 0.0  # fragments are moved when it passes 1
        self._granularity: float | None = None

    def update(
        self, cues: PixelCues, graph: SuperpixelGraph | None, cut: FrameCut | None, index: int
    ) -> LabelMap:
        """Keyframes have a `graph`. A scene's first frame and a clip's last have a `cut`."""
        colours, motion = palette.quantise(cues.lab), cues.motion
        cut = cut if cut and (cut.ends_clip or motion.fresh) else None
        if graph:
            self._tuned = parameters.choose(graph.deep.size > 0, graph.greyness)
        if motion.after_cut:
            self._distances = {}
        if motion.link is Link.BREAK:
            self._set_aside = (
                dict(self._store.tracks),
                self._labels,
                self._background,
                self._classifier,
                self._models,
            )
        elif motion.link is Link.RESUMED:
            tracks, self._labels, self._background, self._classifier, self._models = self._set_aside
            self._store.restore(tracks)
        if motion.fresh:
            self._start_scene(cues.superpixels.shape)
            labels = carried = np.zeros_like(cues.superpixels)
            movable = np.ones_like(cues.edges)
        else:
            if cut and cut.granularity != self._granularity:
                self._background = BackgroundModel(colours.shape)
            movable = self._background.match(cues.lab, motion.active)
            cues = replace(cues, motion=replace(motion, active=movable))
            carried = self._background.restore(warp(self._labels, motion))
            if motion.is_relit:
                self._store.repaint(colour_histograms(carried, int(carried.max()) + 1, colours))
                self._models = propagation.Models.of(
                    self._store, self._models.filters, self._tuned.propagation
                )
            labels = self._fit(carried, cues, colours, graph, cut is not None)
        if graph:
            self._key = cues, colours, graph, index
        if cut:
            labels = self._take(cut, labels)
        propagation.move_pixels(
            labels, carried, cues, colours, self._models.costs, movable, self._tuned.propagation
        )
        self._background.learn(cues.lab, labels, motion)
        self._labels = labels
        return labels

    def revise_last(self, cut: FrameCut) -> None:
        """By the cut of the last frame, which was a keyframe and has been answered already."""
        if cut.granularity != self._granularity:
            self._background = BackgroundModel(self._labels.shape)
        self._labels = self._take(cut, self._labels)

    def _take(self, cut: FrameCut, labels: LabelMap) -> LabelMap:
        labels = self._background.restore(self._revise(labels, cut, *self._key))
        filters = self._classifier.filters()
        self._models = propagation.Models.of(self._store, filters, self._tuned.propagation)
        self._elapsed = 0.0
        return labels

    def _fit(
        self,
        carried: LabelMap,
        cues: PixelCues,
        colours: LabelMap,
        graph: SuperpixelGraph | None,
        due: bool,
    ) -> LabelMap:
        tuned = self._tuned.propagation
        self._elapsed += cues.motion.seconds
        mismatch = 255 - cv2.mean(cues.motion.trust)[0]
        self._unfitted += max(cues.motion.seconds / tuned.interval, mismatch / tuned.mismatch)
        if not graph or (not due and self._unfitted <= 1):
            return carried.copy()
        self._unfitted = 0.0
        return propagation.move_fragments(carried, cues, colours, self._models, graph, tuned)

    def _start_scene(self, shape: tuple[int, int]) -> None:
        self._store.keep_only(())
        self._background = BackgroundModel(shape)
        self._elapsed = self._unfitted = 0.0

    def _revise(
        self,
        labels: LabelMap,
        cut: FrameCut,
        cues: PixelCues,
        colours: LabelMap,
        graph: SuperpixelGraph,
        index: int,
    ) -> LabelMap:
        """Split off what no longer fits its region, name it, and join regions that became one."""
        store, tuned = self._store, self._tuned.revision
        threshold = tuned.threshold * tuned.threshold_range ** (0.5 - cut.granularity)
        holdings = Holdings(cues.superpixels, len(graph.area), labels)
        self._background.release_movers(labels, holdings.holder, graph)
        store.anchored = self._background.slots
        hides = self._background.hidden_by(cues.superpixels, graph.area)
        pieces = cut_pieces(holdings.holder, hides, store.anchored, cut, cues, colours, graph)
        if cues.motion.fresh or cut.granularity != self._granularity:
            groups = self._group_afresh(pieces, threshold)
            self._classifier = Classifier(graph.deep.shape[1])
        else:
            groups = self._regroup(pieces, threshold)
        self._granularity = cut.granularity
        alike = min(
            threshold, tuned.threshold
        )  # however coarse, a stuff region takes in only its like
        held = np.bincount(groups.owners, groups.rows[:, AREA], max(store.tracks, default=0) + 1)
        for slot, track in store.tracks.items():  # what it has lost since the last revision
            track.area = min(track.area, float(held[slot]))
        free = np.flatnonzero(groups.owners == 0)
        for group in free[np.argsort(-groups.rows[free, AREA])]:  # stuff first
            groups.owners[group] = store.admit(
                groups.rows[group], labels.size, index, self._tuned.merging, alike
            )

        regions = merging.unite(groups, self._tuned.merging)
        distances = _distances_between(regions, self._tuned.merging, threshold / alike)
        size = max(int(labels.max()), *store.tracks) + 1
        successor = self._join(regions, distances, threshold, size)
        slots, member_of = np.unique(successor[regions.owners], return_inverse=True)
        totals = pool_rows(member_of.astype(np.int32), len(slots), regions.rows)
        store.observe(slots, totals, self._elapsed, cues.motion.seconds)
        holder = successor[groups.owners][groups.group_of[pieces.piece_of]]
        self._classifier.learn(graph.deep, graph.area, holder, self._elapsed)
        self._classifier.rename(successor, list(store.tracks))
        return holdings.hand_over(holder, successor)

    def _group_afresh(self, pieces: Pieces, threshold: float) -> merging.Grouping:
        """Without regard to the old regions, whose ids go to the groups that hold most of them."""
        limit = threshold * self._tuned.revision.first
        groups = merging.merge(
            pieces.rows, np.zeros_like(pieces.owners), pieces.borders, self._tuned.merging, limit
        )
        shared = np.zeros((len(groups.owners), pieces.owners.max() + 1))
        np.add.at(shared, (groups.group_of, pieces.owners), pieces.rows[:, AREA])
        for group, slot in match_greedily(shared).items():
            groups.owners[group] = slot
        self._store.keep_only(set(groups.owners.tolist()))
        return groups

    def _regroup(self, pieces: Pieces, threshold: float) -> merging.Grouping:
        """First within each region; what falls out may then join any neighbour."""
        limit = threshold * self._tuned.revision.split
        within = merging.merge(
            pieces.rows, pieces.owners, pieces.borders, self._tuned.merging, limit
        )
        groups = merging.merge(
            within.rows, self._disown(within), within.borders, self._tuned.merging, threshold
        )
        return groups._replace(group_of=groups.group_of[within.group_of])

    def _disown(self, groups: merging.Grouping) -> Ints:
        """Of a region that fell into several groups, the one most like it keeps the id."""
        rows, owners, tuned = groups.rows, np.maximum(groups.owners, 0), self._tuned.revision
        colours = rows[:, :COLOURS] / rows[:, AREA, None]
        likeness = np.sqrt(colours * self._store.models()[owners, :COLOURS]).sum(axis=1)
        claim = rows[:, AREA] * likeness**2
        pairs = groups.borders.pairs
        siblings = pairs[owners[pairs[:, 0]] == owners[pairs[:, 1]]]
        loses = likeness < tuned.stray_likeness
        loses[np.where(claim[siblings[:, 0]] < claim[siblings[:, 1]], *siblings.T)] = True
        strongest, order = np.zeros(owners.max() + 1, np.int32), np.argsort(claim, kind="stable")
        strongest[owners[order]] = order  # the strongest is written last
        keeper = strongest[owners]
        centre, side = rows[:, [X, Y]] / rows[:, AREA, None], np.sqrt(rows[:, AREA])
        far = np.hypot(*(centre - centre[keeper]).T) > tuned.stray_distance * (side + side[keeper])
        loses |= far & ~np.isin(owners, self._store.stuff_slots())
        loses &= (claim < claim[keeper]) & (rows[:, ACTIVE] > tuned.stirred * rows[:, AREA])
        return np.where(loses, 0, owners)

    def _join(
        self, regions: merging.Grouping, distances: Distances, threshold: float, size: int
    ) -> Ints:
        """Each slot's successor: itself, or a larger region that it has resembled for a while."""
        anchored = self._store.anchored
        area = np.bincount(regions.owners, regions.rows[:, AREA], size)
        stirred = np.bincount(regions.owners, regions.rows[:, ACTIVE], size) > 0
        seconds = self._elapsed, self._tuned.revision.join_seconds
        self._distances = {
            pair: blend(self._distances.get(pair, max(new, threshold)), new, *seconds)
            for pair, new in distances.items()
        }
        successor = np.arange(size, dtype=np.int32)
        gone: set[int] = set()
        grown: set[int] = set()  # these may take in more, but are no longer what was compared
        for _, pair in sorted(
            (distance, pair) for pair, distance in self._distances.items() if distance < threshold
        ):
            small, large = sorted(pair, key=lambda slot: (slot in anchored, area[slot]))
            if (
                gone.isdisjoint(pair)
                and small not in anchored
                and small not in grown
                and (stirred[small] or stirred[large])
            ):
                successor[small] = large
                gone.add(small)
                grown.add(large)
        return successor


def _distances_between(
    regions: merging.Grouping, tuned: parameters.Merging, caution: float
) -> Distances:
    """The distance of each pair of slots that may be one region.

    A stuff region need not touch the other: sky lies on both sides of a tree. Such distances
    are multiplied by `caution`.
    """
    rows, slots = regions.rows, regions.owners
    wide = is_stuff(rows, rows[:, AREA].sum())
    apart = zip(
        itertools.product(slots[wide].tolist(), slots.tolist()),
        (caution * merging.appearance_distance(rows[wide], rows, tuned)).ravel().tolist(),
        strict=True,
    )
    touching = zip(slots[regions.borders.pairs].tolist(), regions.distances.tolist(), strict=True)
    return {(min(a, b), max(a, b)): distance for (a, b), distance in (*apart, *touching) if a != b}
