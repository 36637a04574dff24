"""How the search is compiled.

No kernel allocates, so reference counting is off: it would cost more than the arithmetic. Numba's cache notices a
change only in a function's own file, so after editing a kernel delete this folder's `__pycache__`.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
INNER = OPTIONS | {"no_cpython_wrapper": True}

# Numba compiles a function anew for each literal that is passed to it. These are not literals.
YES, NO, ZERO = cast(bool, np.True_), cast(bool, np.False_), cast(int, np.int64(0))


def _compiled(function: Function, **options: Any) -> Any:
    return njit(**options)(function)


def kernel(function: Function) -> Function:
    """A compiled function that Python may call."""
    return _compiled(function, cache=True, **OPTIONS)


def inner(function: Function) -> Function:
    """A compiled function that only kernels may call. It is cached as part of them."""
    return _compiled(function, **INNER)


def inlined(function: Function) -> Function:
    """An inner function so short that passing the problem to it would cost more than its work."""
    return _compiled(function, forceinline=True, **INNER)
