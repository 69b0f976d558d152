"""Who may use the live view, and what it refuses."""

import contextlib
import json
import os
import re

from viewing import expect_live, fetch, newest_frame, viewing

from streamseg.runtime.graph import Graph
from streamseg.runtime.graph_file import load_shipped
from streamseg.runtime.supervisor import Supervisor
from streamseg.viewer import server


def with_token(token):
    return {"env": os.environ | {"STREAMSEG_VIEW_TOKEN": token}}


def test_other_sites_and_bad_requests_are_refused(still):
    with viewing("segment", still, "--loop") as (_, port, line):
        assert "127.0.0.1" in line and "token" not in line
        frame = newest_frame(port)
        command = "/command?source=source", "POST", '{"command": "granularity", "value": 0.4}'
        as_json = {"Content_Type": "application/json"}
        assert fetch(port, *command, **as_json, Origin=f"http://127.0.0.1:{port}")[0] == 200
        assert fetch(port, *command, **as_json, Origin="http://other.example")[0] == 403
        assert fetch(port, *command, Content_Type="text/plain")[0] == 415
        assert fetch(port, "/status", Host=f"other.example:{port}")[0] == 403
        assert fetch(port, "/status", Sec_Fetch_Site="cross-site")[0] == 403
        assert fetch(port, "/frame?source=nowhere")[0] == 404
        assert fetch(port, "/frame?source=source&after=soon")[0] == 400
        for body in (
            "[",
            '{"command": "granularity", "value": 9}',
            '{"command": "add", "box": [0, 0, 900, 9]}',
            '{"command": "restore", "id": 4}',
            '{"command": "uri", "value": "other.mp4"}',
            '{"command": "ignore_areas", "value": [[[0, 0], [1, 0], [1, 1], [0, 1]]]}',
        ):
            assert fetch(port, *command[:2], body, **as_json)[0] == 400
        pick = frame | {"point": [50, 60], "regions": frame["layers"][0], "objects": None}
        for wrong in (
            {"width": 100_000},
            {"height": 60},
            {"height": 60, "regions": None},
            {"point": [500, 60]},
            {"index": -1, "jpeg": ""},
            {"index": 10**9},
            {"id": 7},
        ):
            body = json.dumps(pick | wrong)
            assert fetch(port, "/pick?source=source", "POST", body, **as_json)[0] == 400, wrong
        assert fetch(port, "/pick?source=source", "POST", json.dumps(pick), **as_json)[0] == 200
        assert fetch(port, *command[:2], " " * (9 << 20), **as_json)[0] == 413


def test_a_token_guards_every_path_and_a_wrong_one_is_told_so(still):
    with viewing("segment", still, "--loop", **with_token("se+s/ame=")) as (_, port, line):
        assert "ame" not in line.replace("streamseg", "")
        for path in ("/", "/status", "/graph", "/page/main.js", "/frame?source=source"):
            assert fetch(port, path) == (401, b"add ?token=... to the address")
        assert fetch(port, "/?token=sesame") == (401, b"that token is wrong")
        for typed in ("se+s/ame=", "se%2Bs%2Fame%3D"):
            assert fetch(port, f"/status?token={typed}", Host="robot.local")[0] == 200
        assert fetch(port, "/status", Authorization="Bearer se+s/ame=")[0] == 200
        assert fetch(port, "/status", Authorization="Basic bWU6eW91")[1].startswith(b"add ?token")


def test_two_viewers_on_one_host_keep_their_tokens(page, still):
    pages = {"one+1": page, "two": page.context.new_page()}
    with contextlib.ExitStack() as runs:
        for token, each in pages.items():
            _, port, _ = runs.enter_context(viewing("watch", still, "--loop", **with_token(token)))
            each.goto(f"http://127.0.0.1:{port}/?token={token}")
        for each in pages.values():
            assert each.reload().ok and "token" not in each.url
            expect_live(each)


def test_any_other_address_gets_a_token_made_up(monkeypatch, caplog):
    monkeypatch.setattr(server, "is_loopback", lambda host: False)  # so the test stays on loopback
    caplog.set_level("INFO")
    board = Supervisor(Graph(load_shipped("default"))).switchboard
    with contextlib.closing(server.Server(board, {}, ("127.0.0.1", 0), None)):
        port, token = re.search(r":(\d+) with \?token=(\S+)", caplog.text).groups()
        assert [fetch(int(port), path)[0] for path in ("/", f"/?token={token}")] == [401, 200]
