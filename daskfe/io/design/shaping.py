"""Apply the user's sheets, conditions and dimensions to what a reader found."""

import json
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from daskfe.engine.labels import Variable
from daskfe.engine.sparse import rows_of
from daskfe.errors import InputError, some
from daskfe.io.design import folding
from daskfe.io.design.features import with_features
from daskfe.io.design.joining import join
from daskfe.io.design.sheets import Sheet
from daskfe.io.labels import assemble, blank, coordinate_name, feature_dim, loose, plain, resolve, series
from daskfe.io.request import Request
from daskfe.io.spools import by_features


@dataclass(frozen=True)
class Shape:
    sheets: Sequence[Sheet]
    request: Request

    def plan(
        self,
        samples: pd.DataFrame,
        features: Iterable[Any],
        notes: list[str],
        levels: Mapping[str, NDArray[Any]],
    ) -> tuple[folding.Design, dict[str, Any]]:
        """The design of the samples, and the conditions that are left for these feature coordinates."""
        request, own = self.request, "sample" if "sample" in samples else next(iter(levels))
        samples = join(samples, self.sheets, own, notes)
        later = {*map(loose, features)} - {*map(loose, samples.columns)}
        on_features = {name: wanted for name, wanted in request.where.items() if loose(name) in later}
        where = {name: wanted for name, wanted in request.where.items() if name not in on_features}
        for name in where:
            resolve(
                "coordinate",
                name,
                dict.fromkeys([*samples.columns, *(f for f in features if loose(f) in later)]),
            )
        samples = samples[folding.meeting(samples, where, "sample", notes)]
        dims = request.dims or list(levels)
        if list(dims) == ["sample"] and "sample" in samples:
            dims, levels = [], {}
        planned = folding.plan(
            samples, dims=dims, levels=levels, duplicates=request.duplicates, dtype=request.dtype, notes=notes
        )
        return planned, on_features


def together(features: Mapping[Any, Any], planned: folding.Design, dim: Hashable) -> dict[Any, Any]:
    """The coordinates of both sides. An annotation gives way to a sample coordinate of the same name."""
    coords: dict[Any, Any] = dict(planned.coords)
    for name, values in features.items():
        clash = str(name).casefold() in map(str.casefold, planned.coords)
        coords[coordinate_name(f"{dim}_{name}", coords) if clash else name] = (dim, values)
    return coords


def tidy(x: xr.DataArray) -> xr.DataArray:
    """The array with its features first, and with labels and attributes that a store can hold."""
    if x.ndim < 2 or not x.size or x.dtype.kind not in "biuf":
        raise InputError(
            f"The data must be numbers with features and samples, not {x.dtype} of sizes {dict(x.sizes)}."
        )
    x = x.transpose(feature_dim(x), ...)
    coords: dict[Hashable, Variable] = {}
    for name, coord in x.coords.items():
        values = coord.values
        if values.dtype.kind not in "biufmM":
            column = series(values.ravel())
            worded = pd.api.types.infer_dtype(column, skipna=False) == "string"
            values = plain(column if worded else column.infer_objects()).reshape(values.shape)
        unsafe = name not in x.dims and re.search(r"[/\\]|^\.|^expression$", str(name))
        coords[coordinate_name(name, x.coords) if unsafe else name] = xr.Variable(
            coord.dims, values, _json(coord.attrs)
        )
    attrs = _json(x.attrs)
    notes = attrs.get("notes", [])
    return assemble(
        x.data,
        coords,
        x.dims,
        attrs | {"notes": notes if isinstance(notes, list) else [str(notes)]},
    )


def _json(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    # The first three would make xarray change the values when it opens the store.
    own = {
        str(k): v
        for k, v in attrs.items()
        if k not in ("scale_factor", "add_offset", "_FillValue", "coordinates")
    }
    return dict(
        json.loads(
            json.dumps(own, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value))
        )
    )


def shaped(x: xr.DataArray, shape: Shape) -> xr.DataArray:
    """An array of any order in the requested design, lazily if it is lazy."""
    x = tidy(x)
    dim, *others = map(str, x.dims)
    request = shape.request
    asked = bool(shape.sheets or request.dims or request.where)
    if not asked and (others != ["sample"] or "sample" not in x.coords):
        return with_features(x.astype(request.dtype) if request.dtype else x, {}, request)
    sizes, notes = {name: x.sizes[name] for name in others}, x.attrs["notes"]
    names = dict.fromkeys(
        [*others, *(str(name) for name, coord in x.coords.items() if dim not in coord.dims)]
    )
    spread = {name: series(_spread(x[name].variable, sizes)) for name in names}
    samples = pd.DataFrame(spread)
    levels = {} if others == ["sample"] else {name: x[name].values for name in others}
    if levels and "sample" in samples:
        samples = samples[~blank(samples["sample"].to_numpy())]
    features = {name: coord.values for name, coord in x.coords.items() if coord.dims == (dim,)}
    planned, conditions = shape.plan(samples, list(features), notes, levels)
    coords, cells = together(features, planned, dim), planned.arrange.columns
    in_place = cells.shape == x.shape[1:] and np.array_equal(cells.ravel(), np.arange(cells.size))
    if in_place and list(planned.dims) == others:
        coords |= {name: coord.variable for name, coord in x.coords.items() if name != "sample"}
    elif lost := [name for name, coord in x.coords.items() if dim in coord.dims and coord.ndim > 1]:
        notes.append(f"Coordinates that span both features and samples were left out: {some(lost)}.")
    if in_place:
        data = x.data.astype(request.dtype or x.dtype, copy=False)
    elif rows_of(x.data) and cells.ndim == 1 and cells.min() >= 0 and not planned.arrange.groups:
        data = x.data[:, cells].astype(request.dtype or x.dtype, copy=False)
    elif x.chunks:
        data = _arranged(by_features(x.data, request.scratch), planned.arrange)
    else:
        data = planned.arrange(x.data)
    return with_features(assemble(data, coords, (dim, *planned.dims), x.attrs), conditions, request)


def _spread(labels: Any, sizes: Mapping[str, int]) -> NDArray[Any]:
    """A coordinate with one value for each cell."""
    return np.ravel(labels.to_base_variable().set_dims(sizes).values)


def _arranged(data: Any, arrange: folding.Arrangement) -> Any:
    empty = arrange(np.empty((0, *data.shape[1:]), data.dtype))
    old, new = tuple(range(1, data.ndim)), tuple(range(data.ndim, data.ndim + empty.ndim - 1))
    sizes = dict(zip(new, empty.shape[1:], strict=True))
    return da.blockwise(
        arrange, (0, *new), data, (0, *old), new_axes=sizes, concatenate=True, meta=empty, token="arrange"
    )
