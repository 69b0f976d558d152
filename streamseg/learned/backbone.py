"""Runs a frozen network on one thread."""

import os

import cv2
import numpy as np

from streamseg.arrays import Field, Image
from streamseg.base import extras
from streamseg.base.errors import StreamsegError, cause_of, unknown
from streamseg.base.paths import user_path
from streamseg.learned.weights import model_bytes

_MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None] * 255
_SCALE = 1 / (np.array([0.229, 0.224, 0.225], np.float32)[:, None, None] * 255)
_MOST_CHANNELS = 2048


def load_model(own_model: str, weights_folder: str) -> bytes:
    """The user's ONNX file, or else the built-in network."""
    extras.require("learned", "the learned preset")
    if not own_model:
        return model_bytes(user_path(weights_folder) if weights_folder else None)
    try:
        return user_path(own_model).read_bytes()
    except OSError as error:
        raise StreamsegError(f"cannot read {own_model}: {error.strerror}") from None


class Backbone:
    """Its model maps ImageNet-normalised RGB (1, 3, H, W), of any size, to (1, C, h, w) maps."""

    def __init__(
        self, model: bytes, provider: str = "CPUExecutionProvider", name: str = ""
    ) -> None:
        # Its official builds report to their maker and store a device id, unless told first.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        available = onnxruntime.get_available_providers()
        if provider not in available:
            raise unknown("execution provider", provider, available)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(
                model, options, [provider], enable_fallback=False
            )
            self._session.disable_fallback()  # older versions ignore the argument
            if provider not in self._session.get_providers():  # it would go on with the CPU's
                raise StreamsegError(
                    f"the execution provider {provider} did not load; check that its driver and "
                    "libraries are the versions that this ONNX Runtime needs"
                )
            self._input = self._session.get_inputs()[0].name
            shapes = [level.shape for level in self(np.zeros((64, 96, 3), np.uint8))]
            if not all(1 < rows < columns <= 96 for rows, columns, _ in shapes):
                raise ValueError(f"a 96x64 image gave maps of {shapes}")
            if sum(shape[2] for shape in shapes) > _MOST_CHANNELS:
                raise ValueError(f"it gives more than {_MOST_CHANNELS} channels")
        except StreamsegError:
            raise
        except Exception as error:  # ONNX Runtime's errors have no common base
            raise StreamsegError(
                f"{name or 'the model'} is not an ONNX backbone that takes (1, 3, H, W) of any "
                f"size and gives (1, C, h, w) maps on {provider}: {cause_of(error)[:200]}"
            ) from None

    def __call__(self, image: Image) -> list[Field]:
        """Feature maps (h, w, C) of a BGR image, the finest first."""
        planes = np.array(cv2.split(image)[::-1], np.float32)
        planes -= _MEAN
        planes *= _SCALE
        maps = self._session.run(None, {self._input: planes[None]})
        levels = [np.ascontiguousarray(each[0].transpose(1, 2, 0), np.float32) for each in maps]
        return sorted(levels, key=lambda level: -level.shape[0])


def spread(values: np.ndarray, seen: tuple[int, ...], shape: tuple[int, ...]) -> np.ndarray:
    """A map of the network's, which saw an image of shape `seen`, resampled to `shape`.

    A strided convolution centres its cell i on pixel i x stride, not in the middle of the cell.
    """
    stride = 2 ** np.round(np.log2(np.divide(seen[1::-1], values.shape[1::-1])))
    scale = np.divide(seen[1::-1], shape[1::-1])
    to_map = np.column_stack((np.diag(scale / stride), (scale / 2 - 0.5) / stride))
    flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    return cv2.warpAffine(values, to_map, shape[1::-1], flags=flags, borderMode=border)
