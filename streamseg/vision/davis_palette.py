"""The palette of DAVIS and PASCAL VOC masks."""

import numpy as np


def _palette() -> np.ndarray:
    """An index's bits are dealt to red, green and blue in turn, from each one's top bit down."""
    indices, colours = np.arange(256), np.zeros((256, 3), np.uint8)
    for bit in range(8):
        colours[:, bit % 3] |= ((indices >> bit & 1) << 7 - bit // 3).astype(np.uint8)
    return colours


PALETTE = _palette()  # red, green, blue


def number_colours(packed: np.ndarray) -> np.ndarray:
    """From 0xRRGGBB to ids: the palette's colours get their index, any others count from 1."""
    colours, inverse = np.unique(packed, return_inverse=True)
    standard = (PALETTE[:64].astype(np.int32) @ [1 << 16, 1 << 8, 1]).tolist()
    if set(colours.tolist()) <= set(standard):
        return np.array([standard.index(colour) for colour in colours.tolist()])[inverse]
    return inverse + (colours[0] > 0)
