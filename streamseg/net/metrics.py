"""The run's health, for Prometheus."""

import contextlib
import math
from collections.abc import Iterable, Iterator

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from streamseg.base.errors import failing_to
from streamseg.net.endpoints import host_and_port
from streamseg.runtime.health import CURRENT_SECONDS, Health
from streamseg.runtime.node import Report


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
        yield from self._counts()
        yield from self._deliveries()

    def _counts(self) -> Iterable[Metric]:
        appeared = _counter("things_appeared", "Things that got an id")
        left = _counter("things_left", "Things whose id was retired")
        crossings = _counter("line_crossings", "Crossings of the line", "line", "direction")
        entries = _counter("zone_entries", "Entries into the zone", "zone")
        exits = _counter("zone_exits", "Exits from the zone", "zone")
        occupancy = GaugeMetricFamily(
            "streamseg_zone_occupancy",
            "Things in the zone; NaN while that is not known",
            labels=["source", "node", "zone"],
        )
        for where, report in self._reports():
            if not (counts := report.counts):
                continue
            age, state = self._health.result_age(where[0]), self._health.accounts[where[0]].state
            is_known = state == "streaming" and age is not None and age < CURRENT_SECONDS
            appeared.add_metric(where, counts.appeared)
            left.add_metric(where, counts.left)
            for name, line in counts.lines.items():
                for direction, number in line.crossed.items():
                    crossings.add_metric([*where, name, direction], number)
            for name, zone in counts.zones.items():
                entries.add_metric([*where, name], zone.entered)
                exits.add_metric([*where, name], zone.exited)
                is_seen = is_known and not counts.blind
                occupancy.add_metric([*where, name], zone.occupancy if is_seen else math.nan)
        return [m for m in (appeared, left, crossings, entries, exits, occupancy) if m.samples]

    def _deliveries(self) -> Iterable[Metric]:
        sent = _counter("mqtt_events_sent", "Events that the broker confirmed")
        unsent = _counter("mqtt_events_unsent", "Events that were given up")
        waiting, connected = (
            GaugeMetricFamily(f"streamseg_mqtt_{name}", text, labels=["source", "node"])
            for name, text in (
                ("events_waiting", "Events that wait for the broker"),
                ("connected", "1 while the broker is connected"),
            )
        )
        for where, report in self._reports():
            if delivery := report.mqtt:
                sent.add_metric(where, delivery.sent)
                unsent.add_metric(where, delivery.unsent)
                waiting.add_metric(where, delivery.waiting)
                connected.add_metric(where, delivery.connected)
        return [metric for metric in (sent, unsent, waiting, connected) if metric.samples]

    def _reports(self) -> Iterator[tuple[list[str], Report]]:
        for vertex in self._health.graph:
            yield [vertex.source, vertex.name], self._health.nodes[vertex.name].report


def _counter(name: str, text: str, *labels: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"streamseg_{name}", text, labels=["source", "node", *labels])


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
