"""A thread that keeps a connection to an MQTT broker, so that nothing else ever waits for one."""

import logging
import secrets
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from paho.mqtt.client import Client, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion

from streamseg.net import tls
from streamseg.net.broker import Broker
from streamseg.runtime.node import Delivery

MOST_WAITING = 10_000  # events; past that, the oldest are given up
REPEAT_SECONDS = 2.0
KEEPALIVE_SECONDS = 10  # the broker sends the will after one and a half of these
CLOSING_SECONDS = 3.0
_IN_FLIGHT = 20  # events that the broker has yet to confirm
_POLL_SECONDS = 0.03
_RETRY_SECONDS = 0.25, 5.0  # at first, and at most
_OFFERED, _SENT, _UNSENT = range(3)
TOTALS_SIZE = 3

log = logging.getLogger(__name__)


class Publication(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False


class MqttLink:
    """Events are queued, and sent at least once. State is never queued: `state` gives the newest.

    paho would send what a lost connection left behind on the next one, old state included, and
    bounds no queue by default. So each connection has a new client, which is given little.
    """

    def __init__(
        self,
        broker: Broker,
        context: ssl.SSLContext | None,
        will: Publication,
        state: Callable[[], list[Publication]],
        totals: np.ndarray,
    ) -> None:
        self._broker, self._context, self._will, self._state = broker, context, will, state
        self._totals = totals
        self._write_off()  # what a process before this one still held
        # With one id, a new connection replaces a dead one, whose will could otherwise come late.
        self._id = f"streamseg{secrets.token_hex(7)}"
        self._waiting: deque[Publication] = deque()
        self._in_flight: deque[tuple[Publication, MQTTMessageInfo]] = deque()
        self._lock = threading.Lock()
        self._closing, self._is_closed, self._is_connected = threading.Event(), False, False
        self._complaint = ""
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)
        self._thread.start()

    def send(self, events: Iterable[Publication]) -> None:
        with self._lock:
            for event in events:
                self._totals[_OFFERED] += 1
                self._waiting.append(event)
            while len(self._waiting) > MOST_WAITING:
                self._waiting.popleft()
                self._totals[_UNSENT] += 1

    def delivery(self) -> Delivery:
        offered, sent, unsent = self._totals.tolist()
        return Delivery(self._is_connected, sent, offered - sent - unsent, unsent)

    def close(self) -> None:
        """Send what is left, if the broker takes it soon."""
        self._closing.set()
        self._thread.join(CLOSING_SECONDS)
        with self._lock:
            self._is_closed = True
            self._write_off()

    def _write_off(self) -> None:
        self._totals[_UNSENT] = self._totals[_OFFERED] - self._totals[_SENT]

    def _run(self) -> None:
        pause = _RETRY_SECONDS[0]
        while not self._is_closed:
            is_last, began = self._closing.is_set(), time.monotonic()
            if (reason := self._connection()) is None:
                return
            if reason != self._complaint:
                self._complaint = reason
                log.warning("no connection to %s: %s", self._broker, reason)
            if is_last:
                return
            has_lasted = time.monotonic() - began > KEEPALIVE_SECONDS
            pause = _RETRY_SECONDS[0] if has_lasted else min(2 * pause, _RETRY_SECONDS[1])
            self._closing.wait(pause)

    def _connection(self) -> str | None:
        """Returns why it ended, or None if there is no more to do."""
        broker, answers = self._broker, list[Any]()
        client = Client(CallbackAPIVersion.VERSION2, self._id, reconnect_on_failure=False)
        client.on_connect = lambda _client, _data, _flags, code, _more: answers.append(code)
        client.max_inflight_messages = 0  # no limit, and so no queue
        client.will_set(self._will.topic, self._will.payload, 1, self._will.retain)
        if broker.username:
            client.username_pw_set(broker.username, broker.password or None)  # type: ignore[arg-type]
        if self._context:
            client.tls_set_context(self._context)
        try:
            client.connect(broker.host, broker.port, KEEPALIVE_SECONDS)
            if self._serve(client):
                return None
            if not answers:
                return "it does not answer as a broker does"
            return f"it refuses ({answers[0]})" if answers[0].is_failure else "the link broke"
        except ssl.SSLError as error:
            return tls.explain(error, "--mqtt-ca-file can name the broker's own")
        except OSError as error:
            return error.strerror or "it does not answer"
        except Exception as error:  # paho trusts that its peer speaks MQTT
            return f"it does not answer as a broker does ({type(error).__name__})"
        finally:
            self._is_connected = False
            if connection := client.socket():
                connection.close()
            self._count_confirmed()
            with self._lock:
                self._waiting.extendleft(event for event, _ in reversed(self._in_flight))
                self._in_flight.clear()

    def _serve(self, client: Client) -> bool:
        """Returns whether all is sent and the link closed; else the connection has failed."""
        told: set[Publication] = set()
        receipts: list[MQTTMessageInfo] = []
        repeat_at = time.monotonic() + REPEAT_SECONDS
        while not (self._is_closed or client.loop(_POLL_SECONDS)):
            if not client.is_connected():
                continue
            if self._complaint:
                self._complaint = ""
                log.info("connected to %s", self._broker)
            self._is_connected, is_closing = True, self._closing.is_set()
            self._count_confirmed()
            while self._waiting and len(self._in_flight) < _IN_FLIGHT:
                with self._lock:
                    event = self._waiting.popleft()
                self._in_flight.append((event, _publish(client, event)))
            if all(map(_is_confirmed, receipts)):
                state = self._state()
                receipts = [_publish(client, each) for each in state if each not in told]
                if not receipts and time.monotonic() >= repeat_at:
                    # At QoS 0, or repeats would fill the queue of a subscriber that is away.
                    receipts = [_publish(client, each, qos=0) for each in state]
                    repeat_at = time.monotonic() + REPEAT_SECONDS
                told = set(state)
                if is_closing and not (receipts or self._in_flight):
                    client.disconnect()
                    return True
        return self._is_closed

    def _count_confirmed(self) -> None:
        with self._lock:
            while self._in_flight and _is_confirmed(self._in_flight[0][1]):
                self._in_flight.popleft()
                self._totals[_SENT] += not self._is_closed


def _publish(client: Client, message: Publication, qos: int = 1) -> MQTTMessageInfo:
    return client.publish(message.topic, message.payload, qos, message.retain)


def _is_confirmed(receipt: MQTTMessageInfo) -> bool:
    return not receipt.rc and receipt.is_published()  # which raises for one that failed
