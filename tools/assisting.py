"""What the slow models add, and what the tracker saves them. Needs the [models] extra."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from camera import RtspCamera, free_port
from common import SIZES, Figures, encode, footage, in_parallel, to_and_fro
from crowds import CROWDS, with_mean
from latency import listen, pipeline, summary
from scoring import cases, score_tracking, truths, with_held_out
from speed import rate_of
from watching import things

import streamseg
from streamseg.evaluation.identities import IdentityScore, Overlaps

VEHICLES, WIDE = ["car", "truck", "bus"], 30
ONE_THREAD: dict[str, object] = {"assistant.threads": 1}  # two cases run at once


def score_start(case: Path, start: str) -> float:
    masks = list(truths(case / "masks"))
    return score_tracking(case / "video.mp4", masks, "learned", start, ONE_THREAD, assist=True)["j"]


def starts(data: Path, start: str) -> dict[str, float]:
    scores = in_parallel(partial(score_start, start=start), cases(data, "objects/davis-*"))
    return with_held_out("J", scores)


def score_crowd(case: Path) -> float:
    score, settings = IdentityScore(), {**ONE_THREAD, "detector.threads": 1}
    video = case / "video.mp4"
    results = streamseg.watch(
        video, processes=False, detect=True, classes=["person"], assist=True, settings=settings
    )
    for result, truth in zip(results, truths(case / "masks"), strict=True):
        score.add(*Overlaps.of(result.labels, truth)[:3])
    return score.idf1


def crowds(data: Path) -> dict[str, float]:
    videos = cases(data, CROWDS)
    scores = in_parallel(score_crowd, videos)
    return with_mean("IDF1", {case.name: score for case, score in zip(videos, scores, strict=True)})


def dashcam(data: Path) -> dict[str, float]:
    widths = defaultdict(list)
    for result in streamseg.watch(
        data / "clips/dashcam-highway.mp4", detect=True, classes=VEHICLES
    ):
        for region in result.regions.values():
            widths[region.id].append(region.box[2])
    return {"wide ids": sum(statistics.median(each) > WIDE for each in widths.values())}


RUNS: dict[str, Callable[[Path], dict[str, float]]] = {
    "DAVIS, box": partial(starts, start="box"),
    "DAVIS, point": partial(starts, start="point"),
    "PETS": partial(things, detect=True, classes=["person"]),
    "MOTS": crowds,
    "dashcam": dashcam,
}


def every_frame(images: list[np.ndarray], assist: bool) -> float:
    """The peer: frames a second of the models alone, on both cores."""
    from streamseg.models import hub
    from streamseg.models.detector import Detector
    from streamseg.models.outliner import Cue, Outliner
    from streamseg.models.sam import Sam

    detector = Detector(hub.detector_files(hub.DETECTOR), {"person"}, "cpu", 2)
    outliner = Outliner(Sam(hub.outliner_files(hub.OUTLINER), "cpu", 2), has_time=True)

    def run(image: np.ndarray) -> None:
        cues = [Cue(box) for box, *_, is_sure in detector.detect(image) if is_sure]
        outliner.outline(image, cues if assist else [])

    return rate_of(map(run, images))


def speed(data: Path, frames: int = 180) -> Figures:
    """On the crowd at 30 Hz, and on PETS played at that rate."""
    figures = {}
    for name, case, assist in (("PETS", "pets09", False), ("MOTS", "mots-0002", True)):
        images = footage(data / "crowds" / case / "video.mp4", 120 + frames)[120:]
        ours = rate_of(streamseg.watch(images, detect=True, classes=["person"], assist=assist))
        theirs = every_frame(images[:: frames // 6], assist)
        figures[name] = {"frames/s": ours, "models alone": theirs, "x": ours / theirs}
    return figures


def click_delays(still: np.ndarray, point: tuple[int, int], folder: Path) -> tuple[float, float]:
    """To the first mask, and to SAM's. In a still picture nothing else makes the area leap."""
    video = encode([still] * 60, folder / "still.mp4", SIZES["720p"])
    with streamseg.track(video, assist=True, settings={"source.loop": True}) as results:
        for result in results:
            if result.media_time > 20 or result.index > 600:  # by when the model has loaded
                break
        began = time.perf_counter()
        object_id, times, areas = results.add(point=point), [], []
        for result in results:
            if object_id in result.regions:
                times.append(time.perf_counter() - began)
                areas.append(result.regions[object_id].area)
            if time.perf_counter() - began > 5:
                break
    leap = 3 + int(np.abs(np.diff(areas[2:])).argmax())  # the quick start settles in two frames
    return times[0], times[leap]


def live(data: Path, folder: Path, seconds: float = 20.0) -> Figures:
    """The dashcam's moving camera leaves every thing to the cut; PETS's fixed one does not."""
    figures, port = {}, free_port()
    videos = {"driving": "clips/dashcam-highway.mp4", "fixed": "crowds/pets09/video.mp4"}
    for name, path in videos.items():
        images, options = footage(data / path, 200), {"tune": "zerolatency", "g": "32", "crf": "26"}
        video = encode(to_and_fro(images, 398), folder / f"{name}.mp4", SIZES["720p"], **options)
        models = (
            "--detect",
            "--classes=person,car,truck" if name == "driving" else "--classes=person",
            "--assist",
        )
        with (
            RtspCamera(video) as camera,
            pipeline("watch", camera.url, *models, "--publish", port) as run,
        ):
            listen(port, seconds)  # while the models load
            heard = listen(port, seconds)
            count = statistics.mean(len(result.regions) for _, result in heard)
            figures[name] = summary(heard, run) | {"things": round(count, 1)}
    first, sams = click_delays(
        footage(data / "objects/davis-hike/video.mp4", 1)[0], (660, 330), folder
    )
    return figures | {"click": {"first mask s": first, "SAM's mask s": sams}}
