"""Stand-ins for slow models, and for a tracker that listens to them."""

import os
import random
import time
from pathlib import Path
from typing import ClassVar

import msgspec
import numpy as np
from faulty_nodes import suffer

import streamseg
from streamseg import Frame, Message, Segmentation
from streamseg.base.results import Runs


class Sighting(Message, frozen=True):
    count: int  # of the frames that its sender has taken in this epoch


class Question(Message, frozen=True):
    known: int


class Hint(Message, frozen=True):
    known: int


class Note(msgspec.Struct):
    text: str


class Seer(streamseg.Node):
    """Notes each frame that it takes in a file. Its fault befalls it from frame `at` on."""

    class Settings(streamseg.NodeSettings):
        jitter: float = 0.0
        fault: str = ""
        at: int = 0
        once: bool = False
        notes: str = os.devnull
        gate: str = ""  # it opens only when this file exists

    inputs, outputs = (Frame,), (Sighting,)
    lagging, interval = True, 0.1

    def __init__(self, settings, function=None):
        super().__init__(settings)
        self._function = function

    def open(self):
        if self.settings.fault == "open":
            raise RuntimeError("no weights")
        while self.settings.gate and not Path(self.settings.gate).exists():
            time.sleep(0.02)

    def reset(self):
        self._count = 0

    def process(self, message):
        settings, stamp = self.settings, message.stamp
        with Path(settings.notes).open("a") as notes:
            print(stamp.index, file=notes)
        time.sleep(random.random() * settings.jitter)
        if self._function:
            self._function(stamp)
        if stamp.index >= settings.at and not (settings.once and self.context.restarted):
            suffer(settings.fault)
            if settings.fault == "mute":
                return
        self._count += 1
        yield self._answer(message)

    def _answer(self, frame):
        return Sighting(frame.stamp, self._count)


class Adviser(Seer):
    inputs, outputs = (Question,), (Hint,)
    interval = 0.0

    def _answer(self, question):
        return Hint(question.stamp, question.known)


class Relay(streamseg.Node):
    """Its workers finish out of order."""

    inputs = outputs = (Frame,)
    stateless = True

    def process(self, frame):
        time.sleep(random.random() * 0.004)
        yield frame


class Delay(streamseg.Node):
    inputs = outputs = (Frame,)

    def frames_held(self, live):
        return 3

    def reset(self):
        self._held = []

    def process(self, frame):
        self._held.append(frame)
        return self.flush() if len(self._held) > 3 else ()

    def flush(self):
        held, self._held = self._held, []
        return held


class Paced(Seer):
    class Settings(Seer.Settings):
        interval: int = 1

    lagging, interval = False, None


class Listener(streamseg.Node):
    """Each result lists what has reached it since the previous frame, in order."""

    class Settings(streamseg.NodeSettings):
        asks: bool = True
        holds: int = 0

    inputs, outputs, on_request = (Frame,), (Segmentation,), (Question,)
    late_inputs = (Sighting, Hint)
    commands: ClassVar = {"note": Note}

    def frames_held(self, live):
        return self.settings.holds

    def reset(self):
        self._news, self._known = [], 0

    def take_late(self, message):
        stamp, value = msgspec.structs.astuple(message)
        self._news.append([type(message).__name__, stamp.epoch, stamp.index, value])
        self._known += 1

    def command(self, note):
        self._news.append([note.text])
        self._known += 1
        return {"known": self._known}

    def process(self, frame):
        news, self._news = self._news, []
        extras = {"news": news, "coming": self.context.is_coming(Sighting, frame.stamp)}
        runs = Runs((1, 1), np.zeros(1, np.uint16), np.ones(1, np.uint16))
        yield Segmentation(frame.stamp, runs, [], frame.stamp.sequence == 0, extras=extras)
        if self.settings.asks and self.context.is_wanted(Question, frame.stamp):
            yield Question(frame.stamp, self._known)
