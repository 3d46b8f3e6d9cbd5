"""The compiled loops over sparse rows. They have a module to themselves, so that numba loads late."""

import numpy as np

from daskfe.engine.arrays import Array
from daskfe.engine.compiling import compiled
from daskfe.engine.sparse.lanes import LANES, load, multiply_add, store

# The products visit the columns in bands whose operands stay in the second-level cache.
_BAND_BYTES = 200_000
_TABULATED = 16


@compiled
def gather(indptr: Array, indices: Array, values: Array, operand: Array, out: Array) -> None:
    """out += rows @ operand. Unsorted indices are slower, and as right."""
    cursors, band = indptr[:-1].astype(np.uint64), _BAND_BYTES // (LANES * operand.itemsize)
    for limit in range(band, len(operand) + band, band):
        for row in range(len(cursors)):
            at, end, total = cursors[row], np.uint64(indptr[row + 1]), load(out, row)
            while at < end and indices[at] < limit:
                total = multiply_add(values[at], load(operand, indices[at]), total)
                at += np.uint64(1)
            store(out, row, total)
            cursors[row] = at


@compiled
def scatter(indptr: Array, indices: Array, values: Array, operand: Array, out: Array) -> None:
    """out += rows.T @ operand."""
    cursors, band = indptr[:-1].astype(np.uint64), _BAND_BYTES // (LANES * operand.itemsize)
    for limit in range(band, len(out) + band, band):
        for row in range(len(cursors)):
            at, end, own = cursors[row], np.uint64(indptr[row + 1]), load(operand, row)
            while at < end and indices[at] < limit:
                column = indices[at]
                store(out, column, multiply_add(values[at], own, load(out, column)))
                at += np.uint64(1)
            cursors[row] = at


@compiled
def log_rows(indptr: Array, values: Array, factors: Array, out: Array) -> None:
    """ln(1 + factor x), with a factor for each row. The logs of small counts come from a table."""
    table = np.empty(_TABULATED, out.dtype)
    for row in range(len(factors)):
        for count in range(_TABULATED):
            table[count] = np.log1p(factors[row] * count)
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            value = values[at]
            if 0 <= value < _TABULATED and value == np.uint8(value):
                out[at] = table[np.uint8(value)]
            else:
                out[at] = np.log1p(factors[row] * value)


@compiled
def add_rows(indptr: Array, indices: Array, values: Array, groups: Array, sums: Array, low: Array) -> None:
    """The totals are `sums + low`. Small counts go to the bytes of `low`, which fit in the cache."""
    counts = np.empty(np.diff(indptr).max(), np.uint8)
    for row in np.argsort(groups):
        if groups[row] < 0:
            continue
        own, own_low = sums[groups[row]], low[groups[row]]
        columns, entries = indices[indptr[row] : indptr[row + 1]], values[indptr[row] : indptr[row + 1]]
        if not _as_bytes(entries, counts):
            for at in range(len(entries)):
                own[np.uint64(columns[at])] += entries[at]
            continue
        for at in range(len(entries)):
            column, count = np.uint64(columns[at]), counts[at]
            own_low[column] = total = np.uint8(own_low[column] + count)
            if total < count:
                own[column] += 256


@compiled
def _as_bytes(values: Array, out: Array) -> bool:
    """Whether they are all whole numbers that fit."""
    changed = np.int32(0)
    for at in range(len(values)):
        out[at] = byte = np.uint8(
            values[at] if (values[at] >= 0) & (values[at] < 256) else values.dtype.type(0)
        )
        changed |= np.int32(values.dtype.type(byte) != values[at])
    return bool(changed == 0)
