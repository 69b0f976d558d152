"""--mqtt, against a real mosquitto."""

import contextlib
import json
import os
import signal
import socket
import threading
from urllib.parse import quote, unquote

import numpy as np
import psutil
import pytest
from broker import HOW_TO_GET, Mosquitto, find_program
from camera import RtspCamera, camera_video
from helpers import cli, descendants, first, node_process, require, running, wait_until, write_video
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from passers import LINE, STORY, ZONE, graph_for, passing, scene
from servers import certificate

from streamseg import StreamsegError
from streamseg.net import mqtt_link
from streamseg.net.broker import Broker, topic_level
from streamseg.net.mqtt_link import MqttLink, Publication
from streamseg.runtime.node import Delivery

OCCUPANCY = "streamseg/zones/bay%00%0A1/occupancy"
ONLINE = {"state": "online", "occupancy": {ZONE: 1}}
SECRET = "s3cr@t/p:#w"


@pytest.fixture
def broker(tmp_path):
    require(find_program(), HOW_TO_GET)
    yield (broker := Mosquitto(tmp_path))
    broker.stop()


@pytest.fixture
def graph(tmp_path):
    return graph_for(write_video(tmp_path / "passing.mp4", passing()), tmp_path)


@pytest.fixture
def parked(tmp_path):
    return graph_for(write_video(tmp_path / "parked.mp4", scene([120]) * 30), tmp_path)


class Heard(dict):
    """By topic, every payload."""

    def status(self, prefix="streamseg"):
        return json.loads(self.get(f"{prefix}/status", ["null"])[-1])

    def wait_for(self, state, prefix="streamseg"):
        wait_until(lambda: self.status(prefix) == {"state": state, "occupancy": None})


@contextlib.contextmanager
def listening(broker, login=None, ca_file=None):
    heard, subscribed = Heard(), threading.Event()
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_connect = lambda *_: client.subscribe("#", 1)
    client.on_subscribe = lambda *_: subscribed.set()
    client.on_message = lambda _, __, m: heard.update(
        {m.topic: [*heard.get(m.topic, ()), m.payload]}
    )
    if login:
        client.username_pw_set(*login)
    if ca_file:
        client.tls_set(ca_file)
    client.connect("127.0.0.1", broker.port)
    client.loop_start()
    try:
        assert subscribed.wait(30)
        yield heard
    finally:
        client.disconnect()
        client.loop_stop()


def link_to(url, totals=None):
    state = [Publication("state", b"now", retain=True)]
    totals = np.zeros(3, int) if totals is None else totals
    return MqttLink(Broker.at(url), None, Publication("state", b"gone"), lambda: state, totals)


def numbered(*span):
    return [Publication("events", b"%d" % number) for number in range(*span)]


def test_a_file_gives_its_events_its_counts_and_its_end(broker, graph):
    broker.start()
    with listening(broker) as heard:
        done = cli("run", graph, "--mqtt", f"{broker.url}/site/door", "--events", "-")
        heard.wait_for("ended", "site/door")
        wait_until(lambda: len(heard["site/door/events"]) == 5)
    assert done.returncode == 0 and "MQTT: 5 events sent, 0 not sent" in done.stderr
    assert [each.decode() for each in heard["site/door/events"]] == done.stdout.splitlines()
    assert [json.loads(each)["type"] for each in heard["site/door/events"]] == STORY
    assert heard['site/door/lines/gate%2F%2B%23%25"<b>ü門'][-1] == b'{"right":1,"left":0}'
    with listening(broker) as late:
        late.wait_for("ended", "site/door")
        counts = json.loads(wait_until(lambda: late.get("site/door/counts"))[0])
    assert set(late) == {"site/door/status", "site/door/counts"}
    assert counts["lines"] == {LINE: {"right": 1, "left": 0}} and counts["left"] == 1


def test_a_killed_or_stalled_run_never_reads_as_an_empty_zone(broker, parked):
    broker.start()
    with listening(broker) as heard, running("run", parked, "--loop", "--mqtt", broker.url) as run:
        wait_until(lambda: heard.status() == ONLINE)
        node_process(run.pid, "object_tracker").suspend()
        heard.wait_for("stalled")
        assert heard[OCCUPANCY][-1] == b"unknown"
        wait_until(lambda: heard.status() == ONLINE)  # the watchdog has replaced it
        for process in [*descendants(run.pid)[::-1], psutil.Process(run.pid)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        heard.wait_for("offline")
    assert set(heard[OCCUPANCY]) == {b"1", b"unknown"}
    with listening(broker) as late:
        late.wait_for("offline")
    assert OCCUPANCY not in late


def test_a_lost_camera_never_reads_as_an_empty_zone(broker, rtsp_server, tmp_path):
    broker.start()
    video = camera_video(tmp_path / "camera.mp4", scene([120]) * 24, (200, 120))
    with listening(broker) as heard, contextlib.ExitStack() as cameras:
        graph = graph_for(cameras.enter_context(RtspCamera(video)).url, tmp_path)
        with running("run", graph, "--mqtt", broker.url) as run:
            wait_until(lambda: heard.status() == ONLINE)
            cameras.close()
            heard.wait_for("lost")
            run.terminate()
            heard.wait_for("ended")
    assert heard[OCCUPANCY][-1] == b"unknown" and b"0" not in heard[OCCUPANCY]


def test_an_absent_or_mute_broker_costs_only_its_events(broker, graph):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        for url in (broker.url, f"mqtt://127.0.0.1:{mute.getsockname()[1]}"):
            done = cli("run", graph, "--mqtt", url, "--events", "-")
            assert done.returncode == 0 and len(done.stdout.splitlines()) == 5
            assert "MQTT: 0 events sent, 5 not sent" in done.stderr


def test_events_wait_for_a_broker_that_comes_late_or_comes_back(broker, caplog):
    link = link_to(broker.url)
    link.send(numbered(50))
    wait_until(lambda: "Connection refused" in caplog.text)
    broker.start()
    wait_until(lambda: link.delivery() == Delivery(True, 50, 0, 0))
    broker.process.send_signal(signal.SIGSTOP)
    link.send(numbered(50, 100))
    assert link.delivery().waiting == 50
    wait_until(lambda: link._in_flight)
    broker.stop()
    broker.start()
    with listening(broker) as heard:
        wait_until(lambda: heard.get("state"))
    link.close()
    assert link.delivery() == Delivery(False, 100, 0, 0)


def test_a_frozen_broker_gets_the_newest_events_in_order(broker, monkeypatch):
    monkeypatch.setattr(mqtt_link, "MOST_WAITING", 100)
    broker.start()
    with listening(broker) as heard:
        link = link_to(broker.url)
        wait_until(lambda: link.delivery().connected)
        broker.process.send_signal(signal.SIGSTOP)
        link.send(numbered(1000))
        assert link.delivery() == Delivery(True, 0, 100, 900)
        broker.process.send_signal(signal.SIGCONT)
        wait_until(lambda: len(heard.get("events", ())) == 100)
        link.close()
    assert list(map(int, heard["events"])) == list(range(900, 1000))


def test_what_a_killed_sink_held_counts_as_unsent(broker):
    link = link_to(broker.url, np.array([9, 4, 1]))
    assert link.delivery() == Delivery(False, 4, 0, 5)
    link.close()


def test_the_login_works_and_shows_nowhere(broker, parked, graph):
    broker.start(login=("ann", SECRET))
    url, shown = broker.url.replace("//", f"//ann:{SECRET}@"), []
    with (
        listening(broker, ("ann", SECRET)) as heard,
        running("run", parked, "--loop", "--verbose", f"--mqtt={url}") as run,
    ):
        wait_until(lambda: (heard.status() or {}).get("state") == "online")
        shown += [" ".join(p.cmdline()) for p in (psutil.Process(run.pid), *descendants(run.pid))]
        run.terminate()
        shown.append(run.stderr.read())
    refused = cli("run", graph, "--verbose", "--mqtt", url.replace("ann", "bob"))
    assert "it refuses (Not authorized)" in refused.stderr and "5 not sent" in refused.stderr
    for mistyped in (url, url[7:], url + "/#", url + "9999", url.replace("mqtt", "tcp")):
        done = cli("run", graph, "--check", "--mqtt", mistyped)
        assert (done.returncode, len(done.stderr.splitlines())) == (int(mistyped != url),) * 2
        shown += [done.stdout, done.stderr]
    assert "s3cr" not in " ".join([*shown, refused.stderr])
    login = {"STREAMSEG_MQTT_USERNAME": "ann", "STREAMSEG_MQTT_PASSWORD": SECRET}
    assert "5 events sent" in cli("run", graph, "--mqtt", broker.url, env=os.environ | login).stderr


def test_tls_is_verified(broker, graph, tmp_path):
    broker.start(certificate=(own := certificate(tmp_path, "broker")))
    arguments = "run", graph, "--single-process", "--mqtt"
    url = broker.url.replace("mqtt", "mqtts")
    refused = cli(*arguments, url).stderr
    assert "not trusted" in refused and "--mqtt-ca-file" in refused and "5 not sent" in refused
    misnamed = cli(*arguments, url.replace("127.0.0.1", "localhost"), "--mqtt-ca-file", own).stderr
    assert "mismatch" in misnamed and "5 not sent" in misnamed
    assert "5 events sent" in cli(*arguments, url, "--mqtt-ca-file", own).stderr
    assert "needs an mqtts" in cli(*arguments, broker.url, "--mqtt-ca-file", own).stderr


def test_each_camera_of_a_graph_has_its_own_topics(broker, graph):
    broker.start()
    text = graph.read_text()
    graph.write_text("".join(text.replace("[nodes", f"[streams.{s}.nodes") for s in ("a", "b")))
    with listening(broker) as heard:
        assert cli("run", graph, "--mqtt", broker.url).returncode == 0
        wait_until(lambda: [len(heard.get(f"streamseg/{s}/events", ())) for s in "ab"] == [5, 5])


def test_a_peer_that_is_no_broker_is_tried_again(caplog):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        link = link_to(f"mqtt://127.0.0.1:{server.getsockname()[1]}")
        for answer in (
            b"HTTP/1.1 400 Bad Request\r\n\r\n",
            b"\x30\x01\xff",
            b"\x20\x02\x00\xee",
            b"",
        ):
            with server.accept()[0] as peer:
                peer.recv(999)
                peer.sendall(answer)
    link.close()
    assert first(caplog.messages, lambda text: "does not answer as a broker" in text)


@given(st.text(min_size=1))
def test_any_name_is_one_level_of_a_topic(name):
    level = topic_level(name)
    assert unquote(level) == name and level.isprintable() and not set(level) & set("/+#")


@given(st.text(min_size=1))
def test_any_password_can_be_given_in_the_url(password):
    broker = Broker.at(f"mqtts://ann:{quote(password)}@[::1]/a/b/")
    assert broker == Broker("::1", 8883, True, "a/b", "ann", password.encode())


@pytest.mark.parametrize(
    "url",
    ["host", "mqtt://", "mqtt://a:0", "mqtt://a..b", "mqtt://a/+", "mqtt://a/$SYS", "mqtt://:x@a"],
)
def test_a_bad_url_is_refused(url):
    with pytest.raises(StreamsegError, match=r"--mqtt|MQTT"):
        Broker.at(url)
