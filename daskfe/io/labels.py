"""Names and labels as people type them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from daskfe.errors import InputError, some, unknown

VARIABLE = "expression"
# "None" is not among them: it is a common name for a control group.
MISSING_LABELS = frozenset(
    ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "'--", "--", "[Not Available]"]
)
# A leading zero or more digits than a float holds make a code, not a quantity.
QUANTITY = re.compile(r"[+-]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][+-]?\d{1,2})?", re.ASCII)
PUNCTUATION = re.compile(r"[\W_]")
# Letter case tells genotypes apart: AA, Aa, aa.
ALLELES = re.compile(r".?|(([a-z])/?\2\W*)+")


def loose(name: object) -> str:
    """A name without its letter case, spaces and punctuation."""
    folded = str(name).casefold()
    return folded if folded.isalnum() else PUNCTUATION.sub("", folded)


def resolve(kind: str, name: str, known: Iterable[Any]) -> Any:
    """The known name that is meant: the same one, or the only one that differs by case or punctuation."""
    known = list(known)
    close = [k for k in known if k == name] or [k for k in known if loose(k) == loose(name)]
    if len(set(close)) != 1:
        raise unknown(kind, name, known)
    return close[0]


def choose(
    kind: str, wanted: str | None, names: Iterable[str], usual: Iterable[str], notes: list[str]
) -> str:
    """The part of a file that --column asks for; else its usual part, with a note; else its only one."""
    names = list(names)
    if wanted:
        return str(resolve(kind, wanted, names))
    default = [name for liked in usual for name in names if loose(name) == loose(liked)]
    if len(names) == 1:
        return names[0]
    if not default:
        raise InputError(f"Choose the {kind} with --column. The choices are {some(names, 12) or 'none'}.")
    others = some(name for name in names if name != default[0])
    notes.append(f"The {kind} {default[0]!r} was read. --column chooses another: {others}.")
    return default[0]


def coordinate_name(name: object, taken: Iterable[object]) -> str:
    """A column's name, changed only where a store could not hold it."""
    safe = (
        re.sub(r"[/\\\x00-\x1f]|^\.+", "_", unicodedata.normalize("NFC", str(name).strip()))[:80] or "column"
    )
    taken = {str(other).casefold() for other in taken} | {"gene", "expression", "zarr.json"}
    while safe.casefold() in taken:
        safe += "_"
    return safe


def text(values: Any) -> NDArray[Any]:
    """Labels as object strings, with "" for the missing and no ".0" on whole numbers."""
    dated = isinstance(values, np.ndarray) and values.dtype.kind in "mM"
    values = np.asarray(values.astype(str) if dated else values, dtype=object)
    if pd.api.types.infer_dtype(values.ravel(), skipna=False) == "string":
        return np.array(values)
    spelt = [
        value if isinstance(value, str) else "" if gap else _spell(value)
        for value, gap in zip(values.flat, pd.isna(values).flat, strict=True)
    ]
    return np.array(spelt, dtype=object).reshape(values.shape)


def _spell(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def series(values: Any, index: Any = None) -> pd.Series[Any]:
    """Objects stay objects. As pandas' own text, each repeat of a label would come back as a new string."""
    objects = isinstance(values, np.ndarray) and values.dtype == object
    return pd.Series(values, index, dtype=object if objects else None, copy=False)


def plain(column: pd.Series[Any]) -> NDArray[Any]:
    """A typed column as NumPy numbers or object strings."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pick(plain(pd.Series(column.cat.categories)), column.cat.codes.to_numpy())
    if column.dtype.kind not in "iuf":
        return text(column.to_numpy(object))
    return np.asarray(column.to_numpy(float, na_value=np.nan) if column.hasnans else column.to_numpy())


def typed(cells: Any, *, decimal: str = ".") -> NDArray[Any]:
    """A column of text as numbers if all of it is numbers, else as text. Gaps become NaN or ""."""
    codes, levels = pd.factorize(np.asarray(cells, dtype=object))
    levels = np.array(["" if level in MISSING_LABELS else level for level in levels], dtype=object)
    if not any(levels) or not all(QUANTITY.fullmatch(v.replace(decimal, ".")) for v in levels if v):
        return np.asarray(levels[codes])
    numbers = np.array([float(level.replace(decimal, ".") or "nan") for level in levels])
    whole = all(level.lstrip("+-").isdigit() for level in levels)
    return np.asarray(numbers.astype(np.int64) if whole else numbers)[codes]  # type: ignore[no-any-return]


def slips(labels: NDArray[Any]) -> dict[str, str]:
    """Group labels that differ from a commoner one by a slip of the keyboard, as Tumor does from tumor."""
    counts, usual, meant = Counter(labels), dict[str, str](), {}
    for label, _ in counts.most_common() if len(counts) < len(labels) else ():
        key = unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
        if not ALLELES.fullmatch(key) and usual.setdefault(key, label) != label:
            meant[label] = usual[key]
    return meant


def printable(path: str) -> str:
    """A file's name, with any bytes that are not UTF-8 spelt out."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def stem(name: str) -> str:
    """A file's name without the endings that tools pile on it."""
    endings = r"gz|bz2|xz|txt|tsv|csv|tab|xlsx?|parquet|[bs]am|out|counts?|sorted|Aligned|sortedByCoord"
    return re.sub(rf"(?i)(?<=.)(Aligned(?=\.))?([._]({endings}))+$", "", name)


def feature_dim(x: xr.DataArray) -> Hashable:
    return "gene" if "gene" in x.dims else x.dims[0]


def assemble(data: Any, coords: Any, dims: Any, attrs: Any) -> xr.DataArray:
    # DataArray's own constructor deep-copies every label, one by one.
    return xr.Dataset({VARIABLE: (dims, data, attrs)}, coords)[VARIABLE]


def labelled(
    data: Any, features: Any, samples: Any, *, notes: list[str], counts: bool = False
) -> xr.DataArray:
    """The array that a reader found, from the columns that describe its features and its samples."""
    coords = {name: ("sample", plain(series(samples[name]))) for name in samples}
    for name in features:
        coords[f"gene_{name}" if name in coords else name] = ("gene", plain(series(features[name])))
    return assemble(
        data, coords, ("gene", "sample"), attrs={"notes": notes} | ({"counts": True} if counts else {})
    )


def blank(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(text(values) == "" if values.dtype == object else pd.isna(values))


def pick(values: NDArray[Any], index: NDArray[Any]) -> NDArray[Any]:
    """Index labels, where -1 gives a missing one."""
    if (index >= 0).all():
        return np.asarray(values[index])
    padded = np.append(values, np.nan) if values.dtype.kind in "iuf" else np.append(text(values), text([""]))
    return np.asarray(padded[index])


def distinct(labels: Any, kind: str, notes: list[str]) -> NDArray[Any]:
    """Number the repeats of a label, as in A, A#2, and say so."""
    if series(labels).is_unique and not blank(labels).any():
        return np.asarray(labels)
    labels = text(labels)
    if unnamed := int((labels == "").sum()):
        notes.append(f"{unnamed:,} {kind}s without an identifier are called unnamed, unnamed#2 and so on.")
    if repeated := [label for label, count in Counter(labels).items() if label and count > 1]:
        notes.append(
            f"Repeated {kind} identifiers were all kept, and numbered like {repeated[0]}#2: "
            f"{some(repeated)}. --duplicates sum, mean or first merges them."
        )
    taken, seen = set(labels), Counter[str]()
    for position, label in enumerate(labels):
        seen[label] += 1
        if seen[label] > 1 or not label:
            while (new := f"{label or 'unnamed'}#{seen[label]}".removesuffix("#1")) in taken:
                seen[label] += 1
            labels[position] = new
            taken.add(new)
    return labels  # type: ignore[no-any-return]
