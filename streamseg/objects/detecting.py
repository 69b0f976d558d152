"""A tracker that also takes a detector's word: it starts, corrects, names and retires objects."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from streamseg.objects import corrections, records, starts
from streamseg.objects.blobs import Blobs
from streamseg.objects.crop import Box
from streamseg.objects.frame import VideoFrame
from streamseg.objects.masks import MOST_OBJECTS
from streamseg.objects.matching import Detected, box_overlaps, colours_of, is_explained, match
from streamseg.objects.multi_tracker import MultiTracker
from streamseg.objects.parameters import CORRECTING, MATCHING
from streamseg.objects.requests import Request
from streamseg.objects.track import Track
from streamseg.objects.trail import Patch


class DetectingTracker(MultiTracker):
    """Movers place a thing better than a box does. So a detection only names a thing that they
    guide, unless it shows that the thing is a group."""

    trusts_movers = True  # until the detector has shown that their blobs are not its things
    _agreement, _judged = 0.6, 8  # as if so many detections had said so
    _put_off: list[Callable[[], object]] = []  # each answer of a live detector replaces it

    def take(
        self, detections: Sequence[Detected], index: int | None = None, is_raw: bool = False
    ) -> list[int | None]:
        """All that a detector saw in a frame. Returns each one's id, if it has one.

        Nobody has filtered `is_raw` detections, so each is only a vote for a thing and its label.
        """
        frame = self.history.at(index)
        self._catch_up.reach(frame)
        self._judge_movers(frame, detections)
        ids = match(frame, detections, self.records, is_raw)
        self._note_misses(frame, detections, set(ids.values()))
        shown = {number: self.records[each].trail.at(frame.time) for number, each in ids.items()}
        sure = {  # the masks that a detection bears out
            ids[number]: patch
            for number, patch in shown.items()
            if patch and corrections.agrees(patch, detections[number].box, CORRECTING.sure_box)
        }
        new = [n for n, each in enumerate(detections) if n not in ids and each.may_start]
        if is_raw:
            new = [n for n in new if not self._is_double(frame, detections, n, ids)]
            new = [n for n in new if not self._is_hidden_mover(frame, detections[n].box, ids)]
        keep, self._put_off = set(ids.values()), [] if is_raw else self._put_off
        for number, detection in sorted(enumerate(detections), key=lambda each: -each[1].score):
            if number in ids:
                is_group = is_explained(
                    shown[number], [detections[n] for n in new], MATCHING.member
                )
                if self._needs_correcting(ids[number], detection, frame, is_group):
                    job = partial(self._correct, ids[number], detection, frame, sure)
                    if is_raw and self._is_paced:
                        self._put_off.append(job)
                    else:
                        job()
                self._describe(ids[number], detection, frame, is_raw)
            elif number in new:
                begin = partial(self._start, detection, frame, sure, keep, is_raw)
                if is_raw and self._is_paced:
                    self._put_off.insert(0, begin)
                elif object_id := begin():
                    ids[number] = object_id
        records.save(self.records, self._saved)
        return [ids.get(number) for number in range(len(detections))]

    def receive(self, frame: VideoFrame) -> dict[int, Track]:
        """Live, a detector's starts and corrections take turns, each once the last is through."""
        is_free = not (self._catch_up or frame.is_hurried)
        present = super().receive(frame)
        if self._put_off and is_free:
            self._put_off.pop(0)()
            return self.present
        return present

    def interrupt(self) -> None:
        self._put_off = []
        super().interrupt()

    def _judge_movers(self, frame: VideoFrame, detections: Sequence[Detected]) -> None:
        """In a dense or a dim crowd, few blobs are one whole thing."""
        blobs = Blobs(frame, frame.movers) if frame.movers is not None else None
        for box in (np.array(each.box, float) for each in detections if each.may_start):
            if blobs and (best := box_overlaps(box, blobs.boxes * np.tile(frame.scale, 2)).max()):
                agrees = bool(best > CORRECTING.sure_box)
                self._judged = min(self._judged + 1, MATCHING.judged)
                self._agreement += (agrees - self._agreement) / self._judged
        self.trusts_movers = self._agreement > MATCHING.trusted[self.trusts_movers]

    def _movers_in(self, frame: VideoFrame, box: Box) -> Patch | None:
        """A fixed camera's movers within a box, if they fill it as a thing would."""
        if frame.movers is None or not self.trusts_movers:
            return None
        shape = np.maximum(box.size / frame.scale, 1).round().astype(int)[::-1]
        mask = Patch(np.append((0, 0), frame.size), frame.movers).within(box, tuple(shape.tolist()))
        patch = Patch.of(mask, box) if mask.mean() > MATCHING.least_fill else None
        return patch if corrections.agrees(patch, box, CORRECTING.sure_box) else None

    def _note_misses(
        self, frame: VideoFrame, detections: Sequence[Detected], seen: set[int]
    ) -> None:
        newest = self.history.at(None)
        for object_id, record in list(self.records.items()):
            if object_id in seen:
                continue
            is_covered = is_explained(record.trail.at(frame.time), detections)
            is_gone = record.miss(frame.time, is_covered)
            if self.tracks[object_id].is_guided:
                is_overdue = frame.time - record.confirmed_at > MATCHING.doubled_seconds
                if is_covered and is_overdue and record.misses >= MATCHING.misses:
                    self.remove(object_id)
            elif is_gone and not record.is_known(named_only=False):
                self.remove(object_id)
            elif is_gone:
                self._catch_up.drop(object_id)
                record.dormant_since = newest.time
                record.trail.note_hidden(newest)

    def _is_hidden_mover(self, frame: VideoFrame, box: Box, ids: Mapping[int, int]) -> bool:
        """Whether a mover that has no detection is about. The movers will sort out who is who."""
        places = [
            record.trail.path_to(frame.time)[1]
            for object_id, record in self.records.items()
            if self.tracks[object_id].is_guided and record.trail and object_id not in ids.values()
        ]
        overlaps = (box_overlaps(each, np.array(box), MATCHING.margin)[0] for each in places)
        return max(overlaps, default=0) > MATCHING.least_overlap

    def _is_double(
        self, frame: VideoFrame, detections: Sequence[Detected], number: int, ids: Mapping[int, int]
    ) -> bool:
        """Whether it is a second box on a thing that has one, or a box around several."""
        box = np.array(detections[number].box, float)
        for other, object_id in ids.items():
            theirs = np.array(detections[other].box, float)
            overlap = box_overlaps(box, theirs)[0]
            shared = overlap * (box[2:].prod() + theirs[2:].prod()) / (1 + overlap)
            limit = MATCHING.double_guided if self.tracks[object_id].is_guided else MATCHING.double
            if (
                shared > limit * min(box[2:].prod(), theirs[2:].prod())
                and overlap > MATCHING.least_overlap
            ):
                return True
        return False

    def _start(
        self,
        detection: Detected,
        frame: VideoFrame,
        sure: Mapping[int, Patch],
        keep: set[int],
        is_raw: bool,
    ) -> int | None:
        if not (self.holds(frame.index) and self._make_room(keep)):
            return None
        if patch := detection.patch or self._movers_in(frame, detection.box):
            object_id = self.add(starts.from_mask(frame, patch.on_frame(frame.shape)))
        else:
            by_box = partial(corrections.by_box, shown=None, others=list(sure.values()))
            object_id = self._add_by(by_box, frame, detection.box)
            self._ask(object_id, detection, frame, is_start=True)
        keep.add(object_id)
        self.records[object_id].is_vouched_for = False  # until it is described
        self._describe(object_id, detection, frame, is_raw)
        return object_id

    def _needs_correcting(
        self, object_id: int, detection: Detected, frame: VideoFrame, is_group: bool
    ) -> bool:
        record = self.records[object_id]
        # A stream of detections must not keep sending one that is catching up back again.
        if frame.time < record.confirmed_at or self._catch_up.is_under_way(object_id):
            return False
        if record.dormant_since is not None or not (shown := record.trail.at(frame.time)):
            return True
        if self.tracks[object_id].is_guided:
            return is_group
        if detection.patch:
            return shown.overlap(detection.patch) < CORRECTING.agreeing_mask
        least = CORRECTING.paced_box if self._is_paced else CORRECTING.agreeing_box
        return not corrections.agrees(shown, detection.box, least)

    def _correct(
        self, object_id: int, detection: Detected, frame: VideoFrame, sure: Mapping[int, Patch]
    ) -> None:
        record = self.records.get(object_id)
        if not (record and self.holds(frame.index)) or frame.time < record.confirmed_at:
            return  # it was put off, and newer evidence has come first
        if patch := detection.patch or self._movers_in(frame, detection.box):
            start = starts.from_mask(frame, patch.on_frame(frame.shape))
        else:
            others = [patch for each, patch in sure.items() if each != object_id]
            shown = record.trail.at(frame.time)
            start = corrections.by_box(frame, detection.box, shown, others, *self._aids(frame))
            self._ask(object_id, detection, frame, is_start=False)
        self._carry(object_id, start)

    def _ask(self, object_id: int, detection: Detected, frame: VideoFrame, is_start: bool) -> None:
        if detection.may_start and max(detection.box[2:]) >= MATCHING.least_outlined:
            self.requests.add(
                Request(object_id, frame.index, detection.box, (), (), is_start, False)
            )

    def _describe(
        self, object_id: int, detection: Detected, frame: VideoFrame, is_raw: bool
    ) -> None:
        record, box = self.records[object_id], detection.box
        is_newest = frame.time >= record.confirmed_at
        if is_newest:
            record.confirm(
                frame.time, np.array(box, float), colours_of(frame, box, detection.patch)
            )
        if is_raw:
            could_tell = self.trusts_movers and frame.movers is not None
            is_still = could_tell and not self._movers_in(frame, box)
            said = detection.label, detection.class_id, detection.score
            record.vote(*said, detection.may_start, is_still)
        elif is_newest or record.score is None:
            record.name(detection.label, detection.class_id, detection.score)

    def _make_room(self, keep: set[int]) -> bool:
        """When all places are taken, the detector's object that it has missed longest goes."""
        missed = [
            each for each, record in self.records.items() if record.misses and each not in keep
        ]
        if len(self.tracks) == MOST_OBJECTS and missed:
            self.remove(min(missed, key=lambda each: self.records[each].confirmed_at))
        return len(self.tracks) < MOST_OBJECTS
