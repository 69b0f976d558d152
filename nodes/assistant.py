"""Answers the tracker's boxes and points with SAM's masks."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from msgspec import Meta

from streamseg.arrays import Image
from streamseg.base.extras import require
from streamseg.models import hub
from streamseg.models.devices import check_device
from streamseg.models.outliner import Cue, Outliner
from streamseg.nodes.late_evidence import Outline, Outlines, Prompts
from streamseg.nodes.model_settings import ModelSettings
from streamseg.runtime.node import Node


class AssistantSettings(ModelSettings, frozen=True):
    model: Annotated[str, Meta(description="a SAM 2 on the hub, or its folder")] = hub.OUTLINER


class Assistant(Node):
    """SAM 2's masks for the tracker's boxes and points. Needs the [models] extra."""

    Settings = AssistantSettings
    settings: AssistantSettings
    inputs = (Prompts,)
    outputs = (Outlines,)
    lagging = True
    interval = 0.0

    def check(self, facts: dict[str, int]) -> None:
        require("models", "--assist")
        check_device(self.settings.device)
        hub.outliner_files(self.settings.model)

    def open(self) -> None:
        settings, threads = self.settings, self.settings.plan_threads(self.context.live)
        from streamseg.models.sam import Sam

        sam = Sam(hub.outliner_files(settings.model), settings.device, threads)
        self._outliner = Outliner(sam, has_time=not self.context.live)

    def process(self, prompts: Prompts) -> Iterator[Outlines]:
        image = prompts.image
        yield Outlines(prompts.stamp, [] if image is None else [*self._outlines(prompts, image)])

    def _outlines(self, prompts: Prompts, image: Image) -> Iterator[Outline]:
        scale = np.divide(image.shape[1::-1], prompts.shape[::-1])
        cues = [
            Cue(
                each.box and np.multiply(each.box, np.tile(scale, 2)).tolist(),
                [np.multiply(point, scale).tolist() for point in each.points],
                [np.multiply(point, scale).tolist() for point in each.not_points],
            )
            for each in prompts.prompts
        ]
        for prompt, shape in zip(prompts.prompts, self._outliner.outline(image, cues), strict=True):
            if shape:
                box = (shape.x, shape.y, *shape.mask.shape[::-1]) / np.tile(scale, 2)
                yield Outline(prompt.ticket, tuple(box.tolist()), shape.mask)
