"""The store: an xarray Dataset in zarr, whose large chunks we write and read ourselves."""

import json
import math
import uuid
import warnings
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
import zarr
from dask.base import tokenize
from numpy.typing import NDArray
from zarr.storage import MemoryStore

from daskfe.engine.labels import QUICK, Variable
from daskfe.engine.sparse import Rows
from daskfe.errors import InputError
from daskfe.io.budget import rows_per_block
from daskfe.io.chunks import COMPRESSED, PLAIN, REMEDY, ChunkReader, chunk_key, put_chunk, view
from daskfe.io.labels import VARIABLE, assemble
from daskfe.io.locations import Location, absolute, locate, reaching, redact
from daskfe.io.ownership import LISTING
from daskfe.io.sparse_store import INDICES, STARTS, open_rows, write_rows

FORMAT_VERSION = 2
MARKER = f"{VARIABLE}/.zarray"
# xarray copies attributes, and leaves out chunks of zeros. So the promise that every chunk was written
# stands beside the consolidated metadata, where any copy or edit by xarray drops it.
SEAL = "daskfe_complete"
_LABELS_PER_CHUNK = 100_000
_LABEL_BYTES = 80  # a short Python string and its pointer
_DIMENSIONS = "_ARRAY_DIMENSIONS"
_PACKING = {"scale_factor", "add_offset", "missing_value", "_Unsigned", "dtype"}


class Writer:
    """Cuts blocks of features, of any height, into the chunks of a new store."""

    def __init__(self, folder: Path, name: Location, *, compress: bool) -> None:
        self.folder, self.name, self.compress = folder, name, compress
        self.buffer: NDArray[Any] = np.empty(0)
        self.filled = self.chunks = self.rows = 0

    def write_sparse(self, x: xr.DataArray, rows: Rows) -> None:
        """The whole store, in the sparse layout."""
        with reaching(self.name, "write"):
            describe(self.folder, write_rows(x, rows, self.folder, self.compress), x.coords, "sparse")

    def extend(self, blocks: Iterable[NDArray[Any]]) -> None:
        for block in blocks:
            self._append(block)

    def _append(self, block: NDArray[Any]) -> None:
        if not len(self.buffer):
            height = rows_per_block(math.prod(block.shape[1:]) * block.itemsize)
            self.buffer = np.empty((height, *block.shape[1:]), block.dtype.newbyteorder("="))
        self.rows += len(block)
        while len(block):
            part, block = np.split(block, [len(self.buffer) - self.filled])
            self.buffer[self.filled : self.filled + len(part)] = part
            self.filled += len(part)
            if self.filled == len(self.buffer):
                self._flush()

    def _flush(self) -> None:
        self.buffer[self.filled :] = 0
        with reaching(self.name, "write"):
            key = chunk_key(VARIABLE, self.chunks, self.buffer.ndim)
            put_chunk(self.folder / key, self.buffer, compress=self.compress)
        self.chunks, self.filled = self.chunks + 1, 0

    def finish(self, dims: tuple[Hashable, ...], coords: Mapping[Any, Any], attrs: Mapping[Any, Any]) -> None:
        """Write the labels and the metadata. Text labels may be given as (dimension, Arrow array)."""
        if not self.chunks:
            self.buffer = self.buffer[: self.filled]
        if self.filled:
            self._flush()
        template = da.empty((self.rows, *self.buffer.shape[1:]), dtype=self.buffer.dtype, chunks=-1)
        layout = {"chunks": self.buffer.shape, "compressors": [COMPRESSED if self.compress else PLAIN]}
        self.buffer = np.empty(0)
        with reaching(self.name, "write"):
            describe(self.folder, {VARIABLE: xr.Variable(dims, template, attrs, layout)}, coords, "dense")


def describe(folder: Path, arrays: dict[str, Variable], coords: Mapping[Any, Any], layout: str) -> None:
    """Write the labels, and the metadata of lazy `arrays` whose chunks are in `folder` already."""
    arrow = {name: c for name, c in coords.items() if isinstance(c, tuple) and hasattr(c[1], "to_pylist")}
    identity = {"daskfe_format": FORMAT_VERSION, "daskfe_layout": layout, "daskfe_id": uuid.uuid4().hex}
    dataset = xr.Dataset(arrays, {name: coords[name] for name in coords if name not in arrow}, identity)
    encoding = {name: array.encoding for name, array in arrays.items()}
    encoding |= {str(name): _label_layout(coord.shape) for name, coord in dataset.coords.items()}
    stored: dict[str, Any] = {}
    draft = MemoryStore(stored)
    with warnings.catch_warnings():
        # `open` makes coordinates of these again.
        warnings.filterwarnings("ignore", "coordinate .* has a space in its name")
        options: dict[str, Any] = {"consolidated": False, "compute": False, "write_empty_chunks": True}
        dataset.to_zarr(draft, zarr_format=2, encoding=encoding, **options)
    group = zarr.open_group(draft, zarr_format=2)
    for name, (dim, values) in arrow.items():
        _put_text(group, name, dim, values)
    if plain := [name for name, (dim, _) in arrow.items() if name != dim and " " not in name]:
        group.attrs["coordinates"] = " ".join([*str(group.attrs.get("coordinates", "")).split(), *plain])
    zarr.consolidate_metadata(draft, zarr_format=2)
    contents = {key: content.to_bytes() for key, content in stored.items()}
    contents[".zmetadata"] = json.dumps(json.loads(contents[".zmetadata"]) | {SEAL: True}).encode()
    for key in sorted(contents, key=lambda key: key.startswith(".")):
        (folder / key).parent.mkdir(parents=True, exist_ok=True)
        (folder / key).write_bytes(contents[key])


def _label_layout(shape: tuple[int, ...]) -> dict[str, Any]:
    return {"chunks": tuple(min(size, _LABELS_PER_CHUNK) for size in shape), "compressors": [COMPRESSED]}


def _put_text(group: zarr.Group, name: str, dim: str, values: Any) -> None:
    array = group.create_array(
        name,
        shape=(len(values),),
        dtype=str,
        fill_value=None,
        attributes={_DIMENSIONS: [dim]},
        config={"write_empty_chunks": True},
        **_label_layout((len(values),)),
    )
    for start in range(0, len(values), _LABELS_PER_CHUNK):
        part = slice(start, start + _LABELS_PER_CHUNK)
        array[part] = values[part].fill_null("").to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Store:
    """A store's metadata, and whether it is `complete`: as daskfe left it, with every chunk written."""

    url: str = field(repr=False)
    group: zarr.Group
    complete: bool

    def reader(self, array: str) -> ChunkReader | None:
        if self.group.metadata.zarr_format != 2:
            return None
        identity = str(self.group.attrs.get("daskfe_id", ""))
        return ChunkReader.of(self.url, identity, self.arrays[array], complete=self.complete)

    @property
    def arrays(self) -> dict[str, zarr.Array[Any]]:
        return dict(sorted(self.group.arrays()))

    def with_xarray(self, **options: Any) -> xr.Dataset:
        consolidated = self.group.metadata.consolidated_metadata is not None
        dataset: xr.Dataset = xr.open_zarr(
            self.group.store,
            chunks=None,
            consolidated=consolidated,
            zarr_format=self.group.metadata.zarr_format,
            **options,
        )
        return dataset


def metadata(store: Location) -> Store | None:
    """None where there is neither a store nor xarray's copy of one."""
    url = absolute(store)
    with reaching(url):
        files, path = locate(url)
        try:
            consolidated = files.cat_file(f"{path}/.zmetadata")
        except FileNotFoundError, NotADirectoryError:
            consolidated = None
    sealed = f'"{SEAL}"'.encode() in (consolidated or b"")
    # With the format given, zarr asks for no absent key, which a bucket that cannot be listed would refuse.
    version: Any = None if consolidated is None else 2
    try:
        group = zarr.open_group(view(url), mode="r", zarr_format=version)
        if "daskfe_format" not in group.attrs or VARIABLE not in group:
            return None
        if sealed or (consolidated and _is_untouched_format_1(group)):
            return Store(url, zarr.open_group(view(url, complete=True), mode="r", zarr_format=2), True)
    except InputError:
        raise
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        if isinstance(error, FileNotFoundError) and not sealed:
            return None
        raise InputError(f"The metadata of {redact(store)} is damaged. {REMEDY}") from None
    if (
        consolidated is None
        and group.metadata.zarr_format == 2
        and files.exists(f"{path}/{VARIABLE}/{LISTING}")
    ):
        raise InputError(f"The store {redact(store)} lacks its .zmetadata. {REMEDY}")
    return Store(url, group, False)


def _is_untouched_format_1(group: zarr.Group) -> bool:
    """It has no seal, but a subset or a new coordinate shows in the layout of its labels."""
    return group.attrs["daskfe_format"] == 1 and all(
        array.chunks == array.shape and array.compressors == (COMPRESSED,)
        for name, array in group.arrays()
        if name != VARIABLE
    )


def open(store: Location, *, label_bytes: float = math.inf) -> xr.DataArray:
    """Open a store lazily, with one dask block for each chunk of features.

    If the text labels would take more than `label_bytes`, the long ones stay lazy too, and have no index.
    """
    name, found = redact(store), metadata(store)
    if found is None:
        raise InputError(f"There is no complete daskfe store at {name}. Make one with `daskfe ingest`.")
    version, layout = found.group.attrs["daskfe_format"], found.group.attrs.get("daskfe_layout", "dense")
    if not isinstance(version, int) or version > FORMAT_VERSION or layout not in ("dense", "sparse"):
        raise InputError(
            f"{name} has store format {version} with the layout {layout}, and this daskfe reads up to "
            f"{FORMAT_VERSION}. Upgrade daskfe, or ingest the data again."
        )
    try:
        x = _dense(found) if layout == "dense" else _sparse(found)
        return assemble(x.data, _coordinates(found, x.dims, label_bytes), x.dims, x.attrs)
    except InputError:
        raise
    except (RuntimeError, ValueError, KeyError) as error:
        raise InputError(f"The labels of {name} are damaged ({error}). {REMEDY}") from None


def _sparse(store: Store) -> Variable:
    readers = [store.reader(name) for name in (VARIABLE, INDICES, STARTS)]
    return open_rows(readers, dict(store.arrays[VARIABLE].attrs), redact(store.url))


def _dense(store: Store) -> Variable:
    array, reader = store.arrays[VARIABLE], store.reader(VARIABLE)
    attrs = {key: value for key, value in array.attrs.items() if key not in (_DIMENSIONS, "coordinates")}
    token = tokenize(redact(store.url), store.group.attrs.get("daskfe_id"), array.shape)
    meta = np.empty((0,) * array.ndim, array.dtype)
    if reader and not attrs.keys() & _PACKING and (array.fill_value is None or np.isnan(array.fill_value)):
        chunks = da.core.normalize_chunks(array.chunks, array.shape)
        name = f"{QUICK if reader.maps else 'store'}-{token}"
        return xr.Variable(_dims(array), da.map_blocks(reader, chunks=chunks, meta=meta, name=name), attrs)
    x = store.with_xarray(decode_times=False, decode_timedelta=False)[VARIABLE].variable
    decoded = _Decoded(x, redact(store.url), x.shape, x.dtype, x.ndim)
    data = da.from_array(decoded, array.chunks, name=False, meta=meta.astype(x.dtype), fancy=False)
    return xr.Variable(x.dims, data, x.attrs)


@dataclass(frozen=True)
class _Decoded:
    """Values that another program has packed, masked or cut anew, as xarray reads them."""

    variable: Variable
    store: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    ndim: int

    def __getitem__(self, index: Any) -> NDArray[Any]:
        try:
            return np.asarray(self.variable[index].values)
        except InputError:
            raise
        except RuntimeError, ValueError:
            raise InputError(f"A chunk of {self.store} is short or damaged. {REMEDY}") from None


def _dims(array: zarr.Array[Any]) -> tuple[str, ...]:
    names: Any = getattr(array.metadata, "dimension_names", None) or array.attrs.get(_DIMENSIONS, ())
    return tuple(names)


def _coordinates(store: Store, dims: tuple[Hashable, ...], label_bytes: float) -> xr.Coordinates:
    arrays = store.arrays
    # What is as large as the values, or lies along other dimensions, is no label of theirs.
    others = [
        name
        for name, array in arrays.items()
        if name == VARIABLE
        or not set(_dims(array)) <= set(dims)
        or (array.ndim == len(dims) and not store.complete)
    ]
    text = {name: a for name, a in arrays.items() if a.dtype.kind in "TO" and a.ndim == 1}
    found = dict(store.with_xarray(drop_variables=[*others, *text]).load().variables)
    crowded = _LABEL_BYTES * sum(array.size for array in text.values()) > label_bytes
    lazy = {}
    for name in text.keys() - others:
        attrs = {
            key: value for key, value in text[name].attrs.items() if key not in (_DIMENSIONS, "coordinates")
        }
        if crowded and text[name].nchunks > 1:
            labels = da.from_array(text[name], text[name].chunks, name=False, fancy=False).astype(object)
            lazy[name] = xr.Variable(_dims(text[name]), labels, attrs)
        else:
            found[name] = xr.Variable(_dims(text[name]), _text(text[name]), attrs, fastpath=True)
    loaded = {
        name: xr.Variable(v.dims, v.values.astype(object) if v.dtype.kind in "TU" else v.values, v.attrs)
        for name, v in sorted(found.items(), key=lambda item: str(item[0]))
    }
    return xr.Coordinates(loaded).assign(xr.Coordinates(lazy, indexes={}))


def _text(array: zarr.Array[Any]) -> NDArray[Any]:
    """A chunk at a time, with one object for equal labels: millions of them must fit a small budget."""
    labels = np.empty(array.shape, object)
    for start in range(0, len(labels), array.chunks[0]):
        part, seen = slice(start, start + array.chunks[0]), dict[str, str]()
        labels[part] = [seen.setdefault(label, label) for label in np.asarray(array[part]).tolist()]
    return labels
