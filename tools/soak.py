"""A soak test: four live cameras under random faults. Exits with 1 if it misses a limit."""

import contextlib
import os
import random
import signal
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import cv2
import psutil
import tomli_w
import typer
from broker import Mosquitto
from camera import RtspCamera, free_port
from common import SIZES, STREAMSEG, encode, family, footage, pss_mb, to_and_fro
from latency import numbered
from witnesses import BrokerClient, Recordings, Subscriber, Witness

GRAPHS = {"regions": "default", "objects": "track", "named": "watch", "door": "watch"}
# The door's process is spared, so that a leak in it has the whole run to show.
PROCESSES = ("regions.source", "objects.source", "named.source", "named.detector")
FAULTS = [
    *((fault, process) for fault in ("kill", "freeze") for process in PROCESSES),
    *((f"server {fault}", server) for fault in ("off", "frozen") for server in ("first", "rest")),
    ("broker off", ""),
    ("broker frozen", ""),
]
RECOVERY_SECONDS = {"kill": 5, "freeze": 10, "server": 6, "broker": 10}
MEMORY_LIMIT = 1.05
SPLIT_SECONDS, KEEP_SECONDS = 60, 600


def graph(urls: list[str], ports: list[int], broker: str, folder: Path) -> str:
    parts: dict[str, object] = {"split": f"{SPLIT_SECONDS}s", "keep": f"{KEEP_SECONDS}s"}
    watching = {"events": {"lines": {"door": [430, 0, 430, 360]}}}
    extras: dict[str, dict] = {
        "regions": {},
        "objects": {"object_tracker": {"auto": True}},
        "named": watching
        | {
            "detector": {"inputs": ["source", "movers"], "hang_seconds": 20},
            "object_tracker": {"inputs": ["source", "movers", "detector"]},
        },
        "door": watching,
    }
    streams = {}
    for (name, extends), url, port in zip(GRAPHS.items(), urls, ports, strict=True):
        stem = f"{folder}/{name}/%H%M%S"
        sink: dict[str, object] = parts | {
            "publish": port,
            "jsonl": f"{stem}.jsonl",
            "video": f"{stem}.mp4",
        }
        if extends == "watch":
            sink |= {"mqtt": broker, "events": f"{stem}-events.jsonl"}
        if name == "door":
            sink["only_things"] = 3
        if name == "objects":
            sink["label_video"] = f"{stem}.mkv"
        nodes = extras[name] | {"source": {"uri": url}, "sink": sink}
        streams[name] = {"extends": extends, "nodes": nodes}
    return tomli_w.dumps({"streams": streams})


def process_named(processes: list[psutil.Process], name: str) -> psutil.Process | None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            if " ".join(process.cmdline()).strip() == f"streamseg: {name}":
                return process
    return None


class Rig:
    """The run, its servers, and those who watch it."""

    def __init__(self, video: Path | None, folder: Path, stack: contextlib.ExitStack) -> None:
        images = [cv2.resize(image, SIZES["360p"]) for image in footage(video, 240)[-129:]]
        plain = list(to_and_fro(images, 256))
        options = {"tune": "zerolatency", "g": "16", "crf": "26"}
        self.servers = {
            name: stack.enter_context(
                RtspCamera(
                    encode(frames, folder / f"{name}.mp4", SIZES["360p"], 10, **options),
                    count=count,
                )
            )
            for name, frames, count in (
                ("first", map(numbered, plain, range(256)), 1),
                ("rest", plain, 3),
            )
        }
        self.broker, self.recordings = Mosquitto(folder), Recordings(folder / "recordings")
        self.broker.start()
        stack.callback(self.broker.stop)
        urls = [url for server in self.servers.values() for url in server.urls]
        ports, self.private, self.log = (
            [free_port() for _ in GRAPHS],
            folder / "private",
            folder / "log",
        )
        self.private.mkdir()
        (folder / "soak.toml").write_text(
            graph(urls, ports, self.broker.url, folder / "recordings")
        )
        self.run = subprocess.Popen(
            [*STREAMSEG, "run", folder / "soak.toml"],
            env=os.environ | {"TMPDIR": str(self.private)},
            stderr=stack.enter_context(self.log.open("w")),
            preexec_fn=lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2]),
        )
        stack.callback(lambda: print(*self.log.read_text().splitlines()[-12:], sep="\n"))
        stack.callback(self.run.kill)
        self._seen: set[psutil.Process] = set()
        self.cameras = {
            name: Subscriber(port, self.servers["first"] if name == "regions" else None)
            for name, port in zip(GRAPHS, ports, strict=True)
        }
        self.client = BrokerClient(self.broker.port, "streamseg/named/status")

    def processes(self) -> list[psutil.Process]:
        """Also those that have outlived their launcher, and so left the family."""
        self._seen = {each for each in {*self._seen, *family(self.run.pid)} if each.is_running()}
        return list(self._seen)

    def inject(self, fault: str, target: str, outage: float) -> list[str]:
        """Returns once the fault is over, with the cameras that it may have hit."""
        if fault == "server off":
            self.servers[target].power_off()
            time.sleep(outage)
            self.servers[target].power_on()
        elif fault == "server frozen":
            with self.servers[target].frozen():
                time.sleep(outage)
        elif fault == "broker off":
            self.broker.stop()
            time.sleep(outage)
            self.broker.start()
        elif fault == "broker frozen" and self.broker.process:
            for number in (signal.SIGSTOP, signal.SIGCONT):
                self.broker.process.send_signal(number)
                time.sleep(outage * (number == signal.SIGSTOP))
        elif process := process_named(self.processes(), target):
            process.send_signal(signal.SIGKILL if fault == "kill" else signal.SIGSTOP)
        else:
            raise RuntimeError(f"{target} is gone")
        cameras = {"first": ["regions"], "rest": [*GRAPHS][1:]}
        return [target.removesuffix(".source")] if ".source" in target else cameras.get(target, [])

    def usage(self) -> tuple[float, int, int]:
        """Memory, open descriptors, and files in the run's folder."""
        processes, descriptors = self.processes(), 0
        for process in processes:
            with contextlib.suppress(psutil.Error):
                descriptors += process.num_fds()
        return pss_mb(processes), descriptors, len(list(self.private.rglob("*")))


def plan(count: int, rng: random.Random) -> list[tuple[str, str]]:
    """In rounds, so that no process fails often enough in a row to count as a crash loop."""
    rounds = (rng.sample(FAULTS, len(FAULTS)) for _ in range(count // len(FAULTS) + 1))
    return [fault for each in rounds for fault in each][:count]


def endure(rig: Rig, minutes: float, faults: int, rng: random.Random) -> dict[str, bool]:
    rig.client.seconds_to_recover(time.monotonic())
    began, slot = time.monotonic(), minutes * 60 / faults
    recoveries, samples, disturbed = defaultdict(list), [], 0
    for number, (fault, target) in enumerate(plan(faults, rng), 1):
        epochs = {name: camera.epoch for name, camera in rig.cameras.items()}
        hit = rig.inject(fault, target, rng.uniform(0.5, slot / 3))
        since, kind = time.monotonic(), fault.split()[0]
        witnesses: list[Witness] = [*rig.cameras.values(), *[rig.client] * (kind == "broker")]
        recoveries[kind].append(max(each.seconds_to_recover(since) for each in witnesses))
        rig.recordings.check(SPLIT_SECONDS + 10)
        time.sleep(max(1.0, began + number * slot - time.monotonic()))
        disturbed += sum(
            c.epoch != epochs[name] for name, c in rig.cameras.items() if name not in hit
        )
        samples.append(rig.usage())
        print(
            f"{fault} {target}: {recoveries[kind][-1]:.1f} s; {samples[-1][0]:.0f} MB", flush=True
        )
    answer_seconds = rig.client.seconds_to_recover(time.monotonic())
    fifth = max(1, faults // 5)  # the first fifth is the warm-up
    early, late = (
        [statistics.median(column) for column in zip(*part, strict=True)]
        for part in (samples[fifth : 2 * fifth], samples[-fifth:])
    )
    return {
        **{
            f"{kind}: back within {max(times):.1f} s": max(times) <= RECOVERY_SECONDS[kind]
            for kind, times in recoveries.items()
        },
        f"the detector answers after {answer_seconds:.0f} s": answer_seconds < 60,
        f"new epochs of cameras that had no fault: {disturbed}": not disturbed,
        f"memory {early[0]:.0f} MB, then {late[0]:.0f} MB": late[0] <= MEMORY_LIMIT * early[0],
        f"descriptors {early[1]:.0f}, then {late[1]:.0f}": late[1] <= early[1] + 2,  # open parts
        f"private files {early[2]:.0f}, then {late[2]:.0f}": late[2] <= early[2],
    }


def finish(rig: Rig) -> dict[str, bool]:
    processes, regions, recordings = rig.processes(), rig.cameras["regions"], rig.recordings
    rig.run.terminate()
    status = rig.run.wait(30)
    recordings.check(0)
    print(*recordings.broken, sep="\n")
    reused = sum(camera.reused for camera in rig.cameras.values())
    stale, broken = regions.falsely_fresh, len(recordings.broken)
    oldest = time.time() - min(path.stat().st_mtime for path in recordings.parts())
    return {
        f"stale results shown as fresh: {stale} of {regions.aged}": not stale and regions.aged > 0,
        f"ids given to two things: {reused}": not reused,
        f"parts that do not open: {broken} of {len(recordings.read)}": not broken,
        f"the oldest part is {oldest:.0f} s old": oldest < KEEP_SECONDS + 2 * SPLIT_SECONDS,
        f"events through the broker: {rig.client.events}": bool(rig.client.events),
        f"exit status {status}": status == 0,
        "no process left": not any(process.is_running() for process in processes),
        "no file left": not any(rig.private.glob("streamseg*")),  # torch keeps a folder there
    }


def main(video: Path | None = None, minutes: float = 60, faults: int = 300, seed: int = 0) -> None:
    """Serve VIDEO (the demo's scene, if none is given) as four RTSP cameras. Needs [models]."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        rig = Rig(video, Path(folder), stack)
        checks = endure(rig, minutes, faults, random.Random(seed)) | finish(rig)
    for text, passed in checks.items():
        print("ok    " if passed else "MISSED", text)
    raise typer.Exit(0 if all(checks.values()) else 1)


if __name__ == "__main__":
    typer.run(main)
