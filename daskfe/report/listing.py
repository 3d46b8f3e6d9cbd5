"""The part of a table that fits in the page."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from daskfe.design.names import natural_order
from daskfe.engine import Array
from daskfe.report.description import Table
from daskfe.words import counted

MOST_ROWS = 30_000
_MOST_COLUMNS = 16
_MOST_CHOICES = 1000
_LARGEST = 1.79e308  # above it, three digits may round to infinity


@dataclass(frozen=True)
class Listing:
    name: str
    table: Table
    data: str  # for a script element
    scope: str  # what was left out, in words


def script_json(content: Any) -> str:
    """JSON that is safe inside a script element."""
    text = json.dumps(content, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return text.replace("<", "\\u003c")


def listing(
    name: str,
    table: Table,
    frame: pd.DataFrame,
    room: int,
    sample_dims: Sequence[str] = (),
    members: Mapping[str, Sequence[str]] | None = None,
) -> Listing:
    """The first rows of `frame` that fit in `room` bytes. Search finds a row by its `members` too."""
    named = table.names in frame and name != "samples"
    keys = [table.names] if named else [dim for dim in sample_dims if dim in frame] or [frame.columns[0]]
    columns = _columns(frame, table, keys)

    def data(part: pd.DataFrame) -> str:
        sets = [(key, members[key]) for key in part[keys[0]].unique()] if members else []
        return script_json({
            "names": columns, "columns": [_values(part[column]) for column in columns], "keys": keys,
            "filters": list(_filters(part, table)), "members": sets, "complete": len(part) == len(frame),
            "ofSamples": not named,
        })  # fmt: skip

    rows = min(len(frame), MOST_ROWS)
    sample = frame.iloc[: rows : max(rows // 200, 1)]
    if not members:  # which rows share, so that a sample of the rows overstates them
        rows = min(rows, int(1.1 * room * len(sample) / len(data(sample).encode())))
    while (size := len((content := data(frame.iloc[:rows])).encode())) > room and rows:
        rows = int(0.97 * rows * room / size)

    parts = []
    if rows < len(frame):
        parts.append(f"the first {rows:,} of {counted(len(frame), 'row')}")
    if len(columns) < frame.shape[1]:
        parts.append(f"{len(columns)} of {frame.shape[1]} columns")
    if parts:
        scope = f"This page holds, sorts and searches only {' and '.join(parts)}. {name}.tsv has them all."
    else:
        scope = f"{name}.tsv has all the rows at full precision."
    return Listing(name, table, content, scope)


def _columns(frame: pd.DataFrame, table: Table, keys: list[str]) -> list[str]:
    """The user's annotations say more than a long run of numbers, such as one for each of fifty groups."""
    start = frame.columns[: 1 + frame.columns.get_loc(keys[-1])] if table.names in keys else keys
    first = [
        name
        for name in dict.fromkeys([frame.columns[0], "layer", *start, "symbol", *table.ahead])
        if name in frame
    ]
    others = [column for column in frame if column not in first]
    if table.names not in frame:  # of samples, whose annotations are read before their scores
        others.sort(key=lambda column: bool(re.search(r"_\d+$", column)))
    runs = [
        column for column in others[8:]
        if frame[column].dtype.kind in "fb" and column not in (*table.glossary, *table.filters, "outlier")
    ]  # fmt: skip
    dropped = runs[::-1][: max(frame.shape[1] - _MOST_COLUMNS, 0)]
    return [*first, *(column for column in others if column not in dropped)][:_MOST_COLUMNS]


def _filters(frame: pd.DataFrame, table: Table) -> Iterator[dict[str, Any]]:
    """Each menu, with the value, the label and the rows of each choice."""
    for name in table.filters:
        if name not in frame:
            # A wide table has a column for each factor, say, in place of a row.
            prefix = "selected_"
            masks = {
                c[len(prefix) :]: frame[c] for c in frame if c.startswith(prefix) and frame[c].dtype == bool
            }
            masks = masks if name not in ("layer", "selected") else {}
        elif frame[name].dtype == bool:
            masks = {"yes": frame[name], "no": ~frame[name]}
        else:
            masks = {
                str(value): frame[name] == value for value in frame[name].dropna().unique()[:_MOST_CHOICES]
            }
            masks = dict(sorted(masks.items(), key=lambda item: natural_order(item[0])))
        if masks:
            choices = [
                (value, f"{name}: {value}", _runs(mask.to_numpy(bool)))
                for value, mask in masks.items()
                if value
            ]
            yield {"name": name, "choices": choices}
    if table.direction and table.direction[0] in frame:
        signs, (up, down) = frame[table.direction[0]].to_numpy(float), table.direction[1:]
        yield {
            "name": "direction",
            "choices": [("up", up, _runs(signs > 0)), ("down", down, _runs(signs < 0))],
        }


def _runs(mask: Array) -> list[list[int]]:
    """The start and the length of each run of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    return [[start, end - start] for start, end in edges.tolist()]


def _values(column: pd.Series[Any]) -> list[Any]:
    if column.dtype.kind in "biu":
        return list(column.tolist())
    if column.dtype.kind == "f":
        return _rounded(column.to_numpy(float))
    return list(column.astype(str).where(column.notna(), "").tolist())


@np.errstate(all="ignore")
def _rounded(values: Array) -> list[Any]:
    """To three digits, or to whole numbers from 100 on."""
    sizes = np.abs(values)
    scale = 10 ** (2 - np.floor(np.log10(sizes)))
    shown = (np.rint(values * scale) / scale).astype(object)
    whole = (sizes >= 100) & (sizes < 1e15)
    exact = (sizes >= 1e-19) & (sizes < 100)  # only powers of ten up to 1e22 are floats
    shown[whole] = np.rint(values[whole]).astype(np.int64).tolist()
    others = ~(whole | exact) & np.isfinite(values)
    capped = np.clip(values[others], -_LARGEST, _LARGEST)
    shown[others] = [float(f"{value:.3g}") for value in capped.tolist()]
    shown[~np.isfinite(values)] = None
    return list(shown)
