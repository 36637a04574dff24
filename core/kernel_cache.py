"""Where compiled kernels are kept. Numba's own cache refuses to read a folder that it cannot write."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from inspect import getfile
from typing import Any

from numba.core import caching, config


class _AnyFolder(caching.InTreeCacheLocator):
    """Only names the files: `_Folders` finds where they lie."""

    def ensure_cache_path(self) -> None:
        pass


class _Results(caching.CompileResultCacheImpl):
    _locator_classes = [_AnyFolder]  # noqa: RUF012


class _Folders:
    """Numba's folders in Numba's order, as far as the first that can be written. All are read, and that one written."""

    def __init__(self, function: Callable[..., Any], file_name: str, stamp: bytes) -> None:
        self._indexes: list[Any] = []
        chosen = [caching.UserProvidedCacheLocator] if config.CACHE_DIR else []  # type: ignore[attr-defined]
        for kind in (*chosen, caching.InTreeCacheLocator, caching.UserWideCacheLocator):
            locator: Any = kind(function, getfile(function))
            self._indexes.append(caching.IndexDataCacheFile(locator.get_cache_path(), file_name, stamp))
            with suppress(OSError):
                locator.ensure_cache_path()
                break

    def load(self, key: Any) -> Any:
        for index in self._indexes:
            with suppress(OSError):
                if (found := index.load(key)) is not None:
                    return found
        return None

    def save(self, key: Any, compiled: Any) -> None:
        try:
            self._indexes[-1].save(key, compiled)
        except OSError:
            _warn_once()

    def flush(self) -> None:
        self._indexes[-1].flush()


@cache
def _warn_once() -> None:
    remedy = "run `remora compile` where it may write, or name a writable folder in NUMBA_CACHE_DIR"
    warnings.warn(f"compiled kernels cannot be saved, so each start compiles them again: {remedy}", stacklevel=1)


class KernelCache(caching.FunctionCache):
    """Holds a kernel for as long as its `stamp` stays the same."""

    _impl_class = _Results

    def __init__(self, function: Callable[..., Any], stamp: bytes) -> None:
        super().__init__(function)
        self._cache_file: Any = _Folders(function, self._impl.filename_base, stamp)
