"""Drives the live view as a user would."""

import base64
import contextlib
import http.client
import json
import re

import cv2
import numpy as np
import pytest
from browser import HOW_TO_GET, PHONE, chromium_page, find_chromium
from helpers import RED, YELLOW, backdrop, first, paste, require, running, write_video
from playwright.sync_api import expect

expect.set_options(timeout=20_000)
ON_RED, ON_YELLOW = (50, 60), (145, 70)  # in the still scene


@pytest.fixture(scope="session")
def still(tmp_path_factory):
    image, truth = backdrop()
    paste(image, truth, 30, 40, (40, 40), RED, 3)
    paste(image, truth, 130, 50, (30, 40), YELLOW, 4)
    paste(image, truth, 85, 80, (30, 30), (70, 140, 100), 5)  # faint: gone at a low granularity
    return write_video(tmp_path_factory.mktemp("video") / "still.mp4", [image] * 900)


@pytest.fixture
def page():
    yield from _checked_page()


@pytest.fixture
def phone():
    yield from _checked_page(**PHONE)


def _checked_page(**options):
    require(find_chromium(), HOW_TO_GET)
    with chromium_page(**options) as page:
        problems, requests = [], []
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("request", lambda request: requests.append(request.url))
        yield page
    assert not problems
    assert all(url.startswith(("http://127.0.0.1:", "data:", "file:")) for url in requests)


@contextlib.contextmanager
def viewing(*arguments, address=0, **options):
    """A run, its view's port, and the line that names it."""
    with running(*arguments, "--view", f"--set=viewer.address={address}", **options) as run:
        line = first(run.stderr, lambda line: "the view is at" in line)
        yield run, int(re.search(r"http://\S+:(\d+)", line)[1]), line


@contextlib.contextmanager
def showing(page, *arguments, **options):
    """A run whose picture is live in the page, and its port."""
    with viewing(*arguments, **options) as (run, port, _):
        page.goto(f"http://127.0.0.1:{port}/")
        expect_live(page)
        yield run, port


def expect_live(page):
    expect(page.locator(".camera:not(.stale)").first).to_be_visible(timeout=90_000)


def at(page, x, y, size=(200, 120)):
    """Where a pixel of the frame is on the screen."""
    box = page.locator(".picture").bounding_box()
    return box["x"] + (x + 0.5) * box["width"] / size[0], box["y"] + (y + 0.5) * box[
        "height"
    ] / size[1]


def click(page, x, y):
    page.wait_for_timeout(550)  # so that it is no double-click
    page.mouse.click(*at(page, x, y))


def drag(page, start, end, release=True, size=(200, 120)):
    page.mouse.move(*at(page, *start, size))
    page.mouse.down()
    page.mouse.move(*at(page, *end, size), steps=3)
    if release:
        page.mouse.up()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, tool):
    page.get_by_role("radio", name=tool).check()


def expect_objects(page, *texts):
    expect(page.locator(".objects li")).to_have_text([re.compile(text) for text in texts])


def expect_under(page, place, text):
    page.mouse.move(*at(page, *place))
    expect(page.locator(".inspection")).to_contain_text(re.compile(text))


def frame_index(page):
    return int(page.locator(".index").inner_text().split()[1])


def until(page, condition):
    return first(iter(lambda: page.wait_for_timeout(50), 0), lambda _: condition(), seconds=30)


def colour_at(page, x, y):
    png = page.locator(".picture").evaluate("canvas => canvas.toDataURL()").partition(",")[2]
    image = cv2.imdecode(np.frombuffer(base64.b64decode(png), np.uint8), cv2.IMREAD_COLOR)
    return cv2.resize(image, (200, 120), interpolation=cv2.INTER_AREA)[y, x].astype(int)


def fetch(port, path, method="GET", body=None, **headers):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
        response = connection.getresponse()
        return response.status, response.read()


def newest_frame(port, details=""):
    path = f"/frame?source=source&details={details}"
    frames = iter(lambda: json.loads(fetch(port, path)[1]), "never")
    return first(frames, bool)
