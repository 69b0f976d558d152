"""A bounded soak test: a live run under random faults. Exits with 1 if it misses a limit."""

import contextlib
import os
import random
import signal
import statistics
import subprocess
import tempfile
import threading
import time
from collections import defaultdict
from pathlib import Path

import psutil
import typer
from camera import RtspCamera, camera_video, free_port
from common import SIZES, STREAMSEG, family, footage, memory_mb

import streamseg

NODES = ("source", "superpixelizer", "features", "clip_buffer", "lrd", "ncut", "tracker", "sink")
RECOVERY_LIMITS = {"kill": 5.0, "freeze": 10.0, "server off": 4.0, "server frozen": 4.0}
MEMORY_LIMIT = 1.05


class Listener(threading.Thread):
    """Follows the results, and notes any id that is given to two regions."""

    def __init__(self, port: int) -> None:
        super().__init__(daemon=True)
        self._port, self._born = port, dict[int, int]()
        self.newest, self.reused = 0.0, 0

    def run(self) -> None:
        for result in streamseg.subscribe(self._port):
            self.newest = result.monotonic_time
            for region in result.regions.values():
                self.reused += self._born.setdefault(region.id, region.born) != region.born

    def seconds_to_result(self, since: float) -> float:
        """Until there is a result for a frame decoded after `since`."""
        while self.newest <= since and time.monotonic() - since < 90:
            time.sleep(0.01)
        return time.monotonic() - since


def node_process(pid: int, node: str) -> psutil.Process:
    return next(p for p in family(pid) if " ".join(p.cmdline()).strip() == f"streamseg: {node}")


def inject(fault: str, node: str, pid: int, camera: RtspCamera, outage: float) -> float:
    """Returns the moment from which recovery is timed."""
    if fault == "server off":
        camera.power_off()
        time.sleep(outage)
        camera.power_on()
    elif fault == "server frozen":
        with camera.frozen():
            time.sleep(outage)
    else:
        node_process(pid, node).send_signal(signal.SIGKILL if fault == "kill" else signal.SIGSTOP)
    return time.monotonic()


def usage(pid: int, private: Path) -> tuple[float, int, int]:
    """Memory, open descriptors, and files in the run's folder."""
    descriptors = sum(process.num_fds() for process in family(pid))
    return memory_mb(pid), descriptors, len(list(private.rglob("*")))


def main(video: Path | None = None, minutes: float = 20, faults: int = 50, seed: int = 0) -> None:
    """Run VIDEO (the demo's scene, if none is given) over RTSP, publishing and recording."""
    rng = random.Random(seed)
    plan = [(fault, node) for fault in ("kill", "freeze") for node in NODES]
    plan += [(fault, "") for fault in ("server off", "server frozen") for _ in range(4)]
    plan = (plan * (faults // len(plan) + 1))[:faults]
    rng.shuffle(plan)
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder, port = Path(name), free_port()
        (private := folder / "private").mkdir()
        encoded = camera_video(folder / "camera.mp4", footage(video), SIZES["720p"])
        camera = stack.enter_context(RtspCamera(encoded))
        outputs = ["--publish", str(port), "--jsonl", f"{folder}/o.jsonl"]
        run = subprocess.Popen(
            [*STREAMSEG, "segment", camera.url, *outputs, "--video", f"{folder}/o.mp4"],
            env=os.environ | {"TMPDIR": str(private)},
            stderr=stack.enter_context((folder / "log").open("w")),
        )
        stack.callback(run.kill)
        listener = Listener(port)
        listener.start()
        listener.seconds_to_result(time.monotonic())
        began, slot = time.monotonic(), minutes * 60 / (faults + 1)
        recoveries, samples = defaultdict(list), []
        time.sleep(slot)
        for number, (fault, node) in enumerate(plan, 2):
            since = inject(fault, node, run.pid, camera, rng.uniform(0.5, min(8, slot / 3)))
            recoveries[fault].append(listener.seconds_to_result(since))
            time.sleep(max(2.0, began + number * slot - time.monotonic()))
            samples.append(usage(run.pid, private))
            print(
                f"{fault} {node}: {recoveries[fault][-1]:.1f} s; {samples[-1][0]:.0f} MB",
                flush=True,
            )
        processes = family(run.pid)
        run.terminate()
        status = run.wait(20)
        print(*(folder / "log").read_text().splitlines()[-2:], sep="\n")

        fifth = max(1, faults // 5)  # the first fifth is the warm-up
        early, late = (
            [statistics.median(column) for column in zip(*part, strict=True)]
            for part in (samples[fifth : 2 * fifth], samples[-fifth:])
        )
        checks = {
            f"{fault}: back within {max(times):.1f} s": max(times) <= RECOVERY_LIMITS[fault]
            for fault, times in recoveries.items()
        }
        checks |= {
            f"memory {early[0]:.0f} MB, then {late[0]:.0f} MB": late[0] <= MEMORY_LIMIT * early[0],
            f"descriptors {early[1]:.0f}, then {late[1]:.0f}": late[1] <= early[1],
            f"private files {early[2]:.0f}, then {late[2]:.0f}": late[2] <= early[2],
            f"ids given to two regions: {listener.reused}": not listener.reused,
            f"exit status {status}": status == 0,
            "no process left": not any(process.is_running() for process in processes),
            "no file left": not any(private.iterdir()),
        }
    for text, passed in checks.items():
        print("ok    " if passed else "MISSED", text)
    raise typer.Exit(0 if all(checks.values()) else 1)


if __name__ == "__main__":
    typer.run(main)
