"""A test camera: mediamtx on loopback, fed ready-made H.264 packets at their own rate."""

import base64
import contextlib
import hashlib
import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import typer
from common import SIZES, encode, footage, to_and_fro

HOW_TO_GET = (
    "mediamtx is not on the PATH; get it with "
    "`micromamba create -y -p .tools/mediamtx -c conda-forge mediamtx=1.17.1`"
)


def find_server() -> str | None:
    local = Path(__file__).resolve().parent.parent / ".tools/mediamtx/bin"
    return shutil.which("mediamtx", path=f"{local}{os.pathsep}{os.environ['PATH']}")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def camera_video(path: Path, frames: list, size: tuple[int, int]) -> Path:
    """One seamless loop, encoded as cameras do: no B-frames, and a keyframe every second."""
    looped = to_and_fro(frames, 2 * len(frames) - 2)
    return encode(looped, path, size, tune="zerolatency", g="30", crf="26")


class RtspCamera:
    """Serves `video` at `url` while it is on. `login` is a user name and a password to demand.

    With a `certificate`, whose key lies beside it, it also serves at `secure_url`.
    With a `count`, `urls` has so many cameras, each at another place of the video.
    """

    def __init__(
        self,
        video: Path,
        login: tuple[str, str] | None = None,
        port: int = 0,
        certificate: Path | None = None,
        count: int = 1,
    ) -> None:
        self.video, self._login, self._port = video, login, port or free_port()
        self.url = f"rtsp://127.0.0.1:{self._port}/cam"
        self.urls = [f"{self.url}{number or ''}" for number in range(count)]
        self._certificate, self._secure_port = certificate, free_port()
        self.secure_url = f"rtsps://127.0.0.1:{self._secure_port}/cam"
        self.sent: deque[float] = deque(maxlen=100_000)  # when each packet left, monotonic
        self.shown_at: dict[int, float] = {}  # the same, by the place of its frame in the video
        self._server: subprocess.Popen | None = None

    def __enter__(self) -> "RtspCamera":
        self.power_on()
        return self

    def __exit__(self, *_: object) -> None:
        self.power_off()

    def power_on(self) -> None:
        program = find_server()
        if program is None:
            raise RuntimeError(HOW_TO_GET)
        self._folder = tempfile.TemporaryDirectory()
        config = Path(self._folder.name, "mediamtx.yml")
        config.write_text(json.dumps(self._config()))
        self._server = subprocess.Popen([program, config], stdout=subprocess.DEVNULL)
        self._off, self._streaming = threading.Event(), threading.Event()
        self._sender = threading.Thread(target=self._keep_sending, daemon=True)
        self._sender.start()
        if not self._streaming.wait(20):
            self.power_off()
            raise RuntimeError("mediamtx did not start")

    def power_off(self) -> None:
        if self._server:
            self._off.set()
            self._server.kill()
            self._server.wait()
            self._sender.join()
            self._folder.cleanup()
            self._server = None

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        assert self._server
        self._server.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._server.send_signal(signal.SIGCONT)

    def _config(self) -> dict[str, object]:
        reader = {"user": "any", "permissions": [{"action": "read"}]}
        if self._login:  # hashed, since mediamtx allows few characters in a plain password
            digest = base64.b64encode(hashlib.sha256(self._login[1].encode()).digest()).decode()
            reader |= {"user": self._login[0], "pass": f"sha256:{digest}"}
        # Everything else is off, which leaves only RTSP, on loopback.
        others = ("api", "metrics", "pprof", "playback", "rtmp", "hls", "webrtc", "srt")
        config: dict[str, object] = {
            **dict.fromkeys(others, False),
            "rtspTransports": ["tcp"],
            "rtspEncryption": "no",
            "rtspAddress": f"127.0.0.1:{self._port}",
            "authInternalUsers": [{"user": "any", "permissions": [{"action": "publish"}]}, reader],
            "paths": {url.rpartition("/")[2]: {} for url in self.urls},
        }
        if self._certificate:
            config |= {
                "rtspEncryption": "optional",
                "rtspsAddress": f"127.0.0.1:{self._secure_port}",
                "rtspServerCert": str(self._certificate),
                "rtspServerKey": str(self._certificate.with_suffix(".key")),
            }
        return config

    def _keep_sending(self) -> None:
        while not self._off.wait(0.05):
            with contextlib.suppress(av.FFmpegError):
                self._send()

    def _send(self) -> None:
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(av.open(str(self.video)))
            source, options = file.streams.video[0], {"rtsp_transport": "tcp"}
            outputs = [stack.enter_context(av.open(u, "w", "rtsp", options)) for u in self.urls]
            streams = [output.add_stream_from_template(source) for output in outputs]
            packets = [(bytes(p), p.is_keyframe) for p in file.demux(source) if p.size]
            rate, cameras, began = (
                round(float(source.average_rate or 30)),
                len(streams),
                time.monotonic(),
            )
            for turn in itertools.count():  # the cameras take turns, as free-running ones would
                if self._off.wait(began + turn / cameras / rate - time.monotonic()):
                    return
                count, camera = divmod(turn, cameras)
                place = (count + camera * len(packets) // cameras) % len(packets)
                data, is_key = packets[place]
                packet = av.Packet(data)
                packet.stream, packet.time_base = streams[camera], Fraction(1, rate)
                packet.pts = packet.dts = count
                packet.is_keyframe = is_key
                self.shown_at[place] = time.monotonic()
                outputs[camera].mux(packet)  # the first connects, and fails until the server is up
                self.sent.append(self.shown_at[place])
                if count:
                    self._streaming.set()


def main(video: Path | None = None, size: str = "720p", port: int = 8554) -> None:
    """Serve VIDEO (the demo's scene, if none is given) in a loop until Ctrl-C."""
    with tempfile.TemporaryDirectory() as folder:
        encoded = camera_video(Path(folder, "camera.mp4"), footage(video), SIZES[size])
        with RtspCamera(encoded, port=port) as camera:
            print(camera.url, flush=True)
            threading.Event().wait()


if __name__ == "__main__":
    typer.run(main)
