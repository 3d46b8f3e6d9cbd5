"""Which files in an output folder daskfe wrote. Only those are ever replaced."""

import json
import re
from pathlib import Path, PurePosixPath
from typing import Any

import zarr

from daskfe.io.chunks import view

# A result lists its files in its record, and a store beside its marker: in its root, zarr would warn.
_RECORD, _FILES, LISTING = "run.json", "daskfe_files", ".daskfe-files"
PARTIAL = ".daskfe-partial-"
MOVING = f"{PARTIAL}files"  # lists both outputs while one replaces the other

# Results of format 1 from before the listing hold these, and nothing tells but their names.
_TABLES = {
    "select": ["features"],
    "select_joint": ["features"],
    "svd": ["features", "samples", "components"],
    "hosvd": ["features", "factors", "components", "core"],
    "biplot": ["features", "samples", "components"],
    "cocluster": ["members", "coclusters"],
    "compare": ["confusion"],
}
_FIGURES = (
    r"(heatmap|effects|stability|p_histogram|enrichment|spectrum|core|confusion|qq|samples(_\d+_\d+)?"
    r"|(vectors|annotations|singular)(_[\w-]+)?|biplot_(\d+_\d+|by_color)|cocluster_\d+)\.(svg|pdf|png)"
)


def sign(folder: Path, marker: str) -> set[str]:
    """Have a finished output list its own files, and return their relative names."""
    if marker != _RECORD:
        (folder / marker).with_name(LISTING).touch()
    names = sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
    if marker == _RECORD:
        record = json.loads((folder / marker).read_bytes()) | {_FILES: names}
        text = json.dumps(record, indent=2, ensure_ascii=False) + "\n"
        (folder / marker).write_text(text, "utf-8", errors="backslashreplace")
    else:
        (folder / marker).with_name(LISTING).write_text(json.dumps(names, indent=0))
    return set(names)


def written(files: Any, path: str, marker: str) -> set[str]:
    """The files of an earlier output with this marker, whole or interrupted while it moved in."""
    try:
        if files.isfile(f"{path}/{MOVING}"):
            names = json.loads(files.cat_file(f"{path}/{MOVING}"))
        elif marker == _RECORD:
            names = _result(files, path) if files.isfile(f"{path}/{marker}") else ()
        elif files.isfile(listing := f"{path}/{PurePosixPath(marker).with_name(LISTING)}"):
            names = json.loads(files.cat_file(listing))
        else:
            names = _zarr(files, path, "daskfe_format") if files.isfile(f"{path}/{marker}") else ()
        return {name for name in names if not {"", ".."} & set(re.split(r"[/\\]", name))}
    except ValueError, KeyError, TypeError, FileNotFoundError:
        return set()  # someone else's file by the same name


def _zarr(files: Any, path: str, version: str) -> set[str]:
    root = zarr.open_group(view(files.unstrip_protocol(path)), mode="r", zarr_format=2)
    if root.attrs[version] != 1:
        return set()
    nodes = {"", *dict(root.members(max_depth=None))}
    names = (name.removeprefix(f"{path}/") for name in files.find(path))
    own = re.compile(r"\.z(array|attrs|group|metadata)|\d+(\.\d+)*")
    return {name for name in names if name.rpartition("/")[0] in nodes and own.fullmatch(name.split("/")[-1])}


def _result(files: Any, path: str) -> set[str]:
    record = json.loads(files.cat_file(f"{path}/{_RECORD}"))
    if _FILES in record:
        return set(record[_FILES])
    if "daskfe" not in record["versions"]:
        return set()
    names = {_RECORD, "report.html", *(f"{table}.tsv" for table in _TABLES[record["analysis"]])}
    if record["gene_sets"]:
        names.add("enrichment.tsv")
    if files.isfile(f"{path}/result.zarr/.zgroup"):
        stored = _zarr(files, f"{path}/result.zarr", "daskfe_result_format")
        names |= {f"result.zarr/{name}" for name in stored}
    layer = r"[\w-]+_" if record["analysis"] == "select_joint" else ""
    for file in files.find(f"{path}/figures"):
        name = file.removeprefix(f"{path}/")
        if re.fullmatch(f"figures/({layer})?{_FIGURES}", name) and b"Matplotlib" in files.cat_file(file):
            names.add(name)
    return names
