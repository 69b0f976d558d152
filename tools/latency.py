"""Rate and latency of live runs, as the pipeline reports them and as seen from outside."""

import contextlib
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import typer
from browser import chromium_page
from camera import RtspCamera, free_port
from common import SIZES, STREAMSEG, Figures, encode, footage, memory_mb, to_and_fro

import streamseg

Heard = list[tuple[float, streamseg.Result]]  # when each result arrived

WARM_UP_SECONDS = 3.0
CLICK_TO_MASK = """async () => {
  const canvas = document.querySelector(".picture");
  const clicked = await new Promise((go) => canvas.addEventListener("pointerup", () => go(performance.now()), {once: true}));
  while (!document.querySelector(".tags .object")) await new Promise(requestAnimationFrame);
  window.delay = performance.now() - clicked;
}"""  # noqa: E501


def numbered(image: np.ndarray, number: int) -> np.ndarray:
    """The frame with a marker whose place tells its number, so that its result tells it too."""
    marked, left = image.copy(), 4 * (number % 128)
    marked[:24] = 0
    marked[4:20, left + 8 : left + 48] = (255, 0, 255)
    return marked


def numbers_in(result: streamseg.Result) -> list[int]:
    """What the regions of the marker's colour say, modulo 128."""
    return [
        round((region.centroid[0] * 640 / result.runs.shape[1] - 27.5) / 4) % 128
        for region in result.regions.values()
        if min(region.colour[::2]) > 200 and region.colour[1] < 60
    ]


@contextlib.contextmanager
def pipeline(*arguments: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen([*STREAMSEG, *map(str, arguments)], stderr=subprocess.DEVNULL) as run:
        try:
            yield run
        finally:
            run.terminate()


def listen(port: int, seconds: float) -> Heard:
    heard, began = [], None
    for result in streamseg.subscribe(port, timeout=90):
        now = time.monotonic()
        began = began or now
        if now - began > WARM_UP_SECONDS + seconds:
            break
        if now - began > WARM_UP_SECONDS:
            heard.append((now, result))
    return heard


def spread(milliseconds: list[float]) -> dict[str, float]:
    median, p95 = np.percentile(milliseconds, (50, 95)).round().astype(int).tolist()
    return {"median ms": median, "p95 ms": p95}


def summary(heard: Heard, run: subprocess.Popen) -> dict[str, float]:
    rate = round((len(heard) - 1) / (heard[-1][0] - heard[0][0]), 1)
    latencies = spread([result.latency_ms for _, result in heard])
    return {"results/s": rate, **latencies, "MB": round(memory_mb(run.pid))}


def from_outside(camera: RtspCamera, heard: Heard) -> list[float]:
    """From sending each frame's packet to receiving its result.

    The n-th packet is the n-th frame, up to an offset. The frames' markers settle that offset.
    """
    votes = [(number - result.index) % 128 for _, result in heard for number in numbers_in(result)]
    sent, (arrived, first) = np.array(camera.sent), heard[0]
    latest = int(np.searchsorted(sent, arrived)) - 1
    offset = latest - (latest - first.index - statistics.mode(votes)) % 128 - first.index
    return [1000 * (arrived - sent[result.index + offset]) for arrived, result in heard]


def with_a_browser(camera: RtspCamera, seconds: float) -> Figures:
    port, view = free_port(), free_port()
    options = "--publish", port, "--view", f"--set=viewer.address={view}"
    with pipeline("segment", camera.url, *options) as run, chromium_page() as page:
        listen(port, 0)
        page.goto(f"http://127.0.0.1:{view}/")
        page.wait_for_selector(".camera:not(.stale)")
        watched, delays = summary(listen(port, seconds), run), []
        for _ in range(10):
            page.evaluate(f"() => {{ window.delay = 0; ({CLICK_TO_MASK})() }}")
            page.locator(".picture").click(position={"x": 480, "y": 480})
            delays.append(page.wait_for_function("() => window.delay").json_value())
            page.get_by_role("button", name="remove").last.click()
            page.wait_for_selector(".tags .object", state="detached")
            page.wait_for_timeout(500)  # or the next click would count as this one's double
    return {"one camera, a browser watching": watched, "click to mask": spread(delays)}


def measure(video: Path | None = None, seconds: float = 15.0) -> Figures:
    """Serve VIDEO (the demo's scene, if none is given) as 720p RTSP, and measure."""
    frames = [cv2.resize(image, SIZES["360p"]) for image in footage(video, 129)]
    marked = [numbered(image, n) for n, image in enumerate(to_and_fro(frames, 256))]
    figures: Figures = {}
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        options = {"tune": "zerolatency", "g": "32", "crf": "26"}
        with RtspCamera(encode(marked, folder / "camera.mp4", SIZES["720p"], **options)) as camera:
            with pipeline("segment", camera.url, "--publish", port) as run:
                heard = listen(port, seconds)
                figures["one camera"] = summary(heard, run)
                figures["one camera, packet sent to result received"] = spread(
                    from_outside(camera, heard)
                )
            with pipeline("segment", camera.url, "--preset=learned", "--publish", port) as run:
                figures["one camera, learned"] = summary(listen(port, seconds), run)
            figures |= with_a_browser(camera, seconds)
            ports = {"first": free_port(), "second": free_port()}
            (folder / "two.toml").write_text(
                "".join(
                    f"[streams.{stream}]\nextends = 'default'\n"
                    f"nodes.source.uri = '{camera.url}'\nnodes.sink.publish = {port}\n"
                    for stream, port in ports.items()
                )
            )
            with pipeline("run", folder / "two.toml") as run, ThreadPoolExecutor() as pool:
                both = list(pool.map(listen, ports.values(), [seconds] * 2))
                figures |= {
                    f"{n} of two cameras": summary(h, run) for n, h in zip(ports, both, strict=True)
                }
        small = encode(marked, folder / "small.mp4", SIZES["360p"])
        with pipeline(
            "segment", small, "--loop", "--set=source.speed=25", "--publish", port
        ) as run:
            for part in ("at first", "later"):
                figures[f"360p at 750 frames/s, {part}"] = summary(listen(port, seconds / 2), run)
    print(*figures.items(), sep="\n")
    return figures


if __name__ == "__main__":
    typer.run(measure)
