"""The store's sparse layout: compressed rows, as three arrays that are chunked along their length."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import xarray as xr

from daskfe.engine.arrays import Array
from daskfe.engine.labels import Variable
from daskfe.engine.sparse import Rows
from daskfe.errors import InputError
from daskfe.io.budget import in_order, rows_per_block
from daskfe.io.chunks import COMPRESSED, PLAIN, ChunkReader, chunk_key, put_chunk
from daskfe.io.labels import VARIABLE
from daskfe.io.sparse import compressed

INDICES, STARTS, SHAPE = "daskfe_indices", "daskfe_indptr", "daskfe_sparse"
_ENTRY_BYTES = 16  # as read, with its index, and as written
_CHUNK_ENTRIES = 2**19


class _Chunked:
    """One array, written a chunk at a time. One that ends within its first chunk gets a shorter one."""

    def __init__(self, folder: Path, name: str, dtype: np.dtype[np.generic], compress: bool) -> None:
        self.folder, self.name, self.compress = folder, name, compress
        self.waiting, self.chunks = np.empty(0, dtype.newbyteorder("=")), 0

    def append(self, values: Array) -> None:
        self.waiting = np.concatenate([self.waiting, values], dtype=self.waiting.dtype, casting="unsafe")
        while len(self.waiting) >= _CHUNK_ENTRIES:
            chunk, self.waiting = np.split(self.waiting, [_CHUNK_ENTRIES])
            self._put(chunk)

    def _put(self, chunk: Array) -> None:
        put_chunk(self.folder / chunk_key(self.name, self.chunks, 1), chunk, compress=self.compress)
        self.chunks += 1

    def finish(self, dim: str, attrs: dict[str, object]) -> Variable:
        size = max(self.chunks * _CHUNK_ENTRIES + len(self.waiting), 1)
        chunk = min(size, _CHUNK_ENTRIES)
        if self.chunks * chunk < size:
            self._put(np.pad(self.waiting, (0, chunk - len(self.waiting))))
        layout = {"chunks": (chunk,), "compressors": [COMPRESSED if self.compress else PLAIN]}
        return xr.Variable(dim, da.empty(size, dtype=self.waiting.dtype, chunks=-1), attrs, layout)


def write_rows(x: xr.DataArray, rows: Rows, folder: Path, compress: bool) -> dict[str, Variable]:
    """Write the chunks, and return the lazy arrays that describe them."""
    index_type = np.dtype(np.uint16 if rows.stored_shape[1] <= 2**16 else np.int32)
    kinds = {VARIABLE: rows.dtype, INDICES: index_type, STARTS: np.dtype(np.int64)}
    values, indices, starts = (_Chunked(folder, name, dtype, compress) for name, dtype in kinds.items())
    starts.append(np.zeros(1))
    entries, done = rows_per_block(_ENTRY_BYTES), 0
    for block in in_order(lambda span: rows.read(*span), rows.spans(entries), 2 * _ENTRY_BYTES * entries):
        if np.isinf(block.data).any():
            raise InputError(
                "The data holds infinite values. If they came from a log, give the values before it."
            )
        values.append(block.data)
        indices.append(block.indices)
        starts.append(done + block.indptr[1:].astype(np.int64))
        done += block.nnz
    shape = {"dims": list(x.dims), "shape": list(x.shape), "by": rows.by}
    return {
        VARIABLE: values.finish("daskfe_entry", {**x.attrs, SHAPE: shape}),
        INDICES: indices.finish("daskfe_entry", {}),
        STARTS: starts.finish("daskfe_row", {}),
    }


@dataclass(frozen=True)
class _Sliced:
    reader: ChunkReader

    def __getitem__(self, part: slice) -> Array:
        (size,), start, stop = self.reader.chunk, part.start, part.stop
        numbers = range(start // size, -(-stop // size))
        pieces = [self.reader((n,))[max(start - n * size, 0) : stop - n * size] for n in numbers]
        return np.concatenate([np.empty(0, self.reader.dtype), *pieces])


def open_rows(readers: list[ChunkReader | None], attrs: dict[str, object], name: str) -> Variable:
    """`readers` are those of the values, the indices and the starts."""
    described = attrs.get(SHAPE)
    if not isinstance(described, dict) or None in readers:
        raise InputError(f"Another program rewrote the sparse store {name}. Ingest the data again.")
    values, indices, starts = (_Sliced(reader) for reader in readers if reader)
    features, samples = described["shape"]
    width = features if described["by"] == "samples" else samples
    read = partial(compressed, {"data": values, "indices": indices, "indptr": starts}, width)
    rows = Rows(
        read,
        (features, samples),
        np.dtype(values.reader.dtype),
        starts[0 : starts.reader.rows],
        described["by"],
    )
    own = {
        key: value for key, value in attrs.items() if key not in (SHAPE, "_ARRAY_DIMENSIONS", "coordinates")
    }
    return xr.Variable(described["dims"], rows.array(), own)
