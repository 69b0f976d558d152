"""Metres from true masks of rendered rooms, whose projection shares no code with ours."""

import math
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from world import Camera, Pose, Solid, World

from streamseg.base.metres import BLOCKED, FREE, UNKNOWN, Intrinsics
from streamseg.base.results import ObjectStatus, Region
from streamseg.ground.camera import GroundCamera, Mount
from streamseg.ground.footing import Footing
from streamseg.ground.lens import Lens
from streamseg.ground.scanner import Scanner
from streamseg.vision import runs

LENSES = [
    {},
    {"d": (0.0,) * 5},
    {"d": (0.4, -0.05, 0.001, 0.002, 0.01, 0.7, 0.02, 0.005), "model": "rational_polynomial"},
    {"d": (-0.03, 0.01, -0.002, 0.0), "model": "equidistant"},
]
BOX, POLE = Solid(2.25, 0.7, 0.5, 0.6, 0.3), Solid(4.0, -1.0, 0.03, 0.03, 1.5, is_round=True)
room = cache(World)


def model_of(camera, rotate=0):
    lens = Lens(Intrinsics(*camera.size, camera.k, camera.model, camera.d), "the lens")
    return GroundCamera(lens, Mount(camera.height, camera.pitch, camera.roll, rotate))


def measure(camera, ground, ignored=None, rotate=0):
    ignored = None if ignored is None else runs.encode(ignored)
    scanner = Scanner(model_of(camera, rotate), ignored, 6.0, math.radians(0.5), 0.05)
    return scanner.measure(runs.encode(ground))


def range_at(scan, x, y):
    return scan.ranges[round((math.atan2(y, x) - scan.angle_min) / scan.angle_increment)]


def cell_at(grid, x, y):
    column, row = (np.array([x, y]) - grid.origin) // grid.resolution
    return grid.cells[int(row), int(column)]


@pytest.fixture(scope="module")
def view():
    return World(0, [BOX, POLE]).render(Camera())


@pytest.fixture
def ground(view):
    return np.where(view.floor, FREE, BLOCKED)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2),
    lens=st.sampled_from(LENSES),
    height=st.floats(0.4, 1.6),
    pitch=st.floats(0, 45),
    roll=st.floats(-8, 8),
    yaw=st.floats(-1, 1),
)
def test_ranges_and_cells_agree_with_the_room(seed, lens, height, pitch, roll, yaw):
    world, pose = room(seed), Pose(0, 0, yaw)
    camera = Camera(height=height, pitch=pitch, roll=roll, **lens)
    scan, grid = measure(camera, world.render(camera, pose).floor)
    spread = np.linspace(-0.7, 0.7, 15) * scan.angle_increment  # a beam, and a pixel more
    truths = world.ranges(pose, np.add.outer(scan.angles, spread).ravel()).reshape(-1, 15)
    ranges = np.array(scan.ranges)
    hit = np.isfinite(ranges)
    assert (scan.range_min <= ranges[hit]).all() and (ranges[hit] < scan.range_max).all()
    hit[scan.too_close] = False
    assert (ranges[hit] > 0.97 * truths[hit].min(axis=1)).all()
    assert (ranges[hit] < 1.03 * truths[hit, 7]).all()
    assert (truths[ranges == np.inf, 7] > 0.97 * scan.range_max).all()
    assert not np.isnan(ranges[np.abs(scan.angles) < 0.4]).any()
    rows, columns = np.nonzero(grid.cells == FREE)
    x, y = (np.array([columns, rows]) + 0.5) * grid.resolution + np.array(grid.origin)[:, None]
    assert len(x) > 100 and (np.hypot(x, y) < 1.03 * world.ranges(pose, np.arctan2(y, x))).all()


def test_left_is_positive_and_the_grid_has_three_states(ground):
    scan, grid = measure(Camera(), ground)
    assert range_at(scan, 2, 0.7) == pytest.approx(math.hypot(2, 0.7), rel=0.01)
    assert range_at(scan, 2, -0.7) == math.inf and not scan.too_close
    assert BLOCKED in (cell_at(grid, 1.98, 0.7), cell_at(grid, 2.02, 0.7))
    assert cell_at(grid, 1.8, 0.7) == cell_at(grid, 5, 0) == FREE
    behind, blind, aside, far = (5.3, 1.8), (0.3, 0), (1, 2.5), (5.9, -2.5)
    assert {cell_at(grid, *place) for place in (behind, blind, aside, far)} == {UNKNOWN}


def test_a_thin_pole_never_falls_between_beams_or_cells():
    world, camera = World(0, [POLE]), Camera()
    scanner = Scanner(model_of(camera), None, 4.5, math.radians(2), 0.2)
    for yaw in np.linspace(0, 0.035, 8):
        scan, grid = scanner.measure(runs.encode(world.render(camera, Pose(yaw=yaw)).floor))
        assert np.nanmin(scan.ranges) == pytest.approx(math.hypot(4, 1), rel=0.02)
        assert (grid.cells == BLOCKED).any()


def test_a_beam_is_not_free_across_what_is_unknown(ground):
    ground[250:270, 380:460] = UNKNOWN
    scan, grid = measure(Camera(), ground)
    assert math.isnan(range_at(scan, 1.4, -0.33)) and range_at(scan, 1, 0) == math.inf
    assert [cell_at(grid, x, -0.235 * x) for x in (1, 1.4, 3)] == [FREE, UNKNOWN, UNKNOWN]
    scan, grid = measure(Camera(), np.full_like(ground, UNKNOWN))
    assert np.isnan(scan.ranges).all() and (grid.cells == UNKNOWN).all()


def test_an_obstacle_with_a_dark_foot_begins_at_the_darkness(view, ground):
    box = view.hits == 0
    ground[box & ~np.roll(box, -6, axis=0)] = UNKNOWN
    assert range_at(measure(Camera(), ground)[0], 2, 0.7) == pytest.approx(2.12, rel=0.01)


def test_an_obstacle_at_the_bottom_of_the_view_is_reported_where_a_costmap_keeps_it():
    scan, _ = measure(Camera(), World(0, [Solid(0.5, 0, 0.3, 0.2, 0.5)]).render(Camera()).floor)
    ahead = round(-scan.angle_min / scan.angle_increment)
    assert ahead in scan.too_close and scan.range_min <= scan.ranges[ahead] < 0.52


def test_the_robots_body_is_a_blind_zone_and_other_ignored_parts_are_unknown(ground):
    ignored = np.zeros(ground.shape, bool)
    ignored[400:] = ignored[200:, 560:] = ignored[200, 350:370] = True
    scan, grid = measure(Camera(), np.where(ignored, UNKNOWN, ground), ignored)
    assert range_at(scan, 1, 0) == math.inf and range_at(scan, 2, 0.7) < 2.2
    assert math.isnan(range_at(scan, 1, -0.7)) and math.isnan(range_at(scan, 1, -0.085))
    assert scan.range_min > 0.65 and cell_at(grid, 0.62, 0) == UNKNOWN


@pytest.mark.parametrize(
    ("camera", "most"),
    [(Camera(height=0.1), 2.6), (Camera(pitch=60), 1.1), (Camera(pitch=90), 0.5)],
)
def test_the_scan_ends_where_the_view_does_or_grows_too_coarse(camera, most):
    scan, _ = measure(camera, np.full((480, 640), FREE))
    assert most / 2 < scan.range_max < most and range_at(scan, 1, 0) == math.inf


def test_a_lens_whose_model_gives_out_before_the_frames_edge_keeps_its_middle():
    camera = Camera(k=(330, 0, 320, 0, 330, 240, 0, 0, 1), d=(-0.35, 0, 0, 0, 0))
    scan, _ = measure(camera, np.full((480, 640), FREE))
    assert scan.range_max == 6 and range_at(scan, 1, 0) == math.inf


@pytest.mark.parametrize("rotate", [90, 180, 270])
def test_a_camera_on_its_side_or_upside_down(rotate):
    # Rolled to the right, it shows the world turned to the left, so its frames are turned right.
    delivered = World(0, [BOX]).render(Camera(roll=rotate)).floor
    scan, _ = measure(Camera(), np.rot90(delivered, -rotate // 90), rotate=rotate)
    assert range_at(scan, 2, 0.7) == pytest.approx(2.12, rel=0.01)
    assert range_at(scan, 2, -0.7) == math.inf
    corner = Camera(roll=rotate, d=(0.0,) * 5).rays(np.array([324.5 + 430, 235 + 433]))[0]
    turned = Rotation.from_quat(scan.camera_orientation).apply(np.ones(3) / math.sqrt(3))
    np.testing.assert_allclose(turned, corner, atol=1e-5)


def placed(footing, labels, time=0.0):
    encoded = runs.encode(labels)
    regions = [
        Region(n, box, area, (x, y), (0, 0), (0, 0, 0), 0)
        for n, (area, box, x, y) in enumerate(runs.measure(encoded, 3))
        if n and area
    ]
    return footing.place(time, encoded, regions, [ObjectStatus(1, "tracked", 1.0)])[0]


def test_a_things_position_and_velocity_on_the_ground():
    world = World(0, [Solid(3, 1, 0.1, 0.1, 0.8, is_round=True)])
    footing, seen = Footing(model_of(Camera()), None), []
    for time in np.arange(8) / 10:
        seen.append(placed(footing, world.render(Camera(), Pose(time, time / 2)).hits == 0, time))
    assert seen[0].ground_position == pytest.approx((2.95, 1), abs=0.05)
    assert seen[0].ground_velocity is None
    assert seen[-1].ground_velocity == pytest.approx((-1, -0.5), abs=0.06)
    assert placed(footing, np.zeros((480, 640)), 0.8).ground_position is None
    assert placed(footing, world.render(Camera()).hits == 0, 0.9).ground_velocity is None


@pytest.mark.parametrize(
    "where",
    [
        np.s_[400:, 300:340],  # these three are cut off by the frame
        np.s_[200:300, :40],
        np.s_[200:300, 600:],
        np.s_[10:60, 300:340],  # above the horizon
        np.s_[50:88, 300:340],  # too far
        np.s_[200:300, 100:140],  # behind another thing
        np.s_[200:300, 400:440],  # behind an ignored part
    ],
)
def test_a_foot_that_cannot_be_measured_has_no_position(where):
    labels, ignored = np.zeros((2, 480, 640), int)
    labels[where], labels[300:350, 90:150], ignored[300:350, 390:450] = 1, 2, 1
    assert placed(Footing(model_of(Camera()), runs.encode(ignored)), labels).ground_position is None
