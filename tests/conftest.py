import http.server
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import ros_network
from camera import HOW_TO_GET, RtspCamera, camera_video, find_server
from deprecations import FILTERS
from helpers import moving_scene, require, write_video
from hypothesis import settings

from streamseg import StreamsegError
from streamseg.base import extras
from streamseg.learned.backbone import load_model
from streamseg.models import hub

pytest_plugins = ["viewing"]

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

# So that the program, started as a command, finds the nodes in faulty_nodes.py, and
# runs sitecustomize.py.
os.environ["PYTHONPATH"] = str(Path(__file__).parent)

# Under nohup the program would inherit an ignored SIGHUP, and rightly go on ignoring it.
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)


def pytest_configure(config):
    config.addinivalue_line("markers", "ros: runs with a real rclpy, in a network of its own")
    for message, category, module in FILTERS:
        config.addinivalue_line("filterwarnings", f"error:{message}:{category.__name__}:{module}")


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """A test marked `ros` is handed to another pytest, in a network of its own."""
    if not pyfuncitem.get_closest_marker("ros") or ros_network.is_inside():
        return None
    require(not ros_network.why_not(), ros_network.why_not())
    options = "-q", "-p", "no:cacheprovider", "--timeout=200", pyfuncitem.nodeid
    command = ros_network.isolated(sys.executable, "-m", "pytest", *options)
    run = subprocess.run(command, cwd=pyfuncitem.config.rootpath, capture_output=True, text=True)
    if run.returncode:
        pytest.fail(run.stdout + run.stderr, pytrace=False)
    return True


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


@pytest.fixture(scope="session")
def camera_file(tmp_path_factory, frames):
    return camera_video(tmp_path_factory.mktemp("video") / "camera.mp4", frames, (200, 120))


@pytest.fixture
def rtsp_server():
    require(find_server(), HOW_TO_GET)


@pytest.fixture
def camera(rtsp_server, camera_file):
    with RtspCamera(camera_file) as camera:
        yield camera


@pytest.fixture(scope="session")
def network():
    try:
        load_model("", "")
    except StreamsegError as error:
        require(None, str(error))


@pytest.fixture(scope="session")
def models():
    """The files of the default detector and of SAM."""
    try:
        extras.require("models", "this test")
        return hub.detector_files(hub.DETECTOR), hub.outliner_files(hub.OUTLINER)
    except StreamsegError as error:
        require(None, str(error))


@pytest.fixture
def broken_hub():
    """The environment of a program whose hub refuses everything, and the requests that it got."""
    requests = []

    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(403)

        do_HEAD = do_POST = do_GET

    with http.server.HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever).start()
        yield os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}, requests
        server.shutdown()
