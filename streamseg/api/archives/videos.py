"""Finds an archive's videos, and gives each a name of its own."""

import functools
import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from natsort import natsorted

from streamseg.api.archives.outputs import recorded_in
from streamseg.base.errors import StreamsegError
from streamseg.base.text import printable
from streamseg.sources import images
from streamseg.sources.inputs.files import FileInput, ImageInput
from streamseg.sources.inputs.pipes import PipeInput
from streamseg.sources.registry import input_for
from streamseg.sources.settings import SourceSettings

_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".f4v", ".3gp"),
    *(".3g2", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".m2v", ".vob", ".mxf", ".ogv", ".dv"),
    *(".dav", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg", ".y4m", ".ivf", ".nut"),
}
_SYSTEM_FOLDERS = {"$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir", "#recycle"}

log = logging.getLogger(__name__)


class Folder:
    """What a source holds, if it is a folder and not a bag's."""

    def __init__(self, source: str) -> None:
        reader = input_for(SourceSettings(uri=source))
        self.path = reader.path
        self.videos: list[Path] = []
        self.outputs: list[Path] = []  # videos that an archive run wrote
        self.others: list[Path] = []
        self.unreadable: list[Path] = []
        if isinstance(reader, ImageInput) and os.path.isdir(self.path):  # noqa: PTH112
            self._walk()
        stems = {each for path in self.videos for each in (path.stem, path.name)}
        pictures = (p for p in self.others if p.parent == self.path and images.is_image(p))
        self.frames = sum(path.stem not in stems for path in pictures)  # the rest are thumbnails

    @property
    def is_archive(self) -> bool:
        """A cover or a few snapshots among the videos do not make it a folder of images."""
        return 0 < len(self.videos) >= self.frames

    def _walk(self) -> None:
        seen = set()

        def note(error: OSError) -> None:
            self.unreadable.append(Path(error.filename))

        for top, folders, files in os.walk(self.path, onerror=note, followlinks=True):
            if (real := os.path.realpath(top)) in seen:  # a link may lead back up
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(f for f in folders if f[0] != "." and f not in _SYSTEM_FOLDERS)
            ours = recorded_in(Path(top))
            for path in (Path(top, name) for name in files if name[0] != "."):
                if path.suffix.lower() in _SUFFIXES:
                    (self.outputs if path.name in ours else self.videos).append(path)
                elif path.name not in ours:
                    self.others.append(path)


def find_videos(sources: Sequence[str]) -> dict[str, Path]:
    """Absolute paths by name. One that cannot be read is kept, so that it fails in its turn."""
    found: dict[str, tuple[Path, str]] = {}
    outputs_in, outputs = functools.cache(recorded_in), 0
    for source in sources:
        for path, name in _videos_of(source):
            if path.name in outputs_in(path.parent):  # a shell's pattern matches those too
                outputs += 1
            else:
                found.setdefault(os.path.realpath(path), (path, name))
    if not found:
        raise StreamsegError("there are no videos" + " but streamseg's own outputs" * bool(outputs))
    if outputs:
        log.info("left out, as outputs of an earlier run: %d", outputs)
    return _told_apart(found.values())


def _videos_of(source: str) -> Iterator[tuple[Path, str]]:
    reader = input_for(SourceSettings(uri=source))
    if not isinstance(reader, FileInput) or isinstance(reader, PipeInput) or not source:
        raise StreamsegError(f"an archive takes only files and folders, not {source!r}")
    folder, path = Folder(source), _absolute(reader.path)
    if folder.is_archive or (folder.outputs and not folder.frames):
        if suffixes := sorted({each.suffix.lower() or each.name for each in folder.others}):
            kinds = printable(", ".join(suffixes[:8]))
            log.info("left out of %s, as not videos: %d (%s)", source, len(folder.others), kinds)
        for video in natsorted(folder.videos + folder.outputs + folder.unreadable):
            inside = video.relative_to(folder.path)
            yield path / inside, str(inside.with_suffix(""))
    elif folder.videos:
        raise StreamsegError(
            f"{source} holds both images ({folder.frames}) and videos ({len(folder.videos)}), so "
            "it may be one sequence or an archive; name the videos, or move one kind out"
        )
    else:
        yield path, path.name if os.path.isdir(path) else path.stem  # noqa: PTH112


def _absolute(path: Path) -> Path:
    """Without `..`, which must not get into a name. Other links keep the names they were given."""
    return Path(os.path.realpath(path)) if ".." in path.parts else path.absolute()


def _told_apart(videos: Iterable[tuple[Path, str]]) -> dict[str, Path]:
    """Only names that clash grow: by the folders that differ, or else by their suffix."""
    names = dict(videos)
    for attempt in range(8):
        holders = defaultdict(list)
        for path, name in names.items():
            holders[name].append(path)
        if len(holders) == len(names):
            break
        for name, paths in holders.items():
            if len(paths) > 1:
                names |= _longer(paths, name, with_suffix=attempt > 0)
    else:  # the longer names keep clashing with other videos'
        names = {path: str(path.relative_to("/")) for path in names}
    return {name: path for path, name in names.items()}


def _longer(paths: list[Path], name: str, with_suffix: bool) -> dict[Path, str]:
    depth = len(Path(name).parts) - 1
    top = os.path.commonpath([path.parents[depth] for path in paths])
    whole = [path.relative_to(top) for path in paths]
    bare = [path.with_suffix("") for path in whole]
    chosen = whole if with_suffix or len(set(bare)) < len(bare) else bare
    return {path: str(longer) for path, longer in zip(paths, chosen, strict=True)}
