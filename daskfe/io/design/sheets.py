"""Read sample sheets."""

import csv
import itertools
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from daskfe.errors import InputError
from daskfe.io.headings import DESCRIPTORS, SAMPLES
from daskfe.io.labels import coordinate_name, loose, pick, plain, text, typed
from daskfe.io.layouts import headers
from daskfe.io.locations import absolute
from daskfe.io.tables import frames, r, workbooks
from daskfe.io.tables.cells import COMMENT, filled, ragged
from daskfe.io.tables.files import File
from daskfe.io.tables.foreign import refuse_foreign
from daskfe.io.tables.text import Table, find_table

# SDRF and ISA-Tab repeat these for each step and each term. They say nothing of a sample.
REFERENCES = ("protocolref", "termsourceref", "termaccessionnumber")
MOST_TURNED_ROWS = 200


@dataclass(frozen=True)
class Sheet:
    name: str
    # Each column as written, and with its type where the source has types.
    cells: dict[str, NDArray[Any]]
    given: dict[str, NDArray[Any]] = field(default_factory=dict)
    separator: str = ""
    # What else the file may mean: samples in its columns, or another of its worksheets.
    readings: tuple[Sheet, ...] = ()
    # It names no samples, and lists them in the order of the data.
    ordered: bool = False

    def values(self, column: str, rows: NDArray[Any]) -> NDArray[Any]:
        """A column's values in some rows, or -1 for none. Only those rows decide whether it is numeric."""
        if column in self.given:
            return pick(self.given[column], rows)
        cells = pick(self.cells[column], rows)
        # A comma may be a decimal mark, except in 1,234.
        grouped = all(len(cell.rpartition(",")[2]) == 3 for cell in cells if "," in cell)
        return typed(cells, decimal="," if self.separator == ";" or not grouped else ".")


def read_sheets(given: Sequence[Any], data: Sequence[str], worksheet: str | int | None) -> list[Sheet]:
    """Sheets with the same columns are parts of one, as when GDC's cart was filled twice.

    `data` and `worksheet` say where the values are, since a workbook may hold both.
    """
    groups: dict[tuple[str, ...], list[Sheet]] = {}
    for source in given:
        if isinstance(source, pd.DataFrame):
            sheet = _from_frame("the sample table", frames.with_index(source))
        elif isinstance(source, str | os.PathLike):
            sheet = _from_file(File(source), absolute(source) in map(absolute, data), worksheet)
        else:
            raise InputError(f"samples must be paths or DataFrames, not a {type(source).__name__}.")
        groups.setdefault(tuple(sheet.cells), []).append(sheet)
    return [_stacked(parts) if len(parts) > 1 else parts[0] for parts in groups.values()]


def _stacked(parts: list[Sheet]) -> Sheet:
    cells = {name: np.concatenate([part.cells[name] for part in parts]) for name in parts[0].cells}
    return replace(
        parts[0], name=" and ".join(part.name for part in parts), cells=cells, given={}, readings=()
    )


def _from_file(file: File, holds_data: bool, worksheet: str | int | None) -> Sheet:
    # The name goes into notes, and so into reports that leave this machine.
    name = File(absolute(file.location)).name.rpartition("/")[2]
    if frames.is_parquet(file):
        return _from_frame(name, pd.concat(frames.from_parquet(file).batches()))
    found: list[Sheet] = []
    if r.is_r(file):
        tables = [
            own.frame() for own in r.objects(file).values() if {"data.frame", "DFrame"} & {*own.classes}
        ]
        found = [
            _from_frame(name, frames.with_index(table)) for table in sorted(tables, key=len) if len(table)
        ]
    elif file.magic.startswith(workbooks.WORKBOOKS):
        values = workbooks.as_text(file, worksheet).worksheet if holds_data else None
        others = [own for own in workbooks.worksheets(file) if own.worksheet != values]
        for own in others:
            # Among several worksheets, a cover is no fault.
            with suppress(*[InputError] if len(others) > 1 else []):
                found.append(_from_text(f"{name} ({own.worksheet})" if own.worksheet else name, own))
    else:
        return _from_text(name, file)
    if not found:
        raise InputError(f"{file.name} holds no table of samples. Give one with a row for each sample.")
    return replace(found[0], readings=(*found[1:], *(other for own in found for other in own.readings)))


def _from_text(name: str, file: File) -> Sheet:
    refuse_foreign(file)
    opening = file.opening()
    if opening.startswith(headers.GEO_OPENINGS):
        table = headers.geo_table(file)
        columns = {"sample": text(table.header[1:])}
        for heading, cells in table.described.items():
            columns[coordinate_name(heading, columns)] = typed(cells[1:])
        return _from_frame(name, pd.DataFrame(columns))
    if re.fullmatch(r"(\d+\s+\d+\s+1|#numeric)\s*", opening):
        return _from_cls(name, file)
    table = find_table(file)
    if not (rows := list(_rows(table))):
        raise InputError(f"The sample sheet {file.name} has a header but no rows. Export it again.")
    names = [loose(heading) for heading in table.header]
    folded = [heading.casefold() for heading in table.header if heading]
    if len(set(folded)) < len(folded) and not {"sourcename", "protocolref", "assayname"} & set(names):
        twice = [heading for heading in table.header if folded.count(heading.casefold()) > 1][-1]
        raise InputError(f"{file.at(table.heading.line)}: two columns are called {twice!r}. Rename one.")
    sheet = _from_columns(name, list(zip(table.header, *rows, strict=True)), table.separator)
    if len(rows) > MOST_TURNED_ROWS or len(names) < 3 or (DESCRIPTORS | SAMPLES) & set(names[1:]):
        return sheet
    return replace(
        sheet, readings=(_from_columns(name, [["sample", *table.header[1:]], *rows], table.separator),)
    )


def _from_columns(name: str, columns: Sequence[Sequence[str]], separator: str) -> Sheet:
    cells: dict[str, NDArray[Any]] = {}
    for heading, *column in columns:
        if (heading or any(column)) and not loose(heading).startswith(REFERENCES):
            cells[coordinate_name(heading, cells)] = text(column)
    if not cells:
        raise InputError(f"The sample sheet {name} has no column that could name the samples. Add one.")
    return Sheet(name, cells, {}, separator)


def _from_cls(name: str, file: File) -> Sheet:
    """GSEA's and GenePattern's classes: their sizes, their names, and a label or a number for each sample."""
    lines = [line.replace("#", " ").split() for _, line in file.lines() if line.strip()]
    sizes, names, labels = (lines + [[]] * 2)[:3]
    if sizes == ["numeric"]:
        return Sheet(name, {"_".join(names) or "class": text(labels)}, ordered=True)
    used = list(dict.fromkeys(labels))
    if [str(len(labels)), str(len(names))] != sizes[:2] or len(used) != len(names):
        raise InputError(
            f"The CLS file {file.name} does not have the samples and classes that its first line says."
        )
    if set(used) != set(names):
        if all(map(str.isdecimal, used)) and used != sorted(used, key=lambda label: label.zfill(9)):
            raise InputError(
                f"The CLS file {file.name} begins with the class {used[0]}, which some programs match to the "
                "names by number and others by order. Write the names of the classes on its third line."
            )
        labels = [names[used.index(label)] for label in labels]
    return Sheet(name, {"class": text(labels)}, ordered=True)


def _from_frame(name: str, frame: pd.DataFrame) -> Sheet:
    if frame.empty:
        raise InputError(f"There are no rows or no columns in {name}. Give it a row for each sample.")
    given: dict[str, NDArray[Any]] = {}
    for heading, column in frame.items():
        given[coordinate_name(heading, given)] = plain(column)
    return Sheet(name, {heading: text(column) for heading, column in given.items()}, given)


def _rows(table: Table) -> Iterator[list[str]]:
    """Unlike a matrix, a sheet may have line breaks inside its quoted cells."""
    file, width, number = table.file, len(table.header), table.first
    lines = (line.strip() if table.separator == " " else line for _, line in file.lines())
    body = (f"{line}\n" for line in itertools.islice(lines, table.first - 1, None))
    reader = csv.reader(body, delimiter=table.separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [unicodedata.normalize("NFC", " ".join(cell.split())) for cell in row]
            if any(cell.count(table.separator) >= width - 1 > 0 and "\n" in cell for cell in row):
                raise csv.Error
            if any(cells) and not COMMENT.match(cells[0]):
                file.check_text(number, "".join(cells))
                if filled(cells) > width or len(cells) < width:
                    raise ragged(file.at(number), max(filled(cells), min(len(cells), width)), width)
                yield cells[:width]
            number = table.first + reader.line_num
    except csv.Error:
        raise InputError(f"{file.at(number)}: a quote is never closed. Close or remove it.") from None
