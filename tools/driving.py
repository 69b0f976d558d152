"""Ranges, a simulated robot and the scan's delay, in rendered rooms.

python tools/driving.py ranges|robot|rate [--runs N] prints a table as JSON.
"""

import json
import math
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import ros_network
import typer
from common import Figures, to_and_fro
from pilot import RADIUS, SPEED, Pilot
from world import Camera, Pose, World

from streamseg import StreamsegError
from streamseg.api.session import Session
from streamseg.base.metres import Scan
from streamseg.runtime.graph_file import load_shipped

CAMERA = Camera()
MOUNT = {"ranging.height": CAMERA.height, "ranging.pitch": CAMERA.pitch}
STEP = 0.1  # simulated seconds between frames
LONGEST_RUN = 60.0
AT_GOAL = 0.3  # metres
FURTHEST = 5.0  # of the ranges that are scored
WIDEST = math.radians(33)  # the beams that stay in view for that far
Part = Literal["ranges", "robot", "rate"]


class Run(NamedTuple):
    outcome: Literal["goal", "collision", "stuck"]
    clearance: float  # the least gap between the robot and anything, in metres
    seconds: float


def approach(world: World, count: int, step: float) -> tuple[list[Pose], list[np.ndarray]]:
    """Straight ahead from the start, which is clear for 1.3 m."""
    poses = [Pose(SPEED * step * n) for n in range(count)]
    return poses, [world.render(CAMERA, pose).image for pose in poses]


def range_errors(world: World, pose: Pose, scan: Scan) -> dict[str, np.ndarray]:
    """Each beam's relative error, by what it meets; NaN where the scan says unknown.

    The truth is the nearest point in the beam's width. Its sides are known to a pixel, so whatever
    lies between the truths of a beam that much narrower and of one that much wider has no error.
    """
    angles, ranges = np.array(scan.angles), np.array(scan.ranges)
    angles, ranges = angles[np.abs(angles) <= WIDEST], ranges[np.abs(angles) <= WIDEST]
    half, pixel = scan.angle_increment / 2, 1 / CAMERA.k[0]

    def nearest(half: float, poles_only: bool = False) -> np.ndarray:
        rays = np.add.outer(angles, np.linspace(-half, half, 9))
        solids = [solid for solid in world.solids if solid.is_round or not poles_only]
        return world.ranges(pose, rays.ravel(), solids).reshape(rays.shape).min(axis=1)

    least, most = np.minimum(nearest(half + pixel), FURTHEST), nearest(half - pixel)
    is_open, is_pole = most > FURTHEST, nearest(half - pixel, poles_only=True) == most
    ranges = np.where(is_open, np.minimum(ranges, FURTHEST), np.minimum(ranges, scan.range_max))
    errors = ranges / np.clip(ranges, np.minimum(least, most), most) - 1
    kinds = {"boxes": ~is_open & ~is_pole, "poles": ~is_open & is_pole, "open floor": is_open}
    return {kind: errors[beams] for kind, beams in kinds.items()}


def ranges(runs: int) -> Figures:
    """Every frame of a second's drive into each room."""
    found = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        (lens := Path(folder, "lens.yaml")).write_text(CAMERA.calibration())
        settings = MOUNT | {"ranging.calibration": lens, "source.fps": 1 / STEP}
        for world in map(World, range(runs)):
            poses, images = approach(world, 10, STEP)
            results = Session(load_shipped("free_space"), images, {}, settings, False).results()
            for pose, result in zip(poses, results, strict=True):
                assert result.scan
                for kind, errors in range_errors(world, pose, result.scan).items():
                    found[kind].append(errors)
    return {
        kind: {
            "beams": len(errors),
            "within 3%": float(np.mean(np.abs(errors) <= 0.03)),
            "too far": float(np.mean(errors > 0.03)),
            "too near": float(np.mean(errors < -0.03)),
            "unknown": float(np.mean(np.isnan(errors))),
            "median error %": float(100 * np.nanmedian(np.abs(errors))),
        }
        for kind, each in found.items()
        if len(errors := np.concatenate(each))
    }


def drive(world: World) -> Run:
    """In lock-step: the world waits for each frame's scan, so the machine's speed plays no part."""
    from ros_rig import rig

    pilot, pose, clearance = Pilot(world.goal), Pose(), math.inf
    with rig(CAMERA, MOUNT) as robot:
        for seconds in np.arange(0, LONGEST_RUN, STEP).tolist():
            scan = robot.scan_of(world.render(CAMERA, pose).image, STEP)
            speed, turn = pilot.steer(scan, pose)
            yaw = pose.yaw + turn * STEP / 2
            x, y = pose.x + speed * STEP * math.cos(yaw), pose.y + speed * STEP * math.sin(yaw)
            pose = Pose(x, y, pose.yaw + turn * STEP)
            clearance = min(clearance, world.clearance(x, y) - RADIUS)
            if clearance <= 0 or math.dist((x, y), world.goal) < AT_GOAL:
                return Run("goal" if clearance > 0 else "collision", clearance, seconds)
    return Run("stuck", clearance, LONGEST_RUN)


def robot(runs: int) -> Figures:
    done = []
    for seed in range(runs):
        done.append(drive(World(seed)))
        print(f"room {seed}: {done[-1]}", file=sys.stderr)
    outcomes = [run.outcome for run in done]
    return {
        "default": {
            "runs": runs,
            "goals reached": outcomes.count("goal"),
            "collisions": outcomes.count("collision"),
            "least clearance m": max(0, min(run.clearance for run in done)),
            "median seconds": float(np.median([run.seconds for run in done])),
        }
    }


def rate(seconds: int) -> Figures:
    """From just before a frame is published until its scan is received."""
    from ros_rig import rig

    _, images = approach(World(0), 40, 1 / 30)
    warm_up, sent = 90, []
    with rig(CAMERA, MOUNT) as robot:
        robot.scan_of(images[0], STEP)
        began = time.monotonic()
        for n, image in enumerate(to_and_fro(images, warm_up + 30 * seconds)):
            robot.spin_until(began + n / 30)
            sent.append((time.monotonic(), robot.publish(image, time.time_ns())))
        robot.spin_until(time.monotonic() + 0.5)
        scans = robot.scans
    delays = [1000 * (scans[stamp][0] - at) for at, stamp in sent[warm_up:] if stamp in scans]
    median, p95 = np.percentile(delays, (50, 95)).tolist()
    figures = {"scans/s": len(delays) / seconds, "median ms": median, "p95 ms": p95}
    return {"640x480 at 30 Hz": figures}


def measure(part: Part, runs: int = 20) -> Figures:
    """`runs` is the number of rooms, or of seconds for the rate."""
    if part == "ranges" or ros_network.is_inside():
        return {"ranges": ranges, "robot": robot, "rate": rate}[part](runs)
    if ros_network.why_not():
        raise StreamsegError(ros_network.why_not())
    command = ros_network.isolated(sys.executable, __file__, part, f"--runs={runs}")
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main(part: Part, runs: int = 20) -> None:
    print(json.dumps(measure(part, runs), indent=1))


if __name__ == "__main__":
    typer.run(main)
