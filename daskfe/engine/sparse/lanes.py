"""A row of 32 numbers as one value for numba, so that it stays in vector registers across a loop."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from daskfe.engine import compiling

LANES = 32


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        vector = ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES)
        super().__init__(manager, lanes, vector)  # type: ignore[no-untyped-call]


def _address(context: Any, builder: Any, kind: Any, array: Any, row: Any) -> Any:
    first = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(first, context.get_value_type(_Lanes(kind.dtype)).as_pointer()), [row])


@compiling.intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """A row of a C-ordered array with `LANES` columns."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=1)

    return _Lanes(array.dtype)(array, types.intp), generate


@compiling.intrinsic
def store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=1)

    return types.void(array, types.intp, lanes), generate


@compiling.intrinsic
def multiply_add(_: Any, number: Any, lanes: Any, total: Any) -> Any:
    """number * lanes + total."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return compiling.multiply_add(builder, *arguments)

    return lanes(lanes.dtype, lanes, lanes), generate
