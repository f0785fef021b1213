"""Compiling kernels with numba, and the array types that they pass around."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

from lp_spark.kernels.compiling_apart import compile_apart

Floats = NDArray[np.float64]
Indices = NDArray[np.int32]
Offsets = NDArray[np.int64]
Keys = NDArray[np.uint64]
Flags = NDArray[np.bool_]

# Passed to another kernel, a bare 0 is a literal, for which numba would compile that kernel again.
int64 = cast(Callable[[Any], int], np.int64)

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function on first use, and keep the machine code on disk where that is possible."""
    return _compiled(function)


def in_place(function: Function) -> Function:
    """A kernel that makes no array. It skips numba's reference counts, with which a ranking
    of 10 M links takes 1.2 times as long."""
    return _compiled(function, _nrt=False)


def helper(function: Function) -> Function:
    """The same, for one that only kernels call. Without an entry from Python, it compiles sooner,
    and leaves less of the compiler's output in a worker's memory."""
    return cast(Function, register_jitable(**_OPTIONS, _nrt=False)(function))


def _compiled(function: Function, **options: Any) -> Function:
    options |= {**_OPTIONS, "nogil": True}
    try:
        cached = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # imported from a zip or a read-only place
        return cast(Function, numba.njit(**options)(function))
    cached.compile = partial(compile_apart, cached.compile)
    return cast(Function, cached)


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """In a kernel, start loading `array[index]` into the cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        for_reading, keep_close, of_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(hint, [address, for_reading, keep_close, of_data])
        return context.get_dummy_value()

    return numba.void(array, numba.int64), emit


prefetch: Callable[[NDArray[Any], int], None] = cast(Any, intrinsic(_prefetch))


def load_compiler() -> None:
    """Do now the set-up that numba would do at a process's first kernel."""
    _nothing()


@kernel
def _nothing() -> int:
    return 0
