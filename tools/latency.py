"""Rate and latency of live runs, as the pipeline reports them and as seen from outside."""

import contextlib
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import typer
from camera import RtspCamera, free_port
from common import SIZES, STREAMSEG, encode, footage, memory_mb, to_and_fro

import streamseg

WARM_UP_SECONDS = 3.0


def numbered(image: np.ndarray, number: int) -> np.ndarray:
    """The frame with a marker whose place tells its number, so that its result tells it too."""
    marked = image.copy()
    marked[:24] = 0
    left = 4 * (number % 128)
    marked[4:20, left + 8 : left + 48] = (255, 0, 255)
    return marked


@contextlib.contextmanager
def pipeline(*arguments: object) -> Iterator[subprocess.Popen]:
    command = [*STREAMSEG, *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        try:
            yield run
        finally:
            run.terminate()
            print("   ", *(x for x in run.communicate()[1].splitlines() if "frames read" in x))


def listen(port: int, seconds: float) -> list[tuple[float, streamseg.Result]]:
    """When each result arrived, after a warm-up."""
    heard, began = [], None
    for result in streamseg.subscribe(port, timeout=90):
        now = time.monotonic()
        began = began or now
        if now - began > WARM_UP_SECONDS + seconds:
            break
        if now - began > WARM_UP_SECONDS:
            heard.append((now, result))
    return heard


def report(title: str, heard: list[tuple[float, streamseg.Result]]) -> None:
    rate = (len(heard) - 1) / (heard[-1][0] - heard[0][0])
    print(f"{title}: {rate:.1f} results a second")
    describe("latency_ms", [result.latency_ms for _, result in heard])


def describe(name: str, milliseconds: list[float]) -> None:
    median, p95, worst = np.percentile(milliseconds, (50, 95, 100))
    print(f"    {name:36} median {median:5.1f}  p95 {p95:5.1f}  max {worst:5.1f}")


def from_outside(camera: RtspCamera, heard: list[tuple[float, streamseg.Result]]) -> list[float]:
    """From sending each frame's packet to receiving its result.

    The n-th packet is the n-th frame, up to an offset. The frames' markers settle that offset.
    """
    votes = [
        (round((region.centroid[0] * 640 / result.runs.shape[1] - 27.5) / 4) - result.index) % 128
        for _, result in heard
        for region in result.regions.values()
        if min(region.colour[::2]) > 200 and region.colour[1] < 60
    ]
    sent, (arrived, first) = np.array(camera.sent), heard[0]
    latest = int(np.searchsorted(sent, arrived)) - 1
    offset = latest - (latest - first.index - int(np.bincount(votes).argmax())) % 128 - first.index
    return [1000 * (arrived - sent[result.index + offset]) for arrived, result in heard]


def main(video: Path | None = None, seconds: float = 20.0) -> None:
    """Serve VIDEO (the demo's scene, if none is given) as 720p RTSP, and measure."""
    frames = [cv2.resize(image, SIZES["360p"]) for image in footage(video, 129)]
    marked = [numbered(image, n) for n, image in enumerate(to_and_fro(frames, 256))]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        options = {"tune": "zerolatency", "g": "32", "crf": "26"}
        encoded = encode(marked, folder / "camera.mp4", SIZES["720p"], **options)
        with RtspCamera(encoded) as camera:
            port = free_port()
            with pipeline("segment", camera.url, "--publish", port) as run:
                heard = listen(port, seconds)
                report("One camera", heard)
                describe("packet sent to result received", from_outside(camera, heard))
                print(f"    memory {memory_mb(run.pid):.0f} MB")

            ports = {"a": free_port(), "b": free_port()}
            (folder / "two.toml").write_text(
                "".join(
                    f"[streams.{stream}]\nextends = 'default'\n"
                    f"nodes.source.uri = '{camera.url}'\nnodes.sink.publish = {port}\n"
                    for stream, port in ports.items()
                )
            )
            with pipeline("run", folder / "two.toml"), ThreadPoolExecutor() as pool:
                for heard in pool.map(listen, ports.values(), [seconds] * 2):
                    report("One of two cameras", heard)

        small = encode(marked, folder / "small.mp4", SIZES["360p"])
        fast = ("--loop", "--set", "source.speed=25")
        with pipeline("segment", small, *fast, "--publish", port) as run:
            listen(port, 1)
            before = memory_mb(run.pid)
            report("A source at 750 frames a second", listen(port, seconds))
            print(f"    memory {before:.0f} MB, then {memory_mb(run.pid):.0f} MB")


if __name__ == "__main__":
    typer.run(main)
