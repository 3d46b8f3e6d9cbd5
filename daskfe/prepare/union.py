"""The samples that any layer has, and where each layer's own lie among them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd
import xarray as xr

from daskfe.engine import Array, Labels
from daskfe.engine.labels import Variable
from daskfe.errors import InputError, some

Coords = dict[str, Variable]


@dataclass(frozen=True)
class Union:
    """`labels` has the samples' coordinates from every layer, and no data to speak of."""

    labels: Labels
    positions: dict[str, Array]  # by layer, for each of its samples; -1 for a repeat of a specimen
    notes: list[str]


def unite(layers: Mapping[str, Labels], overlapping: bool = True) -> Union:
    """No data is read or moved. An annotation comes from the first layer that has it for that sample.

    With `overlapping`, a layer that shares no sample with another is refused.
    """
    first = next(iter(layers.values()))
    dims = first.sample_dims
    for name, labels in layers.items():
        if set(labels.sample_dims) != set(dims):
            raise InputError(f"Layer {name!r} has the sample dimensions {labels.sample_dims}, not {dims}.")
    sheets = {name: _sample_coords(labels) for name, labels in layers.items()}
    if len(layers) == 1:
        (name,) = layers
        return Union(_empty(first, first.sample_shape, sheets[name]), {name: np.arange(first.samples)}, [])

    coords, notes = Coords(), []
    places: dict[str, dict[str, Array]] = {name: {} for name in layers}
    for dim in dims:
        keys = _keys(sheets, dim)
        if overlapping:
            _check_overlap(keys, dim)
        everyone = _stacked(keys).unique()
        coords[dim] = xr.Variable(dim, everyone.to_numpy())
        for name, own in keys.items():
            places[name][dim] = np.where(own.duplicated(), -1, everyone.get_indexer(own))
            if own.has_duplicates:
                repeats = some(sheets[name][dim].values[own.duplicated()])
                notes.append(f"Left out {repeats} of layer {name!r}, which repeat a specimen.")
    sizes = {dim: len(coords[dim]) for dim in dims}
    for annotation in dict.fromkeys(each for sheet in sheets.values() for each in sheet if each not in dims):
        versions = [
            (sheet[annotation], places[name]) for name, sheet in sheets.items() if annotation in sheet
        ]
        coords[annotation] = _merged(versions, sizes)
    positions = {name: _flat(places[name], labels.sample_dims, sizes) for name, labels in layers.items()}
    return Union(_empty(first, tuple(sizes.values()), coords), positions, notes)


def _sample_coords(labels: Labels) -> Coords:
    without_features = labels.array.drop_vars(labels.array.coords.keys() - set(labels.sample_coords))
    return Labels(without_features).coords()


def _empty(first: Labels, shape: tuple[int, ...], coords: Coords) -> Labels:
    return Labels(xr.DataArray(np.zeros((1, *shape), bool), coords, first.array.dims))


def _flat(places: Mapping[str, Array], own_dims: tuple[str, ...], sizes: Mapping[str, int]) -> Array:
    """For each cell of a layer's `own_dims`, its position in C order among the cells of `sizes`, or -1."""
    grids = dict(zip(own_dims, np.meshgrid(*(places[dim] for dim in own_dims), indexing="ij"), strict=True))
    indices = [grids[dim].ravel() for dim in sizes]
    return np.where(
        np.min(indices, axis=0) < 0, -1, np.ravel_multi_index(indices, tuple(sizes.values()), "clip")
    )


def _merged(versions: list[tuple[Variable, dict[str, Array]]], sizes: Mapping[str, int]) -> Variable:
    own = {dim: size for dim, size in sizes.items() if any(dim in each.dims for each, _ in versions)}
    if not own:
        return versions[0][0]
    pieces = []
    for variable, places in versions:
        lacking = {dim: len(places[dim]) for dim in own if dim not in variable.dims}
        values = xr.DataArray(variable).expand_dims(lacking).transpose(*own).values.ravel()
        pieces.append(pd.Series(values, _flat(places, tuple(own), own)))
    known = pd.concat(pieces).dropna()
    known = known[known != ""]
    merged = known[~known.index.duplicated()].reindex(range(int(np.prod(list(own.values())))))
    if merged.dtype.kind == "O":
        merged = merged.map(str, na_action="ignore").astype(object).fillna("")
    return xr.Variable(tuple(own), merged.to_numpy().reshape(tuple(own.values())))


def _keys(sheets: Mapping[str, Coords], dim: str) -> dict[str, pd.Index]:
    """The labels or, where they match more samples, TCGA barcodes cut to the level of the sample."""
    keys = {name: pd.Index(sheet[dim].values) for name, sheet in sheets.items() if dim in sheet}
    for name in sheets:
        if name not in keys or keys[name].has_duplicates:
            raise InputError(f"Layer {name!r} needs a distinct label for each {dim} to be aligned.")
    if len({index.dtype.kind for index in keys.values()}) > 1:
        keys = {name: index.astype(str) for name, index in keys.items()}
    if not all("tcga_sample" in each and each["tcga_sample"].dims == (dim,) for each in sheets.values()):
        return keys
    barcodes = {
        name: pd.Index(np.where(sheet["tcga_sample"] != "", sheet["tcga_sample"], sheet[dim]), dtype=object)
        for name, sheet in sheets.items()
    }
    return max(keys, barcodes, key=lambda candidate: _stacked(candidate).duplicated().sum())


def _stacked(keys: Mapping[str, pd.Index]) -> pd.Index:
    return reduce(pd.Index.append, (index.unique() for index in keys.values()))


def _check_overlap(keys: Mapping[str, pd.Index], dim: str) -> None:
    everything = _stacked(keys)
    for name, index in keys.items():
        if not index.isin(everything[everything.duplicated()]).any():
            examples = "; ".join(f"{other} has {some(each, 2)}" for other, each in keys.items())
            raise InputError(f"Layer {name!r} has no {dim} in common with another layer: {examples}.")
