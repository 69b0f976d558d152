import cv2
import numpy as np
from helpers import RED, SKY, cli, iou, paste, read_jsonl, textured, write_video

from streamseg.ground.finder import GroundFinder


def road():
    """Ground (label 1) from row 80 down, with a painted dash, a crate (3) and a thin post (4)."""
    image, truth = textured((180, 320), SKY, 0, grain=3), np.zeros((180, 320), np.uint8)
    paste(image, truth, 0, 80, (320, 100), (90, 90, 90), 1)
    image[125:170, 158:162] = 230
    paste(image, truth, 40, 70, (50, 60), RED, 3)
    paste(image, truth, 250, 60, (6, 80), (20, 20, 20), 4)
    return image, truth


def test_the_ground_and_where_it_ends_in_each_column(tmp_path):
    image, truth = road()
    video = write_video(tmp_path / "in.mov", [cv2.resize(image, (640, 360))] * 3, "png", "rgb24")
    options = "--jsonl", tmp_path / "o.jsonl", "--labels", tmp_path / "labels"
    assert cli("run", "free_space", "--set", f"source.uri={video}", *options).returncode == 0
    labels = cv2.imread(tmp_path / "labels/00002.png", cv2.IMREAD_UNCHANGED)
    assert iou(labels[::2, ::2] == 1, truth == 1) > 0.93
    ends = np.array(read_jsonl(tmp_path / "o.jsonl")[-1]["extras"]["ground_ends"])
    assert len(ends) == 640
    np.testing.assert_allclose(ends[[20, 130, 320, 505]], [160, 260, 160, 280], atol=6)


def test_something_that_steps_into_the_patch_is_not_ground():
    image, truth = road()
    finder = GroundFinder((0.35, 0.85, 0.3, 0.13), 12)
    finder.update(cv2.cvtColor(image, cv2.COLOR_BGR2Lab), 0.0)
    paste(image, truth, 100, 100, (120, 80), RED, 5)
    for tenth in range(1, 100):  # nor does it become ground by standing there
        ground = finder.update(cv2.cvtColor(image, cv2.COLOR_BGR2Lab), tenth / 10)
        assert ground[truth == 5].mean() < 0.02
