"""From the objects' crops to one full-size label image and its table."""

from collections.abc import Mapping

import cv2
import numpy as np

from streamseg.arrays import ByteMap
from streamseg.base.results import ObjectStatus, Region, Runs
from streamseg.objects.mask_tracker import MaskTracker
from streamseg.objects.owners import Owners
from streamseg.objects.records import Record
from streamseg.objects.track import Track
from streamseg.vision import runs as run_tools
from streamseg.vision.region_rows import region_row
from streamseg.vision.upsampling import Upsampler


def draw(tracks: Mapping[int, Track], shape: tuple[int, int]) -> Runs:
    """Outlines are refined at full size. A pixel that two claim goes to the stronger evidence."""
    shown = {
        object_id: (track, track.tracker)
        for object_id, track in tracks.items()
        if track.state == "tracked" and track.tracker
    }
    windows = [tracker.crop.window for _, tracker in shown.values()]
    top = min((window.y for window in windows), default=0)
    bottom = max((window.y + window.height for window in windows), default=1)
    owners = Owners((bottom - top, shape[1]))
    for object_id, (track, tracker) in shown.items():
        place = np.subtract(tracker.crop.window, (0, top, 0, 0))
        owners.claim(object_id, _full_size(tracker), track.odds, place)
    return run_tools.pad(run_tools.encode(owners.labels), top, shape[0] - bottom)


def tabulate(
    tracks: Mapping[int, Track], records: Mapping[int, Record], runs: Runs
) -> tuple[list[Region], list[ObjectStatus]]:
    """A row for each object that shows, and a status for every one."""
    ids = np.array([0, *sorted(tracks)], np.uint16)
    numbered = Runs(runs.shape, np.searchsorted(ids, runs.ids).astype(np.uint16), runs.lengths)
    regions, statuses = [], []
    measures = run_tools.measure(numbered, len(ids))[1:]
    for object_id, measured in zip(ids[1:].tolist(), measures, strict=True):
        track, tracker = tracks[object_id], tracks[object_id].tracker
        area = measured[0]
        if area and tracker:
            bgr, velocity = cv2.mean(tracker.crop.image, tracker.mask), tracker.velocity.tolist()
            regions.append(region_row(object_id, measured, bgr, velocity, track.born))
        state = "occluded" if track.state == "tracked" and not area else track.state
        record, confidence = records[object_id], round(float(track.confidence), 3) if area else 0.0
        state = state if record.dormant_since is None else "lost"
        is_moving = state == "tracked" and track.is_moving
        said = record.label, record.score, record.class_id
        statuses.append(
            ObjectStatus(object_id, state, confidence, track.found_at, *said, is_moving)
        )
    return regions, statuses


def _full_size(tracker: MaskTracker) -> ByteMap:
    crop = tracker.crop
    picture = np.ascontiguousarray(crop.frame.crop(crop.window))
    upsampler = Upsampler(crop.shape, picture.shape)
    mask = tracker.mask
    runs = upsampler.enlarge(mask.astype(np.uint16), crop.image, picture, mask)
    return runs.ids.astype(np.uint8).repeat(runs.lengths).reshape(runs.shape)
