"""Followed things as visualization_msgs markers, whose ids are the things' own."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from streamseg.base.results import ObjectStatus, Result
from streamseg.base.text import printable
from streamseg.outputs.overlay import ID_COLOURS

_ARROW, _CUBE, _CYLINDER, _TEXT = 0, 1, 3, 9
_ADD, _DELETE_ALL = 0, 3
_PIXEL = 0.001  # metres, of a picture that is centred 1 m in front of the camera
_LIFETIME_SECONDS = 1  # so that markers vanish with their camera
_NO_BYTES = np.empty(0, np.uint8)

Triple = tuple[float, float, float]


class Markers:
    def __init__(self, types: Any) -> None:
        self._types = types

    def of(self, result: Result, image: Any, ground: Any | None) -> list[Any]:
        """`image` and `ground` are headers. The first marker deletes all of the frame before."""
        markers = [self._marker(image, "", 0, _ARROW, (0, 0, 0), (0, 0, 0), action=_DELETE_ALL)]
        for thing in result.objects.values():
            if thing.id in result.regions:
                markers += self._in_picture(thing, result, image)
            if ground:
                markers += self._on_ground(thing, ground)
        return markers

    def pose(self, x: float, y: float, z: float) -> Any:
        upright = self._types["geometry_msgs/msg/Quaternion"](0.0, 0.0, 0.0, 1.0)
        return self._types["geometry_msgs/msg/Pose"](self._point(x, y, z), upright)

    def _in_picture(self, thing: ObjectStatus, result: Result, header: Any) -> Iterator[Any]:
        x, y, width, height = np.multiply(result.regions[thing.id].box, _PIXEL)
        rows, columns = np.multiply(result.runs.shape, _PIXEL)
        centre = x + (width - columns) / 2, y + (height - rows) / 2, 1.0
        yield self._marker(header, "box", thing.id, _CUBE, centre, (width, height, _PIXEL))
        text = printable(f"{thing.id} {thing.label}" if thing.label else str(thing.id))
        yield self._marker(header, "label", thing.id, _TEXT, centre, (0, 0, 0.03), text=text)

    def _on_ground(self, thing: ObjectStatus, header: Any) -> Iterator[Any]:
        if thing.ground_position is None:
            return
        place = *thing.ground_position, 0.0
        yield self._marker(header, "position", thing.id, _CYLINDER, place, (0.3, 0.3, 0.02))
        if thing.ground_velocity is not None:
            ends = [self._point(0, 0, 0), self._point(*thing.ground_velocity, 0)]
            yield self._marker(
                header, "velocity", thing.id, _ARROW, place, (0.03, 0.08, 0), points=ends
            )

    def _point(self, x: float, y: float, z: float) -> Any:
        return self._types["geometry_msgs/msg/Point"](x, y, z)

    def _marker(
        self, header: Any, ns: str, id: int, type: int, place: Triple, size: Triple, **others: Any
    ) -> Any:
        types, (blue, green, red) = self._types, ID_COLOURS[id] / 255
        return types["visualization_msgs/msg/Marker"](
            *(header, ns, id, type),
            pose=self.pose(*place),
            scale=types["geometry_msgs/msg/Vector3"](*size),
            color=types["std_msgs/msg/ColorRGBA"](red, green, blue, 0.4 if type == _CUBE else 1.0),
            lifetime=types["builtin_interfaces/msg/Duration"](_LIFETIME_SECONDS, 0),
            frame_locked=False,
            colors=[],
            texture_resource="",
            texture=types["sensor_msgs/msg/CompressedImage"](header, "", _NO_BYTES),
            uv_coordinates=[],
            mesh_resource="",
            mesh_file=types["visualization_msgs/msg/MeshFile"]("", _NO_BYTES),
            mesh_use_embedded_materials=False,
            **{"action": _ADD, "points": [], "text": "", **others},
        )
