"""numba, as every compiled kernel uses it."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numba
import numba.extending
from llvmlite import ir

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.extending.intrinsic


def compiled[**P, T](kernel: Callable[P, T]) -> Callable[P, T]:
    """Compile on first use. The kernel releases the GIL, and its sums may be reordered."""
    jit = partial(numba.njit, nogil=True, fastmath={"reassoc", "contract"})
    try:
        return cast(Callable[P, T], jit(kernel, cache=True))
    except RuntimeError:  # a read-only install with no writable home has nowhere to keep a cache
        return cast(Callable[P, T], jit(kernel))


def spread(builder: Any, number: Any, lanes: int) -> Any:
    """For an intrinsic: a vector of one number."""
    index = ir.IntType(32)
    first = builder.insert_element(ir.Constant(ir.VectorType(number.type, lanes), None), number, index(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(index, lanes), None))


def multiply_add(builder: Any, number: Any, vector: Any, total: Any) -> Any:
    """For an intrinsic: number * vector + total."""
    product = builder.fmul(spread(builder, number, vector.type.count), vector, flags=["contract"])
    return builder.fadd(product, total, flags=["contract"])
