"""A sparse source, and the lazy array that carries it through xarray."""

import itertools
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import dask.array as da
import numpy as np

from daskfe.engine.arrays import MB, Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Read = Callable[[int, int], "csr_array"]
BLOCK_ENTRIES = 2_000_000
_DENSE_CHUNK = 16 * MB


@dataclass(frozen=True)
class Rows:
    """A features x samples matrix whose stored rows are its samples or its features."""

    read: Read  # gives the rows from start to stop, in any thread or process
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    indptr: Array  # the entries before each row. It only sizes the blocks, so it may be an estimate
    by: Literal["samples", "features"] = "samples"

    @property
    def stored_shape(self) -> tuple[int, int]:
        return self.shape if self.by == "features" else self.shape[::-1]

    @property
    def entries(self) -> int:
        return int(self.indptr[-1] - self.indptr[0])

    def spans(self, entries: int = BLOCK_ENTRIES) -> list[tuple[int, int]]:
        """Runs of rows with about that many entries. A row counts for some, as results have a row for it."""
        cost = self.indptr.astype(np.int64) - self.indptr[0] + 32 * np.arange(len(self.indptr))
        edges = np.unique(np.searchsorted(cost, np.linspace(0, cost[-1], -(-cost[-1] // entries) + 1)))
        return list(itertools.pairwise(edges.tolist()))

    def array(self) -> da.Array:
        """The lazy features x samples array. Selections keep it sparse; all else sees dense chunks."""
        return _Carrier.of(self, transposed=False)

    def taken(self, axis: int, index: Array) -> Rows:
        """Some of the features (axis 0) or samples (axis 1)."""
        if np.array_equal(index, np.arange(self.shape[axis])):
            return self
        shape = (len(index), self.shape[1]) if axis == 0 else (self.shape[0], len(index))
        if (axis == 0) != (self.by == "features"):
            return replace(self, read=partial(_some_columns, self.read, index), shape=shape)
        starts = np.array([start for start, _ in self.spans()])
        read = partial(_some_rows, self.read, starts, index)
        return replace(
            self, read=read, shape=shape, indptr=np.append(0, np.diff(self.indptr)[index].cumsum())
        )


def _some_columns(read: Read, index: Array, start: int, stop: int) -> csr_array:
    return read(start, stop)[:, index]


def _some_rows(read: Read, starts: Array, index: Array, start: int, stop: int) -> csr_array:
    from scipy.sparse import vstack

    rows, order = np.unique(index[start:stop], return_inverse=True)
    runs = np.split(rows, np.flatnonzero(np.diff(np.searchsorted(starts, rows, "right"))) + 1)
    found = vstack([read(int(run[0]), int(run[-1]) + 1)[run - run[0]] for run in runs], "csr")
    return found if np.array_equal(order, np.arange(len(rows))) else found[order]


def _converted(read: Read, dtype: np.dtype[Any], start: int, stop: int) -> csr_array:
    return read(start, stop).astype(dtype)


def _dense(read: Read, edges: Array, transposed: bool, block_id: tuple[int, int]) -> Array:
    number = block_id[transposed]
    values: Array = read(int(edges[number]), int(edges[number + 1])).toarray()
    return values.T if transposed else values


class _Carrier(da.Array):
    """A dask array of dense chunks that remembers its sparse source."""

    source: Rows
    transposed: bool
    original_name: str  # assigning to a dask array changes its name

    @classmethod
    def of(cls, source: Rows, transposed: bool) -> _Carrier:
        shape, across = source.stored_shape, (source.by == "samples") != transposed
        height = max(_DENSE_CHUNK // (max(shape[1], 1) * source.dtype.itemsize), 1)
        chunks = da.core.normalize_chunks((height, -1), shape)
        dense = da.map_blocks(
            partial(_dense, source.read, np.cumsum((0, *chunks[0])), across),
            chunks=chunks[::-1] if across else chunks,
            meta=np.empty((0, 0), source.dtype),
            name=f"sparse-{uuid.uuid4().hex}",
        )
        made = cls(dense.dask, dense.name, dense.chunks, meta=np.empty((0, 0), source.dtype))
        made.source, made.transposed, made.original_name = source, transposed, made.name
        return made

    @property
    def _plain(self) -> da.Array:
        return da.Array(self.dask, self.name, self.chunks, meta=np.empty((0, 0), self.dtype))

    @property
    def intact(self) -> bool:
        return bool(self.name == self.original_name)

    def __getitem__(self, key: Any) -> Any:
        parts = list(key) if isinstance(key, tuple) else [key]
        parts = parts[:-1] if parts and parts[-1] is Ellipsis else parts
        lists = [part for part in parts if not isinstance(part, slice)]
        plain = len(lists) < 2 and all(isinstance(part, np.ndarray) and part.ndim == 1 for part in lists)
        if not (self.intact and plain and len(parts) <= 2):
            return self._plain[key]
        source = self.source
        for axis, part in enumerate(parts):
            source = source.taken(axis ^ self.transposed, np.arange(self.shape[axis])[part])
        return self.of(source, self.transposed) if all(source.shape) else self._plain[key]

    def transpose(self, *axes: Any) -> Any:
        if not self.intact:
            return self._plain.transpose(*axes)
        return self.of(self.source, self.transposed ^ (np.ravel(axes).tolist() not in ([0, 1], [-2, -1])))

    def astype(self, dtype: Any, **options: Any) -> Any:
        if self.dtype == dtype:
            return self
        if not self.intact or np.dtype(dtype).kind != "f":
            return self._plain.astype(dtype, **options)
        read = partial(_converted, self.source.read, np.dtype(dtype))
        return self.of(replace(self.source, read=read, dtype=np.dtype(dtype)), self.transposed)

    def __reduce__(self) -> Any:
        return (self.of, (self.source, self.transposed)) if self.intact else self._plain.__reduce__()

    def copy(self) -> Any:
        return self.of(self.source, self.transposed) if self.intact else self._plain.copy()


def rows_of(data: object) -> Rows | None:
    """The sparse source of a DataArray's `data`, with its first axis as the features, if it has one."""
    if not (isinstance(data, _Carrier) and data.intact):
        return None
    if not data.transposed:
        return data.source
    by: Literal["samples", "features"] = "features" if data.source.by == "samples" else "samples"
    return replace(data.source, shape=data.source.shape[::-1], by=by)
