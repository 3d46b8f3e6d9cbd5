"""Every sparse source, as compressed rows that are read when a block is asked for."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from daskfe.engine.sparse import Rows

__all__ = ["Rows", "beside", "compressed", "deferred", "estimated", "held"]


def held(matrix: Any) -> Rows:
    """A SciPy matrix of features x samples, which is copied only if it is not compressed."""
    rows = matrix.T if matrix.format == "csc" else matrix.tocsr()
    by: Any = "samples" if matrix.format == "csc" else "features"
    return Rows(partial(_sliced, rows), matrix.shape, matrix.dtype, rows.indptr, by)


def deferred(cells: Any) -> Rows:
    """A dask array of cells x features whose chunks are SciPy matrices."""
    first = cells.blocks[0, 0].compute(scheduler="sync")
    by: Any = "features" if cells.numblocks[1] > cells.numblocks[0] else "samples"
    rows = cells.T if by == "features" else cells
    indptr = estimated(first.nnz / max(1, np.prod(first.shape)), rows.shape)
    return Rows(partial(_sliced, rows), cells.shape[::-1], cells.dtype, indptr, by)


def estimated(density: float, shape: tuple[int, ...]) -> NDArray[Any]:
    return np.arange(shape[0] + 1) * max(1, round(density * shape[1]))


def _sliced(rows: Any, start: int, stop: int) -> Any:
    part = rows[start:stop]
    return sparse.csr_array(part.compute(scheduler="sync") if isinstance(part, da.Array) else part)


def compressed(group: Any, width: int, start: int, stop: int) -> Any:
    """Rows of an open HDF5 or zarr group that holds `data`, `indices` and `indptr`."""
    indptr = group["indptr"][start : stop + 1].astype(np.int64)
    entries = slice(int(indptr[0]), int(indptr[-1]))
    indices = group["indices"][entries]
    # SciPy's kernels trust these, and would write outside their arrays.
    if len(indices) != indptr[-1] - indptr[0] or (np.diff(indptr) < 0).any():
        raise OSError("its sparse matrix is cut short")
    if indices.dtype.kind not in "iu":
        indices = indices.astype(np.int64)
    unsigned = indices.view(indices.dtype.str.replace("i", "u"))  # a negative index becomes too large
    if len(indices) and unsigned.max() >= min(width, np.iinfo(indices.dtype).max + 1):
        raise OSError("an entry lies outside its sparse matrix")
    kind = np.int32 if max(len(indices), width) < 2**31 else np.int64
    parts = group["data"][entries], indices.astype(kind, copy=False), (indptr - indptr[0]).astype(kind)
    return sparse.csr_array(parts, (stop - start, width))


def beside(libraries: Sequence[Rows]) -> Rows:
    """Libraries of cells with the same features, as one."""
    if len(libraries) == 1:
        return libraries[0]
    edges = np.cumsum([0, *(library.shape[1] for library in libraries)]).tolist()
    indptr = np.cumsum(np.concatenate([[0], *(np.diff(library.indptr) for library in libraries)]))
    dtype = np.result_type(*(library.dtype for library in libraries))
    read = partial(_stacked, [library.read for library in libraries], edges, dtype)
    return Rows(read, (libraries[0].shape[0], edges[-1]), dtype, indptr)


def _stacked(reads: Sequence[Any], edges: Sequence[int], dtype: Any, start: int, stop: int) -> Any:
    parts = [
        read(max(start, first) - first, min(stop, last) - first)
        for read, first, last in zip(reads, edges, edges[1:], strict=False)
        if first < stop and start < last
    ]
    return sparse.vstack(parts, "csr", dtype)
