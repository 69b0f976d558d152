"""Carries late evidence forward to the newest frame, with bounded work for each new frame."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from streamseg.objects.appearance import Appearance
from streamseg.objects.config import TrackerConfig
from streamseg.objects.crowd import advance
from streamseg.objects.frame import VideoFrame
from streamseg.objects.history import History
from streamseg.objects.parameters import CATCHING_UP, CORRECTING
from streamseg.objects.starts import Start
from streamseg.objects.track import Track
from streamseg.objects.trail import Trail


@dataclass
class _Replay:
    start: Start
    trail: Trail
    index: int  # of the frame that it has reached
    runner: Track | None  # none until it is known whether the object's own track can go back
    replaces: bool = False  # what the track has learnt is worth nothing
    was_behind: bool = False  # and its own track has stayed there
    is_long: bool = False  # one frame's work was not enough


def begin(config: TrackerConfig, start: Start) -> Track:
    track = Track(config, Appearance.of(*start), start[0].frame.index)
    track.place(*start)
    return track


def note(track: Track, trail: Trail, frame: VideoFrame) -> None:
    if track.state == "tracked" and track.tracker:
        trail.note(track.tracker.crop, track.tracker.mask)
    else:
        trail.note_hidden(frame)


def teach(track: Track, start: Start) -> None:
    """Without a lesson, the models that made a mistake would soon make it again."""
    track.correct(*start)
    for cue in track.tracker.cues.values() if track.tracker else ():
        cue.learn(*start, CORRECTING.lesson_seconds)


class CatchUp:
    """An object's track goes back only if it can return within one frame's work.

    Until then it goes on as before, and a scout carries the evidence towards it.
    """

    def __init__(
        self, config: TrackerConfig, history: History, tracks: dict[int, Track], is_paced: bool
    ) -> None:
        self._is_paced = is_paced  # one object at a time
        self._config, self._history, self._tracks = config, history, tracks
        self._replays: dict[int, _Replay] = {}

    def __contains__(self, object_id: int) -> bool:
        return object_id in self._replays

    def __bool__(self) -> bool:
        return bool(self._replays)

    def is_behind(self, object_id: int) -> bool:
        """Whether the object's own track is in an earlier frame, so that it cannot be shown."""
        replay = self._replays.get(object_id)
        return bool(replay and (replay.runner is self._tracks[object_id] or replay.was_behind))

    def is_under_way(self, object_id: int) -> bool:
        """Whether earlier evidence has begun its way, and still has far to go."""
        return object_id in self and self._replays[object_id].is_long

    def carry(
        self, object_id: int, start: Start, trail: Trail, is_placed: bool, replaces: bool
    ) -> None:
        """`is_placed` says that the object's track is at `start` already."""
        trail.note(*start)
        if not self._history.leads_on_from(start[0].frame):
            if not is_placed:
                teach(self._tracks[object_id], start)
            self._tracks[object_id].skip()
            trail.note_hidden(next(self._history.after(start[0].frame.index)))
            return self.drop(object_id)
        if not (is_placed or replaces) and self.is_behind(object_id):  # it has nothing to show
            teach(self._tracks[object_id], start)
            is_placed = True
        runner = self._tracks[object_id] if is_placed else None
        self._replays[object_id] = _Replay(
            start,
            trail,
            start[0].frame.index,
            runner,
            replaces,
            replaces and self.is_behind(object_id),
        )
        if start[0].frame is self._history.at(None):
            self._hand_over(object_id)
            self.drop(object_id)

    def drop(self, object_id: int) -> None:
        self._replays.pop(object_id, None)

    def reach(self, frame: VideoFrame) -> None:
        """More evidence has come, and the trails must tell where things were in its frame."""
        if not self._is_paced:
            self._follow({n: self._path(each, frame, 0) for n, each in self._replays.items()})

    def step(self) -> None:
        """One frame's share of the work."""
        if not self._replays:
            return
        newest = self._history.at(None)
        steps = max(CATCHING_UP.least_steps, CATCHING_UP.steps // len(self._replays))
        due = list(self._replays)
        if self._is_paced:  # first one that cannot be shown meanwhile
            steps, due = CATCHING_UP.paced_steps, [max(due, key=self.is_behind)]
        paths = {each: self._path(self._replays[each], newest, steps) for each in due}
        arriving = [object_id for object_id, path in paths.items() if len(path) <= steps]
        for object_id in arriving:
            self._hand_over(object_id)
        self._follow({object_id: path[:steps] for object_id, path in paths.items()})
        for object_id in arriving:
            del self._replays[object_id]
        for replay in self._replays.values():
            replay.is_long = True

    def _hand_over(self, object_id: int) -> None:
        replay, track = self._replays[object_id], self._tracks[object_id]
        scout, replay.runner = replay.runner, track
        if replay.replaces:
            scout = scout or begin(self._config, replay.start)
            scout.born, replay.replaces = track.born, False
            self._tracks[object_id] = replay.runner = scout
        elif scout is None:
            teach(track, replay.start)
        elif scout is not track and scout.state == "tracked" and scout.tracker:
            teach(track, (scout.tracker.crop, scout.tracker.mask))
        elif scout is not track:  # only the scout knows where it vanished
            scout.born = track.born
            self._tracks[object_id] = replay.runner = scout

    def _path(self, replay: _Replay, goal: VideoFrame, steps: int) -> list[VideoFrame]:
        """The frames to pass through: no more than `steps`, if the longest stride allows it."""
        frames = [each for each in self._history.after(replay.index) if each.index <= goal.index]
        if not self._config.shape:  # nothing predicts motion
            return frames
        stride = math.ceil((len(frames) - 1) / (steps - 1)) if steps else len(frames)
        path, last = frames[:1], 0  # a short first step, since the speed is not known yet
        for number, frame in enumerate(frames[1:], 1):
            following = frames[number + 1] if frame is not frames[-1] else None
            if (
                following is None
                or frame.is_relit
                or number - last >= stride
                or following.time - path[-1].time > CATCHING_UP.longest_stride
            ):
                path.append(frame)
                last = number
        return path

    def _follow(self, paths: Mapping[int, list[VideoFrame]]) -> None:
        """Those that pass through the same frame move together, and so know of each other."""
        frames = {frame.index: frame for path in paths.values() for frame in path}
        crowds: dict[int, dict[int, Track]] = defaultdict(dict)
        for object_id, path in paths.items():
            replay = self._replays[object_id]
            for frame in path:
                replay.runner = replay.runner or begin(self._config, replay.start)
                crowds[frame.index][object_id], replay.index = replay.runner, frame.index
        for index, crowd in sorted(crowds.items()):
            advance(crowd, frames[index])
            for object_id, track in crowd.items():
                note(track, self._replays[object_id].trail, frames[index])
