"""Masks, boxes and points from a calling program, in the form that the object tracker takes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from streamseg.base.detections import Detection, detection_rows
from streamseg.base.errors import StreamsegError, failing_to

MaskLike = str | os.PathLike[str] | np.ndarray
Places = Sequence[float] | Sequence[Sequence[float]] | np.ndarray
Figures = Mapping[str, Places]  # lines or zones, by name


class ObjectCommands:
    """`index` is the frame that the evidence is about; by default the one that you last saw."""

    def add(
        self,
        *,
        box: Places | None = None,
        point: Places | None = None,
        mask: MaskLike | None = None,
        index: int | None = None,
    ) -> int:
        """Follow one more object. Returns its id.

        A mask with several values adds several objects, with ids from the returned one up.
        """
        command: dict[str, object] = {"command": "add"}
        for name, values, size in (("box", box, 4), ("point", point, 2)):
            if values is not None:
                (command[name], *others) = _rows(values, size, name)
                if others:
                    raise StreamsegError(f"add one {name} at a time")
        if mask is not None:
            command["mask_png"] = _mask_file(mask)
        return self._about(index, command)["ids"][0]

    def correct(
        self,
        id: int,
        box: Places | None = None,
        point: Places | None = None,
        not_point: Places | None = None,
        mask: MaskLike | None = None,
        index: int | None = None,
    ) -> None:
        """Improve an object under its own id: by a box or a mask, and by points on or beside it."""
        command: dict[str, object] = {"command": "correct", "id": _whole(id, "an id")}
        if box is not None:
            (command["box"], *others) = _rows(box, 4, "box")
            if others:
                raise StreamsegError("an object has one box")
        for name, values in (("point", point), ("not_point", not_point)):
            if values is not None:
                command[name] = _rows(values, 2, name)
        if mask is not None:
            command["mask_png"] = _mask_file(mask)
        self._about(index, command)

    def update(
        self, detections: Iterable[Detection] | Any, index: int | None = None
    ) -> list[int | None]:
        """Hand over all that your detector saw in one frame, even if that is nothing.

        Takes a list of Detection, or a `supervision.Detections`. They correct the objects that they
        match, and start new ones. Returns each one's id, or None if there was no room for it.
        """
        return self._about(index, {"command": "update", "detections": detection_rows(detections)})[
            "ids"
        ]

    def remove(self, object_id: int) -> None:
        self._command({"command": "remove", "id": _whole(object_id, "an id")})

    def _about(self, index: int | None, command: dict[str, object]) -> Any:
        index = self._last_seen() if index is None else _whole(index, "an index")
        return self._command(command | {"index": index})

    def _last_seen(self) -> int | None:
        """None stands for the tracker's newest frame."""
        return None

    def _command(self, command: dict[str, object]) -> Any:
        raise NotImplementedError


def start_options(
    mask: MaskLike | None, box: Places | None, point: Places | None, auto: bool
) -> dict[str, object]:
    options: dict[str, object] = {"auto": auto}
    if isinstance(mask, str | os.PathLike):
        options["mask"] = os.fspath(mask)
    elif mask is not None:
        options["mask_png"] = _mask_file(mask)
    options["boxes"] = None if box is None else _rows(box, 4, "box")
    options["points"] = None if point is None else _rows(point, 2, "point")
    return options


def _whole(value: Any, what: str) -> int:
    if isinstance(value, Real) and not isinstance(value, bool) and value % 1 == 0:
        return int(float(value))
    raise StreamsegError(f"{what} is a whole number, not {value!r}")


def _rows(values: Places, size: int, name: str) -> list[list[float]]:
    try:
        rows = np.atleast_2d(np.asarray(values, float))
        if rows.shape[1:] == (size,) and rows.size:
            return rows.tolist()
    except (TypeError, ValueError):
        pass
    raise StreamsegError(f"a {name} is {size} numbers, not {values!r}")


def _mask_file(mask: MaskLike) -> bytes:
    if isinstance(mask, str | os.PathLike):
        with failing_to(f"read {mask}"):
            return Path(mask).read_bytes()
    values = np.asarray(mask)
    is_colour = values.ndim == 3 and values.shape[2] in (3, 4) and values.dtype == np.uint8
    is_plain = values.ndim in (2, 3) and values.shape[2:] in ((), (1,))
    if not (values.size and (is_colour or is_plain) and values.dtype.kind in "biuf"):
        raise StreamsegError(f"a mask is (rows, columns) of ids, not {values.dtype} {values.shape}")
    if is_plain and not np.array_equal(values, np.nan_to_num(values).astype(np.uint16)):
        raise StreamsegError("a mask holds whole numbers from 0 to 65535")
    return cv2.imencode(".png", values if is_colour else values.astype(np.uint16))[1].tobytes()
