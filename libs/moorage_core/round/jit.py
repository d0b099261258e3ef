"""How the round's kernel is compiled. Numba cannot type `:=` in it."""

import hashlib
from collections.abc import Callable
from importlib.resources import files
from typing import Any, TypeVar, cast

import numba
from numba.core import compiler
from numba.core.typing.templates import infer_global, make_concrete_template
from numba.extending import lower_builtin

from moorage_core.round.structs import numba_type

F = TypeVar("F", bound=Callable[..., Any])

# Numba's cache notices changes only in a kernel's own file, not in the parts that it calls.
_SOURCES = (file.read_bytes() for file in files(__package__).iterdir() if file.name.endswith(".py"))
_MARKS = (b"\n@part", b"\n@kernel", b"Struct)", b"numba")
_KERNEL_SOURCES = sorted(text for text in _SOURCES if any(mark in text for mark in _MARKS))
_VERSION = hashlib.blake2b(b"".join(_KERNEL_SOURCES), digest_size=6).hexdigest()


def kernel(function: F) -> F:
    """Called from Python. Without Numba's runtime it cannot allocate, and counts no references."""
    function.__qualname__ += f"_{_VERSION}"
    options = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(F, numba.njit(function, cache=True, nogil=True, **options))


def part(function: F) -> F:
    """Called only from kernels, with the types of its annotations.

    It is compiled into its caller's library. As a jitted function of its own, it and all that it calls
    would be optimised again at every level of calls, which takes several times as long.
    """
    *parameters, result = map(numba_type, function.__annotations__.values())
    signature = result(*parameters)
    compiled: dict[Any, Any] = {}
    template = make_concrete_template(function.__name__, function, [signature])
    infer_global(function, numba.types.Function(template))

    def call(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        library = context.active_code_library
        if library not in compiled:
            flags = compiler.Flags()
            flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
            flags.nrt, flags.error_model = False, "numpy"
            compiled[library] = compiler.compile_extra(
                context.typing_context, context, function, signature.args, result, flags, {}, library
            )
        return context.call_internal(builder, compiled[library].fndesc, signature, arguments)

    lower_builtin(function, *parameters)(call)
    return function
