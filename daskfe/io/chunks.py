"""A store's files: chunks with checksums, and a view through which zarr reads the rest.

zarr reads a missing chunk as its fill value and copies every chunk that it reads. We do neither.
"""

import mmap
import os
import uuid
import weakref
from collections.abc import Iterator, MutableMapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numcodecs import CRC32C, Zstd
from numpy.typing import NDArray
from zarr.buffer.cpu import Buffer
from zarr.storage import MemoryStore

from daskfe.errors import InputError
from daskfe.io.locations import is_url, locate, reaching, redact

# Both carry a checksum. zarr's default, Blosc, does not even notice a chunk that is cut short.
COMPRESSED, PLAIN = Zstd(level=1, checksum=True), CRC32C(location="end")
REMEDY = "Ingest the data again."

# Each map holds a file descriptor, so a caller that keeps many chunks gets copies instead.
MOST_MAPS = 128
_maps: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()


def chunk_key(array: str, index: int, ndim: int) -> str:
    return f"{array}/{index}{'.0' * (ndim - 1)}"


def put_chunk(file: Path, values: NDArray[Any], *, compress: bool) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("wb") as stream:
        if compress:
            stream.write(COMPRESSED.encode(values))
        else:
            # The codec itself would copy the chunk to append its four bytes.
            stream.write(values.data)
            stream.write(PLAIN.checksum(values.reshape(-1).view("u1")).to_bytes(4, "little"))


@dataclass(frozen=True)
class ChunkReader:
    """The task that reads one chunk of an array that is cut along its first axis.

    It holds no connection: a worker uses its own credentials.
    """

    url: str = field(repr=False)
    identity: str
    array: str
    rows: int
    chunk: tuple[int, ...]
    dtype: str
    codec: Any  # None in format 1
    fill: float | None  # what an absent chunk holds; None where none may be absent
    opening: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def of(cls, url: str, identity: str, array: zarr.Array[Any], *, complete: bool) -> ChunkReader | None:
        """None for an array that is laid out as we would not have."""
        (codec,) = array.compressors or (None,)
        ours = codec in (None, PLAIN, COMPRESSED) and not array.filters and array.order == "C"
        flat = array.metadata.encode_chunk_key((0,) * array.ndim).count("/") == 0
        if not (ours and flat and array.shape[1:] == array.chunks[1:]):
            return None
        fill = None if complete else float(array.fill_value or 0)
        return cls(url, identity, array.path, array.shape[0], array.chunks, array.dtype.str, codec, fill)

    @property
    def maps(self) -> bool:
        return self.codec != COMPRESSED and not is_url(self.url)

    def __call__(self, block_id: tuple[int, ...]) -> NDArray[Any]:
        key = chunk_key(self.array, block_id[0], len(self.chunk))
        try:
            values = self._values(key).reshape(self.chunk)
        except InputError:
            raise
        except RuntimeError, ValueError:
            raise InputError(f"Chunk {key} of {redact(self.url)} is short or damaged. {REMEDY}") from None
        return values[: self.rows - block_id[0] * self.chunk[0]]

    def _values(self, key: str) -> NDArray[Any]:
        with reaching(self.url):
            try:
                content, version = self._fetch(key)
            except FileNotFoundError:
                if self.fill is None:
                    raise InputError(f"Chunk {key} of {redact(self.url)} is missing. {REMEDY}") from None
                return np.full(self.chunk, self.fill, self.dtype)
        if self.codec != PLAIN:
            return np.frombuffer(self.codec.decode(content) if self.codec else content, self.dtype)
        content = np.frombuffer(content, "u1")
        if version is None or version not in _verified(self.opening):
            PLAIN.decode(content)
            _verified(self.opening).add(version)
        values: NDArray[Any] = content[:-4].view(self.dtype)
        return values

    def _fetch(self, key: str) -> tuple[Any, object]:
        """The bytes and, for a mapped file, something that changes whenever it is written to."""
        files, path = locate(self.url)
        if self.identity.encode() not in files.cat_file(f"{path}/.zattrs"):
            raise InputError(f"{redact(self.url)} was replaced after it was opened. Open it again.")
        if is_url(self.url) or len(_maps) >= MOST_MAPS:
            return files.cat_file(f"{path}/{key}"), None
        with Path(path, key).open("rb") as file:
            status = os.fstat(file.fileno())
            if not status.st_size:
                return b"", None
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        with suppress(AttributeError, OSError):  # only Linux reads a cold file in huge pages
            mapped.madvise(mmap.MADV_HUGEPAGE)
        _maps.add(mapped)
        return mapped, (key, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=32)
def _verified(opening: str) -> set[object]:
    """The mapped chunks that this process has checked since the store was opened. Later passes skip them."""
    return set()


def view(url: str, *, complete: bool = False) -> MemoryStore:
    """A folder as a store for zarr and xarray to read. From a `complete` one no chunk may be absent."""
    return MemoryStore(_Files(url, complete), read_only=True)


@dataclass(eq=False)
class _Files(MutableMapping[str, Any]):
    url: str = field(repr=False)
    complete: bool

    def __getitem__(self, key: str) -> Buffer:
        with reaching(self.url):
            files, path = locate(self.url)
            with suppress(FileNotFoundError, NotADirectoryError):
                return Buffer.from_bytes(files.cat_file(f"{path}/{key}"))
        if self.complete and key.rpartition("/")[2][0].isdigit():
            raise ValueError(f"{key} is missing")
        raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        with reaching(self.url):
            files, path = locate(self.url)
            return iter([name.removeprefix(f"{path.rstrip('/')}/") for name in files.find(path)])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __setitem__(self, key: str, value: Any) -> None:
        raise PermissionError(key)

    def __delitem__(self, key: str) -> None:
        raise PermissionError(key)
