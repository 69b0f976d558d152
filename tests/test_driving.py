"""The measures of tools/driving.py, and a robot that steers by the scan over real ROS topics."""

import driving
import msgspec
import numpy as np
import pytest
from test_ranging import measure
from world import Pose, Solid, World


def test_a_true_mask_has_every_range_within_3_percent_and_a_blind_scan_has_not():
    world, pose = World(2), Pose(0.3, 0.1, 0.1)
    scan, _ = measure(driving.CAMERA, world.render(driving.CAMERA, pose).floor)
    errors = driving.range_errors(world, pose, scan)
    assert all(len(each) and np.abs(each).max() <= 0.03 for each in errors.values())
    blind = msgspec.structs.replace(scan, ranges=[np.inf] * len(scan.ranges))
    errors = driving.range_errors(world, pose, blind)
    assert errors["poles"].min() > 0.03 and not errors["open floor"].any()


@pytest.mark.ros
def test_a_robot_steers_round_a_pole_to_its_goal():
    world = World(1, [Solid(1.6, 0, 0.05, 0.05, 1.2, is_round=True)])
    world.goal = (2.8, 0.0)
    assert driving.drive(world).outcome == "goal"
