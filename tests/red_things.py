"""Nodes for tests of events. To `RedThings`, all that is red is one thing."""

import os

import numpy as np

import streamseg
from streamseg.vision import runs
from streamseg.vision.region_rows import region_row


class RedThings(streamseg.Node):
    inputs = (streamseg.Picture,)
    outputs = (streamseg.Segmentation,)
    role = "objects"

    def open(self):
        self._gone = self.context.durable_counters("gone", 2)  # how many, and whether one shows

    def process(self, picture):
        is_red = (picture.image[..., 2] > 160) & (picture.image[..., 0] < 90)
        shows = is_red.sum() > 60
        self._gone[:] = self._gone[0] + (self._gone[1] and not shows), shows
        number = int(self._gone[0]) + 1
        labels = runs.encode((is_red * shows * number).astype(np.uint16))
        regions, objects = [], []
        if shows:
            measured = runs.measure(labels, number + 1)[number]
            regions.append(region_row(number, measured, (0, 0, 255), (0, 0), 0))
            objects.append(streamseg.ObjectStatus(number, "tracked", 1.0, moving=True))
        yield streamseg.Segmentation(picture.stamp, labels, regions, False, objects)


class DiesAtACrossing(streamseg.Node):
    inputs = outputs = (streamseg.Segmentation,)

    def process(self, segmentation):
        if any(event.type == "crossed" for event in segmentation.events):
            os._exit(1)
        yield segmentation
