"""The inner step of interpolating complex samples, for compiled loops."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

TAPS = 8


@intrinsic
def weighted_sum(typing: Any, weights: Any, row: Any, samples: Any, first: Any) -> Any:
    """`weights[row:row + TAPS] @ samples[first:first + TAPS]`, in vector code that numba does not find."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def load(arg: int, floats: int) -> Any:
            array = context.make_array(signature.args[arg])(context, builder, args[arg])
            vector = ir.VectorType(ir.FloatType(), floats)
            start = builder.bitcast(builder.gep(array.data, [args[arg + 1]]), vector.as_pointer())
            return builder.load(start, align=4, typ=vector)

        def lanes(vector: Any, chosen: np.ndarray) -> Any:
            mask = ir.Constant(ir.VectorType(ir.IntType(32), len(chosen)), chosen.tolist())
            return builder.shuffle_vector(vector, vector, mask)

        total = builder.fmul(
            lanes(load(0, TAPS), np.arange(2 * TAPS) // 2), load(2, 2 * TAPS), flags=["fast"]
        )
        while total.type.count > 2:
            low, high = np.arange(total.type.count).reshape(2, -1)
            total = builder.fadd(lanes(total, low), lanes(total, high), flags=["fast"])
        value = context.make_complex(builder, types.complex64)
        value.real, value.imag = (builder.extract_element(total, ir.IntType(32)(lane)) for lane in (0, 1))
        return value._getvalue()

    return types.complex64(weights, row, samples, first), generate
