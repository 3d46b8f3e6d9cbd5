"""What a task does with one sparse block: by SciPy or, where the data repays loading numba, compiled."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from daskfe.engine.arrays import Array, aligned_zeros
from daskfe.engine.sparse.compressed import Compressed

_LANES = 32  # as in lanes.py, which imports numba


def converted(dtype: DTypeLike, block: Compressed) -> Compressed:
    return block.with_values(block.values.astype(dtype, copy=False))


def log_by_row(dtype: DTypeLike, compile: bool, block: Compressed, factors: Array) -> Compressed:
    if not compile:
        return _log(dtype, block, np.repeat(factors, np.diff(block.indptr)))
    from daskfe.engine.sparse.loops import log_rows

    log_rows(block.indptr, block.values, factors, out := np.empty(len(block.values), dtype))
    return block.with_values(out)


def log_by_column(dtype: DTypeLike, factors: Array, block: Compressed) -> Compressed:
    return _log(dtype, block, factors[block.indices])


def _log(dtype: DTypeLike, block: Compressed, factors: Array) -> Compressed:
    values = np.multiply(block.values, factors, dtype=dtype)
    return block.with_values(np.log1p(values, out=values))


def _panels(rows: int, columns: int, dtype: DTypeLike) -> Array:
    """Zeros, as panels of `_LANES` columns."""
    return aligned_zeros((-(-columns // _LANES), rows, _LANES), dtype)


@dataclass(frozen=True)
class Products:
    """Products with operands of `columns` columns, in the form that `packed` gives them."""

    columns: int
    dtype: DTypeLike
    compile: bool

    def packed(self, operand: Array) -> Array:
        if not self.compile:
            return np.ascontiguousarray(operand, self.dtype)
        panels = _panels(len(operand), self.columns, self.dtype)
        for panel, first in zip(panels, range(0, self.columns, _LANES), strict=True):
            panel[:, : self.columns - first] = operand[:, first : first + _LANES]
        return panels

    def unpacked(self, product: Array) -> Array:
        return np.hstack(list(product))[:, : self.columns] if self.compile else product

    def forward(self, block: Compressed, packed: Array) -> Array:
        """block @ operand."""
        if not self.compile:
            return np.asarray(block.scipy() @ packed)
        from daskfe.engine.sparse.loops import gather

        out = _panels(len(block), self.columns, self.dtype)
        for panel, own in zip(packed, out, strict=True):
            gather(block.indptr, block.indices, block.values, panel, own)
        return self.unpacked(out)

    def backward(self, block: Compressed, operand: Array) -> Array:
        """block.T @ operand, packed, so that sums over blocks need no copy."""
        if not self.compile:
            return np.asarray(block.scipy().T @ self.packed(operand))
        from daskfe.engine.sparse.loops import scatter

        out = _panels(block.width, self.columns, self.dtype)
        for panel, own in zip(self.packed(operand), out, strict=True):
            scatter(block.indptr, block.indices, block.values, panel, own)
        return out


def group_sums(blocks: Iterable[Compressed], groups: Array, shape: tuple[int, int], compile: bool) -> Array:
    """The sum of each group's rows. The group -1 is left out."""
    sums, low, done = np.zeros(shape), np.zeros(shape if compile else (), np.uint8), 0
    for block in blocks:
        own, done = groups[done : done + len(block)], done + len(block)
        if compile:
            from daskfe.engine.sparse.loops import add_rows

            add_rows(block.indptr, block.indices, block.values, own, sums, low)
        else:
            group_of = np.repeat(own, np.diff(block.indptr))
            places, counted = group_of * block.width + block.indices, group_of >= 0
            np.add.at(sums.reshape(-1), places[counted], block.values[counted].astype(sums.dtype))
        del block
    sums += low
    return sums
