"""The compiled dense products. They have a module to themselves so that numba loads only when it is needed.

BLAS copies a tile for each product, which takes longer than a thin product does. These read it in place.
"""

import numpy as np

from daskfe.engine.arrays import Array, aligned_zeros
from daskfe.engine.compiling import compiled
from daskfe.engine.patch import ROWS, add_patch, add_streamed_patch
from daskfe.engine.products import COLUMNS

_BAND = 2048  # columns, whose part of the vectors stays in the second-level cache
_GROUP = 48  # rows, which are still in the cache on the way back
_FIBRES = 128  # that are packed at once, so that a panel of them stays in the first-level cache


def thin_product(tile: Array, vectors: Array, sums: Array | None = None) -> Array:
    """`tile @ vectors`, for a multiple of `COLUMNS`. Its transpose times `tile` is added to `sums`."""
    dots = aligned_zeros((len(tile), vectors.shape[1]), tile.dtype)
    _thin_product(_read_only(tile), _read_only(vectors), dots, dots[:0] if sums is None else sums)
    return dots


def add_weighted(tile: Array, weights: Array, sums: Array) -> None:
    """`sums += weights.T @ tile`."""
    _add_weighted(_read_only(tile), _read_only(np.ascontiguousarray(weights)), sums)


def _read_only(values: Array) -> Array:
    """As a mapped chunk is, or numba would compile twice."""
    view = values.view()
    view.flags.writeable = False
    return view


@compiled
def _thin_product(tile: Array, vectors: Array, dots: Array, sums: Array) -> None:
    size, group = tile.shape[1], _group(len(tile))
    for start in range(0, len(tile), group):
        rows, own = tile[start : start + group], dots[start : start + group]
        for band in range(0, size, _BAND):
            for top in range(0, len(rows), ROWS):
                for first in range(0, vectors.shape[1], COLUMNS):
                    add_patch(rows, vectors, own, top, first, band, min(band + _BAND, size))
        _add_weighted(rows, own, sums)


@compiled
def _add_weighted(tile: Array, weights: Array, sums: Array) -> None:
    left, group = weights.T, _group(len(tile))
    for start in range(0, len(tile) if len(sums) else 0, group):
        for first in range(0, tile.shape[1], COLUMNS):
            for top in range(0, len(sums), ROWS):
                add_streamed_patch(left, tile, sums, top, first, start, min(start + group, len(tile)))


@compiled
def _group(rows: int) -> int:
    """A tile of few rows has long ones, and so large sums, which should be visited once."""
    return _GROUP if 2 * rows > 3 * _GROUP else 2 * _GROUP


def fibre_gram(values: Array) -> Array:
    """The sum of `each @ each.T` over a C-ordered stack of matrices."""
    size = values.shape[1]
    panels = -(-size // COLUMNS)
    upper = aligned_zeros((panels, panels, COLUMNS, COLUMNS), values.dtype)
    _fibre_gram(_read_only(values), aligned_zeros((panels, _FIBRES, COLUMNS), values.dtype), upper)
    gram = np.triu(upper.transpose(0, 2, 1, 3).reshape(panels * COLUMNS, -1)[:size, :size])
    return np.asarray(gram + np.triu(gram, 1).T)


@compiled
def _fibre_gram(values: Array, packed: Array, upper: Array) -> None:
    count, size, length = values.shape
    for start in range(0, count * length, _FIBRES):
        depth, done = min(_FIBRES, count * length - start), 0
        while done < depth:
            matrix, first = divmod(start + done, length)
            run = min(length - first, depth - done)
            _pack(values[matrix], first, run, packed, done)
            done += run
        for column in range(len(upper)):
            right = packed[column]
            for row in range(column + 1):
                left, out = packed[row].T, upper[row, column]
                for top in range(0, min(COLUMNS, size - row * COLUMNS), ROWS):
                    add_patch(left, right, out, top, 0, 0, depth)


@compiled
def _pack(matrix: Array, first: int, run: int, packed: Array, at: int) -> None:
    """Transpose a run of columns into panels, four rows at a time. Unsigned indices need no wrapping."""
    index, last = np.uint64, len(matrix) - 1
    for row in range(0, len(matrix), 4):
        panel, lane = divmod(row, COLUMNS)
        for step in range(run):
            for each in range(4):
                value = matrix[index(min(row + each, last)), index(first + step)]
                packed[index(panel), index(at + step), index(lane + each)] = value
