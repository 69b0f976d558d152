"""Scores a folder of label images against a folder of true ones."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from streamseg.base.errors import StreamsegError
from streamseg.evaluation.objects import score_objects
from streamseg.evaluation.scores import RegionScores
from streamseg.sources.images import list_images, read_labels


def score_folders(found: Path, truth: Path, objects: bool | None = None) -> dict[str, Any]:
    """`objects` says which scores are wanted. By default, background in both means objects."""
    if objects is None:
        labels, truths = next(paired_frames(found, truth))
        objects = all(0 in each for each in (labels, *truths.values())) and (
            len(np.unique(labels)) <= max(len(np.unique(each)) for each in truths.values())
        )
    if objects:
        frames_of = paired_frames(found, truth, as_objects=True)
        return score_objects((ours, next(iter(theirs.values()))) for ours, theirs in frames_of)
    scores, frames = RegionScores(), 0
    for labels, truths in paired_frames(found, truth):
        scores.add(labels, truths)
        frames += 1
    report: dict[str, Any] = {"frames": frames, "flicker": scores.flicker}
    for name, tally in (("vpr", scores.vpr), ("bpr", scores.bpr)):
        report[name] = {"precision": tally.precision, "recall": tally.recall, "f": tally.f}
    return report


def describe(report: dict[str, Any]) -> str:
    lines = [f"frames   {report['frames']}"]
    if "j" in report:
        figures = "J        {j:.4f}\nF        {contour_f:.4f}\nwrong    {wrong_pixels:.1f} pixels"
        return "\n".join([*lines, figures.format(**report)])
    for name in ("vpr", "bpr"):
        figures = "F {f:.4f}  precision {precision:.4f}  recall {recall:.4f}".format(**report[name])
        lines.append(f"{name.upper():8} {figures}")
    flicker = report["flicker"]
    return "\n".join([*lines, f"flicker  {'n/a' if flicker is None else f'{flicker:.4f}'}"])


def paired_frames(
    found: Path, truth: Path, as_objects: bool = False
) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
    """Each frame that has ground truth: our labels, and the true ones by annotator."""
    ours = {path.stem: path for path in _label_files(found)}
    theirs = _truth_by_frame(truth, list(ours))
    if missing := [stem for stem in theirs if stem not in ours]:
        raise StreamsegError(
            f"{found} has no labels for {len(missing)} of the frames in {truth}, "
            f"such as {missing[0]}"
        )
    for stem in (stem for stem in ours if stem in theirs):
        labels = read_labels(ours[stem], as_objects)
        truths = {
            annotator: read_labels(path, as_objects) for annotator, path in theirs[stem].items()
        }
        for annotator, true in truths.items():
            if true.shape != labels.shape:
                sizes = ["{1}x{0}".format(*image.shape) for image in (labels, true)]
                raise StreamsegError(
                    f"{ours[stem]} is {sizes[0]}, but {theirs[stem][annotator]} is {sizes[1]}"
                )
        yield labels, truths


def _truth_by_frame(truth: Path, stems: list[str]) -> dict[str, dict[str, Path]]:
    """Annotators are sub-folders or, against a single image of another name, files."""
    folders = [truth]
    if truth.is_dir() and not list_images(truth):
        folders = sorted(path for path in truth.iterdir() if path.is_dir()) or folders
    frames: dict[str, dict[str, Path]] = {}
    for folder in folders:
        for path in _label_files(folder):
            frames.setdefault(path.stem, {})[folder.name] = path
    if len(stems) == 1 and stems[0] not in frames and folders == [truth]:
        return {stems[0]: {stem: paths[truth.name] for stem, paths in frames.items()}}
    return frames


def _label_files(path: Path) -> list[Path]:
    paths = [path] if path.is_file() else list_images(path)
    if not paths:
        raise StreamsegError(f"{path} holds no label images")
    return paths
