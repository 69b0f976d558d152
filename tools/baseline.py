"""The quality baseline that the tests hold: scores on generated scenes. Run this to rewrite it."""

import json
import statistics
from functools import cache, reduce
from pathlib import Path

import cv2
import numpy as np
from scoring import Settings, score_regions, score_tracking
from skimage import data

import streamseg
from streamseg.evaluation.boundaries import boundary_tally
from streamseg.evaluation.volumes import Tally

FILE = Path(__file__).resolve().parent.parent / "tests/data/baseline.json"
ROWS = ("default, colour", "default, grey", "learned, colour", "learned, grey")
# How much worse a score may be. Rounding differs between CPUs and library versions, and one merge
# that goes the other way moves a mean of eight. Flipping the lowest bit of 2% of the pixels moves
# the default's scores by less than this.
TOLERANCES = {
    "VPR F": 0.03,
    "flicker": 0.015,
    "BPR F": 0.05,
    "J": 0.04,
    "J, box": 0.05,
    "J, point": 0.05,
}
SCENES, FRAMES, WIDTH, HEIGHT = 8, 12, 256, 144
GROUND, OBJECT = 5, 8  # true labels; the object is the thing that is followed
PHOTOGRAPHS = ("grass", "gravel", "brick", "moon", "chelsea", "coffee", "immunohistochemistry")


@cache
def _photograph(name: str) -> np.ndarray:
    image = np.atleast_3d(
        cv2.resize(getattr(data, name)(), (400, 400), interpolation=cv2.INTER_AREA)
    )
    return (image - image.mean(axis=(0, 1))) / image.std() * np.ones(3)


def _surface(rng: np.random.Generator, colour: np.ndarray) -> np.ndarray:
    """A photograph's detail on a plain colour."""
    detail = _photograph(PHOTOGRAPHS[rng.integers(len(PHOTOGRAPHS))])
    return (colour + rng.uniform(7, 14) * detail).astype(np.float32)


@cache
def scene(seed: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Noisy, compressed frames of a pan, and their true labels.

    Two things turn and bend before six surfaces of similar colours, and pass behind a post. In
    every second scene the followed one looks nearly as the ground does.
    """
    rng = np.random.default_rng(seed)
    colours = rng.uniform(90, 160) + rng.uniform(-25, 25, (9, 1)) + rng.uniform(-14, 14, (9, 3))
    surfaces = [_surface(rng, colour) for colour in colours]
    if seed % 2:
        surfaces[OBJECT - 1] = surfaces[GROUND - 1][::-1] + np.float32(rng.choice([-7, 7], 3))
    pan, speed, phase = rng.uniform(-5, 5), rng.uniform(8, 12), rng.uniform(0, 6)
    y, x = np.indices((HEIGHT, WIDTH), np.float32)
    images, truths = [], []
    for time in range(FRAMES):
        far = x + pan * time
        layers = [(far, y, far + y / 3 > edge) for edge in (-99, 70, 140, 210)]
        layers.append((far, y, y > 62 + 12 * np.sin(far / 40 + phase)))
        layers.append((far, y, (abs(far - 190) < 30) & (abs(y - 70) < 25)))
        for left, top, radius in ((230 - 16 * time, 35, 20), (52 + speed * time, 92, 36)):
            place = (x - left + 1j * (y - top - 8 * np.sin(time / 2))) * np.exp(0.04j * time)
            outline = radius * (1 + 0.25 * np.sin(3 * np.angle(place) + phase + time / 4))
            layers.append((place.real, place.imag, abs(place) < outline))
        layers.append((x + 2 * time, y, abs(x + 2 * time - 150) < 4))
        image, truth = np.zeros((HEIGHT, WIDTH, 3)), np.zeros((HEIGHT, WIDTH), np.uint8)
        for label, (surface, (u, v, shown)) in enumerate(zip(surfaces, layers, strict=True), 1):
            pixels = cv2.remap(surface, np.float32(u + 70), np.float32(v + 120), cv2.INTER_LINEAR)
            image[shown], truth[shown] = pixels[shown], label
        noisy = cv2.GaussianBlur(image, (0, 0), 0.6) + rng.normal(0, 4, image.shape)
        jpeg = cv2.imencode(".jpg", np.uint8(noisy.clip(0, 255)), [cv2.IMWRITE_JPEG_QUALITY, 60])[1]
        images.append(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
        truths.append(truth)
    return images, truths


def _scenes(row: str) -> list[tuple[list[np.ndarray], list[np.ndarray]]]:
    code = cv2.COLOR_BGR2GRAY if row.endswith("grey") else cv2.COLOR_BGRA2BGR
    return [
        ([cv2.cvtColor(image, code) for image in images], truths)
        for images, truths in map(scene, range(SCENES))
    ]


def regions(row: str, settings: Settings) -> dict[str, float]:
    scores, boundaries = [], []
    for images, truths in _scenes(row):
        results = list(streamseg.segment(images, row.split(",")[0], False, settings=settings))
        scores.append(score_regions(results, truths))
        boundaries += [boundary_tally(results[n].labels, [truths[n]]) for n in (FRAMES // 2, -1)]
    return {
        "VPR F": statistics.mean(each.vpr.f for each in scores),
        "flicker": statistics.mean(each.flicker or 0 for each in scores),
        "BPR F": reduce(Tally.plus, boundaries).f,
    }


def objects(row: str, settings: Settings) -> dict[str, float]:
    preset = row.split(",")[0]
    videos = [
        (images, [(t == OBJECT).view("u1") for t in truths]) for images, truths in _scenes(row)
    ]
    return {
        title: statistics.mean(score_tracking(*v, preset, start, settings)["j"] for v in videos)
        for title, start in (("J", "mask"), ("J, box", "box"), ("J, point", "point"))
    }


def regressions(row: str, scores: dict[str, float]) -> dict[str, str]:
    """The scores that are worse than the committed ones by more than their tolerance."""
    committed = json.loads(FILE.read_text())[row]
    return {
        title: f"{score:.3f}, was {committed[title]:.3f}"
        for title, score in scores.items()
        if not (committed[title] - score) * (-1 if title == "flicker" else 1) <= TOLERANCES[title]
    }


if __name__ == "__main__":
    figures = {
        row: {
            title: round(score, 3) for title, score in (regions(row, {}) | objects(row, {})).items()
        }
        for row in ROWS
    }
    FILE.write_text(json.dumps(figures, indent=2) + "\n")
