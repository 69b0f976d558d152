"""Numba kernels whose signatures are known up front, so that no frame waits for the compiler."""

import logging
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, TypeVar, cast, get_type_hints

import numba
import numpy as np
from numba.core import event

from streamseg.arrays import layout_of
from streamseg.base.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)
registered: list[Any] = []
preparations: list[Callable[[], object]] = []  # done with the loading, so forks share the outcome

# Casts for use in kernels. An unsigned index spares Numba its check for negative ones.
u32: Callable[[Any], int] = cast(Any, np.uint32)
u64: Callable[[Any], int] = cast(Any, np.uint64)
i32: Callable[[Any], int] = cast(Any, np.int32)
i64: Callable[[Any], int] = cast(Any, np.int64)
f32: Callable[[Any], float] = cast(Any, np.float32)

_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}
_OPTIONS = {"fastmath": {"contract", "reassoc", "nsz", "arcp"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile `function` for its annotated argument types, and cache the code on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = KernelCache(compiled)  # what `cache=True` does, with Numba's own class
    registered.append(compiled)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """A helper that only kernels call."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def needs(*modules: str) -> None:
    """Have SciPy's lazy modules loaded with the kernels, and so not by a mere supervisor."""
    preparations.extend(partial(import_module, module) for module in modules)


def load_kernels() -> None:
    """Load every imported kernel from the cache, or compile it and say so."""
    for prepare in preparations:
        prepare()
    with event.install_listener("numba:compile", _CompileNotice()):
        for compiled in registered:
            hints = get_type_hints(compiled.py_func)
            del hints["return"]
            compiled.compile(tuple(_numba_type(hint) for hint in hints.values()))


def _numba_type(hint: Any) -> Any:
    if hint in _SCALARS:
        return _SCALARS[hint]
    if hasattr(hint, "_fields"):  # a named tuple of floats
        return numba.types.NamedUniTuple(numba.float64, len(hint._fields), hint)
    dtype, dimensions = layout_of(hint)
    return numba.types.Array(numba.from_dtype(dtype), dimensions, "C")


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, _: Any) -> None:
        if self.said:
            return
        self.said = True
        if all(compiled._cache.writable for compiled in registered):
            log.warning("compiling kernels; this happens once and takes up to a minute")
        else:
            log.warning(
                "compiling kernels, which takes up to a minute; "
                "set NUMBA_CACHE_DIR to a writable folder to keep them for the next run"
            )

    def on_end(self, _: Any) -> None:
        pass
