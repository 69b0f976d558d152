"""What watches a soak test from outside: its results, its broker and its recordings."""

import json
import threading
import time
from pathlib import Path
from typing import Any

import av
from camera import RtspCamera
from latency import numbers_in
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

import streamseg

_GIVE_UP_SECONDS = 120.0
# A result may be 0.5 s old, of a frame that queued for `source.max_lag_seconds` and FFmpeg held.
_OLDEST_FRESH = 1.2


class Witness:
    newest = 0.0  # the monotonic time of the last sign of health

    def seconds_to_recover(self, since: float) -> float:
        while self.newest <= since and time.monotonic() - since < _GIVE_UP_SECONDS:
            time.sleep(0.01)
        return time.monotonic() - since


class Subscriber(Witness):
    """Of one camera. If its frames are `numbered`, it checks their age by the sender's clock."""

    def __init__(self, port: int, numbered: RtspCamera | None = None) -> None:
        self._port, self._numbered, self._born = port, numbered, dict[int, int]()
        self.epoch = self.reused = self.aged = self.falsely_fresh = 0
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        for result in streamseg.subscribe(self._port):
            self.newest, self.epoch = result.monotonic_time, result.epoch
            for region in result.regions.values():
                self.reused += self._born.setdefault(region.id, region.born) != region.born
            if self._numbered and not result.stale and (numbers := numbers_in(result)):
                self._check_age(self._numbered, numbers)

    def _check_age(self, camera: RtspCamera, numbers: list[int]) -> None:
        near = {(number + error) % 128 for number in numbers for error in (-2, -1, 0, 1)}
        sent = [at for place, at in camera.shown_at.copy().items() if place % 128 in near]
        self.aged += 1
        self.falsely_fresh += time.monotonic() - max(sent, default=0) > _OLDEST_FRESH


class BrokerClient(Witness):
    """Hears the status of the camera with a detector, which is `online` only if that answers."""

    def __init__(self, port: int, topic: str) -> None:
        self.events, self._topic = 0, topic
        client = self._client = Client(CallbackAPIVersion.VERSION2)
        client.on_connect = self._subscribe
        client.on_message = self._hear
        client.reconnect_delay_set(1, 1)
        client.connect("127.0.0.1", port)
        client.loop_start()

    def _subscribe(self, client: Client, *_: object) -> None:
        client.subscribe("#")

    def _hear(self, client: Client, _: object, message: Any) -> None:
        self.events += message.topic.endswith("/events")
        is_status = message.topic == self._topic and not message.retain
        if is_status and json.loads(message.payload)["state"] == "online":
            self.newest = time.monotonic()


class Recordings:
    """Reads each part to its end, once, before retention can take it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.read, self.broken = folder, set[Path](), list[str]()

    def parts(self) -> list[Path]:
        return [path for path in self._folder.rglob("[!.]*") if path.is_file()]

    def check(self, quiet_seconds: float) -> None:
        for path in set(self.parts()) - self.read:
            if path.exists() and time.time() - path.stat().st_mtime >= quiet_seconds:
                self.read.add(path)
                try:
                    if not _records_in(path):
                        raise ValueError("it is empty")
                except (av.FFmpegError, ValueError) as error:
                    self.broken.append(f"{path.relative_to(self._folder)}: {error}")


def _records_in(path: Path) -> int:
    if path.suffix == ".jsonl":
        return len([json.loads(line) for line in path.read_bytes().splitlines()])
    with av.open(str(path)) as video:
        return sum(1 for _ in video.decode(video=0))
