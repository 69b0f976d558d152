"""The run's health, for Prometheus."""

import contextlib
import math
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from streamseg.base.errors import failing_to
from streamseg.net.endpoints import host_and_port
from streamseg.runtime.health import Health


class _HealthCollector(Collector):
    def __init__(self, health: Health) -> None:
        self._health = health

    def collect(self) -> Iterator[Metric]:
        health = self._health
        for name, text in (
            ("decoded", "Frames that the source read"),
            ("done", "Frames that reached every sink"),
            ("dropped", "Frames passed over for a newer one"),
            ("lost", "Frames under way when a node failed"),
            ("damaged", "Frames skipped because they were missing or unsound"),
        ):
            counter = CounterMetricFamily(f"streamseg_frames_{name}", text, labels=["source"])
            for source, account in list(health.accounts.items()):
                counter.add_metric([source], getattr(account, name))
            yield counter
        for name, field, text in (
            ("frames", "frames", "Frames that the node processed"),
            ("cpu_seconds", "seconds", "CPU time that the node spent on them"),
            ("restarts", "restarts", "Times that the node's process was replaced"),
        ):
            counter = CounterMetricFamily(f"streamseg_node_{name}", text, labels=["node"])
            for node, figures in health.nodes.items():
                counter.add_metric([node], getattr(figures, field))
            yield counter
        up, age, latency = (
            GaugeMetricFamily(f"streamseg_{name}", text, labels=["source"])
            for name, text in (
                ("source_up", "1 while frames arrive"),
                ("result_age_seconds", "Since the newest result's frame was decoded"),
                ("latency_p95_seconds", "From the decoder to the sink, over the last 5 seconds"),
            )
        )
        for source, account in list(health.accounts.items()):
            seconds, p95 = health.result_age(source), health.output(source).latency_ms(95)
            up.add_metric([source], account.state == "streaming")
            age.add_metric([source], math.inf if seconds is None else seconds)
            latency.add_metric([source], math.nan if p95 is None else p95 / 1000)
        yield from (up, age, latency)


@contextlib.contextmanager
def serving_metrics(health: Health, address: str) -> Iterator[None]:
    host, port = host_and_port(address)
    registry = CollectorRegistry()
    registry.register(_HealthCollector(health))
    with failing_to(f"serve metrics on {host}:{port}"):
        server, _ = start_http_server(port, host, registry)
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
