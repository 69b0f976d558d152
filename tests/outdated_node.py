"""A node that uses something deprecated."""

import warnings

from streamseg.nodes.superpixelizer import Superpixelizer


class Outdated(Superpixelizer):
    def open(self):
        warnings.warn("old", DeprecationWarning, stacklevel=1)
