"""What the nodes that run a model on PyTorch have in common."""

import os
from typing import Annotated

from msgspec import Meta

from streamseg.runtime.node import NodeSettings


class ModelSettings(NodeSettings, frozen=True, kw_only=True):
    device: Annotated[str, Meta(description="PyTorch's name for it, such as cuda:0")] = "cpu"
    threads: Annotated[int, Meta(ge=0, le=256, description="0 is one live, and two on a file")] = 0

    def plan_threads(self, live: bool) -> int:
        """How many: a file's other nodes wait for the model, and a camera's need a core.

        Call it before PyTorch is imported. Threads that spin while they wait for each other would
        halve the speed of two models that share the cores.
        """
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        return self.threads or (1 if live else min(2, len(os.sched_getaffinity(0))))
