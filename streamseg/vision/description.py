"""Everything that later steps need to know about one frame's superpixels."""

import cv2
import msgspec
import numpy as np

from streamseg.arrays import ByteMap, Floats, Image, IntMatrix, LabelMap, Matrix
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
    """One frame's n superpixels, their m borders, and their k links to the previous frame."""

    area: Floats  # (n,)
    colour: Matrix  # (n, 3), 8-bit Lab
    shift: Matrix  # (n, 2), x and y pixels moved since the previous frame
    pairs: IntMatrix  # (m, 2)
    lengths: Floats  # (m,)
    strengths: Floats  # (m,), 0..1
    links: IntMatrix  # (k, 2): a superpixel of this frame, and one of the previous frame
    link_areas: Floats  # (k,), the pixels that flow carries along the link, weighted by trust
    deep: Matrix  # (n, c), a network's embedding; c is 0 without one
    deep_distances: Floats  # (m,), 1 - the cosine of its detail across each border; or empty
    greyness: float


class PixelCues(msgspec.Struct, frozen=True):
    """One frame's per-pixel evidence."""

    lab: Image
    superpixels: LabelMap
    edges: ByteMap
    textures: LabelMap
    motion: Motion


class Describer:
    """Describes a stream of frames of one size."""

    def __init__(self, flow: bool = True, as_paper: bool = False) -> None:
        self._as_paper = as_paper
        self._motion = MotionEstimator(flow)
        self._deep: DeepRows | None = None

    def describe(
        self,
        image: Image,
        lab: Image,
        superpixels: LabelMap,
        time: float,
        deep: DeepRows | None = None,
        greyness: float = 0.0,
    ) -> tuple[Matrix, SuperpixelGraph, PixelCues]:
        """The histograms (n, 152), the graph and the pixel cues of the next frame.

        A frame without `deep` takes that of the frames before it, if they had any.
        """
        count = int(superpixels.max()) + 1
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        motion, flow = self._motion.update(lab, grey, time, greyness)
        if motion.after_cut:
            self._grey: ByteMap = grey
            links, link_areas = np.empty((0, 2), np.int32), np.empty(0, np.float32)
        else:
            carried = warp(self._superpixels, motion)
            _, links, link_areas = intersect(superpixels, count, carried, motion.trust)
        slopes = gradient(grey)
        if greyness == 1:  # its hues are a tint, or noise
            image = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
        if self._as_paper:
            rows = paper_histograms(superpixels, count, image, grey, self._grey)
        else:
            rows = histograms(superpixels, count, image, grey, slopes, self._grey)
        self._grey = grey
        self._superpixels: LabelMap = superpixels

        edges, textures = edge_strength(lab), texture.classify(grey, *slopes)
        area, colour = pool_colour(superpixels, count, lab)
        shift = -pool_vectors(superpixels, count, flow) / area[:, None]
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
        return rows, graph, PixelCues(lab, superpixels, edges, textures, motion)
