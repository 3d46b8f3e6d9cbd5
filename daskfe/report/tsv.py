"""Tab-separated files whose labels a spreadsheet never takes for formulas."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_BATCH_CELLS = 50_000
_FORMULA = r"^\s*[=+\-@]"
_HARMLESS = r"^[+\-]((\d+\.?\d*|\.\d+)([eE][+\-]?\d+)?)?$"  # a signed number, or a strand


def write_tsv(table: pd.DataFrame, path: Path) -> None:
    """pyarrow's own writer quotes every label or none, so the lines are joined here."""
    rows = max(_BATCH_CELLS // table.shape[1], 1)
    with path.open("wb") as file:
        file.write(_lines([_text([str(name)]) for name in table.columns]))
        for start in range(0, len(table), rows):
            file.write(_lines([_cells(column) for _, column in table.iloc[start : start + rows].items()]))


def _lines(columns: list[Any]) -> Any:
    lines = pc.binary_join_element_wise(*columns, "\t", null_handling="replace")
    lines = pc.binary_join_element_wise(lines, "", "\n")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()


def _cells(column: pd.Series[Any]) -> Any:
    if column.dtype.kind == "b":
        return pc.if_else(pa.array(column.to_numpy()), "True", "False")
    if column.dtype.kind in "iuf":
        return pa.array(column.to_numpy(), from_pandas=True).cast(pa.string())
    return _text(column.astype(str).where(column.notna(), "").to_numpy(object))


def _text(labels: Any) -> Any:
    cells = pa.array(labels, pa.string())
    risky = pc.and_not(pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _HARMLESS))
    cells = pc.if_else(risky, pc.binary_join_element_wise("'", cells, ""), cells)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, '["\t\r\n]'), quoted, cells)
