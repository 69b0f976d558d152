"""Gets a model's files and checks them, without importing PyTorch."""

import contextlib
import json
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from streamseg.base.errors import StreamsegError, cause_of, unknown
from streamseg.base.hub_client import prepare_hub_client
from streamseg.base.paths import user_path

DETECTOR = "facebook/detr-resnet-50"
OUTLINER = "facebook/sam2.1-hiera-tiny"
_REVISIONS = {
    DETECTOR: "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    OUTLINER: "de431c4043854a71d8101e17995dfe596bf101a5",
}
_CONFIG = "config.json"
_PROCESSORS = ("preprocessor_config.json", "processor_config.json")
_WEIGHTS, _SHARDS, _INDEX = (
    "model.safetensors",
    "model-*.safetensors",
    "model.safetensors.index.json",
)

log = logging.getLogger(__name__)


class ModelFiles(NamedTuple):
    name: str  # as the user gave it
    folder: Path
    config: dict[str, Any]

    @property
    def labels(self) -> dict[int, str]:
        """DETR calls the gaps in COCO's numbering N/A."""
        names = self.config.get("id2label") or {0: "LABEL_0", 1: "LABEL_1"}  # as in transformers
        return {int(number): str(name) for number, name in names.items() if name != "N/A"}


def detector_files(name: str, classes: Iterable[str] = ()) -> ModelFiles:
    files = _described(name)
    kinds = files.config.get("architectures") or ["ForObjectDetection"]
    if not any(str(kind).endswith("ForObjectDetection") for kind in kinds):
        raise StreamsegError(f"{name} is a {kinds[0]}, not an object detector")
    if "text_config" in files.config:
        raise StreamsegError(f"{name} needs a text prompt; call it from a function of your own")
    known = set(map(class_key, files.labels.values()))
    if strangers := sorted(set(map(class_key, classes)) - known):
        raise unknown("class", strangers[0], known, f" for {name}")
    files = _with_weights(files)
    if not any((files.folder / each).is_file() for each in _PROCESSORS):
        raise StreamsegError(f"{name} has no {_PROCESSORS[0]}")
    return files


def outliner_files(name: str) -> ModelFiles:
    files = _described(name)
    if files.config["model_type"] not in ("sam2", "sam2_video"):
        raise StreamsegError(f"{name} is a {files.config['model_type']} model, not SAM 2")
    return _with_weights(files)


def class_key(name: str) -> str:
    """Names match whatever their case, and with spaces, hyphens or underscores between words."""
    return " ".join(name.casefold().replace("_", " ").replace("-", " ").split())


def _described(name: str) -> ModelFiles:
    """The configuration alone, so that a wrong model is refused before its weights are fetched."""
    folder = _local(name) or _cached(name) or _download(name, [_CONFIG])
    try:
        config = json.loads((folder / _CONFIG).read_bytes())
        files = ModelFiles(name, folder, config)
        is_sound = isinstance(config["model_type"], str) and files.labels
    except OSError as error:
        raise StreamsegError(f"cannot read {_CONFIG} of {name}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        is_sound = False
    if not is_sound:
        raise StreamsegError(f"{_CONFIG} of {name} does not describe a transformers model")
    if config.get("auto_map"):
        raise StreamsegError(f"{name} needs code of its own, which streamseg does not run")
    return files


def _with_weights(files: ModelFiles) -> ModelFiles:
    if not (_local(files.name) or _cached(files.name)):
        log.info("downloading %s", files.name)
        wanted = [*_PROCESSORS, _WEIGHTS, _INDEX, _SHARDS]
        _download(files.name, wanted, files.folder.name)  # the commit that the configuration is of
    if not _has_weights(files.folder):
        raise StreamsegError(f"{files.name} has no {_WEIGHTS}; pickled weights are not loaded")
    return files


def _has_weights(folder: Path) -> bool:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        shards = json.loads((folder / _INDEX).read_bytes())["weight_map"].values()
        return all(each.endswith(".safetensors") and (folder / each).is_file() for each in shards)
    return (folder / _WEIGHTS).is_file()


def _local(name: str) -> Path | None:
    path = user_path(name)
    if name and path.is_dir():
        return path
    if name.startswith(("/", ".", "~")) or name.count("/") != 1 or path.exists():
        raise StreamsegError(
            f"{name!r} is not a folder with a model's files, nor a name like {DETECTOR}"
        )
    return None


def _cached(name: str) -> Path | None:
    """A complete copy is used as it is, so later runs need no network and get the same model."""
    from huggingface_hub import try_to_load_from_cache

    with contextlib.suppress(OSError, ValueError):
        repository, revision = _address(name)
        if isinstance(held := try_to_load_from_cache(repository, _CONFIG, revision=revision), str):
            folder = Path(held).parent
            if _has_weights(folder) and any((folder / each).is_file() for each in _PROCESSORS):
                return folder
    return None


def _address(name: str) -> tuple[str, str | None]:
    repository, _, revision = name.partition("@")
    return repository, revision or _REVISIONS.get(repository)


def _download(name: str, patterns: list[str], commit: str | None = None) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError

    prepare_hub_client()
    repository, revision = _address(name)
    try:
        return Path(
            snapshot_download(repository, revision=commit or revision, allow_patterns=patterns)
        )
    except (HFValidationError, RepositoryNotFoundError):
        raise StreamsegError(
            f"{name!r} is neither a folder nor a model that the hub lets you read"
        ) from None
    except Exception as error:  # of its HTTP client, of the hub, or of the disk
        reason = error.__cause__ or error
        status = getattr(getattr(reason, "response", None), "status_code", None)
        cause = f"the hub answered {status}" if status else cause_of(reason)[:120]
        raise StreamsegError(
            f"cannot download {name} ({cause}); check the name, or put the model's files in a "
            "folder and give that"
        ) from None
