import os
from pathlib import Path

import pytest
from helpers import moving_scene, write_video
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

# So that the program, started as a command, finds the nodes in faulty_nodes.py.
os.environ["PYTHONPATH"] = str(Path(__file__).parent)


@pytest.fixture(scope="session")
def frames():
    return [image for image, _ in moving_scene(24)]


@pytest.fixture(scope="session")
def video(tmp_path_factory, frames):
    return write_video(tmp_path_factory.mktemp("video") / "scene.mp4", frames)


@pytest.fixture(scope="session")
def long_video(tmp_path_factory, frames):
    path = tmp_path_factory.mktemp("video") / "long.mp4"
    return write_video(path, (frames + frames[::-1]) * 120)
