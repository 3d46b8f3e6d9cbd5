"""Matrices and tables in HDF5 files and zarr groups, which are addressed alike."""

import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, cast

import dask.array as da
import numpy as np
import pandas as pd
from dask.base import tokenize
from scipy.sparse import csr_array

from daskfe.errors import InputError, require
from daskfe.io import sparse
from daskfe.io.arrays.vectors import Vector
from daskfe.io.arrays.xarrays import chunking
from daskfe.io.budget import rows_per_block
from daskfe.io.chunks import view
from daskfe.io.labels import pick, text
from daskfe.io.locations import locate, reaching
from daskfe.io.tables.files import File


@dataclass(frozen=True)
class Container:
    """A file that any process can open again, by its absolute location."""

    file: File
    is_zarr: bool = False
    _visit: uuid.UUID = field(default_factory=uuid.uuid4)  # what is cached serves this opening only

    @property
    def _is_remote(self) -> bool:
        return "://" in str(self.file.location)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with reaching(self.file.location):
                yield
        except InputError:
            raise
        except (KeyError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"{self.file.name} is damaged, or is no group of named arrays ({error}). Write it again, "
                "with anndata or xarray."
            ) from None

    @contextmanager
    def open(self) -> Iterator[Any]:
        file = self.file
        with self._reading():
            if self.is_zarr:
                import zarr

                yield zarr.open_group(view(str(file.location)), mode="r")
                return
            if not file.has_ranges:
                raise InputError(f"The server of {file.name} cannot send parts of it. Download it first.")
            with file.seekable() as handle:
                # HDF5 reads a path without the interpreter's lock.
                own = handle if self._is_remote else file.location
                with require("h5py", "anndata").File(own) as root:
                    yield root

    def dense(self, node: Any) -> Any:
        """A stored array of cells x features, as a lazy one of features x samples."""
        files, path = locate(self.file.location)
        chunks = chunking(node.shape, node.chunks or (1, node.shape[1]), 1, node.dtype)
        name = f"h5ad-{tokenize(self.file.name, node.name, files.ukey(path), chunks)}"
        dataset = _Dataset(self, node.name, node.shape, node.dtype)
        return da.from_array(dataset, chunks, name, meta=np.empty((0, 0), node.dtype)).T

    def compressed(self, node: Any, shape: tuple[int, int], by: Any = "samples") -> sparse.Rows:
        indptr, (rows, width) = node["indptr"][:], shape if by == "features" else shape[::-1]
        if len(indptr) != rows + 1:
            raise InputError(f"The matrix of {self.file.name} does not match its labels. Write it again.")
        read = partial(self._compressed, node.name, width)
        return sparse.Rows(read, shape, node["data"].dtype, indptr, by)

    def _compressed(self, key: str, width: int, start: int, stop: int) -> Any:
        with self._reading():
            if not (self.is_zarr or self._is_remote):
                stamp = Path(self.file.location).stat()
                if vectors := _vectors(self, key, stamp.st_ino, stamp.st_ctime_ns):
                    return sparse.compressed(vectors, width, start, stop)
            with self.open() as root:
                return sparse.compressed(root[key], width, start, stop)

    def mostly_zero(self, node: Any) -> sparse.Rows:
        """A stored array of features x cells that spells out its zeros, as loom does."""
        probe = node[:, : min(64, rows_per_block(8 * node.shape[0]))]
        indptr = sparse.estimated(np.count_nonzero(probe) / max(1, probe.size), node.shape[::-1])
        return sparse.Rows(partial(self._mostly_zero, node.name), node.shape, node.dtype, indptr)

    def _mostly_zero(self, key: str, start: int, stop: int) -> Any:
        from scipy.sparse import vstack

        with self.open() as root:
            step = rows_per_block(8 * root[key].shape[0])
            parts = [csr_array(root[key][:, i : min(i + step, stop)].T) for i in range(start, stop, step)]
        return vstack(parts, "csr")


@lru_cache(maxsize=8)
def _vectors(container: Container, key: str, *version: int) -> dict[str, Vector] | None:
    """Each process lists the chunks once, which is too slow to repeat for each block."""
    with container.open() as root:
        found = {name: Vector.of(root[key][name]) for name in ("indptr", "indices", "data")}
    return cast(dict[str, Vector], found) if all(found.values()) else None


@dataclass(frozen=True)
class _Dataset:
    container: Container
    key: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    ndim: int = 2

    def __getitem__(self, index: Any) -> Any:
        with self.container.open() as root:
            return np.asarray(root[self.key][index])


def columns(group: Any) -> dict[str, Any]:
    """The one-dimensional arrays of a group."""
    return {name: node[:] for name, node in group.items() if len(getattr(node, "shape", ())) == 1}


def extent(table: Any) -> tuple[int, int]:
    """The rows and columns of a stored table, without reading it."""
    if hasattr(table, "shape"):
        return int(table.shape[0]) if table.shape else 0, len(table.dtype.names or "1")
    members = [table[name] for name in table]
    return max((extent(member)[0] for member in members), default=0), len(members)


def _element(read: Callable[[Any], Any], name: str, node: Any, *, iospec: Any) -> Any:
    """h5py decodes text twice as fast into NumPy's own strings, and pandas need not convert them again."""
    nullable = iospec.encoding_type == "nullable-string-array"
    values = node["values"] if nullable else node
    worded = nullable or iospec.encoding_type == "string-array"
    if not (worded and hasattr(values, "asstr") and values.dtype.kind == "O" and values.ndim == 1):
        return read(node)
    labels = values.astype("T")[...].astype(object)
    if nullable:
        labels[node["mask"][...]] = None
    return pd.Index(labels, object)


def frame(node: Any, root: Any) -> pd.DataFrame:
    """AnnData's `obs` or `var`, in any of the encodings that anndata and Seurat have used."""
    with warnings.catch_warnings(action="ignore"):
        stored = require("anndata", "anndata").experimental.read_dispatched(node, _element)
    if isinstance(stored, pd.DataFrame):
        return stored
    names = (
        [name for name in stored if name != "__categories"]
        if isinstance(stored, dict)
        else stored.dtype.names
    )
    table = pd.DataFrame({name: stored[name] for name in names})
    for name in names:
        for key in (f"uns/{name}_categories", f"{node.name}/__categories/{name}"):
            if key in root:
                table[name] = pick(text(np.atleast_1d(root[key][()])), table[name].to_numpy())
    return table.set_index("_index" if "_index" in names else names[0])
