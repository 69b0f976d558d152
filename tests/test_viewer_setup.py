"""Drawing lines, zones, the ignore mask and the ground patch, and keeping them."""

import json
import re
import shlex
import tomllib

import cv2
import numpy as np
import pytest
from helpers import cli, first, node_process, read_jsonl, write_video
from passers import LINE, graph_for, scene
from playwright.sync_api import expect
from viewing import choose, click, drag, fetch, newest_frame, press, showing, until, viewing
from world import Camera, Solid, World

from streamseg.viewer.saving import saved


def download(page, folder):
    page.get_by_text("Keep this setup").click()
    with page.expect_download() as file:
        page.get_by_text("Download the graph file").click()
    file.value.save_as(path := folder / file.value.suggested_filename)
    return tomllib.loads(path.read_text())["nodes"], page.locator(".command").inner_text()


def test_what_is_drawn_counts_at_once_outlives_a_crash_and_runs_from_its_file(page, tmp_path):
    places = [-30] * 45 + list(range(-24, 204, 4))
    video = write_video(tmp_path / "v.mp4", scene(places * 12))
    with showing(page, "watch", video, "--loop", "--line=old=100,0,100,30") as (run, port):
        counts = page.locator(".counts")
        choose(page, "Line")
        page.get_by_role("textbox", name="name").fill("<b>door")
        drag(page, (60, 2), (60, 117))
        expect(counts).to_contain_text(re.compile(r"<b>door: [1-9] right, 0 left"))
        choose(page, "Zone")
        for corner in ((110, 10), (160, 10), (160, 110), (110, 110)):
            click(page, *corner)
        press(page, "Finish")
        expect(counts).to_contain_text(re.compile(r"zone 1: 0 inside, [1-9] entered"))
        expect(counts).to_contain_text(re.compile(r"<b>door: [2-9] right"))  # it was not reset
        expect(page.locator(".events")).to_contain_text(re.compile(r"object \d+ exited zone 1"))
        press(page, "delete line: old")
        expect(counts).not_to_contain_text("old")
        choose(page, "Line")
        drag(page, (0, 10), (0, 100))
        expect(page.locator(".error")).to_contain_text("along the frame's edge")
        choose(page, "Ignore")
        drag(page, (0, 0), (40, 20))
        expect(page.locator(".setup li")).to_have_count(3)

        for node in ("events", "source"):
            index = newest_frame(port)["index"]
            node_process(run.pid, node).kill()
            until(page, lambda: newest_frame(port)["index"] > index + 30)  # noqa: B023
        frame = newest_frame(port)
        assert [each["name"] for each in frame["counts"]["figures"]] == ["zone 1", "<b>door"]
        assert frame["layers"][0]["kind"] == "ignored" and not page.locator("b").count()
        nodes, command = download(page, tmp_path)
    assert nodes["events"]["lines"] == {"<b>door": [60, 2, 60, 117]}
    once = (
        "--set=source.loop=false",
        "--set=viewer.address=0",
        "--max-frames=130",
        "--jsonl=o.jsonl",
    )
    assert cli(*shlex.split(command)[1:], *once, cwd=tmp_path).returncode == 0
    last = read_jsonl(tmp_path / "o.jsonl")[-1]["counts"]
    assert last["lines"]["<b>door"]["crossed"]["right"] == last["zones"]["zone 1"]["entered"] == 1


def test_a_robots_scan_follows_the_mask_and_the_patch(page, tmp_path):
    def ahead(port):
        scan = first(iter(lambda: newest_frame(port)["scan"], 0), bool)  # a stale frame has none
        return scan["ranges"][round(-scan["angle_min"] / scan["angle_increment"])]

    camera = Camera()
    image = World(1, [Solid(2.15, 0, 0.3, 0.6, 0.5)]).render(camera).image
    video = write_video(tmp_path / "v.mp4", [image] * 300)
    (lens := tmp_path / "lens.yaml").write_text(camera.calibration())
    ranging = {"calibration": lens, "height": camera.height, "pitch": camera.pitch}
    options = [f"--set=ranging.{key}={value}" for key, value in ranging.items()]
    with showing(page, "run", "free_space", f"--set=source.uri={video}", "--loop", *options) as (
        _,
        port,
    ):
        scan = page.get_by_role("img", name="The scan from above")
        expect(scan).to_have_accessible_name(re.compile(r"obstacle is at (1\.9|2\.0)\d m"))
        expect(page.get_by_role("radio")).to_have_count(3)
        choose(page, "Ignore")
        drag(page, (220, 60), (430, 260), size=camera.size)
        until(page, lambda: ahead(port) is None)
        press(page, "delete ignored area 1")
        until(page, lambda: ahead(port) == pytest.approx(2, abs=0.06))
        choose(page, "Ground patch")
        drag(page, (300, 130), (345, 180), size=camera.size)  # on the box, so the floor is none
        expect(scan).to_have_accessible_name(re.compile(r"obstacle is at 0\."))
        expect(page.locator(".file")).to_contain_text("0.469")
        patch = download(page, tmp_path)[0]["free_space"]["patch"]
    assert patch == pytest.approx([300 / 640, 130 / 480, 45 / 640, 50 / 480], abs=0.005)


def test_ignored_areas_add_to_the_mask_image(tmp_path, video):
    mask = np.zeros((120, 200), np.uint8)
    mask[:20] = 255
    cv2.imwrite(tmp_path / "mask.png", mask)
    areas = "ignore = 'mask.png'\nignore_areas = [[[0, 0.5], [0.5, 0.5], [0.5, 1], [0, 1]]]"
    (tmp_path / "g.toml").write_text(f"extends = 'default'\n[nodes.source]\n{areas}")
    options = f"--set=source.uri={video}", "--labels=labels", "--granularity=0.2"
    assert cli("run", "g.toml", *options, cwd=tmp_path).returncode == 0
    mask[60:, :101] = 255
    labels = cv2.imread(tmp_path / "labels/00003.png", cv2.IMREAD_UNCHANGED)
    assert np.array_equal(labels == 0, mask > 0)
    assert "--granularity needs regions" in cli("watch", video, "--granularity=1").stderr


def test_names_stay_text(page, tmp_path):
    video = write_video(tmp_path / "v.mp4", scene([10] * 30 + [120] * 900))
    with showing(page, "run", graph_for(video, tmp_path), "--loop"):
        legends = [f"{LINE}: 1 right, 0 left", "bay\\x00\\n1: 1 inside"]
        expect(page.locator(".counts li")).to_contain_text(legends)
        expect(page.locator(".objects li")).to_contain_text("moving")
        assert LINE in download(page, tmp_path)[0]["events"]["lines"]
        assert page.locator("b").count() == 0


@pytest.mark.parametrize(
    "table",
    [
        {"uri": "rtsp://admin:SECRET@camera/stream"},
        {"uri": "rtsp://camera/user=admin_password=SECRET_channel=1"},
        {"uri": "http://camera/snap.jpg?auth=SECRET"},
        {"uri": "admin:SECRET@camera/stream"},
        {"mqtt": "mqtts://me:SECRET@broker"},
        {"api_key": "SECRET"},
        {"password": 7353},
        {"hooks": [{"token": "SECRET"}]},
        {"login": {"user": "me", "pass": "SECRET"}},
    ],
)
def test_no_password_is_offered(table):
    kept = {"password_env": "MINE", "lines": {"secret door": "1,2,3,4"}, "keyframes": 4}
    file = saved({"node": table | kept})
    assert not re.search("SECRET|7353", json.dumps(file))
    assert tomllib.loads(file["text"])["nodes"] == {"node": kept}
    assert f"--set node.{next(iter(table))}=" in file["command"].replace("'", "")


def test_no_answer_holds_the_cameras_password():
    with viewing("watch", "rtsp://admin:SECRET@127.0.0.1:1/SECRET") as (_, port, _):
        answers = [fetch(port, path) for path in ("/status", "/graph")]
    assert all(status == 200 and b"SECRET" not in body for status, body in answers)
