"""SAM 2 on a window of a frame, at any input size, with one set of weights."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from transformers import Sam2Model

from streamseg.arrays import Image
from streamseg.models.hub import ModelFiles
from streamseg.models.loading import inference, load_model, loading

_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255
_STRIDES = (4, 8, 16)


class Encoding(NamedTuple):
    window: np.ndarray  # left, top, right, bottom, in whole pixels
    side: int  # of the square that it was stretched to
    features: list[torch.Tensor]


class Sam:
    def __init__(self, files: ModelFiles, device: str, threads: int) -> None:
        self._device, self._threads = device, threads
        with loading(files):
            self._model = load_model(Sam2Model, files, self._device)
        # bfloat16 is 2.5 times as fast where the CPU has it, and far slower where it is emulated.
        self._is_halved = bool(torch.cpu.get_capabilities().get("avx512_bf16"))

    def encode(self, image: Image, window: np.ndarray, side: int) -> Encoding:
        """The slow part. `side` is a multiple of 32."""
        left, top, right, bottom = window
        crop = image[top:bottom, left:right]
        if max(crop.shape) > side:  # INTER_AREA is only itself where neither axis grows
            fitting = np.minimum(crop.shape[1::-1], side).tolist()
            crop = cv2.resize(crop, fitting, interpolation=cv2.INTER_AREA)
        crop = cv2.resize(crop, (side, side), interpolation=cv2.INTER_CUBIC)
        pixels = torch.from_numpy((crop[None, ..., ::-1] - _MEAN) / _DEVIATION).permute(0, 3, 1, 2)
        self._model.backbone_feature_sizes = [(side // step, side // step) for step in _STRIDES]
        with inference(self._threads), torch.autocast("cpu", enabled=self._is_halved):
            features = self._model.get_image_embeddings(pixels.to(self._device))
            return Encoding(window, side, [each.float() for each in features])

    def decode(
        self,
        encoding: Encoding,
        box: np.ndarray | None,
        points: Sequence[Sequence[float]] = (),
        not_points: Sequence[Sequence[float]] = (),
        several: bool = True,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Three masks, or one, as logits over the window, and the IoU that SAM expects of each.

        `box` is left, top, right, bottom. All places are in the frame's pixels.
        """
        window, side, features = encoding

        def placed(places: object) -> torch.Tensor:
            inside = (np.reshape(np.array(places), (-1, 2)) - window[:2]) / (
                window[2:] - window[:2]
            )
            return torch.tensor(inside * side, dtype=torch.float32, device=self._device)

        prompt = {} if box is None else {"input_boxes": placed(box).reshape(1, 1, 4)}
        if labels := [1] * len(points) + [0] * len(not_points):
            prompt["input_points"] = placed([*points, *not_points])[None, None]
            prompt["input_labels"] = torch.tensor([[labels]], device=self._device)
        self._model.prompt_encoder.input_image_size = side
        self._model.prompt_encoder.image_embedding_size = (side // _STRIDES[-1],) * 2
        with inference(self._threads):
            output = self._model(image_embeddings=features, multimask_output=several, **prompt)
        return output.pred_masks[0, 0].cpu().numpy(), output.iou_scores[0, 0].cpu().numpy()
