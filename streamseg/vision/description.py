"""Everything that later steps need to know about one frame's superpixels."""

import cv2
import msgspec
import numpy as np

from streamseg.arrays import (
    NO_BYTES,
    NO_LABELS,
    ByteMap,
    Field,
    Floats,
    Image,
    IntMatrix,
    LabelMap,
    Matrix,
)
from streamseg.vision import texture
from streamseg.vision.edges import edge_strength
from streamseg.vision.histograms import gradient, histograms, paper_histograms
from streamseg.vision.motion import Motion, MotionEstimator, warp
from streamseg.vision.pooling import (
    blend_rows,
    borders,
    intersect,
    pair_distances,
    pool_colour,
    pool_vectors,
    unit_rows,
)
from streamseg.vision.sharpening import sharpen

FLOW_STEP = 4


class DeepRows(msgspec.Struct, frozen=True):
    """A network's features, as a unit row per superpixel."""

    detail: Matrix  # of all levels, standardised over the frame: tells neighbours apart
    embedding: Matrix  # of the coarsest level: tells whether two regions are one kind of thing

    def carried(self, links: IntMatrix, link_areas: Floats, count: int) -> "DeepRows":
        """For the `count` superpixels of the next frame, from where flow says that they were."""
        weights = link_areas + np.float32(0.01)  # what has just come into view has no trust at all
        detail, embedding = (
            unit_rows(blend_rows(links, weights, count, rows))
            for rows in (self.detail, self.embedding)
        )
        return DeepRows(detail, embedding)


class SuperpixelGraph(msgspec.Struct, frozen=True):
    """One frame's n superpixels, their m borders, and their k links to the last keyframe."""

    area: Floats  # (n,)
    colour: Matrix  # (n, 3), 8-bit Lab
    shift: Matrix  # (n, 2), x and y pixels moved since the previous frame
    pairs: IntMatrix  # (m, 2)
    lengths: Floats  # (m,)
    strengths: Floats  # (m,), 0..1
    links: IntMatrix  # (k, 2): a superpixel of this frame, and one of the last keyframe
    link_areas: Floats  # (k,), the pixels that flow carries along the link, weighted by trust
    deep: Matrix  # (n, c), a network's embedding; c is 0 without one
    deep_distances: Floats  # (m,), 1 - the cosine of its detail across each border; or empty
    greyness: float


class PixelCues(msgspec.Struct, frozen=True):
    """One frame's per-pixel evidence."""

    lab: Image
    motion: Motion
    flow: Field  # at every FLOW_STEP-th pixel, back to the previous frame
    superpixels: LabelMap  # these three are empty between keyframes
    edges: ByteMap
    textures: LabelMap


class Describer:
    """For a stream of frames of one size. `follow` every frame, and then `describe` keyframes."""

    def __init__(self, flow: bool = True, as_paper: bool = False) -> None:
        self._as_paper = as_paper
        self._estimator = MotionEstimator(flow)
        self._deep: DeepRows | None = None
        self._grey = NO_BYTES

    def follow(self, image: Image, lab: Image, time: float, greyness: float = 0.0) -> PixelCues:
        self._before, self._grey = self._grey, cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        motion, self._flow = self._estimator.update(lab, self._grey, time, greyness)
        if motion.after_cut:
            self._before = self._grey
        else:
            self._carried: LabelMap = warp(self._carried, motion)
        samples = np.ascontiguousarray(self._flow[::FLOW_STEP, ::FLOW_STEP])
        self._cues = PixelCues(lab, motion, samples, NO_LABELS, NO_BYTES, NO_LABELS)
        self._image, self._greyness = image, greyness
        return self._cues

    def describe(
        self, superpixels: LabelMap, deep: DeepRows | None = None
    ) -> tuple[Matrix, SuperpixelGraph, PixelCues]:
        """The histograms (n, 152), the graph and all pixel cues of the frame last followed.

        A frame after a cut must be described. One without `deep` takes that of the frames before.
        """
        image, grey, greyness = self._image, self._grey, self._greyness
        count, lab, motion = int(superpixels.max()) + 1, self._cues.lab, self._cues.motion
        if motion.after_cut:
            links, link_areas = np.empty((0, 2), np.int32), np.empty(0, np.float32)
        else:
            _, links, link_areas = intersect(superpixels, count, self._carried, motion.trust)
        self._carried, slopes = superpixels, gradient(grey)
        if greyness == 1:  # its hues are a tint, or noise
            image = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
        if self._as_paper:
            rows = paper_histograms(superpixels, count, image, grey, self._before)
        else:
            rows = histograms(superpixels, count, image, grey, slopes, self._before)

        edges, textures = edge_strength(lab), texture.classify(grey, *slopes)
        area, colour = pool_colour(superpixels, count, lab)
        shift = -pool_vectors(superpixels, count, self._flow) / area[:, None]
        touching = borders(superpixels, count, edges)
        if self._deep and not deep:
            deep = self._deep.carried(links, link_areas, count)
        self._deep = deep
        embedding, gaps = np.empty((count, 0), np.float32), np.empty(0, np.float32)
        if deep:
            embedding = sharpen(deep.embedding, colour, *touching[:2])
            gaps = np.square(pair_distances(deep.detail, touching[0])) * np.float32(0.5)
        graph = SuperpixelGraph(
            area, colour, shift, *touching, links, link_areas, embedding, gaps, greyness
        )
        return rows, graph, PixelCues(lab, motion, self._cues.flow, superpixels, edges, textures)
