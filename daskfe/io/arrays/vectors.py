"""Long one-dimensional HDF5 datasets, read by position. The library reads and inflates on one thread only."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import deflate
import numpy as np

from daskfe.engine import Array

_DEFLATE, _SHUFFLE = 1, 2  # HDF5's numbers for its filters
_KNOWN_FILTERS = ((), (_DEFLATE,), (_SHUFFLE, _DEFLATE))


@dataclass(frozen=True)
class Vector:
    path: Path
    dtype: np.dtype[Any]
    size: int
    chunk: int  # values
    starts: Array  # of the chunks in the file
    stops: Array
    filters: tuple[int, ...]

    @classmethod
    def of(cls, node: Any) -> Vector | None:
        """None for the rarer ways to store a dataset, which are left to the library."""
        from h5py import h5t

        creation = node.id.get_create_plist()
        filters = tuple(creation.get_filter(number)[0] for number in range(creation.get_nfilters()))
        plain = (
            node.ndim == 1 and node.dtype.kind in "iuf" and node.id.get_type() == h5t.py_create(node.dtype)
        )
        in_place = node.file.mode == "r" and not (node.file.userblock_size or node.external)
        if not (plain and in_place and filters in _KNOWN_FILTERS):
            return None
        chunk, found = (node.chunks or node.shape)[0], list[Any]()
        if node.chunks:
            node.id.chunk_iter(found.append)
        elif offset := node.id.get_offset():
            found = [((0,), 0, offset, node.nbytes)]
        if not found:
            return None
        skipped_filters, starts, sizes = (np.array([each[at] for each in found]) for at in (1, 2, 3))
        if skipped_filters.any() or [each[0][0] for each in found] != list(range(0, len(node), chunk)):
            return None
        return cls(Path(node.file.filename), node.dtype, len(node), chunk, starts, starts + sizes, filters)

    def __getitem__(self, span: slice) -> Array:
        start, stop, _ = span.indices(self.size)
        values, done = np.empty(max(stop - start, 0), self.dtype), 0
        with self.path.open("rb") as stream:
            for first, last in self._runs(start, stop):
                own = values[done : done + min(last * self.chunk, stop) - start - done]
                self._read(stream, first, start + done - first * self.chunk, own)
                done += len(own)
        return values

    def _runs(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """The chunks that are read together: plain ones that touch in the file."""
        first, last = start // self.chunk, -(-stop // self.chunk)
        apart = (self.starts[first + 1 : last] != self.stops[first:last][:-1]) | bool(self.filters)
        return pairwise([first, *(first + 1 + np.flatnonzero(apart)).tolist(), last] if start < stop else [])

    def _read(self, stream: Any, chunk: int, skipped: int, out: Array) -> None:
        width = self.dtype.itemsize
        stream.seek(self.starts[chunk] + (0 if self.filters else skipped * width))
        if not self.filters:
            if stream.readinto(out) < out.nbytes:
                raise OSError("it is cut short")
            return
        try:
            data = deflate.zlib_decompress(
                stream.read(self.stops[chunk] - self.starts[chunk]), self.chunk * width
            )
        except deflate.DeflateError:
            raise OSError("a compressed chunk of it is damaged") from None
        if _SHUFFLE in self.filters:
            for byte, plane in enumerate(np.frombuffer(data, np.uint8).reshape(width, self.chunk)):
                out.view(np.uint8)[byte::width] = plane[skipped : skipped + len(out)]
        else:
            out[:] = np.frombuffer(data, self.dtype, len(out), skipped * width)
