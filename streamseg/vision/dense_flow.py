"""Optical flow that is fine enough to outline a thing."""

import cv2

from streamseg.arrays import ByteMap, Field


class FlowFinder:
    def __init__(self) -> None:
        self._dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._dis.setFinestScale(1)
        self._dis.setPatchSize(6)
        self._dis.setPatchStride(3)

    def __call__(self, grey: ByteMap, previous: ByteMap) -> Field:
        return self._dis.calc(grey, previous, None)
