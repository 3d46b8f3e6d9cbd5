"""The names that go with an array while it is treated as features x samples."""

import math
from dataclasses import dataclass
from typing import Any, SupportsIndex

import numpy as np
import xarray as xr

from daskfe.engine.arrays import Array
from daskfe.engine.sparse import Rows, rows_of
from daskfe.errors import InputError, unknown

type Variable = xr.Variable[Any, Any, Any]
QUICK = "quick"  # begins the name of a dask array whose chunks are memory maps


@dataclass(frozen=True)
class Labels:
    """An array with its features first. Its samples are the cells of the other dimensions, in C order."""

    array: xr.DataArray

    @classmethod
    def of(cls, x: xr.DataArray, feature_dim: str | None = None) -> Labels:
        if not isinstance(x, xr.DataArray):
            raise InputError(f"Expected an xarray.DataArray, not a {type(x).__name__}. Use daskfe.read.")
        if x.ndim < 2 or x.size == 0:
            raise InputError(f"The data must have features and samples, but its sizes are {dict(x.sizes)}.")
        if x.dtype.kind not in "biuf":
            raise InputError(f"The data must be real numbers, not {x.dtype}.")
        if feature_dim is not None and feature_dim not in x.dims:
            raise unknown("feature dimension", feature_dim, x.dims)
        return cls(x.transpose(feature_dim or ("gene" if "gene" in x.dims else x.dims[0]), ...))

    @property
    def feature_dim(self) -> str:
        return str(self.array.dims[0])

    @property
    def sample_dims(self) -> tuple[str, ...]:
        return tuple(map(str, self.array.dims[1:]))

    @property
    def sample_shape(self) -> tuple[int, ...]:
        return self.array.shape[1:]

    @property
    def features(self) -> int:
        return self.array.shape[0]

    @property
    def samples(self) -> int:
        return math.prod(self.sample_shape)

    @property
    def sparse(self) -> Rows | None:
        return rows_of(self.array.data) if self.array.chunks else None

    @property
    def nbytes(self) -> int:
        """As the data is held: only the entries, with short indices, if it is sparse."""
        rows = self.sparse
        return (
            rows.entries * (rows.dtype.itemsize + 2 + 2 * (rows.stored_shape[1] > 2**16))
            if rows
            else self.array.nbytes
        )

    @property
    def label_bytes(self) -> int:
        """The coordinates and their copies in a result. Text that repeats is held once."""

        def each(values: Array) -> float:
            probe = values.flat[:: max(values.size // 500, 1)]
            return (
                24 + 66 * len(set(map(id, probe))) / len(probe)
                if values.dtype == object
                else 3 * values.itemsize
            )

        coords = self.array.coords.values()
        return int(sum(coord.size * (90 if coord.chunks else each(coord.values)) for coord in coords))

    @property
    def in_memory(self) -> bool:
        """Without loading anything: views of an array in memory share a base, and reads of a file do not."""
        if self.array.chunks is not None:
            return False
        first, second = (self.array.variable[:0].values for _ in range(2))
        return first.base is not None and first.base is second.base

    @property
    def quick_to_read(self) -> bool:
        """Whether a pass has nothing to fetch, decode, gather or transpose."""
        x = self.array
        if x.chunks is None:
            return bool(self.in_memory and x.data.flags.c_contiguous)
        return bool(x.data.name.startswith(QUICK))

    @property
    def sample_coords(self) -> list[str]:
        """Every name that `per_sample` accepts."""
        coords = self.array.coords.variables
        names = [name for name, coord in coords.items() if self.feature_dim not in coord.dims]
        return list(dict.fromkeys([*self.sample_dims, *map(str, names)]))

    def per_sample(self, name: str) -> Array:
        """A coordinate or dimension, with one value for each sample."""
        if name not in self.sample_coords:
            raise unknown("sample coordinate", name, self.sample_coords)
        coord = self.array[name].variable
        own = [dim for dim in self.sample_dims if dim in coord.dims]
        values = np.asarray(coord.values).transpose([coord.dims.index(dim) for dim in own])
        shape = [
            size if dim in own else 1 for dim, size in zip(self.sample_dims, self.sample_shape, strict=True)
        ]
        return np.broadcast_to(values.reshape(shape), self.sample_shape).flatten()

    def sample_name(self, sample: SupportsIndex) -> str:
        return "/".join(str(self.per_sample(dim)[sample]) for dim in self.sample_dims)

    def feature_name(self, feature: SupportsIndex) -> str:
        return str(self.array[self.feature_dim].values[feature])

    def coords(self) -> dict[str, Variable]:
        """The coordinates for a result: computed, without the source's encoding, and safe to store."""
        return {
            str(name): xr.Variable(coord.dims, _storable(np.asarray(coord.values)))
            for name, coord in self.array.coords.items()
        }


def _storable(values: Array) -> Array:
    """zarr takes text only as objects that are all strings."""
    if values.dtype.kind not in "OUT":
        return values
    values = values.astype(object, copy=False)
    if all(type(value) is str for value in values.flat):
        return values
    text = np.array([str(value) for value in values.flat], object).reshape(values.shape)
    return np.where(xr.Variable([str(axis) for axis in range(values.ndim)], values).isnull(), "", text)
