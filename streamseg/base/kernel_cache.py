"""Numba's disk cache, made to notice what a kernel takes from other files, and to need no disk.

These are Numba's internal classes, which is why its minor version is capped.
"""

import contextlib
import hashlib
import pickle
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np
from numba.core import caching
from numba.extending import is_jitted

_UNUSABLE = OSError, EOFError, pickle.UnpicklingError


class _HomeLocator(caching.UserWideCacheLocator):
    def ensure_cache_path(self) -> None:
        # Without a home, ~ stays as it is: a folder in the working one, which others may write to.
        if not Path(self.get_cache_path()).is_absolute():
            raise FileNotFoundError("this user has no home")
        super().ensure_cache_path()


class _ReadOnlyLocator(caching.InTreeCacheLocator):
    """The last resort: the kernels that whoever installed the package compiled, if any."""

    def ensure_cache_path(self) -> None:
        pass


class _Storage(caching.CompileResultCacheImpl):
    _locator_classes = (
        caching.UserProvidedCacheLocator,
        caching.InTreeCacheLocator,
        _HomeLocator,
        _ReadOnlyLocator,
    )


class KernelCache(caching.FunctionCache):
    _impl_class = _Storage

    def __init__(self, compiled: Any) -> None:
        super().__init__(compiled.py_func)
        self._compiled = compiled
        self.writable = not isinstance(self._impl.locator, _ReadOnlyLocator)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except _UNUSABLE:  # another user's, or cut by a power loss
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(*_UNUSABLE):  # read-only, or full
            super().save_overload(signature, result)

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        """Numba checks the kernel's own file only, so an upgrade could leave old constants."""
        digest = hashlib.sha256(repr(list(_frozen(self._compiled, set()))).encode()).hexdigest()
        return (*super()._index_key(signature, codegen), digest)


def _frozen(value: Any, seen: set[Any]) -> Iterator[object]:
    """What compiling fixes of a value, in a form whose repr is the same in every process."""
    if is_jitted(value):
        if value not in seen:
            seen.add(value)
            function = value.py_func
            yield from _frozen(sorted(value.targetoptions.items()), seen)
            yield from _frozen((function.__code__, function.__defaults__), seen)
            yield from _frozen(list(_globals(function.__code__, function.__globals__)), seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        yield from _frozen(value.co_consts, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, tuple | list):
        yield [list(_frozen(each, seen)) for each in value]
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, int | float | complex | str | bytes | np.generic | type | None):
        yield value


def _globals(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    """The values that the code reads as NAME or as module.NAME."""
    for value in (namespace[name] for name in code.co_names if name in namespace):
        if isinstance(value, ModuleType):
            yield from map(vars(value).get, code.co_names)
        else:
            yield value
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _globals(inner, namespace)
