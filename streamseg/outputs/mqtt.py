"""Events, counts and occupancy on an MQTT broker. docs/watch.md lists the topics."""

import time

import msgspec
import numpy as np

from streamseg.base.results import Counts, Result
from streamseg.net.broker import Broker, topic_level
from streamseg.net.mqtt_link import TOTALS_SIZE, MqttLink, Publication
from streamseg.net.tls import Trust
from streamseg.outputs.writer import Target, Writer
from streamseg.runtime.health import CURRENT_SECONDS
from streamseg.runtime.node import Delivery, SourceState

_json = msgspec.json.encode


class MqttWriter(Writer):
    """A connection has one will, so occupancy is retained only in the topic that it replaces."""

    def __init__(self, target: Target) -> None:
        broker, context = Broker.at(target.value), target.context
        is_alone = context is None or context.only_source
        stream = topic_level(target.source.removesuffix(".source"))
        self._prefix = broker.prefix if is_alone else f"{broker.prefix}/{stream}"
        # Replaced as a whole, since the link's thread reads it.
        self._latest: tuple[SourceState, Counts | None, float] = "connecting", None, 0.0
        self._link = MqttLink(
            broker,
            Trust(target.settings.mqtt_ca_file).context() if broker.is_tls else None,
            self._status("offline", None),
            self._state,
            context.durable_counters("mqtt", TOTALS_SIZE)
            if context
            else np.zeros(TOTALS_SIZE, int),
        )

    def write(self, result: Result, picture: object) -> None:
        self._link.send(Publication(f"{self._prefix}/events", _json(e)) for e in result.events)
        self._latest = "streaming", result.counts, time.monotonic()

    def notice(self, state: SourceState) -> None:
        if state != "streaming":  # only a result can say that the counts are current again
            self._latest = state, *self._latest[1:]

    def delivery(self) -> Delivery:
        return self._link.delivery()

    def close(self) -> None:
        self.notice("ended")
        self._link.close()

    def _state(self) -> list[Publication]:
        source, counts, written_at = self._latest
        state: str = source
        if source == "streaming":
            state = "online" if time.monotonic() - written_at < CURRENT_SECONDS else "stalled"
        if counts is None:
            return [self._status(state, None)]
        state = "blind" if state == "online" and counts.blind else state
        occupancy = {name: zone.occupancy for name, zone in counts.zones.items()}
        crossed = {name: line.crossed for name, line in counts.lines.items()}
        visits = {n: {"entered": z.entered, "exited": z.exited} for n, z in counts.zones.items()}
        totals = {"appeared": counts.appeared, "left": counts.left}
        topics = {f"lines/{topic_level(name)}": _json(ways) for name, ways in crossed.items()}
        for name, number in occupancy.items():
            known = _json(number) if state == "online" else b"unknown"
            topics[f"zones/{topic_level(name)}/occupancy"] = known
        return [
            Publication(
                f"{self._prefix}/counts", _json(totals | {"lines": crossed, "zones": visits}), True
            ),
            *(Publication(f"{self._prefix}/{topic}", text) for topic, text in topics.items()),
            self._status(state, occupancy if state == "online" else None),
        ]

    def _status(self, state: str, occupancy: dict[str, int] | None) -> Publication:
        payload = _json({"state": state, "occupancy": occupancy})
        return Publication(f"{self._prefix}/status", payload, retain=True)
