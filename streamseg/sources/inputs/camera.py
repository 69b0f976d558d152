"""Network and local cameras."""

import os
from collections.abc import Iterator
from functools import cached_property

from streamseg.base.paths import user_path
from streamseg.net.tls import Trust
from streamseg.sources.inputs.base import LiveInput
from streamseg.sources.live import cameras
from streamseg.sources.live.arrivals import Arrival
from streamseg.sources.live.feeds import CameraFeed
from streamseg.sources.live.pacing import Sleep


class CameraInput(LiveInput):
    def recognises(self) -> bool:
        return cameras.is_camera(self.uri)

    def check(self) -> None:
        self._camera()

    def label(self) -> str:
        return self._camera().label

    def longest_silence(self) -> float:
        return self._feed.longest_silence

    def feed(self, sleep: Sleep) -> Iterator[Arrival]:
        return self._feed(sleep)

    @cached_property
    def _feed(self) -> CameraFeed:
        return CameraFeed(self._camera(), self.settings)

    def _camera(self) -> cameras.Camera:
        settings = self.settings
        if cameras.is_network(self.uri):
            login = os.environ.get(settings.username_env), os.environ.get(settings.password_env)
            ca_file = settings.ca_file and str(user_path(settings.ca_file))
            trust = Trust(ca_file, settings.tls_name)
            return cameras.network_camera(self.uri, login, settings.transport, trust)
        wishes = settings.camera_size, settings.camera_fps, settings.camera_format
        return cameras.local_camera(self.uri, *wishes)
