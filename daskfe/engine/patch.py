"""The innermost step of a matrix product, written out so that its sums stay in vector registers."""

from itertools import product
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from daskfe.engine.arrays import CACHE_LINE
from daskfe.engine.compiling import intrinsic, multiply_add, spread
from daskfe.engine.products import COLUMNS

# The sums take 16 of the 32 registers of AVX-512, 12 of the 16 of AVX2, and 24 of the 32 of NEON.
_AVX512 = bool(binding.get_host_cpu_features().get("avx512f"))
ROWS = 8 if _AVX512 else 6
_FEW_ROWS = 4  # of a last patch
_SUM_BYTES = 128 if _AVX512 else 64  # in one row


def _patch(ahead: int) -> Any:
    """`out += left[:, start:stop] @ right[start:stop]`, in `ROWS` from `top` and `COLUMNS` from `first`.

    The patch may overhang `out`. The rows of `right` and `out` are contiguous, and at least `COLUMNS` long.
    They are prefetched `ahead` bytes further on.
    """

    def typed(_: Any, left: Any, right: Any, out: Any, top: Any, first: Any, start: Any, stop: Any) -> Any:
        return types.void(left, right, out, *[types.intp] * 4), generate

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        height = _Matrix(context, builder, signature.args[2], arguments[2]).size(0)
        rest = builder.sub(height, arguments[3])
        with builder.if_else(builder.icmp_signed("<=", rest, rest.type(_FEW_ROWS))) as branches:
            for branch, count in zip(branches, (_FEW_ROWS, ROWS), strict=True):
                with branch:
                    _emit(context, builder, signature, arguments, count, ahead)

    return intrinsic(typed)


def _emit(context: Any, builder: Any, signature: Any, arguments: Any, count: int, ahead: int) -> None:
    left, right, out = (_Matrix(context, builder, signature.args[i], arguments[i]) for i in range(3))
    top, first, start, stop = arguments[3:]
    size, number = signature.args[2].dtype.bitwidth // 8, top.type
    lanes = min(_SUM_BYTES // size, COLUMNS)
    vector = ir.VectorType(context.get_value_type(signature.args[2].dtype), lanes)
    lines = range(0, lanes * size if ahead else 0, CACHE_LINE)

    # At an edge the last row is repeated, and the columns step back over some that are then left alone.
    rows = [out.within(0, builder.add(top, number(row)), 1) for row in range(count)]
    for offset in range(0, COLUMNS, lanes):
        column = out.within(1, wanted := builder.add(first, number(offset)), lanes)
        sums = [cgutils.alloca_once_value(builder, ir.Constant(vector, None)) for _ in rows]
        places = [out.at(row, column, vector) for row in rows]
        for place, line in product(places, lines):
            _prefetch(builder, place, ahead + line)
        with cgutils.for_range(builder, stop, start) as loop:
            source = right.at(loop.index, column, vector)
            for line in lines:
                _prefetch(builder, source, ahead + line)
            values = builder.load(source, align=1)
            for row, total in zip(rows, sums, strict=True):
                weight = builder.load(left.at(row, loop.index, vector.element))
                builder.store(multiply_add(builder, weight, values, builder.load(total)), total)
        fresh = _lanes_from(builder, builder.sub(wanted, column), lanes)
        before = [builder.load(place, align=1) for place in places]
        for place, old, total in zip(places, before, sums, strict=True):
            builder.store(builder.select(fresh, builder.fadd(old, builder.load(total)), old), place, 1)


add_patch = _patch(ahead=0)
add_streamed_patch = _patch(ahead=256)  # for rows that come from memory, more than the processor follows


class _Matrix:
    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self.context, self.builder, self.kind = context, builder, kind
        self.array = context.make_array(kind)(context, builder, value)

    def at(self, row: Any, column: Any, content: Any) -> Any:
        pointer = cgutils.get_item_pointer(self.context, self.builder, self.kind, self.array, [row, column])
        return self.builder.bitcast(pointer, content.as_pointer())

    def size(self, axis: int) -> Any:
        return self.builder.extract_value(self.array.shape, axis)

    def within(self, axis: int, index: Any, span: int) -> Any:
        last = self.builder.sub(self.size(axis), index.type(span))
        return self.builder.select(self.builder.icmp_signed("<", index, last), index, last)


def _lanes_from(builder: Any, first: Any, lanes: int) -> Any:
    numbers = ir.Constant(ir.VectorType(first.type, lanes), list(range(lanes)))
    return builder.icmp_signed(">=", numbers, spread(builder, first, lanes))


def _prefetch(builder: Any, pointer: Any, ahead: int) -> None:
    """A prefetch never faults, wherever it points."""
    number = cgutils.int32_t
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, number, number, number])
    target = builder.gep(builder.bitcast(pointer, cgutils.voidptr_t), [number(ahead)])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [target, number(0), number(3), number(1)])  # to read, to keep, as data
