"""A block of sparse rows, in memory or in a scratch file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from daskfe.engine.arrays import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class Compressed:
    """CSR whose indices and values may have any type, which SciPy's cannot."""

    indptr: Array
    indices: Array
    values: Array
    width: int

    @classmethod
    def of(cls, rows: csr_array) -> Compressed:
        return cls(rows.indptr, rows.indices, rows.data, rows.shape[1])

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def __getitem__(self, rows: slice | Array) -> Array:
        """Dense rows, in order. SciPy is given only their entries, because it would widen every index."""
        wanted = np.arange(len(self))[rows]
        indptr = self.indptr[wanted[0] : wanted[-1] + 2]
        own = slice(indptr[0], indptr[-1])
        run = Compressed(indptr - indptr[0], self.indices[own], self.values[own], self.width).scipy()
        return np.asarray((run if len(wanted) == run.shape[0] else run[wanted - wanted[0]]).toarray())

    def scipy(self) -> csr_array:
        from scipy.sparse import csr_array

        return csr_array((self.values, self.indices, self.indptr), (len(self), self.width))

    def with_values(self, values: Array) -> Compressed:
        return replace(self, values=values)

    def compact(self) -> Compressed:
        """In the smallest types that lose nothing. Counts take three or four bytes, not eight or twelve."""
        values = self.values
        if len(values) and (largest := values.max()) < 2**16:
            with np.errstate(invalid="ignore"):
                whole = values.astype(np.uint8 if largest < 2**8 else np.uint16)
            values = whole if np.array_equal(whole, values) else values
        indices = self.indices.astype(np.uint16 if self.width <= 2**16 else np.int32)
        return Compressed(self.indptr.astype(np.int32), indices, values, self.width)


@dataclass(frozen=True)
class Saved:
    """A compact block in a file, from which any run of rows can be read."""

    file: Path
    height: int
    width: int
    entries: int
    index_type: str
    value_type: str

    @classmethod
    def write(cls, file: Path, block: Compressed) -> Saved:
        block = block.compact()
        with file.open("wb") as stream:
            for part in (block.indptr, block.indices, block.values):
                stream.write(np.ascontiguousarray(part).data)
        return cls(
            file, len(block), block.width, len(block.values), block.indices.dtype.str, block.values.dtype.str
        )

    def read(self, start: int = 0, stop: int | None = None) -> Compressed:
        with self.file.open("rb") as stream:

            def part(dtype: str, offset: int, first: int, last: int) -> Array:
                stream.seek(offset + np.dtype(dtype).itemsize * first)
                return np.fromfile(stream, dtype, last - first)

            indptr = part("i4", 0, start, (self.height if stop is None else stop) + 1)
            first, last, offset = int(indptr[0]), int(indptr[-1]), 4 * (self.height + 1)
            indices = part(self.index_type, offset, first, last)
            values = part(self.value_type, offset + self.entries * indices.itemsize, first, last)
        return Compressed(indptr - first, indices, values, self.width)
