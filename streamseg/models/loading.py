"""Loads a model from its folder onto a device, and runs it with a set number of threads."""

import contextlib
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from transformers import AutoConfig
from transformers.utils import logging as library_logging

from streamseg.base.errors import StreamsegError, cause_of
from streamseg.base.hub_client import prepare_hub_client
from streamseg.models.hub import ModelFiles

_LOADING = threading.Lock()  # transformers changes PyTorch's globals while it builds a model


@contextlib.contextmanager
def loading(files: ModelFiles) -> Iterator[None]:
    """Without the libraries' chatter, and with one line for whatever they raise."""
    with _LOADING, warnings.catch_warnings(action="ignore"):
        verbosity = library_logging.get_verbosity()
        library_logging.set_verbosity(library_logging.CRITICAL)
        library_logging.disable_progress_bar()
        prepare_hub_client()
        try:
            yield
        except Exception as error:
            cause = cause_of(error).split(". ")[0][:200]
            raise StreamsegError(f"cannot load {files.name}: {cause}") from None
        finally:
            library_logging.set_verbosity(verbosity)


def load_model(kind: Any, files: ModelFiles, device: str) -> Any:
    """From a folder, transformers downloads nothing and starts no conversion of weights."""
    config = None
    if backbone := _timm_backbone(files.config):
        settings = files.config | {"backbone_config": backbone, "backbone": None}
        config = AutoConfig.for_model(**settings)
    model, report = kind.from_pretrained(
        files.folder,
        local_files_only=True,
        use_safetensors=True,
        trust_remote_code=False,
        dtype=torch.float32,
        output_loading_info=True,
        config=config,
    )
    if missing := sorted(report["missing_keys"]):  # transformers would make them up
        raise StreamsegError(f"it lacks {len(missing)} weights, such as {missing[0]}")
    return model.to(device).eval()


def _timm_backbone(config: dict[str, Any]) -> dict[str, Any] | None:
    """Of a model that transformers 4 saved. Left alone, transformers asks the hub what it is."""
    arguments = config.get("backbone_kwargs")
    if config.get("use_timm_backbone") and arguments and not config.get("backbone_config"):
        return {"model_type": "timm_backbone", "backbone": config["backbone"], **arguments}
    return None


@contextlib.contextmanager
def inference(threads: int) -> Iterator[None]:
    """The caller's own count is back afterwards."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_num_threads(before)
