"""Sum the cells of an atlas into a tensor, such as gene x donor x cell type."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from daskfe.design.names import natural_order
from daskfe.engine import Array, Labels, Matrix, Outline, Stage, make_plan
from daskfe.errors import InputError, some
from daskfe.io.design import folding
from daskfe.io.labels import assemble, blank, resolve
from daskfe.io.reading import read
from daskfe.words import as_list

_PROBED_ROWS, _PROBED_COLUMNS = 200, 5000
_BEYOND_LOG_SCALE = 20
_MOST_NAMED_LEVELS = 12


def pseudobulk(source: Any, dims: Sequence[str] | str, min_cells: int = 10, **reading: Any) -> xr.DataArray:
    """Sum the counts of the cells that share their values of `dims`, in one read.

    Parameters
    ----------
    source
        Cells, as anything that :func:`read` takes. Further options, such as `where`, `samples` and
        `column`, go to it.
    dims
        The annotations of the cells that become dimensions, such as ``["donor", "cell_type"]``.
    min_cells
        A sum of fewer cells is absent: NaN for every gene.

    Returns
    -------
    ``expression(gene, *dims)`` in memory, with the number of cells in the coordinate ``cells``. Annotations
    that the cells of each sum share, such as a donor's age, become coordinates.
    """
    if isinstance(min_cells, bool) or not isinstance(min_cells, Integral) or min_cells < 1:
        raise InputError(f"min_cells must be a whole number of at least 1, not {min_cells!r}.")
    labels = Labels.of(
        source if isinstance(source, xr.DataArray) and not reading else read(source, **reading)
    )
    wanted = [name.strip() for name in dims.split(",")] if isinstance(dims, str) else list(dims)
    # The readers call an annotation named "sample" "sample_", because the cells have that name.
    names = [
        name for name in labels.sample_coords if name != "sample" or "sample_" not in labels.sample_coords
    ]
    dims = list(dict.fromkeys(resolve("cell annotation", name, names) for name in wanted))
    if not dims:
        raise InputError(f"Name the annotations to sum the cells by, from {some(labels.sample_coords, 12)}.")
    notes = as_list(labels.array.attrs.get("notes", []))

    group_of = _groups(labels, dims, notes)
    cells = np.bincount(group_of[group_of >= 0])
    if cells.max() < min_cells:
        raise InputError(
            f"No combination of {some(dims)} has {min_cells} cells; the most is {cells.max()}. "
            "Sum by fewer annotations, or lower min_cells."
        )
    table = _shared_annotations(labels, group_of, dims, notes)
    dims = ["sample" if dim == "sample_" else dim for dim in dims]
    table = table.rename(columns={"sample_": "sample"}) if "sample" in dims else table
    levels = {dim: _in_order(np.asarray(table[dim].unique())) for dim in dims}
    design = folding.plan(table, dims=dims, levels=levels, duplicates=None, dtype=None, notes=[])
    places = design.arrange.columns
    numbers = np.where(places >= 0, cells[places], 0)
    place_of = np.full(len(cells) + 1, -1)  # the last is for the cells that are in no group
    place_of[places[numbers >= min_cells]] = np.flatnonzero(numbers >= min_cells)

    size = 8 * labels.features * places.size
    plan = make_plan(
        Outline((Stage("sums of the cells"),), per_task=size + size // 8, held=2 * size, only_adds=True),
        labels,
    )
    if not holds_counts(labels):
        raise InputError(
            "The values are scaled or on a log scale, and only counts can be summed. "
            "Choose the layer that has the counts with --column, such as counts or raw."
        )
    sums = Matrix.of(labels, plan).sum_samples(place_of[group_of], places.size)
    sums[:, numbers.ravel() < min_cells] = np.nan

    notes.append(f"Summed {cells[cells >= min_cells].sum():,} cells by {', '.join(dims)}.")
    if thin := np.count_nonzero(numbers < min_cells):
        notes.append(f"{thin:,} of {places.size:,} sums have fewer than {min_cells} cells, and are absent.")
    coords: dict[Any, Any] = {
        name: coord.variable
        for name, coord in labels.array.coords.items()
        if coord.dims == (labels.feature_dim,)
    }
    coords |= {**design.coords, "cells": (design.dims, numbers)}
    attrs = {"notes": notes, "counts": True, "min_cells": int(min_cells)}
    return assemble(sums.reshape(-1, *places.shape), coords, (labels.feature_dim, *design.dims), attrs)


def _in_order(levels: Array) -> Array:
    return np.array(sorted(levels, key=natural_order), object) if levels.dtype == object else np.sort(levels)


def _groups(labels: Labels, dims: list[str], notes: list[str]) -> Array:
    """For each cell, its group in order of appearance, or -1."""
    group_of, known = np.zeros(labels.samples, np.int64), np.ones(labels.samples, bool)
    for dim in dims:
        codes, levels = pd.factorize(labels.per_sample(dim))
        group_of = pd.factorize(group_of * len(levels) + codes)[0]
        known &= ~np.append(blank(np.asarray(levels)), True)[codes]  # a gap has the code -1
    if not known.any():
        raise InputError(f"No cell has a value for each of {some(dims)}.")
    if not known.all():
        notes.append(f"Left out {np.count_nonzero(~known):,} cells that have no {' or no '.join(dims)}.")
        group_of[~known] = -1
        group_of[known] = pd.factorize(group_of[known])[0]
    return group_of


def _shared_annotations(labels: Labels, group_of: Array, dims: list[str], notes: list[str]) -> pd.DataFrame:
    """A row for each group."""
    used = np.flatnonzero(group_of >= 0)
    first = used[np.diff(np.maximum.accumulate(group_of[used]), prepend=-1) > 0]
    shared, mixed = {}, []
    for name in labels.sample_coords:
        if name in labels.sample_dims and len(labels.sample_dims) == 1 and name not in dims:
            continue
        values = labels.per_sample(name)
        if name in dims:
            shared[name] = values[first]
            continue
        codes, levels = pd.factorize(values)
        if (codes[used] == codes[first][group_of[used]]).all():
            shared[name] = values[first]
        elif len(levels) <= _MOST_NAMED_LEVELS:
            mixed.append(name)
    if mixed:
        notes.append(
            f"Each sum mixes the cells of different {some(mixed)}. To keep them apart, sum by them too."
        )
    return pd.DataFrame({name: values for name, values in shared.items() if name != "cells" or name in dims})


def holds_counts(labels: Labels) -> bool:
    if rows := labels.sparse:
        values = rows.read(0, min(_PROBED_ROWS, rows.stored_shape[0])).data
    else:
        values = labels.array[:_PROBED_ROWS, :_PROBED_COLUMNS].values
    values = values[np.isfinite(values) & (values != 0)]
    fractional = 2 * np.count_nonzero(values != np.rint(values)) > len(values)
    return not ((values < 0).any() or (fractional and values.max() < _BEYOND_LOG_SCALE))
