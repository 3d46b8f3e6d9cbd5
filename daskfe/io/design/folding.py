"""From a table of samples to the layout of the array: keep some, merge repeats, fold into dimensions."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from daskfe.errors import InputError, some, unknown
from daskfe.io.budget import MOST_CELLS, allowance, need
from daskfe.io.labels import QUANTITY, blank, distinct, loose, pick, resolve, series, text

MOST_DIMS = 8
# Its labels, its index and its value in a few blocks.
CELL_BYTES = 100
# A design this empty comes from naming a column that identifies the samples.
MOST_CELLS_PER_SAMPLE = 1_000
# Rows that share these have no identifier in common.
PLACEHOLDERS = ("-", "---", "///", "?", ".")


@dataclass(frozen=True)
class Arrangement:
    """Puts the columns of a block of features in their cells."""

    # The source column of each cell, or -1 where the design has no sample.
    columns: NDArray[np.intp]
    # For a column that stands for several, all of them.
    groups: Mapping[int, NDArray[np.intp]]
    duplicates: str | None
    dtype: np.dtype[Any] | None

    def __call__(self, block: NDArray[Any]) -> NDArray[Any]:
        block = block.reshape(len(block), math.prod(block.shape[1:]))
        flat = self.columns.ravel()
        absent = flat < 0
        dtype = self.dtype or block.dtype
        if dtype.kind != "f" and (absent.any() or self.groups):
            dtype = np.dtype(np.float64)
        if np.array_equal(flat, np.arange(block.shape[1])):
            cells = block.astype(dtype, copy=False)
        else:
            cells = block.take(flat, axis=1).astype(dtype, copy=False)
            if absent.any():
                cells[:, absent] = np.nan
            for cell in np.flatnonzero(np.isin(flat, list(self.groups))):
                cells[:, cell] = merge(block[:, self.groups[flat[cell]]].T, self.duplicates)
        return cells.reshape(len(block), *self.columns.shape)


@dataclass(frozen=True)
class Design:
    dims: tuple[str, ...]
    coords: dict[str, tuple[tuple[str, ...], NDArray[Any]]]
    arrange: Arrangement


def merge(rows: NDArray[Any], how: str | None) -> NDArray[Any]:
    """The sum or mean of rows. A sum with a missing term is missing; a mean is of the values present."""
    total = np.sum(rows, axis=0, dtype=float) if how == "sum" else np.nansum(rows, axis=0, dtype=float)
    with np.errstate(invalid="ignore"):
        return np.asarray(total if how == "sum" else total / (~np.isnan(rows)).sum(axis=0))


def repeats(labels: NDArray[Any]) -> dict[int, NDArray[np.intp]]:
    """The positions of each repeated label, by the first of them."""
    positions = np.flatnonzero(
        pd.Index(labels).duplicated(keep=False) & ~blank(labels) & ~pd.Index(labels).isin(PLACEHOLDERS)
    )
    groups = pd.Series(positions).groupby(labels[positions]).indices.values()
    return {int(positions[group[0]]): positions[group] for group in groups}


def meeting(table: pd.DataFrame, where: Mapping[str, Any], kind: str, notes: list[str]) -> NDArray[np.bool_]:
    """Which samples or features meet every condition."""
    mask = np.ones(len(table), dtype=bool)
    for name, wanted in where.items():
        column = table[resolve("coordinate", name, table.columns)]
        several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
        mask &= column.isin(_levels_meant(name, list(wanted) if several else [wanted], column)).to_numpy()
    if not mask.any():
        raise InputError(f"No {kind} meets all the conditions on {some(where)}. Loosen one of them.")
    if not mask.all():
        notes.append(f"The conditions on {some(where)} keep {mask.sum():,} of {len(mask):,} {kind}s.")
    return mask


def _levels_meant(name: str, wanted: list[Any], column: pd.Series[Any]) -> list[Any]:
    unique = column.drop_duplicates().to_numpy()
    levels = dict(zip(text(unique), unique, strict=True))
    pieces = [piece for value in text(wanted) for piece in ([value] if value in levels else value.split(","))]
    meant = []
    while pieces:
        # The longest run of pieces that is a level wins, because a level may hold commas.
        runs = [n for n in range(2, min(len(pieces), 20) + 1) if ",".join(pieces[:n]).strip() in levels]
        length = max(runs, default=1)
        value, pieces = ",".join(pieces[:length]).strip(), pieces[length:]
        if (
            value not in levels
            and unique.dtype.kind in "iuf"
            and QUANTITY.fullmatch(value.lstrip("0") or "0")
        ):
            nearest = unique[unique == float(value)]
            value = text(nearest)[0] if len(nearest) else value
        # Punctuation counts in a value: CD4+ is not CD4-.
        same = [level for level in levels if level.casefold() == value.casefold()]
        if value not in levels and len(same) != 1:
            raise unknown(f"value of {name}", value, levels)
        meant.append(levels[value if value in levels else same[0]])
    return meant


def plan(
    samples: pd.DataFrame,
    *,
    dims: Sequence[str],
    levels: Mapping[str, NDArray[Any]],
    duplicates: str | None,
    dtype: np.dtype[Any] | None,
    notes: list[str],
) -> Design:
    """Lay out the samples, whose index gives their columns in the source.

    `levels` holds the labels of the dimensions that the source was already folded into, if any.
    """
    groups: dict[int, NDArray[np.intp]] = {}
    if not levels:
        if duplicates:
            samples = _merged(samples, samples["sample"].to_numpy(), duplicates, groups, notes)
        names = distinct(samples["sample"].to_numpy(), "sample", notes)
        samples = samples.assign(sample=series(names, samples.index))
    if not dims:
        source = samples.index.to_numpy()
        coords = {name: (("sample",), samples[name].to_numpy()) for name in samples}
        return Design(("sample",), coords, Arrangement(source, groups, duplicates, dtype))  # type: ignore[arg-type]
    samples = _with_dims(samples, dims, notes)
    if duplicates and "sample" in samples:
        cells = samples.groupby(list(dims), dropna=False).ngroup().to_numpy()
        samples = _merged(samples, cells, duplicates, groups, notes)
    source = samples.index.to_numpy()
    codes, axes = zip(*(_axis(samples, dim, levels.get(dim)) for dim in dims), strict=True)
    shape = tuple(len(axis) for axis in axes)
    rows = _cells(samples, dims, codes, shape)
    if absent := int((rows < 0).sum()):
        notes.append(f"{absent:,} of the {rows.size:,} cells of the design have no sample.")
    folded: dict[str, Any] = {dim: ((dim,), axis) for dim, axis in zip(dims, axes, strict=True)}
    for name in samples.columns.difference(list(dims), sort=False):
        values = samples[name].to_numpy()
        on = tuple(range(len(dims))) if name == "sample" else _determining(values, codes, shape)
        index = rows.max(axis=tuple(set(range(len(dims))) - set(on)))
        folded[name] = (tuple(dims[axis] for axis in on), pick(values, index.ravel()).reshape(index.shape))
    columns = np.where(rows < 0, -1, source[rows])
    return Design(tuple(dims), folded, Arrangement(columns, groups, duplicates, dtype))


def _merged(
    samples: pd.DataFrame, keys: NDArray[Any], how: str, sources: dict[int, Any], notes: list[str]
) -> pd.DataFrame:
    """One sample for each key. `sources` gains the columns that each merged sample stands for."""
    names, source = samples["sample"].to_numpy(), samples.index.to_numpy()
    if not (groups := repeats(keys)):
        return samples
    notes.append(f"Repeated samples were merged by taking the {how}: {some(names[sorted(groups)])}.")
    kept = np.setdiff1d(np.arange(len(names)), np.concatenate([group[1:] for group in groups.values()]))
    if how == "first":
        return samples.iloc[kept]
    for first, group in groups.items():
        sources[source[first]] = np.concatenate([sources.pop(each, [each]) for each in source[group]])
    columns = {"sample": names[kept]}
    for name in samples.columns.drop("sample"):
        values, index = samples[name].to_numpy(), np.arange(len(names))
        # A label on which the merged samples disagree describes none of them.
        index[[first for first, group in groups.items() if len(set(values[group])) > 1]] = -1
        columns[name] = pick(values, index[kept])
    return pd.DataFrame(columns, source[kept])


def _with_dims(samples: pd.DataFrame, dims: Sequence[str], notes: list[str]) -> pd.DataFrame:
    """The table with a column named exactly like each dimension."""
    if len(dims) > MOST_DIMS:
        raise InputError(f"A design can have {MOST_DIMS} dimensions, and dims names {len(dims)}.")
    if "sample" in dims and (subjects := [name for name in samples if name.casefold() == "sample_"]):
        notes.append(
            f"The dimension 'sample' is the column {subjects[0]!r}; 'sample_name' has the original names."
        )
        samples = samples.rename(columns={"sample": "sample_name", subjects[0]: "sample"})
    counted = [dim for dim in dims if dim == "replicate" and dim not in map(loose, samples.columns)]
    meant = {resolve("column for dims", dim, samples.columns): dim for dim in dims if dim not in counted}
    if len(meant) + len(counted[:1]) < len(dims):
        raise InputError(f"dims names a column twice: {some(dims, MOST_DIMS)}. Name each once.")
    samples = samples.rename(columns=meant)
    if counted:
        notes.append("No column is called replicate, so the samples of each cell were numbered in order.")
        cells = samples.groupby(list(meant.values()) or np.zeros(len(samples)), dropna=False)
        samples = samples.assign(replicate=cells.cumcount() + 1)
    return samples


def _names(samples: pd.DataFrame, mask: NDArray[Any]) -> str:
    return some(samples.get("sample", samples.index)[mask])


def _axis(samples: pd.DataFrame, dim: str, order: NDArray[Any] | None) -> tuple[NDArray[Any], NDArray[Any]]:
    values = samples[dim].to_numpy()
    if (gaps := blank(values)).any():
        raise InputError(
            f"The samples {_names(samples, gaps)} have no {dim}, so they have no place in the design. "
            "Fill it in, or leave them out with --where."
        )
    if order is not None:
        axis = pd.unique(order[pd.Index(order).isin(values)])
    elif values.dtype == object:
        axis = pd.unique(values)
    else:
        axis = np.unique(values)
    return pd.Index(axis).get_indexer(values), axis


def _cells(
    samples: pd.DataFrame, dims: Sequence[str], codes: Sequence[NDArray[Any]], shape: tuple[int, ...]
) -> NDArray[np.intp]:
    """The row of the table in each cell, or -1."""
    size = math.prod(shape)
    if size > (limit := min(MOST_CELLS, MOST_CELLS_PER_SAMPLE * len(samples))):
        sizes = " x ".join(f"{length:,} {dim}" for dim, length in zip(dims, shape, strict=True))
        raise InputError(
            f"Folding {len(samples):,} samples into {sizes} makes {size:,} cells, over the limit of "
            f"{limit:,}. Leave out of dims any column that differs for nearly every sample."
        )
    if size * CELL_BYTES > allowance():
        need(size * CELL_BYTES, f"a design of {size:,} cells")
    cell = np.ravel_multi_index(tuple(codes), shape)
    if (crowded := pd.Index(cell).duplicated()).any():
        first = int(crowded.argmax())
        place = ", ".join(f"{dim}={samples[dim].iloc[first]}" for dim in dims)
        raise InputError(
            f"The samples {_names(samples, cell == cell[first])} all fall in the cell {place}. Add to dims "
            "a column that tells them apart ('replicate' numbers them if no column has that name), or "
            "merge them with --duplicates."
        )
    rows = np.full(size, -1)
    rows[cell] = np.arange(len(cell))
    return rows.reshape(shape)


def _determining(
    values: NDArray[Any], codes: Sequence[NDArray[Any]], shape: tuple[int, ...]
) -> tuple[int, ...]:
    """The fewest axes whose levels fix the value."""
    labels, axes = pd.factorize(values)[0], range(len(shape))
    for count in axes:
        for on in itertools.combinations(axes, count):
            place = tuple(codes[axis] for axis in on) or (np.zeros_like(labels),)
            seen = np.empty([shape[axis] for axis in on] or [1], dtype=labels.dtype)
            seen[place] = labels
            if (seen[place] == labels).all():
                return on
    return tuple(axes)
