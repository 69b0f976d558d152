"""Starts, guides and retires a tracker's objects by what moves in each frame.

With a fixed camera the blobs are better evidence than the tracker's own cues, and much cheaper:
a thing that is alone takes its blob as its mask, and a group's blob is divided by templates.
With a moving camera the movers only start things, and the graph cut follows them.
"""

from collections import defaultdict
from collections.abc import Mapping

from streamseg.movers.finder import Movers
from streamseg.objects import assignment
from streamseg.objects.blobs import Blobs, patch_of, sides_at_edge, start_of
from streamseg.objects.course import Course
from streamseg.objects.detecting import DetectingTracker
from streamseg.objects.frame import VideoFrame
from streamseg.objects.groups import Member, divide
from streamseg.objects.masks import MOST_OBJECTS
from streamseg.objects.newcomers import Newcomers
from streamseg.objects.parameters import THINGS
from streamseg.objects.track import Track
from streamseg.objects.trail import Patch


class Things:
    """For one epoch. Objects that others start are guided too, while they lie on movers."""

    def __init__(self, tracker: DetectingTracker, has_detector: bool = False) -> None:
        self._has_detector = has_detector
        self._tracker, self._newcomers = tracker, Newcomers()
        self._courses: dict[int, Course] = {}
        self._moved_at: dict[int, float] = {}

    def update(self, frame: VideoFrame, movers: Movers) -> None:
        tracker = self._tracker
        frame.movers = movers.mask if movers.is_fixed else None
        if self._has_detector and not (movers.is_fixed and tracker.trusts_movers):
            return self._leave_to_detector(frame)
        tracks, blobs = tracker.receive(frame), Blobs(frame, movers.mask)
        courses = self._courses = self._present_courses(tracks)
        main = assignment.main_blobs(blobs, courses, tracks, self._newcomers.are_expected(blobs))
        placeless = {each: track for each, track in tracks.items() if each not in courses}
        spare = assignment.spare_blobs(blobs, courses, main)
        for object_id, number in assignment.recognised(blobs, spare, placeless).items():
            main[object_id], courses[object_id] = number, Course(blobs.patch([number]), frame.time)
            spare.remove(number)
        hosts = assignment.hosts_of(blobs, courses, main)
        ready = self._newcomers.update(blobs, spare, hosts, movers)
        guided: set[int] = set()
        if movers.is_fixed:
            parts = {part: host.number for part, host in hosts.items() if part not in ready}
            self._part_groups(blobs, main, list(ready))
            self._guide(blobs, main, parts)
            guided = set(main) | self._hide(frame, [each for each in tracks if each not in main])
        tracker.follow(tracks, guided)
        for course in list(ready.values())[: MOST_OBJECTS - len(tracker.tracks)]:
            start = start_of(frame, course.patch)
            object_id = tracker.add(start, is_mover=True)
            tracker.tracks[object_id].guide(*start, THINGS.alone, is_alone=True)
            courses[object_id] = course
        self._retire(frame, main)

    def _leave_to_detector(self, frame: VideoFrame) -> None:
        """The movers would give only parts of things, or several in one."""
        self._courses, self._moved_at, self._newcomers = {}, {}, Newcomers()
        for object_id, record in list(self._tracker.records.items()):
            if record.is_mover and record.score is None:
                self._tracker.remove(object_id)
        self._tracker.update(frame)

    def _present_courses(self, tracks: Mapping[int, Track]) -> dict[int, Course]:
        """A course is set anew wherever the cut, a user or a detector has placed the object."""
        courses = {each: course for each, course in self._courses.items() if each in tracks}
        for object_id, track in tracks.items():
            placed = track.tracker if track.state == "tracked" and not track.is_guided else None
            if placed and (patch := patch_of(placed.crop, placed.mask)):
                frame = placed.crop.frame
                course = courses.setdefault(object_id, Course(patch, frame.time))
                course.renew(patch, frame.time)
                if placed.velocity.any():
                    course.velocity = placed.velocity / frame.scale
        return courses

    def _part_groups(self, blobs: Blobs, main: Mapping[int, int], new: list[int]) -> None:
        """A thing out of which another has come was a group. Its main blob keeps the id."""
        time = blobs.frame.time
        for object_id, number in main.items():
            course = self._courses[object_id]
            if any(course.holds(blobs.boxes[each], time) for each in new):
                course.renew(blobs.patch([number]), time)
                self._tracker.tracks[object_id].appearance = blobs.appearance(number)

    def _guide(self, blobs: Blobs, main: Mapping[int, int], parts: Mapping[int, int]) -> None:
        frame, groups = blobs.frame, defaultdict(list)
        for object_id, number in main.items():
            groups[number].append(object_id)
        for number, ids in groups.items():
            patch = blobs.patch([number, *(part for part, host in parts.items() if host == number)])
            if len(ids) > 1:
                self._divide(frame, patch, ids)
                continue
            self._courses[ids[0]].see(patch, frame.time, blobs.areas[number])
            self._tracker.tracks[ids[0]].guide(*start_of(frame, patch), THINGS.alone, is_alone=True)

    def _divide(self, frame: VideoFrame, group: Patch, ids: list[int]) -> None:
        things = [(self._tracker.tracks[each], self._courses[each]) for each in ids]
        members = [
            Member(track.appearance.template, course.box_at(frame.time), course.area)
            for track, course in things
        ]
        for (track, course), share in zip(things, divide(frame.small, group, members), strict=True):
            course.move(share.centre, frame.time)
            if share.patch:
                track.guide(*start_of(frame, share.patch), THINGS.in_group, is_alone=False)
            else:
                track.hide(frame, has_left=False)

    def _hide(self, frame: VideoFrame, ids: list[int]) -> set[int]:
        hidden = {each for each in ids if self._is_ours(each)}
        for object_id in hidden:
            course = self._courses.get(object_id)
            has_left = bool(course and sides_at_edge(course.patch.box, frame).any())
            self._tracker.tracks[object_id].hide(frame, has_left)
        return hidden

    def _is_ours(self, object_id: int) -> bool:
        """Whether it is gone when its blob is. What others have placed may never have moved."""
        record = self._tracker.records[object_id]
        if record.score is None:
            return not record.is_vouched_for
        return self._tracker.tracks[object_id].is_guided

    def _retire(self, frame: VideoFrame, main: Mapping[int, int]) -> None:
        """Without a mover under it, a cut that has slid onto the background would stay for ever."""
        tracker, time = self._tracker, frame.time
        self._moved_at = {
            each: time if each in main else self._moved_at.get(each, time)
            for each in tracker.tracks
        }
        for object_id, track in tracker.present.items():
            has_left = track.state == "lost" and object_id in self._courses
            is_over = time - track.seen_at > (
                THINGS.exit_seconds if has_left else THINGS.hidden_seconds
            )
            is_over |= time - self._moved_at[object_id] > THINGS.unmoved_seconds
            if is_over and self._is_ours(object_id):
                tracker.remove(object_id)
