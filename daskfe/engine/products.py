"""Kernels for the thin products with a tile."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from daskfe.engine.arrays import Array, aligned_zeros

if TYPE_CHECKING:
    from scipy.sparse import csr_array

WORTH_COMPILING = 20_000_000  # values
FEWEST_COMPILED_SAMPLES = 200
MOST_COMPILED_COLUMNS = 32  # with more, BLAS's copy of the tile pays
COLUMNS = 16  # that a compiled product takes at once
_LARGEST_COMPILED_GRAM = 512


def filled_out(columns: int) -> int:
    """As many columns as cost a compiled product the same."""
    return COLUMNS * -(-columns // COLUMNS)


@dataclass(frozen=True)
class Thin:
    """An operand of `count` columns, in the form that suits BLAS or the compiled kernel."""

    columns: Array
    count: int
    compile: bool

    @classmethod
    def of(cls, columns: Array, dtype: DTypeLike, compile: bool) -> Thin:
        count = columns.shape[1]
        if not compile:
            return cls(np.asfortranarray(columns, dtype), count, False)
        padded = aligned_zeros((len(columns), filled_out(count)), dtype)
        padded[:, :count] = columns
        return cls(padded, count, True)

    def forward(self, tile: Array) -> Array:
        """`tile @ columns`."""
        if not _suits(self.compile, tile):
            return np.asarray(tile @ self.columns[:, : self.count])
        from daskfe.engine.fused import thin_product

        return thin_product(tile, self.columns)[:, : self.count]

    def there_and_back(self, tile: Array, total: Array | None) -> Array:
        """The transpose of `tile.T @ tile @ columns`."""
        if not _suits(self.compile, tile):
            return weighted_sum(False, tile, (self.columns[:, : self.count].T @ tile.T).T, total)
        from daskfe.engine.fused import thin_product

        thin_product(tile, self.columns, total := _or_zeros(total, self.count, tile))
        return total


def weighted_sum(compile: bool, tile: Array, weights: Array, total: Array | None = None) -> Array:
    """The transpose of `tile.T @ weights`."""
    total = _or_zeros(total, weights.shape[1], tile)
    if _suits(compile, tile):
        from daskfe.engine.fused import add_weighted

        add_weighted(tile, weights, total)
    else:
        total += weights.T @ tile
    return total


def _or_zeros(total: Array | None, count: int, tile: Array) -> Array:
    return aligned_zeros((count, tile.shape[1]), tile.dtype) if total is None else total


def _suits(compile: bool, tile: Array) -> bool:
    return bool(compile and tile.flags.c_contiguous and tile.shape[1] >= COLUMNS)


def fibre_gram(compile: bool, values: Array) -> Array:
    """The sum of `each @ each.T` over a stack of matrices."""
    if compile and values.shape[2] > 1 and values.shape[1] <= _LARGEST_COMPILED_GRAM:
        from daskfe.engine import fused

        return fused.fibre_gram(np.ascontiguousarray(values))
    return gram(values.transpose(0, 2, 1).reshape(-1, values.shape[1]))


def group_sums(members: csr_array, tile: Array) -> Array:
    return np.asarray(members @ tile.T).T


def with_rows(rows: Array, tile: Array) -> Array:
    return np.asarray(tile @ rows.T)


def gram(tile: Array) -> Array:
    return np.asarray(tile.T @ tile)
