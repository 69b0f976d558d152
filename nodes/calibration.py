"""The settings that place a camera above the ground, and the geometry that they give."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from streamseg.base.errors import StreamsegError
from streamseg.base.metres import Intrinsics
from streamseg.base.paths import user_path
from streamseg.ground.camera import GroundCamera, Mount
from streamseg.ground.lens import Lens, pinhole, read_calibration
from streamseg.runtime.node import NodeSettings


class CameraSettings(NodeSettings, frozen=True):
    height: (
        Annotated[float, Meta(ge=0.01, le=1000, description="of the camera, in metres")] | None
    ) = None
    pitch: Annotated[float, Meta(ge=-90, le=90, description="degrees below the horizon")] | None = (
        None
    )
    roll: Annotated[float, Meta(ge=-45, le=45, description="degrees, right side down")] = 0.0
    calibration: Annotated[str, Meta(description="a ROS camera calibration file")] = ""
    fov: (
        Annotated[float, Meta(ge=5, le=170, description="degrees across the unrotated frame")]
        | None
    ) = None
    rotate: Annotated[Literal[0, 90, 180, 270], Meta(description="taken from the source")] = 0

    def __post_init__(self) -> None:
        if self.height is None:
            raise ValueError("set ranging.height, the camera's height above the ground in metres")
        if self.pitch is None:
            raise ValueError("set ranging.pitch, in degrees below the horizon; 0 is level")
        if self.calibration and self.fov:
            raise ValueError("set ranging.calibration or ranging.fov, not both")


class Calibration:
    """Keeps a camera's geometry in step with its frames."""

    def __init__(self, settings: CameraSettings) -> None:
        self._settings = settings
        self._from_file = next(map(read_calibration, self.files(settings)), None)
        self._fitted: tuple[object, GroundCamera] | None = None

    @staticmethod
    def files(settings: CameraSettings) -> list[Path]:
        return [user_path(settings.calibration)] if settings.calibration else []

    def camera(self, shape: tuple[int, ...] | None, info: Intrinsics | None) -> GroundCamera | None:
        """`shape` is that of the rotated frame, where it is known. None while there is no lens."""
        settings, intrinsics = self._settings, self._from_file or info
        size = (shape[:2] if settings.rotate % 180 else shape[1::-1]) if shape else None
        if settings.fov:
            intrinsics = pinhole(size[0], size[1], settings.fov) if size else None
        if not intrinsics:
            return None
        if not self._fitted or self._fitted[0] != (size, intrinsics):
            self._fitted = (size, intrinsics), self._fit(size, intrinsics)
        return self._fitted[1]

    def _fit(self, size: tuple[int, ...] | None, intrinsics: Intrinsics) -> GroundCamera:
        settings = self._settings
        origin = settings.calibration or "the CameraInfo"
        assert settings.height and settings.pitch is not None
        lens = Lens(intrinsics, origin)
        if size and size != lens.size:
            raise StreamsegError(
                f"{origin} is for {intrinsics.width}x{intrinsics.height}, "
                f"but the camera's frames are {size[0]}x{size[1]}"
            )
        mount = Mount(settings.height, settings.pitch, settings.roll, settings.rotate)
        return GroundCamera(lens, mount)
