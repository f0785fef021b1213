"""A cache line of eight numbers as one value in a kernel, which stays in vector registers.

On rows as short as a block's, numba's own loops add through memory. With them, whole jobs of
`commute_time` and `tri_factorization` take 1.3 times as long.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic, models, register_model

from lp_spark.kernels.compiled import Floats

LINE = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LINE)


def zero_block(rows: int, columns: int) -> Floats:
    """It starts on a cache line, so that reading a row loads as few lines as can be."""
    memory = np.zeros(rows * columns + LINE)
    skipped = -(memory.ctypes.data // memory.itemsize) % LINE
    return memory[skipped : skipped + rows * columns].reshape(rows, columns)


class Line(numba.types.Type):
    pass


_LINE_TYPE = Line("Line")
register_model(Line)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _load(_: Any, block: Any, start: Any) -> Any:
    """The line at `block.flat[start]`, in a contiguous array of doubles."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _LINE_TYPE(block, numba.int64), emit


def _store(_: Any, block: Any, start: Any, line: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return numba.void(block, numba.int64, _LINE_TYPE), emit


def _plus_scaled(_: Any, total: Any, scale: Any, line: Any) -> Any:
    """total + scale × line"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scales = ir.Constant(_VECTOR, None)
        for lane in range(LINE):
            scales = builder.insert_element(scales, arguments[1], ir.IntType(32)(lane))
        return builder.fadd(arguments[0], builder.fmul(scales, arguments[2]))

    return _LINE_TYPE(_LINE_TYPE, numba.float64, _LINE_TYPE), emit


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    block = signature.args[0]
    assert block.layout == "C" and block.dtype == numba.float64
    data = context.make_array(block)(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


load = cast(Callable[[Floats, int], Line], intrinsic(_load))
store = cast(Callable[[Floats, int, Line], None], intrinsic(_store))
plus_scaled = cast(Callable[[Line, float, Line], Line], intrinsic(_plus_scaled))
