"""10x Genomics libraries: HDF5, or a Matrix Market file with its features and barcodes."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.sparse import coo_array

from daskfe.errors import InputError
from daskfe.io import sparse
from daskfe.io.arrays import folders, groups
from daskfe.io.budget import in_order, need_tables
from daskfe.io.labels import choose, labelled, loose, text
from daskfe.io.request import Request
from daskfe.io.spools import Entries, Spool
from daskfe.io.tables.cells import split
from daskfe.io.tables.files import HDF5, File
from daskfe.io.tables.text import Row, Table

MATRIX = re.compile(r"(matrix)?\.mtx(\.gz)?$")
RAW = re.compile(r"(?<![a-z])(raw|unfiltered)(?![a-z])")
USUAL = "Gene Expression"


class Library(NamedTuple):
    rows: sparse.Rows
    features: pd.DataFrame
    barcodes: list[str]


def libraries(locations: Sequence[str], notes: list[str]) -> list[str]:
    """The matrices among some files, each once: Cell Ranger writes four copies of every called cell."""
    found = [
        place for place in locations if MATRIX.search(place) or (place.endswith(".h5") and _is_tenx(place))
    ]
    shared = folders.shared_folders([place.split("/") for place in found])
    own = {place: place.split("/", shared)[-1] for place in found}
    if any(re.search(r"(?<!un)filtered", own[place]) for place in found):
        if raw := [place for place in found if RAW.search(own[place])]:
            notes.append("Only the filtered matrix was read: the raw one adds empty droplets to its cells.")
        found = [place for place in found if place not in raw]
    stems = tuple(re.sub(r"(_h5)?\.h5$", "/", place) for place in found if place.endswith(".h5"))
    return [place for place in found if not place.startswith(stems)]


def _is_tenx(location: str) -> bool:
    if not File(location).magic.startswith(HDF5):
        return False
    with groups.Container(File(location)).open() as root:
        return bool(matrices_in(root))


def matrices_in(root: Any) -> list[Any]:
    """Before version 3, a file had a matrix for each genome."""
    return [node for node in root.values() if hasattr(node, "keys") and {"barcodes", "indptr"} <= set(node)]


def read_tenx(matrices: Sequence[str], request: Request, notes: list[str]) -> xr.DataArray:
    """One library, or several with the same features, side by side."""
    need_tables([(_labels_in(place), 3) for place in matrices], File(matrices[0]).name)
    found = [
        _from_text(place, request) if MATRIX.search(place) else _from_hdf5(place, request)
        for place in matrices
    ]
    features, samples = found[0].features, {"sample": text(found[0].barcodes)}
    for place, library in zip(matrices, found, strict=True):
        if not library.features.equals(features):
            raise InputError(
                f"{File(matrices[0]).name} and {File(place).name} differ in their features. Read each alone."
            )
    if len(found) > 1:
        names = np.repeat(text(_library_names(matrices)), [len(library.barcodes) for library in found])
        samples = {
            "sample": names + "_" + text([code for own in found for code in own.barcodes]),
            "library": names,
        }
    x = labelled(sparse.beside([library.rows for library in found]).array(), features, samples, notes=notes)
    kinds = list(features.get("feature_type", pd.Series()).unique())
    if (
        len(kinds) > 1
        and "featuretype" not in map(loose, request.where)
        and (request.column or USUAL in kinds)
    ):
        kind = choose("feature type", request.column, kinds, [USUAL], x.attrs["notes"])
        return x.isel(gene=x["feature_type"].values == kind)
    return x


def _labels_in(location: str) -> int:
    """How many features and barcodes a library has, without reading them."""
    if MATRIX.search(location):
        return sum(_sizes(File(location))[1][:2])
    with groups.Container(File(location)).open() as root:
        lists = ("barcodes", "genes", "features/id")
        return sum(len(node[key]) for node in matrices_in(root) for key in lists if key in node)


def _library_names(matrices: Sequence[str]) -> list[str]:
    ending = rf"((filtered|raw)_(feature|gene)_bc_matri\w+)?\.h5$|{MATRIX.pattern}"
    parts = [re.sub(ending, "", File(place).name).split("/") for place in matrices]
    own = [[part for part in path if not all(part in other for other in parts)] for path in parts]
    return ["_".join(filter(None, path)).strip("._-") for path in own]


def _from_hdf5(location: str, request: Request) -> Library:
    container = groups.Container(File(location))
    with container.open() as root:
        genomes = {node.name.lstrip("/"): node for node in matrices_in(root)}
        node = genomes[choose("genome", request.column if len(genomes) > 1 else None, genomes, [], [])]
        keys = {"features/id": "gene", "genes": "gene", "features/name": "symbol", "gene_names": "symbol"}
        keys["features/feature_type"] = "feature_type"
        features = pd.DataFrame({name: text(node[key][:]) for key, name in keys.items() if key in node})
        barcodes = list(text(node["barcodes"][:]))
        return Library(container.compressed(node, (len(features["gene"]), len(barcodes))), features, barcodes)


def _from_text(location: str, request: Request) -> Library:
    prefix, folder = MATRIX.sub("", location), location.rpartition("/")[0]
    neighbours = [folder + name for name in folders.listing(folder, depth=1)]
    rows = _listing(prefix, "features|genes", neighbours, shared=True)
    columns = zip(("gene", "symbol", "feature_type"), zip_longest(*rows), strict=False)
    barcodes = [row[0] for row in _listing(prefix, "barcodes", neighbours, shared=False)]
    matrix = _entries(File(location), (len(rows), len(barcodes)), request)
    return Library(matrix, pd.DataFrame({name: text(cells) for name, cells in columns}), barcodes)


def _listing(prefix: str, kind: str, neighbours: Sequence[str], *, shared: bool) -> list[list[str]]:
    """The library's own list, or the folder's only one if libraries can share it."""
    ending = rf"[._-]?({kind})\.(tsv|txt)(\.gz)?$"
    found = [place for place in neighbours if re.match(re.escape(prefix.rstrip("._-")) + ending, place)]
    every = [place for place in neighbours if re.search(ending, place)]
    if not found and not (
        len(found := every) == 1 and (shared or sum(bool(MATRIX.search(n)) for n in neighbours) == 1)
    ):
        raise InputError(f"{File(prefix).name}{kind.split('|')[0]}.tsv is missing. Put it beside the matrix.")
    return [split(line, "\t") for _, line in File(found[0]).lines() if line.strip()]


def _sizes(file: File) -> tuple[int, list[int]]:
    """The line that gives the rows, columns and entries, and those."""
    number, line = next((pair for pair in file.lines() if pair[1].strip() and pair[1][0] != "%"), (2, ""))
    return number, [int(size) for size in line.split() if size.isdecimal() and len(size) < 15]


def _entries(file: File, shape: tuple[int, int], request: Request) -> sparse.Rows:
    if not re.match(r"(?i)%%MatrixMarket\s+matrix\s+coordinate\s+(integer|real)\s+general", file.opening()):
        raise InputError(
            f"{file.at(1)}: this is not a general, sparse Matrix Market file of numbers. Export it again."
        )
    number, sizes = _sizes(file)
    if len(sizes) != 3 or tuple(sizes[:2]) not in (shape, shape[::-1]) or not all(shape):
        raise InputError(
            f"{file.at(number)}: the sizes {sizes[:2]} do not match the {shape[0]:,} features and "
            f"{shape[1]:,} barcodes beside it. Use the three files of one run."
        )
    # kallisto and scanpy write a row for each cell.
    feature, cell = (0, 1) if tuple(sizes[:2]) == shape else (1, 0)
    table = Table(file, " ", Row(number, ["row", "column", "value"]), [], number + 1)
    entries, counts = Entries(Spool(request.scratch.path), np.dtype(float)), np.zeros(shape[1] + 1, np.int64)
    for cells, numbers in in_order(
        lambda run: (c := run(), c.numbers(range(3))), table.runs(), table.task_bytes
    ):
        places = numbers[:, :2]
        if (outside := ~((places >= 1) & (places <= sizes[:2]) & (places % 1 == 0)).all(axis=1)).any():
            raise InputError(
                f"{cells.at(int(outside.argmax()))}: the entry lies outside the matrix. Export it again."
            )
        entries.add(places[:, cell] - 1, places[:, feature] - 1, numbers[:, 2])
        counts += np.bincount(places[:, cell].astype(np.intp), minlength=len(counts))
    if counts.sum() != sizes[2]:
        raise InputError(
            f"{file.at(number)}: {sizes[2]:,} entries are promised, and {counts.sum():,} follow. "
            "Copy it again."
        )
    entries.flush()
    return sparse.Rows(partial(_cells, entries, shape[0]), shape, entries.dtype, counts.cumsum())


def _cells(entries: Entries, width: int, start: int, stop: int) -> Any:
    rows, columns, values = entries.between(start, stop)
    return coo_array((values, (rows, columns)), (stop - start, width)).tocsr()
