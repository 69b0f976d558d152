"""Any object-detection model that transformers can load."""

from collections.abc import Collection
from typing import NamedTuple

import cv2
import numpy as np
import torch
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from streamseg.arrays import Image
from streamseg.models.hub import ModelFiles, class_key
from streamseg.models.loading import inference, load_model, loading

# The least scores that keep a thing and that start one. A softmax over the classes and "no
# object", as in DETR, gives far higher scores than the sigmoids of its successors.
_SOFTMAX_SCORES, _SIGMOID_SCORES = (0.5, 0.85), (0.3, 0.5)
_SAME_THING = 0.7  # IoU of two boxes
_USUAL_SIDES = 400, 480  # below these DETR doubles and invents things; above them it is slow
_WIDEST = 2.5  # a panorama costs no more than a frame of these proportions


class Found(NamedTuple):
    box: tuple[float, float, float, float]  # x, y, width, height, within the frame
    label: str
    class_id: int
    score: float
    is_sure: bool


class Detector:
    """`short_side` and `sure_score` are chosen for the frame and the model, unless given."""

    def __init__(
        self,
        files: ModelFiles,
        classes: Collection[str] = (),
        device: str = "cpu",
        threads: int = 1,
        short_side: int | None = None,
        sure_score: float | None = None,
    ) -> None:
        self._device, self._threads = device, threads
        self._short_side, self._sure_score = short_side, sure_score
        wanted = set(map(class_key, classes))
        self._labels = {
            number: name
            for number, name in files.labels.items()
            if not wanted or class_key(name) in wanted
        }
        with loading(files):
            self._model = load_model(AutoModelForObjectDetection, files, self._device)
            self._processor = AutoImageProcessor.from_pretrained(
                files.folder, local_files_only=True, trust_remote_code=False
            )

    def detect(self, image: Image, is_strict: bool = False) -> list[Found]:
        """The things in a BGR frame, the best first. `is_strict` allows a third of the doubt."""
        rgb = torch.from_numpy(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).permute(2, 0, 1)
        with inference(self._threads):
            inputs = self._processor(
                images=rgb,
                input_data_format="channels_first",
                return_tensors="pt",
                **self._sizing(image.shape),
            ).to(self._device)
            pixels = inputs["pixel_values"]
            inputs["pixel_values"] = pixels.contiguous(memory_format=torch.channels_last)  # faster
            output = self._model(**inputs)
            is_softmax = output.logits.shape[-1] > self._model.config.num_labels
            least, sure = _SOFTMAX_SCORES if is_softmax else _SIGMOID_SCORES
            sure = 1 - (1 - sure) / 3 if is_strict else sure
            sure = sure if self._sure_score is None else self._sure_score
            (seen,) = self._processor.post_process_object_detection(
                output, threshold=min(least, sure), target_sizes=[image.shape[:2]]
            )
        corners = seen["boxes"].cpu().numpy().clip(0, np.tile(image.shape[1::-1], 2)).tolist()
        rows = zip(corners, seen["labels"].tolist(), seen["scores"].tolist(), strict=True)
        found = [
            Found((x, y, right - x, bottom - y), self._labels[number], number, score, score >= sure)
            for (x, y, right, bottom), number, score in rows
            if number in self._labels and right - x >= 2 and bottom - y >= 2
        ]
        # Across classes, since one van is often both a car and a truck.
        boxes, scores = [each.box for each in found], [each.score for each in found]
        return [found[index] for index in cv2.dnn.NMSBoxes(boxes, scores, 0, _SAME_THING)]

    def _sizing(self, shape: tuple[int, ...]) -> dict[str, object]:
        """A model that was trained at one fixed size keeps it."""
        size = self._processor.size
        if not size.get("shortest_edge") or getattr(self._processor, "pad_size", None):
            return {}
        side = self._short_side or int(np.clip(min(shape[:2]), *_USUAL_SIDES))
        return {"size": {"shortest_edge": side, "longest_edge": round(side * _WIDEST)}}
