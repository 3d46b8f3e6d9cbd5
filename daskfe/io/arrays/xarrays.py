"""Arrays with named dimensions: a DataArray, and the NetCDF and zarr that xarray writes."""

import math
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from daskfe.errors import InputError, require
from daskfe.io.budget import block_bytes, rows_per_block
from daskfe.io.labels import VARIABLE, choose, feature_dim
from daskfe.io.locations import Location, absolute, reaching, redact


def chunking(shape: tuple[int, ...], stored: tuple[int, ...], axis: int, dtype: Any) -> Any:
    """Chunks along the features alone, unless that would read the stored pieces many times over."""
    row = math.prod(shape) // max(shape[axis], 1) * np.dtype(dtype).itemsize
    if stored[axis] * row > 2 * block_bytes():
        return da.core.normalize_chunks("auto", shape, block_bytes(), dtype, previous_chunks=stored)
    step = max(1, rows_per_block(row) // stored[axis]) * stored[axis]
    return da.core.normalize_chunks((*shape[:axis], step, *shape[axis + 1 :]), shape)


def lazily(x: xr.DataArray) -> xr.DataArray:
    """An array that xarray opened without dask, in chunks that suit the way it is stored."""
    stored = x.encoding.get("preferred_chunks") or {x.dims[0]: 1}
    pieces = tuple(min(stored.get(dim, size), size) for dim, size in x.sizes.items())
    chunks = chunking(x.shape, pieces, x.dims.index(feature_dim(x)), x.dtype)
    coords = {name: coord.variable.compute() for name, coord in x.coords.items()}
    return x.chunk(dict(zip(x.dims, chunks, strict=True))).assign_coords(coords)


def from_xarray(location: Location, engine: str, column: str | None) -> xr.DataArray:
    name = redact(location)
    if engine == "h5netcdf":
        require("h5netcdf", "netcdf")
    options = {"consolidated": False} if engine == "zarr" else {}
    with reaching(location):
        try:
            dataset = xr.open_dataset(absolute(location), engine=engine, cache=False, **options)  # type: ignore[arg-type]
        except ValueError, KeyError, TypeError:
            raise InputError(
                f"{name} is not AnnData, MuData, loom or a 10x matrix, nor NetCDF or zarr with named "
                "dimensions. Load it in Python, and give a DataFrame or a DataArray."
            ) from None
    arrays = [str(key) for key, variable in dataset.data_vars.items() if variable.ndim > 1]
    chosen = choose(f"variable of {name}", column, arrays, [VARIABLE], [])
    return lazily(dataset.set_coords([key for key in dataset.data_vars if key not in arrays])[chosen])
