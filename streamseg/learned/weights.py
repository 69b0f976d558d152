"""Gets the network's weights, and keeps the ONNX graph that is built from them."""

import contextlib
import functools
import hashlib
import logging
import os
import tempfile
from pathlib import Path

from streamseg.base.errors import StreamsegError, cause_of
from streamseg.base.hub_client import prepare_hub_client
from streamseg.base.paths import user_path

REPOSITORY = "timm/mobilenetv3_large_100.ra_in1k"
REVISION = "96f46a1c52932f27492dff66c72378eb99b443a7"
FILE = "model.safetensors"
_SHA256 = "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85"
_STEM = f"mobilenetv3-{_SHA256[:12]}-1"  # the last number rises when `mobilenet.build` changes

log = logging.getLogger(__name__)


def model_bytes(folder: Path | None) -> bytes:
    """The ONNX model: from the cache, or else built from `folder`'s weights or downloaded ones."""
    weights = _verified(folder if folder.is_file() else folder / FILE) if folder else None
    cache = user_path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "streamseg"
    if model := _read_cached(cache):
        return model
    from safetensors.numpy import load

    from streamseg.learned.mobilenet import build

    model = build(load(weights or _download()))
    try:
        if _writable(cache):  # a robot's disk may be read-only, and building takes a moment
            with tempfile.NamedTemporaryFile(dir=cache, delete=False) as file:
                file.write(model)
            Path(file.name).chmod(0o644)  # an image is built by one user and run by another
            Path(file.name).replace(_cached_path(cache, model))
    except OSError as error:
        log.debug("cannot cache the model in %s: %s", cache, error.strerror)
    return model


def _read_cached(cache: Path) -> bytes | None:
    with contextlib.suppress(OSError):
        for path in cache.glob(f"{_STEM}-*.onnx") if cache.is_absolute() else ():
            model = path.read_bytes()
            if path == _cached_path(cache, model):
                return model
            log.warning("%s is corrupt; building it again", path)
            path.unlink(missing_ok=True)
    return None


def _writable(cache: Path) -> bool:
    """For a user without a home, ~ stays as it is, and would be made in the working folder."""
    with contextlib.suppress(OSError):
        if cache.is_absolute():
            cache.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=cache).close()
            return True
    return False


def _cached_path(cache: Path, model: bytes) -> Path:
    """The name holds the content's hash, so damage shows."""
    return cache / f"{_STEM}-{hashlib.sha256(model).hexdigest()[:16]}.onnx"


def _download() -> bytes:
    from huggingface_hub import constants

    cache = Path(constants.HF_HUB_CACHE)
    return _fetch(cache) if _writable(cache) else _fetch_without_cache()


@functools.cache
def _fetch_without_cache() -> bytes:
    from huggingface_hub import constants, try_to_load_from_cache

    with contextlib.suppress(OSError):
        if isinstance(held := try_to_load_from_cache(REPOSITORY, FILE, revision=REVISION), str):
            return _verified(Path(held))
    constants.HF_HUB_DISABLE_XET = True  # that client keeps files of its own in the home
    with tempfile.TemporaryDirectory(prefix="streamseg-") as private:
        return _fetch(Path(private), token=False)  # a token's file would be in the home too


def _fetch(cache: Path, token: bool | None = None) -> bytes:
    from huggingface_hub import hf_hub_download

    prepare_hub_client()
    try:
        path = hf_hub_download(REPOSITORY, FILE, revision=REVISION, cache_dir=cache, token=token)
    except Exception as error:  # of its HTTP client, of the hub, or of the disk
        raise StreamsegError(
            f"cannot download {REPOSITORY} ({cause_of(error.__cause__ or error)[:120]}); without "
            f"a network, put its {FILE} in a folder and give that as the setting `weights_folder`"
        ) from None
    return _verified(Path(path))


def _verified(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(32 << 20)  # the right file has 22 MB
    except OSError as error:
        raise StreamsegError(f"cannot read {path}: {error.strerror}") from None
    if hashlib.sha256(content).hexdigest() != _SHA256:
        raise StreamsegError(
            f"{path} is corrupt, or is not the weights of {REPOSITORY}; replace it"
        )
    return content
