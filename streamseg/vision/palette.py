"""Colour models: smoothed joint histograms over a coarse Lab palette."""

from functools import cache

import numpy as np

from streamseg.arrays import Ids, Image, LabelMap, Matrix
from streamseg.base.kernels import kernel

LIGHT_STEPS = 12
# Of a or b over L + 16, which shade leaves as it is. Finest near grey, where most things are.
_CHROMA_EDGES = np.array([-0.16, -0.07, -0.02, 0.025, 0.08, 0.17])
CHROMA_STEPS = len(_CHROMA_EDGES) + 1
TINTS = CHROMA_STEPS**2
COLOURS = LIGHT_STEPS * TINTS
LIGHT_SPREAD = 0.24
CHROMA_SPREAD = 0.018

_LEVELS = np.arange(256)
_LIGHT_STEP = ((_LEVELS / 256) ** 0.75 * LIGHT_STEPS).astype(np.uint16)
_CHROMA = (_LEVELS - 128) / (_LEVELS[:, None] + 16 * 2.55)  # by 8-bit L, then a or b
_CHROMA_STEP = np.digitize(_CHROMA, _CHROMA_EDGES).astype(np.uint16)


def quantise(lab: Image) -> LabelMap:
    """Each pixel's palette colour, from 0 to COLOURS - 1."""
    return _quantise(lab, _LIGHT_STEP, _CHROMA_STEP)


def smooth(counts: Matrix) -> Matrix:
    """Spread histograms (n, COLOURS) to adjacent colours, so that a bin's edge is no cliff."""
    light = spreading(LIGHT_STEPS, LIGHT_SPREAD)
    chroma = spreading(CHROMA_STEPS, CHROMA_SPREAD)
    plane = (chroma[:, None, :, None] * chroma[None, :, None, :]).reshape(TINTS, -1)
    spread = (counts.reshape(-1, len(plane)) @ plane).reshape(len(counts), LIGHT_STEPS, -1)
    return (light.T @ spread).reshape(counts.shape)


def tints(counts: Matrix) -> Matrix:
    """Histograms (n, COLOURS) without regard to lightness, (n, TINTS)."""
    return counts.reshape(len(counts), LIGHT_STEPS, TINTS).sum(axis=1)


@cache
def spreading(steps: int, share: float) -> Matrix:
    """The matrix that passes `share` of each bin to either neighbour, and keeps the total."""
    weights = np.eye(steps) + share * (np.eye(steps, k=1) + np.eye(steps, k=-1))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


@kernel
def _quantise(lab: Image, light_step: Ids, chroma_step: LabelMap) -> LabelMap:
    colours = np.empty(lab.shape[:2], np.uint16)
    for y in range(lab.shape[0]):
        for x in range(lab.shape[1]):
            light, green, blue = lab[y, x, 0], lab[y, x, 1], lab[y, x, 2]
            tint = chroma_step[light, green] * CHROMA_STEPS + chroma_step[light, blue]
            colours[y, x] = light_step[light] * TINTS + tint
    return colours
