"""The tools that measure quality and keep its figures, on a tiny data folder."""

import shutil

import compare
import crowds
import cv2
import night
import numpy as np
import pytest
import quality
import report
import tables
import tracking
import watching
from helpers import moving_scene, write_video
from passers import scene
from scoring import with_held_out

from streamseg import StreamsegError


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    for kind in (
        "scenes/",
        "stills/",
        "bsds/",
        "objects/davis-",
        "objects/segtrack-",
        "crowds/mots-",
    ):
        for step in (2, 4):
            still, objects = kind in ("stills/", "bsds/"), kind.startswith(("objects", "crowds"))
            images, truths = zip(
                *moving_scene(1 if still else 36 if "crowds" in kind else 4, step), strict=True
            )
            (folder := root / f"{kind}{step}" / ("masks" if objects else "labels")).mkdir(
                parents=True
            )
            write_video(folder.parent / "video.mp4", images)
            cv2.imwrite(folder.parent / "frame.jpg", images[0])
            for index, truth in enumerate(truths):
                cv2.imwrite(folder / f"{index:05d}.png", np.uint8(truth == 3) if objects else truth)
    add_watched(root)
    return root


def add_watched(root):
    """One box passes in each video."""
    places = [-30] * 20 + list(range(-24, 204, 4))
    frames, scored = scene(places), [n for n, x in enumerate(places) if 60 < x < 170]
    for case in ("movers/a", "movers/b", "crowds/pets09"):
        (root / case / "masks").mkdir(parents=True)
        write_video(root / case / "video.mp4", frames)
        for index in scored:
            mask = np.uint8((frames[index] != frames[0]).any(axis=2))
            cv2.imwrite(root / case / f"masks/{index:05d}.png", mask)
    rows = [f"{n},7,{x},45,24,30\n" for n, x in enumerate(places) if 0 <= x <= 176]
    (root / "crowds/pets09/boxes.csv").write_text("".join(["frame,id,x,y,width,height\n", *rows]))
    (root / "clips").mkdir()
    for name, images in (("people", frames), ("cars", map(cv2.transpose, frames))):
        images = [cv2.resize(image, (768, 432)) for image in images]
        write_video(root / f"clips/surveillance-{name}.mp4", images)


@pytest.fixture
def pages(tmp_path, monkeypatch):
    """Copies of the pages to write to, and no worker processes to wait for."""
    for name in ("PAGE", "README"):
        monkeypatch.setattr(tables, name, tmp_path / shutil.copy(getattr(tables, name), tmp_path))
    for tool in (crowds, night, quality, tracking, watching):
        monkeypatch.setattr(tool, "in_parallel", lambda score, cases: list(map(score, cases)))


def test_the_readmes_figures_are_the_benchmarks():
    assert tables.headlines() in tables.README.read_text(), "run tools/report.py . --part readme"


def test_the_held_out_half_is_every_second_case():
    assert with_held_out("J", [0, 1, 0, 0.5]) == {"J": 0.375, "J, held out": 0.75}


@pytest.mark.parametrize(
    ("part", "row", "column"),
    [
        ("region quality", "default", "BSDS BPR F, held out"),
        ("object quality", "default", "J, held out"),
        ("sweep", "default", "VPR ODS"),
        ("late detector", "boxes", "IDF1"),
        ("strays", "default", "held, mots-2"),
        ("calibration", "default, DAVIS", "0.9 to 1"),
        ("night", "default, grey", "J"),
        ("movers", "default", "F, held out"),
        ("things", "default", "IDF1"),
    ],
)
def test_one_row_is_remeasured_and_then_guarded(data, pages, capsys, part, row, column):
    before = tables.read(part)
    report.main(data, [part], [row])
    after = tables.read(part)
    assert after[row][column] > 0.7 and after == before | {row: after[row]}
    assert tables.headlines() in tables.README.read_text()
    tables.write(part, {row: after[row] | {column: 1}})
    compare.main(data, [part], [row], tolerance=1.001 - after[row][column])
    with pytest.raises(StreamsegError, match="worse"):
        compare.main(data, [part], [row], tolerance=0.999 - after[row][column])
    assert "was 1, WORSE" in capsys.readouterr().out


@pytest.mark.parametrize("row", [*watching.CHANGES, watching.EMPTY])
def test_things_and_crossings_are_counted(data, pages, monkeypatch, row):
    monkeypatch.setattr(watching, "EMPTY_SECONDS", 3)
    report.main(data, ["counts"], [row])
    counts = list(tables.read("counts")[row].values())
    assert counts == ([0] if row == watching.EMPTY else [1, 1, 1, 1])


@pytest.mark.parametrize(
    ("column", "committed", "worse", "fine"),
    [
        ("J", 0.8, 0.78, 0.795),
        ("flicker, held out", 0.02, 0.04, 0),
        ("girl", 1000, 1200, 1050),
        ("cars, ids", 5, 2, 4),
        ("ids", 0, 1, 0),
    ],
)
def test_which_way_is_worse(column, committed, worse, fine):
    assert compare.is_worse(column, worse, committed, 0.01)
    assert not compare.is_worse(column, fine, committed, 0.01)


@pytest.mark.parametrize("tool", [compare, report])
@pytest.mark.parametrize(
    ("part", "row", "cause"),
    [("live", "default", "'live'"), ("sweep", "best", "no row"), ("sweep", "default", "no scenes")],
)
def test_wrong_names_and_missing_data_are_refused(tmp_path, pages, tool, part, row, cause):
    with pytest.raises(StreamsegError, match=cause):
        tool.main(tmp_path, [part], [row])
