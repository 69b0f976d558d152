import numpy as np
import pytest
from helpers import descendants, iou, moving_scene, same_labels, segment, track

import streamseg
from streamseg import StreamsegError


def test_pushed_frames_give_the_pipelines_labels(frames):
    segmenter = streamseg.Segmenter()
    results = [r for index, frame in enumerate(frames) for r in segmenter.push(frame, index / 30)]
    assert len(results) >= len(frames) - 5 and not descendants()
    assert same_labels(results + segmenter.close(), segment(frames))
    with pytest.raises(StreamsegError, match="ended"):
        segmenter.push(frames[0], 9.0)


def test_an_immediate_push_returns_its_own_frame_and_survives_bad_ones(frames):
    with streamseg.Segmenter(immediate=True) as segmenter:
        for index, frame in enumerate([*frames[:8], frames[8][:60]]):
            (result,) = segmenter.push(frame, 1.7e9 + index / 10)
            assert (result.index, result.media_time) == (index, 1.7e9 + index / 10)
            assert result.labels.shape == frame.shape[:2]
            with pytest.raises(StreamsegError, match="must rise"):
                segmenter.push(frame, 5.0)
            with pytest.raises(StreamsegError, match="float"):
                segmenter.push(frame / 255, 2e9)


def test_pushed_tracking_equals_track_and_takes_commands(frames):
    with streamseg.Tracker(box=(20, 42, 36, 36)) as tracker:
        results = [tracker.push(frame, index / 30)[0] for index, frame in enumerate(frames[:10])]
        tracker.remove(1)
        assert tracker.add(point=(65, 60)) == 2
        (result,) = tracker.push(frames[10], 10 / 30)
    assert same_labels(results, track(frames[:10], box=(20, 42, 36, 36)))
    assert np.unique(result.labels).tolist() == [0, 2]
    assert iou(result.labels == 2, list(moving_scene(11))[-1][1] == 3) > 0.85


def test_a_bad_start_is_raised_by_the_first_push(frames):
    with pytest.raises(StreamsegError, match="outside the 200x120"):
        streamseg.Tracker(point=(500, 5)).push(frames[0], 0.0)
