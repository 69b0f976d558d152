"""Picking and checking in the live view, in headless Chromium."""

import re
import time

import numpy as np
import pytest
from helpers import RED, YELLOW, backdrop, cli, first, index_after, paste, read_jsonl, write_video
from playwright.sync_api import expect
from viewing import (
    ON_RED,
    ON_YELLOW,
    at,
    choose,
    click,
    colour_at,
    drag,
    expect_objects,
    expect_under,
    frame_index,
    newest_frame,
    press,
    showing,
    until,
    viewing,
)


def region_ids(port):
    return {row["id"] for row in newest_frame(port)["layers"][0]["rows"]}


@pytest.fixture(scope="module")
def walker(tmp_path_factory):
    """A red box that goes to and fro, 2 pixels a frame."""
    frames = []
    for index in range(1500):
        image, truth = backdrop()
        paste(image, truth, walker_x(index), 45, (24, 30), RED, 3)
        frames.append(image)
    return write_video(tmp_path_factory.mktemp("video") / "walker.mp4", frames)


def walker_x(index):
    return 10 + 2 * abs(index % 150 - 75)


def test_clicks_boxes_layers_and_the_slider(page, still):
    with showing(page, "segment", still, "--loop") as (_, port):
        expect(page.locator(".graph")).to_contain_text(re.compile(r"lrd\d+/s · \d+\.\d ms"))
        expect(page.locator(".hint")).to_contain_text("Click a region")
        expect(page.locator(".recorded")).to_have_text("Picks are not recorded.")
        expect_under(page, ON_RED, r"region \d+ · 1[56]\d\d px · 0 px/s")

        click(page, *ON_RED)
        expect_objects(page, "object 1tracked")
        drag(page, (126, 46), (164, 94))
        expect_objects(page, "object 1", "object 2tracked")
        expect_under(page, ON_YELLOW, r"object 2 · 1[12]\d\d px · 0 px/s · tracked")
        assert abs(colour_at(page, 38, 48) - RED).max() > 40
        page.get_by_label("raw picture").check()
        assert abs(colour_at(page, 38, 48) - RED).max() < 30
        expect(page.locator(".tags span")).to_have_count(0)
        page.get_by_label("tracker's cues").check()
        expect(page.locator(".cues")).to_contain_text("motion")

        before, slider = region_ids(port), page.get_by_role("slider", name="granularity")
        slider.fill("0")
        expect(page.locator(".granularity")).to_contain_text("0.00")
        until(page, lambda: region_ids(port) < before)
        slider.fill("0.5")
        until(page, lambda: len(region_ids(port)) == len(before))

        page.reload()
        expect(page.get_by_label("raw picture")).to_be_checked()
        expect(page.get_by_label("tracker's cues")).to_be_checked()


@pytest.mark.parametrize(("verb", "seconds"), [("track", 0), ("segment", 5), ("track", 14)])
def test_a_pick_is_about_the_frame_on_the_screen_however_long_the_pause(
    page, walker, verb, seconds
):
    with showing(page, verb, walker, "--loop") as (_, port):
        page.wait_for_timeout(1500)
        press(page, "Pause")
        indexes = [frame_index(page)]
        for step in ("Step back", "Step back", "Step back", "Step on"):
            press(page, step)
            until(page, lambda: frame_index(page) != indexes[-1])
            indexes.append(frame_index(page))
        assert indexes[0] > indexes[1] > indexes[2] == indexes[4] > indexes[3]
        until(page, lambda: newest_frame(port)["index"] > indexes[0] + 20)
        page.wait_for_timeout(1000 * seconds)
        assert frame_index(page) == indexes[4]

        x = walker_x(indexes[4])
        drag(page, (x - 2, 43), (x + 26, 77))
        expect_under(page, (x + 12, 60), r"object 1 · [67]\d\d px")  # on the paused frame too
        expect_objects(page, "object 1tracked")
        frame = first(iter(lambda: newest_frame(port), 0), lambda f: f["objects"][0]["confidence"])
        (row,) = frame["layers"][-1]["rows"]
        assert row["centroid"][0] == pytest.approx(walker_x(frame["index"]) + 12, abs=8)
        press(page, "Play")
        until(page, lambda: frame_index(page) > frame["index"])


def test_the_picture_freezes_under_a_drag_and_escape_drops_the_box(page, walker):
    with showing(page, "track", walker, "--loop"):
        drag(page, (20, 20), (60, 60), release=False)
        frozen = frame_index(page)
        page.wait_for_timeout(700)
        assert frame_index(page) == frozen
        page.keyboard.press("Escape")
        page.mouse.up()
        until(page, lambda: frame_index(page) > frozen + 45)
        expect_objects(page)


def test_parts_are_included_and_excluded_under_one_id_and_removal_is_undone(page, tmp_path):
    image, truth = backdrop()
    paste(image, truth, 60, 30, (30, 30), YELLOW, 3)
    paste(image, truth, 60, 60, (30, 40), RED, 4)
    video, lines = write_video(tmp_path / "v.mp4", [image] * 1200), tmp_path / "o.jsonl"
    with showing(page, "track", video, "--loop", "--jsonl", lines):
        expect(page.locator(".hint")).to_contain_text("Click a thing")
        expect(page.locator(".recorded")).to_have_text("Picks are recorded in o.jsonl.")
        drag(page, (58, 59), (92, 102))
        expect_under(page, (75, 80), r"object 1 · 1[12]\d\d px")
        click(page, 75, 80)
        expect(page.locator(".hint")).to_contain_text("Object 1 is selected")
        click(page, 75, 45)
        expect_under(page, (75, 45), r"object 1 · 2[01]\d\d px")
        click(page, 75, 80)
        expect_under(page, (75, 45), r"object 1 · [89]\d\d px")

        press(page, "remove object 1")
        expect_objects(page, "object 1removedundo")
        removed_at = index_after(lines, 15)
        page.wait_for_timeout(500)
        press(page, "undo the removal of object 1")
        expect_objects(page, "object 1tracked")
        restored_at = index_after(lines, 15)
    recorded = {line["index"]: [r["id"] for r in line["regions"]] for line in read_jsonl(lines)}
    assert (recorded[removed_at], recorded[restored_at]) == ([], [1])


def test_a_double_click_adds_one_object_and_removes_one(page, still):
    with showing(page, "segment", still, "--loop") as (_, port):
        for count, place in enumerate((ON_RED, ON_YELLOW), 1):
            page.mouse.dblclick(*at(page, *place), delay=60)
            expect_objects(page, *["tracked"] * count)
        page.get_by_role("button", name="remove object 1").dblclick(delay=60)
        page.wait_for_timeout(1000)
        expect_objects(page, "object 1removed", "object 2tracked")
        assert [each["id"] for each in newest_frame(port)["objects"]] == [2]


def test_track_has_switches_that_work_and_tags_that_hide_nothing(page, tmp_path):
    image, truth = backdrop()
    paste(image, truth, 0, 70, (5, 5), RED, 3)
    paste(image, truth, 170, 0, (30, 30), YELLOW, 4)
    video = write_video(tmp_path / "v.mp4", [image] * 900)
    with showing(page, "track", video, "--loop", "--box=0,70,5,5", "--box=170,0,30,30"):
        expect_under(page, (2, 72), r"object 1 · \d\d px")
        stage, tags = page.locator(".picture").bounding_box(), page.locator(".tags .object")
        expect(tags).to_have_text(["object 1", "object 2"])
        small, high = (tag.bounding_box() for tag in tags.all())
        assert small["x"] >= stage["x"] and small["y"] + small["height"] <= at(page, 0, 70)[1]
        assert high["x"] + high["width"] <= stage["x"] + stage["width"]
        assert high["y"] >= at(page, 0, 28)[1]
        for switch, place in (("fill", (185, 15)), ("outlines", (170, 15)), ("superpixels", None)):
            look = np.s_[:] if place is None else place[::-1]
            before = colour_at(page, np.s_[:], np.s_[:])[look]
            page.get_by_label(switch).click()
            until(page, lambda: abs(colour_at(page, np.s_[:], np.s_[:])[look] - before).max() > 25)  # noqa: B023
        page.get_by_label("ids").uncheck()
        expect(tags).to_have_count(0)


def test_everything_by_keyboard(page, still):
    def tab_to(name):
        focused = page.get_by_role("button", name=name, exact=True).and_(page.locator(":focus"))
        first(range(30), lambda _: page.keyboard.press("Tab") or focused.count())

    def keys(*names):
        for name in names:
            page.keyboard.press(name)

    with showing(page, "segment", still, "--loop"):
        first(range(12), lambda _: keys("Tab") or page.locator(".picture:focus").count())
        keys("Space", *["ArrowLeft"] * 10)
        expect(page.locator(".badge")).to_be_visible()
        expect(page.locator(".inspection")).to_contain_text(re.compile(r"x (49|50), y 60 · region"))
        keys("Enter")
        expect_objects(page, "object 1tracked")
        keys("Space", *["Tab"] * 5, "ArrowRight", *["Shift+Tab"] * 5)
        expect(page.get_by_role("radio", name="Box")).to_be_checked()
        keys(*["ArrowRight"] * 15, *["ArrowUp"] * 4, "Enter")
        keys(*["ArrowRight"] * 8, *["ArrowDown"] * 15, "Enter")
        expect_objects(page, "object 1", "object 2tracked")
        expect_under(page, ON_YELLOW, "object 2")

        tab_to("object 2")
        keys("Enter")
        expect(page.locator(".hint")).to_contain_text("Object 2 is selected")
        keys(*["Shift+Tab"] * 3)
        expect(page.get_by_role("button", name="Deselect")).to_be_focused()
        keys("Enter")
        expect(page.locator(".picture")).to_be_focused()  # since that button is gone
        tab_to("remove object 1")
        keys("Enter")
        expect(page.get_by_role("button", name="undo the removal of object 1")).to_be_focused()
        keys("Enter")
        expect_objects(page, "object 1tracked", "object 2")
        controls = re.findall(
            r"- (?:button|radio|checkbox|slider|textbox|application)(.*)",
            page.locator("body").aria_snapshot(),
        )
        assert len(controls) > 15 and all(re.match(r' "\w', name) for name in controls)


def test_on_a_phone(phone, still):
    session = phone.context.new_cdp_session(phone)

    def touch(*steps):
        """Each step has the screen's points of all fingers."""
        for kind, points in zip(["Start", *["Move"] * len(steps)], steps, strict=False):
            fingers = [{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(points)]
            session.send(
                "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers}
            )
            phone.wait_for_timeout(30)
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        phone.wait_for_timeout(600)

    with showing(phone, "segment", still, "--loop"):
        x, y = at(phone, *ON_RED)
        touch([(x, y)], [(x + 7, y)])  # a tap that slips
        expect_objects(phone, "object 1tracked")
        choose(phone, "Inspect")
        touch([at(phone, *ON_YELLOW)])
        expect(phone.locator(".inspection")).to_contain_text(re.compile(r"region \d+ · \d+ px"))
        choose(phone, "Box")
        touch(*([at(phone, 126 + 38 * n / 4, 46 + 12 * n)] for n in range(5)))
        expect_objects(phone, "object 1", "object 2tracked")

        targets = phone.locator("button, label, summary").filter(visible=True).all()
        assert (
            min(target.bounding_box()[side] for target in targets for side in ("width", "height"))
            >= 44
        )
        assert phone.locator(".tags .object").first.bounding_box()["height"] >= 16
        assert phone.evaluate("document.documentElement.scrollWidth") <= 390

        choose(phone, "Pick")
        phone.get_by_text("Key", exact=True).tap()  # so that the page is long
        phone.evaluate("scrollTo(0, 0)")
        x, y = at(phone, 100, 100)
        touch(*([(x, y - 15 * n)] for n in range(6)))
        assert phone.evaluate("scrollY") > 20
        choose(phone, "Box")
        x, y = at(phone, 100, 60)
        touch(*([(x - 20 - 12 * n, y), (x + 20 + 12 * n, y + 5)] for n in range(8)))
        assert phone.evaluate("visualViewport.scale") > 1.2
        expect_objects(phone, "object 1", "object 2")
        expect(phone.locator(".error")).to_be_empty()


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
        assert first(frames, lambda frame: frame["index"] > began + 30)["layers"][0]["rows"]


def test_superpixels_show_between_the_keyframes_of_a_still_scene(still):
    with viewing("segment", still, "--loop") as (_, port, _):
        frames = iter(lambda: newest_frame(port, "superpixels"), None)
        first(frames, lambda frame: frame["index"] > 60 and len(frame["layers"]) == 2)
        kinds = []
        for _ in range(12):
            time.sleep(0.1)
            kinds.append(next(frames)["layers"][-1]["kind"])
    # Keyframes alone would give one a second. On a busy machine, a layer may miss its picture.
    assert kinds.count("superpixel") >= 8


def test_nothing_is_copied_for_the_view_while_nobody_watches(still):
    with viewing("segment", still, "--loop") as (_, port, _):
        newest_frame(port)
        time.sleep(4)
        kept = newest_frame(port)  # the last that was copied, before this request renewed the watch
        assert kept["age_ms"] > 1500
