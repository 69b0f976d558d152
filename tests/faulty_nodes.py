"""Nodes that misbehave on request."""

import os
import random
import signal
import sys
import time
from pathlib import Path
from typing import ClassVar

import msgspec
import numpy as np

from streamseg import StreamsegError
from streamseg.nodes.lrd import LowRankSolver
from streamseg.nodes.object_tracker import ObjectSettings, ObjectTracker
from streamseg.nodes.region_tracker import RegionTrackerNode
from streamseg.nodes.superpixelizer import Superpixelizer, SuperpixelSettings


class FaultSettings(SuperpixelSettings, frozen=True):
    fault: str = "raise"
    at: int = 10


class Fail(msgspec.Struct):
    how: str


class Faulty(Superpixelizer):
    Settings = FaultSettings
    commands: ClassVar = {"fail": Fail}

    def command(self, command):
        match command.how:
            case "raise":
                raise OSError("\udcff")
            case "exit":
                sys.exit(3)
            case "mute":
                raise StreamsegError("")
        return {"sum": object() if command.how == "object" else np.arange(3).sum()}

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


class Annotating(RegionTrackerNode):
    def process(self, *messages):
        for segmentation in super().process(*messages):
            yield segmentation.with_extras(
                ranges=np.array([[0.5, np.inf], [np.nan, 2]], np.float32),
                by_id={1: (np.uint8(3), np.True_), np.int64(2): [np.float64(0.25)]},
            )


def suffer(fault):
    match fault:
        case "raise":
            raise ZeroDivisionError("lens cap")
        case "refuse":
            raise StreamsegError("no licence")
        case "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        case "hang":
            time.sleep(1000)
        case "slow":
            time.sleep(0.2)


class FaultyFollower(ObjectTracker):
    """Notes each frame that it gets in a file, and then fails."""

    class Settings(ObjectSettings, frozen=True):
        fault: str = ""
        notes: str = os.devnull

    def process(self, picture, superpixels):
        assert picture.stamp == superpixels.stamp
        with Path(self.settings.notes).open("a") as notes:
            print(picture.stamp.index, file=notes)
        suffer(self.settings.fault)
        return super().process(picture, superpixels)


class SlowToOpen(RegionTrackerNode):
    def open(self):
        time.sleep(4)
        super().open()
