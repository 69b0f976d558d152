"""The live view, in headless Chromium."""

import base64
import contextlib
import http.client
import json
import os
import re
import time

import cv2
import numpy as np
import pytest
from browser import HOW_TO_GET, chromium_page, find_chromium
from helpers import RED, YELLOW, backdrop, cli, first, paste, require, running, write_video
from passers import LINE, graph_for, scene
from playwright.sync_api import expect

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def still(tmp_path_factory):
    image, truth = backdrop()
    paste(image, truth, 30, 40, (40, 40), RED, 3)
    paste(image, truth, 130, 50, (30, 40), YELLOW, 4)
    paste(image, truth, 85, 80, (30, 30), (70, 140, 100), 5)  # faint: gone at a low granularity
    return write_video(tmp_path_factory.mktemp("video") / "still.mp4", [image] * 30)


@contextlib.contextmanager
def viewing(*arguments, address="0", **options):
    with running(*arguments, "--view", f"--set=viewer.address={address}", **options) as run:
        line = first(run.stderr, lambda line: "the view is at" in line)
        yield run, int(re.search(r"http://\S+:(\d+)", line)[1]), line


@pytest.fixture
def page():
    require(find_chromium(), HOW_TO_GET)
    with chromium_page() as page:
        problems, requests = [], []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: requests.append(request.url))
        yield page
    assert not problems and all(
        url.startswith(("http://127.0.0.1:", "data:", "file:")) for url in requests
    )


def show(page, port):
    page.goto(f"http://127.0.0.1:{port}/")
    expect(page.locator(".camera:not(.stale)").first).to_be_visible(timeout=90_000)


def at(page, x, y):
    """Where a pixel of the 200x120 frame is on the screen."""
    box = page.locator("canvas").bounding_box()
    return box["x"] + x * box["width"] / 200, box["y"] + y * box["height"] / 120


def colour_at(page, x, y):
    png = page.locator("canvas").evaluate("canvas => canvas.toDataURL()").partition(",")[2]
    image = cv2.imdecode(np.frombuffer(base64.b64decode(png), np.uint8), cv2.IMREAD_COLOR)
    return cv2.resize(image, (200, 120), interpolation=cv2.INTER_AREA)[y, x].astype(int)


def fetch(port, path, method="GET", body=None, **headers):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
        response = connection.getresponse()
        return response.status, response.read()


def newest_frame(port):
    frames = iter(lambda: json.loads(fetch(port, "/frame?source=source&layers=ids")[1]), "never")
    return first(frames, bool)


def test_clicks_boxes_layers_and_the_slider(page, still):
    with viewing("segment", still, "--loop") as (_, port, _):
        show(page, port)
        expect(page.locator(".graph")).to_contain_text(re.compile(r"lrd\d+/s · \d+\.\d ms"))
        page.uncheck("[name=fill]")
        first(
            iter(lambda: page.wait_for_timeout(50), 0),
            lambda _: abs(colour_at(page, 38, 48) - RED).max() < 30,
        )

        page.mouse.click(*at(page, 50, 60))
        expect(page.locator(".objects li")).to_contain_text(["object 1: tracked"])
        assert abs(colour_at(page, 38, 48) - RED).max() > 50
        page.mouse.move(*at(page, 126, 46))
        page.mouse.down()
        page.mouse.move(*at(page, 164, 94), steps=3)
        page.mouse.up()
        expect(page.locator(".objects li")).to_contain_text(["object 1", "object 2: tracked"])

        page.check("[name=cues]")
        page.check("[name=superpixels]")
        expect(page.locator(".cues")).to_contain_text("motion")
        page.mouse.click(*at(page, 50, 60))
        expect(page.locator(".objects li")).to_have_count(1)
        page.get_by_role("button", name="remove").click()
        expect(page.locator(".objects li")).to_have_count(0)

        before = {tag["id"] for tag in newest_frame(port)["tags"]}
        page.locator("[type=range]").fill("0")
        coarse = first(
            iter(lambda: newest_frame(port), None), lambda f: len(f["tags"]) < len(before)
        )
        assert {tag["id"] for tag in coarse["tags"]} < before
        page.locator("[type=range]").fill("0.5")
        first(iter(lambda: newest_frame(port), None), lambda f: len(f["tags"]) == len(before))


def test_each_camera_shows_and_a_dead_run_is_marked_stale(page, tmp_path, still):
    (tmp_path / "two.toml").write_text(
        "".join(
            f"[streams.{name}]\nextends = 'default'\nnodes.source.uri = '{still}'\n"
            for name in "ab"
        )
    )
    with viewing("run", tmp_path / "two.toml", "--loop") as (run, port, _):
        show(page, port)
        expect(page.locator(".camera:not(.stale) .name")).to_have_text(["a.source", "b.source"])
        run.kill()
        expect(page.locator(".stale .warning")).to_contain_text(["STALE", "NO CONNECTION"])
        expect(page.locator(".warning").first).to_be_visible()


def test_the_overlay_video_plays_in_a_browser(page, tmp_path, video):
    assert cli("segment", video, "--video", tmp_path / "o.mp4").returncode == 0
    page.goto((tmp_path / "o.mp4").as_uri())
    page.wait_for_function("document.querySelector('video').ended")
    assert page.evaluate("document.querySelector('video').duration") == pytest.approx(0.8, abs=0.01)


def test_regions_go_on_showing_while_the_clicked_objects_tracker_hangs(still):
    faulty = "--set=object_tracker.type=faulty_nodes:FaultyFollower"
    with viewing("segment", still, "--loop", faulty, "--set=object_tracker.fault=hang") as view:
        frames = iter(lambda: newest_frame(view[1]), None)
        began = next(frames)["index"]
        assert first(frames, lambda frame: frame["index"] > began + 30)["tags"]


def test_other_sites_and_bad_requests_are_refused(still):
    with viewing("segment", still, "--loop") as (_, port, line):
        assert "127.0.0.1" in line and "token" not in line
        newest_frame(port)
        command = "/command?source=source", "POST", '{"command": "granularity", "value": 0.4}'
        as_json = {"Content_Type": "application/json"}
        assert fetch(port, *command, **as_json, Origin=f"http://127.0.0.1:{port}")[0] == 200
        assert fetch(port, *command, **as_json, Origin="http://other.example")[0] == 403
        assert fetch(port, *command, Content_Type="text/plain")[0] == 415
        assert fetch(port, "/state", Host=f"other.example:{port}")[0] == 403
        assert fetch(port, "/state", Sec_Fetch_Site="cross-site")[0] == 403
        assert fetch(port, "/frame?source=nowhere")[0] == 404
        for body in (
            "[",
            '{"command": "granularity", "value": 9}',
            '{"command": "add", "box": [0, 0, 900, 9]}',
        ):
            assert fetch(port, *command[:2], body, **as_json)[0] == 400
        assert fetch(port, *command[:2], " " * (1 << 17), **as_json)[0] == 413


def test_a_token_guards_every_path_when_one_is_set(still):
    environment = os.environ | {"STREAMSEG_VIEW_TOKEN": "sesame"}
    with viewing("segment", still, "--loop", env=environment) as (_, port, line):
        assert "sesame" not in line
        for path in ("/", "/state", "/page/main.js", "/frame?source=source", "/state?token=wrong"):
            assert fetch(port, path)[0] == 401
        assert fetch(port, "/state?token=sesame")[0] == 200
        assert fetch(port, "/state", Cookie="streamseg_token=sesame", Host="robot.local")[0] == 200


def test_any_other_address_gets_a_token_made_up(monkeypatch, caplog):
    from streamseg.viewer import server

    monkeypatch.setattr(server, "is_loopback", lambda host: False)  # so the test stays on loopback
    caplog.set_level("INFO")
    with contextlib.closing(server.Server(lambda: None, "127.0.0.1", 0, None)):
        port, token = re.search(r":(\d+) with \?token=(\S+)", caplog.text).groups()
        assert [fetch(int(port), path)[0] for path in ("/", f"/?token={token}")] == [401, 200]


def test_nothing_is_copied_for_the_view_while_nobody_watches(still):
    with viewing("segment", still, "--loop") as (_, port, _):
        newest_frame(port)
        time.sleep(4)
        kept = newest_frame(port)  # the last that was copied, before this request renewed the watch
        assert kept["age_ms"] > 1500


def test_lines_and_zones_show_with_their_counts_and_names_stay_text(page, tmp_path):
    video = write_video(tmp_path / "v.mp4", scene([10] * 30 + [120] * 900))
    with viewing("run", graph_for(video, tmp_path), "--loop") as (_, port, _):
        show(page, port)
        legends = f"{LINE}: 1 right, 0 left; bay\\x00\\n1: 1 inside"
        expect(page.locator("canvas")).to_have_attribute(
            "aria-label", re.compile(re.escape(legends))
        )
        expect(page.locator(".objects li")).to_contain_text("moving")
        assert page.locator("b").count() == 0
