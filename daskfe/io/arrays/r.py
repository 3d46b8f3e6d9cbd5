"""R's matrices and data frames, and Bioconductor's containers with their annotations."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr
from scipy.sparse import csc_array

from daskfe.errors import InputError, some
from daskfe.io import sparse
from daskfe.io.arrays.annotated import annotated
from daskfe.io.labels import choose, text
from daskfe.io.layouts.names import feature_names
from daskfe.io.tables.files import File
from daskfe.io.tables.frames import Bare, from_frame
from daskfe.io.tables.r import RValue, objects

USUAL = ("counts", "exprs", "E", "M", "unstranded", "Beta", "logcounts")


class Experiment(NamedTuple):
    assays: dict[str, RValue]
    features: RValue
    samples: RValue
    names: RValue


def from_r(file: File, column: str | None) -> xr.DataArray | Bare:
    """A container as an array. A bare matrix or data frame comes back as a table like any other."""
    found, notes = objects(file), list[str]()
    # A list of objects, as getGEO gives, is like a workspace.
    for own in [own for own in found.values() if own.kind == "VEC" and not own.classes]:
        found |= {} if _experiment(own).assays else own.members
    usable = {name: own for name, own in found.items() if _is_table(own) or _experiment(own).assays}
    if not usable:
        kinds = some(dict.fromkeys((own.classes or ["vector or list"])[0] for own in found.values()))
        raise InputError(
            f"{file.name} holds an R object of class {kinds}, with no matrix that daskfe reads. Save its "
            "matrix with saveRDS; a Seurat object converts with as.SingleCellExperiment."
        )
    name, _, assay = (column or "").partition("/")
    if name not in usable and len(usable) == 1:
        name, assay = "", column or ""
    # Beside a container or a matrix, a data frame is its sample sheet.
    best = [name for name, own in usable.items() if not _is_table(own)]
    best = best or [name for name, own in usable.items() if _is_matrix(own)]
    chosen = usable[choose(f"object of {file.name}", name, usable, best if len(best) == 1 else [], notes)]
    if not _is_table(chosen) or chosen.kind == "S4":
        return _array(_experiment(chosen), assay, notes)
    table = chosen.frame() if chosen.kind == "VEC" else pd.DataFrame(_values(chosen), *_dimnames(chosen))
    return Bare(from_frame(table, file.name), assay or None, notes)


def _is_table(value: RValue) -> bool:
    return "data.frame" in value.classes or _is_matrix(value) or len(value.slot("dim").vector()) == 2


def _is_matrix(value: RValue) -> bool:
    dense = value.kind in ("INT", "REAL") and len(value.slot("dim").vector()) == 2
    return dense or value.classes == ["dgCMatrix"]


def _experiment(value: RValue) -> Experiment:
    none = RValue()
    if stored := value.slot("assayData"):
        found = Experiment(
            stored.members, value.slot("featureData", "data"), value.slot("phenoData", "data"), none
        )
    elif stored := value.slot("assays"):
        # Before Bioconductor 3.10 the assays were in a reference class.
        fields = stored.slot(".xData").members
        assays = stored.slot("data") or fields.get(".->data") or fields.get("data") or none
        ranges = value.slot("rowRanges")
        names = value.slot("NAMES") or ranges.slot("ranges", "NAMES") or ranges.slot("partitioning", "NAMES")
        features = (ranges or value).slot("elementMetadata")
        found = Experiment(assays.slot("listData").members, features, value.slot("colData"), names)
    else:
        # A DGEList, an EList, or a plain list such as tximport's.
        own = {"": value} if _is_matrix(value) else {} if "data.frame" in value.classes else value.members
        own = {name: member for name, member in own.items() if name not in ("design", "weights", "offset")}
        found = Experiment(own, own.get("genes", none), own.get("samples") or own.get("targets", none), none)
    return found._replace(assays={name: own for name, own in found.assays.items() if _is_matrix(own)})


def _values(matrix: RValue) -> Any:
    if matrix.kind != "S4":
        return matrix.vector().reshape(matrix.slot("dim").vector(), order="F")
    parts = tuple(matrix.slot(name).vector() for name in "xip")
    return sparse.held(csc_array(parts, tuple(matrix.slot("Dim").vector()))).array()


def _dimnames(matrix: RValue) -> list[Any]:
    sides = (matrix.slot("dimnames") or matrix.slot("Dimnames")).value or [None, None]
    return [names if len(names := RValue(side).vector()) else None for side in sides]


def _array(experiment: Experiment, assay: str, notes: list[str]) -> xr.DataArray:
    assays = experiment.assays
    name = choose("assay", assay, assays, USUAL, notes)
    data, sides = _values(assays[name]), []
    tables = experiment.features.frame(), experiment.samples.frame()
    given: list[Any] = [experiment.names.vector(), []]
    for table, size, own, names in zip(tables, data.shape, given, _dimnames(assays[name]), strict=True):
        table = table if len(table) == size else pd.DataFrame(index=range(size))
        index = own if len(own) else names if isinstance(table.index, pd.RangeIndex) else table.index
        sides.append(table.set_axis(np.arange(1, size + 1).astype(str) if index is None else index))
    features, samples = sides
    ids = pa.array(text(features.index), pa.string())
    split = {name: text(own) for name, own in feature_names(ids, notes).items()}
    features = features.set_axis(split.pop("gene")).assign(**split)
    # A DGEList without groups puts every sample in group 1.
    if "lib.size" in samples and "group" in samples and set(samples["group"]) == {"1"}:
        samples = samples.drop(columns="group")
    x = annotated(data, features, samples, notes)
    return x.assign_attrs(counts=True) if name == "counts" else x
