"""result.zarr: a result that plain xarray opens, and that `open_result` restores whole."""

import re
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

import xarray as xr
import zarr

from daskfe.errors import InputError
from daskfe.io.chunks import view
from daskfe.io.locations import Location, absolute, locate, reaching, redact
from daskfe.report.results import Result, layers

FOLDER = "result.zarr"
FORMAT_VERSION = 1
_FORMAT, _NAMES, _LAYER = "daskfe_result_format", "daskfe_names", "daskfe_layer"
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


def file_names(names: Iterable[Hashable]) -> dict[Hashable, str]:
    """For each name, one that is a plain and distinct file name on every system."""
    plain = {name: re.sub(r"[^\w-]", "_", str(name))[:60] or "_" for name in names}
    taken: set[str] = set()
    # Names that need no change have first pick.
    for name in sorted(plain, key=lambda name: plain[name] != name):
        while plain[name].casefold() in taken or _WINDOWS_DEVICE.fullmatch(plain[name]):
            plain[name] += "_"
        taken.add(plain[name].casefold())
    return plain


def write_result(result: Result, path: Path) -> None:
    # A missing chunk reads as zeros, so all are written and `open_result` can tell that one was lost.
    options: dict[str, Any] = {"zarr_format": 2, "consolidated": True, "write_empty_chunks": True}
    if isinstance(result, xr.Dataset):
        _storable(result).to_zarr(path, **options)
        return
    groups = file_names(result.attrs["layers"])
    nodes = {
        groups[name]: _storable(each).assign_attrs({_LAYER: name}) for name, each in layers(result).items()
    }
    xr.DataTree.from_dict({"/": _storable(result.to_dataset()), **nodes}).to_zarr(path, **options)


def _storable(result: xr.Dataset) -> xr.Dataset:
    """zarr makes a folder of each variable's name, and xarray splits the names of coordinates at spaces."""
    safe = file_names([*result.data_vars, *result.dims, *result.coords])
    changed = {name: new for name, new in safe.items() if new != name}
    stored = result.drop_encoding().rename(changed).assign_attrs({_FORMAT: FORMAT_VERSION})
    return stored.assign_attrs({_NAMES: {new: name for name, new in changed.items()}} if changed else {})


def open_result(location: Location) -> Result:
    """Read a saved result into memory, from an output folder or its result.zarr, local or at a URL."""
    name, url = redact(location), absolute(location).rstrip("/")
    with reaching(location):
        files, path = locate(url)
        url += f"/{FOLDER}" if files.isfile(f"{path}/{FOLDER}/.zmetadata") else ""
    stored = view(url, complete=True)
    try:
        version = zarr.open_consolidated(stored, mode="r", zarr_format=2).attrs[_FORMAT]
    except InputError:
        raise
    except FileNotFoundError, KeyError, ValueError:
        raise InputError(
            f"There is no daskfe result at {name}. Give the folder that holds {FOLDER}."
        ) from None
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise InputError(
            f"{name} has result format {version}, and this daskfe reads up to {FORMAT_VERSION}. "
            "Upgrade daskfe."
        )
    try:
        tree = xr.open_datatree(stored, engine="zarr", chunks=None, zarr_format=2).load()
    except InputError:
        raise
    except (RuntimeError, ValueError) as error:
        raise InputError(f"The result at {name} is damaged ({error}). Run the analysis again.") from None
    root = _restored(tree.to_dataset())
    nodes = {node.attrs[_LAYER]: _restored(node.to_dataset()) for node in tree.children.values()}
    return xr.DataTree.from_dict({"/": root, **{key: nodes[key] for key in root.layers}}) if nodes else root


def _restored(stored: xr.Dataset) -> xr.Dataset:
    result = stored.drop_encoding()
    for name, each in stored.variables.items():
        if each.dtype.kind in "TUO":
            result[name] = xr.Variable(each.dims, each.values.astype(object), each.attrs)
    result = result.rename(stored.attrs.get(_NAMES, {}))
    result.attrs = {key: value for key, value in stored.attrs.items() if key not in (_FORMAT, _NAMES, _LAYER)}
    return result
