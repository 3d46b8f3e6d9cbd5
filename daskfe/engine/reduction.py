"""What a pass computes from each tile, and how the results become one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from daskfe.engine.arrays import Array


def add(left: Any, right: Any) -> Any:
    """Add numbers, arrays, or tuples of them."""
    if isinstance(left, tuple):
        return tuple(map(add, left, right, strict=True))
    return None if left is None else left + right


@dataclass(frozen=True)
class Reduction[T]:
    """`block(tile, *rows)` gives a partial result, where `rows` are the tile's rows of `per_feature`.

    `combine` is given two of them in feature order. `size` is the bytes of one, where that is large.
    The functions must be picklable, and must not write to their tile. A `block` that `accumulates` is
    also given `total`, the result so far of its own task or None, and adds to that in place.
    """

    block: Callable[..., Any]
    per_feature: tuple[Array, ...] = ()
    combine: Callable[[Any, Any], Any] = add
    size: int = 0
    finish: Callable[[Any], T] | None = None
    accumulates: bool = False

    def step(self, total: Any, *arguments: Any) -> Any:
        if self.accumulates:
            return self.block(*arguments, total=total)
        part = self.block(*arguments)
        return part if total is None else self.combine(total, part)


def stacked(kernel: Callable[..., Array], *per_feature: Array) -> Reduction[Array]:
    """The kernel's results, which have a row for each feature, one above the other."""
    return Reduction(partial(_rows, kernel), per_feature, finish=np.concatenate)


def stacked_and_summed[T](
    kernel: Callable[..., tuple[Array, T]], *per_feature: Array, combine: Callable[[T, T], T] = add
) -> Reduction[tuple[Array, T]]:
    """For a kernel that returns its rows and a partial result."""
    return Reduction(partial(_rows_and_part, kernel), per_feature, partial(_merge, combine), finish=_finish)


def _own(rows: Array) -> list[Array]:
    """A view would keep its whole block in memory."""
    return [rows if rows.base is None else rows.copy()]


def _rows(kernel: Callable[..., Array], *arguments: Array) -> list[Array]:
    return _own(kernel(*arguments))


def _rows_and_part[T](kernel: Callable[..., tuple[Array, T]], *arguments: Array) -> tuple[list[Array], T]:
    rows, part = kernel(*arguments)
    return _own(rows), part


def _merge[T](
    combine: Callable[[T, T], T], left: tuple[list[Array], T], right: tuple[list[Array], T]
) -> tuple[list[Array], T]:
    return left[0] + right[0], combine(left[1], right[1])


def _finish[T](total: tuple[list[Array], T]) -> tuple[Array, T]:
    return np.concatenate(total[0]), total[1]
