"""How loops are compiled, by Numba. At the papers' sizes a NumPy call costs more than the arithmetic that it does."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from inspect import getmodule, isclass, ismodule
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.extending import register_jitable

from remora import radio
from remora.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])
Options = dict[str, Any]

EXACT: Options = {"error_model": "numpy", "fastmath": False}  # Else a caller's option would be inherited.
ALLOCATING: Options = EXACT | {"nogil": True, "_nrt": True, "no_cfunc_wrapper": True}
PLAIN: Options = ALLOCATING | {"_nrt": False}  # No reference counting: it would cost more than the arithmetic.
INNER: Options = PLAIN | {"no_cpython_wrapper": True}

# Numba compiles a function anew for each literal that is passed to it. These are not literals.
YES, NO, ZERO = cast(bool, np.True_), cast(bool, np.False_), cast(int, np.int64(0))

for equation in radio.from_db, radio.to_db, radio.dbm_to_w, radio.noise_dbm:
    register_jitable(**INNER)(equation)


@cache
def _stamp(module: str) -> bytes:
    """A digest of the module's source, and of the constants and functions that it takes from others in its package."""
    package, names = module.partition(".")[0], vars(sys.modules[module])
    digest = hashlib.sha256(Path(names["__file__"]).read_bytes())
    for value in list(names.values()):
        if type(value) in (int, float):
            digest.update(repr(value).encode())
        elif ismodule(value) or (callable(value) and not isclass(value)):
            home = getattr(getmodule(value), "__name__", module)
            if home != module and home.startswith(f"{package}."):
                digest.update(_stamp(home))
    return digest.digest()


def _compiled(function: Function, options: Options, **more: Any) -> Any:
    return njit(**options | more)(function)


def _cached(function: Function, options: Options) -> Any:
    """Compiled at its first call, and kept on disk."""
    compiled = _compiled(function, options)
    # Numba watches only the function's own file, and after an upgrade would run stale copies of what that calls.
    compiled._cache = KernelCache(function, _stamp(function.__module__))
    return compiled


def kernel(function: Function) -> Function:
    """A compiled function that Python may call. It cannot make arrays."""
    return _cached(function, PLAIN)


def fast_maker(function: Function) -> Function:
    """A maker that meets no NaN or infinity, and whose arithmetic may be reordered for SIMD."""
    return _cached(function, ALLOCATING | {"fastmath": True})


def maker(function: Function) -> Function:
    """A kernel that may make arrays."""
    return _cached(function, ALLOCATING)


def inner(function: Function) -> Function:
    """A compiled function that only kernels may call. It is cached as part of them."""
    return _compiled(function, INNER)


def inner_maker(function: Function) -> Function:
    """An inner function that may make arrays."""
    return _compiled(function, INNER | ALLOCATING)


def inlined(function: Function) -> Function:
    """An inner function whose call would cost more than its work. A call copies some eight words for each array."""
    return _compiled(function, INNER, forceinline=True)


def vectorised(function: Function) -> Function:
    """An inlined function with the arithmetic of a `fast_maker`."""
    return _compiled(function, INNER, fastmath=True, forceinline=True)
