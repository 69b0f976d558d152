"""What the live view says when streamseg or its camera stops, and when they come back."""

import contextlib
import os
import re
import signal

import pytest
from camera import HOW_TO_GET, RtspCamera, camera_video, find_server, free_port
from helpers import first, node_process, require
from playwright.sync_api import expect
from viewing import (
    ON_RED,
    click,
    expect_live,
    expect_objects,
    frame_index,
    newest_frame,
    showing,
    until,
    viewing,
)

# Headless Chromium never hides a tab. A hidden one says so, and gets no animation frames.
HIDE = """() => {
  const [request, waiting] = [requestAnimationFrame, []];
  const set = (value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  };
  window.requestAnimationFrame = (callback) => waiting.push(callback);
  set(true);
  window.unhide = () => {
    window.requestAnimationFrame = request;
    set(false);
    waiting.forEach((callback) => request(callback));
  };
}"""


def expect_banner(page, mood, text):
    expect(page.locator(f"[data-mood={mood}] .warning").first).to_contain_text(re.compile(text))


def two_cameras(folder, video):
    streams = (
        f"[streams.{name}]\nextends = 'watch'\nnodes.source.uri = '{video}'\n" for name in "ab"
    )
    (folder / "two.toml").write_text("".join(streams))
    return folder / "two.toml"


def test_a_hidden_tab_costs_nothing_and_comes_back_to_a_restarted_run(page, still):
    port, fast = free_port(), "--set=source.speed=20"
    with showing(page, "segment", still, "--loop", fast, address=port):
        until(page, lambda: frame_index(page) > 2000)
        page.evaluate(HIDE)
        page.wait_for_timeout(3500)
        assert newest_frame(port)["age_ms"] > 1000
    with viewing("segment", still, "--loop", address=port):
        first(iter(lambda: newest_frame(port), 0), lambda frame: frame["index"] > 30)
        page.evaluate("unhide()")
        expect_live(page)
        assert frame_index(page) < 1000


def test_a_dead_run_shows_no_live_figure_and_its_successor_replaces_it(page, tmp_path, still):
    port, slider = free_port(), page.get_by_role("slider")
    with showing(page, "segment", still, "--loop", address=port) as (run, _):
        click(page, *ON_RED)
        expect_objects(page, "tracked")
        slider.fill("0.9")
        expect(page.locator(".granularity")).to_contain_text("0.90")
        run.kill()
        expect_banner(page, "alarm", "STALE.*NO CONNECTION")
        expect_objects(page, "object 1unknown")
        expect(page.locator(".camera")).not_to_contain_text(
            re.compile(r"\d ?(results)?/s|tracked \d")
        )
        click(page, 145, 70)
        expect(page.locator(".error")).to_contain_text("Refused")
        expect(page.locator(".error")).to_be_empty()
        slider.focus()
    with viewing(
        "run", "default", f"--set=source.uri={still}", "--loop", "--granularity=0.3", address=port
    ):
        expect_live(page)
        expect(slider).to_have_value("0.3")
        expect(slider).to_be_focused()
        expect_objects(page)
    with viewing("run", two_cameras(tmp_path, still), "--loop", address=port):
        expect(page.locator(".name")).to_have_text(["a.source", "b.source"])
        expect(page.locator(".camera:not(.stale)")).to_have_count(2)


@pytest.mark.parametrize("frozen", ["all", "object_tracker"])
def test_a_click_that_a_frozen_run_gets_late_adds_nothing(page, still, frozen):
    with showing(page, "segment", still, "--loop") as (run, port):
        page.wait_for_timeout(1000)
        pid = -run.pid if frozen == "all" else node_process(run.pid, frozen).pid
        with contextlib.ExitStack() as thaw, page.expect_request(re.compile("/pick")):
            thaw.callback(os.kill, pid, signal.SIGCONT)
            page.route("**/pick?*", lambda route: os.kill(pid, signal.SIGSTOP) or route.continue_())
            click(page, *ON_RED)
            page.wait_for_timeout(3000)
        expect(page.locator(".error")).to_contain_text("lapsed")
        expect_live(page)
        expect(page.locator(".error")).to_be_empty()
        assert not newest_frame(port)["objects"]


def test_starting_and_ending_are_no_alarms_but_a_failure_is(page, still):
    port, slow = free_port(), "--set=tracker.type=faulty_nodes:SlowToOpen"
    with viewing("segment", still, "--live", "--max-frames=90", slow, address=port) as (run, *_):
        page.goto(f"http://127.0.0.1:{port}/")
        page.evaluate("""() => new MutationObserver(() => {
          window.alarmed ||= Boolean(document.querySelector("[data-mood=alarm]"));
        }).observe(document.body, { subtree: true, attributes: true })""")
        expect_banner(page, "calm", "Starting")
        assert not page.evaluate("window.alarmed")
        expect_live(page)
        assert run.wait() == 0
    page.wait_for_timeout(2500)
    expect_banner(page, "calm", "Ended")
    with viewing("watch", "rtsp://127.0.0.1:1/", "--set=source.connect_seconds=4", address=port):
        expect_banner(page, "alarm", "FAILED: .*127.0.0.1:1")


def test_a_camera_that_is_lost_and_returns(page, tmp_path, frames):
    require(find_server(), HOW_TO_GET)
    video = camera_video(tmp_path / "camera.mp4", frames[:1] * 30, (200, 120))
    with RtspCamera(video) as camera, showing(page, "track", camera.url):
        click(page, 30, 55)
        expect_objects(page, "object 1tracked")
        camera.power_off()
        expect_banner(page, "alarm", "STALE.*THE CAMERA IS LOST")
        expect_objects(page, "object 1unknown")
        click(page, 150, 100)
        expect(page.locator(".error")).to_contain_text("no live picture")
        camera.power_on()
        expect_live(page)
        expect_objects(page, "object 1tracked")
