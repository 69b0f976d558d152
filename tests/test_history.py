"""A start that arrives late lands on the frame that it is about, or is refused."""

import time

import cv2
import numpy as np
import pytest
from helpers import iou, moving_scene, write_video

import streamseg
from streamseg import StreamsegError
from streamseg.objects.frame import VideoFrame
from streamseg.objects.history import History

ZOOM = 9


def blank_scene(index, shape, fps=30):
    picture, small = np.zeros((*shape, 3), np.uint8), np.zeros((18, 32, 3), np.uint8)
    return VideoFrame(shape, picture, small, small, small[..., 0], index / fps, index)


@pytest.mark.parametrize("shape", [(120, 200), (1080, 1920), (2160, 3840)])
def test_three_seconds_are_held_in_bounded_memory(shape):
    history = History()
    for index in range(150):
        history.append(blank_scene(index, shape))
    assert history.at(59).index == 59 and history.at(None).index == 149
    assert history.at(59).crop((shape[1] - 1, shape[0] - 1, 1, 1)).size
    assert sum(scene.picture.nbytes for scene in history.after(-1)) < 180e6
    for index in (0, 150, -1):
        with pytest.raises(StreamsegError, match=f"frame {index} is not held"):
            history.at(index)


@pytest.mark.parametrize("live", [False, True])
def test_a_slow_loops_box_lands_on_the_frame_that_it_saw(tmp_path, live):
    pairs = list(moving_scene(48))
    pairs += [pairs[-1]] * 60
    large = (cv2.resize(image, None, fx=ZOOM, fy=ZOOM) for image, _ in pairs)
    video = write_video(tmp_path / "large.mp4", list(large))
    with streamseg.track(video, settings={"source.live": live}) as tracking:
        seen = next(tracking)
        time.sleep(1)
        tracking.add(box=np.multiply((20 + 3 * min(seen.index, 47), 42, 36, 36), ZOOM))
        *_, last = tracking
    assert iou(last.labels[::ZOOM, ::ZOOM] == 1, pairs[-1][1] == 3) > 0.8


def test_no_frames_are_kept_for_evidence_that_cannot_come():
    history = History()
    for index in range(120):
        history.is_needed = index >= 100
        history.append(blank_scene(index, (120, 200)))
    assert [frame.index for frame in history.after(-1)] == list(range(98, 120))
