"""How the round's kernels are compiled."""

import hashlib
from collections.abc import Callable
from importlib.resources import files
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Numba's cache notices changes only in a kernel's own file, not in the kernels that it calls.
_SOURCES = sorted(file.read_bytes() for file in files(__package__).iterdir() if file.name.endswith(".py"))
_VERSION = hashlib.blake2b(b"".join(_SOURCES), digest_size=6).hexdigest()

# Without Numba's runtime a kernel cannot allocate, and counts no references to the arrays that it passes on.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Called from Python."""
    function.__qualname__ += f"_{_VERSION}"
    return cast(F, numba.njit(function, cache=True, **_OPTIONS))


def part(function: F) -> F:
    """Called only from kernels."""
    return cast(F, numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS))
