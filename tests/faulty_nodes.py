"""Nodes that misbehave on request."""

import os
import random
import signal
import time

from streamseg.nodes.lrd import LowRankSolver
from streamseg.nodes.superpixelizer import Superpixelizer, SuperpixelSettings


class FaultSettings(SuperpixelSettings, frozen=True):
    fault: str = "raise"
    at: int = 10


class Faulty(Superpixelizer):
    Settings = FaultSettings

    def open(self):
        if self.settings.fault == "open":
            raise RuntimeError("no lens")

    def process(self, frame):
        if frame.stamp.index >= self.settings.at:
            match self.settings.fault:
                case "raise":
                    raise ZeroDivisionError("lens cap")
                case "crash":
                    os.kill(os.getpid(), signal.SIGKILL)
                case "swallow":
                    return
                case "slow":
                    time.sleep(0.1)
        yield from super().process(frame)


class Jittery(LowRankSolver):
    """So that workers finish out of order."""

    def process(self, clip):
        time.sleep(random.Random(clip.number).random() * 0.03)
        return super().process(clip)
