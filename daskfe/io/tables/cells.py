"""The one table reader: a run of lines to cells, and cells to labels or numbers.

Cells are byte ranges that NumPy finds and Arrow converts in place, so the cost does not depend on
how wide the table is, and columns that nobody asks for cost almost nothing.
"""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from daskfe.errors import InputError
from daskfe.io.tables.files import File

MOST_COLUMNS = 1_000_000
MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "-nan", "<na>", "null", "none", "filtered", "\\n"])
NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
# A spreadsheet's error in place of an identifier does not make its row a comment.
COMMENT = re.compile(r'"?#(?!N/A|NAME\?|REF!|VALUE!|DIV/0!|NUM!|NULL!)')
SWAP_MARKS = bytes.maketrans(b",.", b".,")
NEWLINE, QUOTE = b'\n"'


def split(line: str, separator: str) -> list[str]:
    """The stripped fields of one line."""
    if '"' in line:
        line = line.strip() if separator == " " else line
        try:
            return [
                cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            ]
        except csv.Error:
            # A field past the csv module's size limit is no quoted label.
            pass
    return line.split() if separator == " " else [cell.strip() for cell in line.split(separator)]


def filled(cells: Sequence[str]) -> int:
    """The length of a row without its trailing empty cells."""
    return next((length for length in range(len(cells), 0, -1) if cells[length - 1]), 0)


def ragged(place: str, found: int, width: int) -> InputError:
    return InputError(
        f"{place}: the row has {found:,} fields where the table has {width:,}. Mend or remove that row; "
        "if it is the last, the file may be cut short."
    )


def not_a_number(place: str, column: str, cell: str) -> InputError:
    remedy = "Correct it, or write NA for a missing value. If this is no sample, name those with --columns."
    if re.fullmatch(r"[+-]?(inf(inity)?|[\d.]+e\+?\d+)", cell, re.IGNORECASE):
        remedy = "It is infinite, as the log of 0 is. Use a finite value, or NA."
    elif re.fullmatch(r"[+-]?\d+([.,'\u2019\s]\d+)+", cell):
        remedy = "Save the table with a point as the only decimal mark, and no thousands separators."
    return InputError(f"{place}, column {column!r}: {cell[:40]!r} is not a usable number. {remedy}")


@dataclass(frozen=True)
class Cells:
    file: File
    header: Sequence[str]
    decimal: str
    data: bytes
    starts: NDArray[np.int32]
    ends: NDArray[np.int32]
    lines: Sequence[int]
    comments: int = 0

    @classmethod
    def parse(
        cls,
        file: File,
        first: int,
        data: bytes,
        *,
        header: Sequence[str],
        separator: str,
        decimal: str,
        short_rows: bool,
    ) -> Cells:
        width = len(header)
        data = data.removeprefix(b"\xef\xbb\xbf")
        if spans := _regular(data, separator, width):
            return cls(file, header, decimal, data, *spans, range(first, first + len(spans[0])))
        rows, lines, comments = [], [], 0
        for number, line in enumerate(data.decode(errors="replace").split("\n")[:-1], first):
            if COMMENT.match(line):
                comments += 1
                continue
            file.check_text(number, line)
            if line.count(separator) > MOST_COLUMNS + width:
                raise ragged(file.at(number), line.count(separator) + 1, width)
            cells = split(line, separator)
            cells += [""] * (width - len(cells)) if short_rows else []
            if length := filled(cells):
                if len(cells) < width and line.count('"') % 2:
                    raise InputError(
                        f"{file.at(number)}: a quoted cell runs over the end of the line. Close the quote, "
                        "or save a table with line breaks in its cells as a workbook."
                    )
                if length > width or len(cells) < width:
                    raise ragged(file.at(number), max(length, min(len(cells), width)), width)
                rows.append("\n".join(cells[:width]) + "\n")
                lines.append(number)
        data = "".join(rows).encode()
        starts, ends = _spans(np.frombuffer(data, np.uint8) == NEWLINE)
        return cls(
            file, header, decimal, data, starts.reshape(-1, width), ends.reshape(-1, width), lines, comments
        )

    def __len__(self) -> int:
        return len(self.lines)

    def at(self, row: int) -> str:
        return self.file.at(self.lines[row])

    def labels(self, column: int) -> Any:
        """One column as an Arrow array of stripped strings."""
        cells = _strings(self.data, self.starts[:, column], self.ends[:, column])
        try:
            cells.validate(full=True)
        except pa.ArrowInvalid:
            for line, cell in zip(self.lines, cells.cast(pa.binary()).to_pylist(), strict=True):
                self.file.check_text(line, cell.decode(errors="replace"))
        return pc.utf8_trim_whitespace(cells)

    def numbers(self, columns: Sequence[int]) -> NDArray[Any]:
        """Some columns, in rising order, as float64 with NaN for the missing."""
        adjacent = columns[-1] - columns[0] == len(columns) - 1
        index: Any = slice(columns[0], columns[-1] + 1) if adjacent else columns
        starts, ends = self.starts[:, index].ravel(), self.ends[:, index].ravel()
        data = self.data.translate(SWAP_MARKS) if self.decimal == "," else self.data
        # Nearly every number ends in a digit. The other cells take the slower, forgiving way.
        usual = (np.frombuffer(data, np.uint8).take(ends - 1) - np.uint8(ord("0")) < 10) & (ends > starts)
        try:
            values = _floats(_interleaved(data, starts, ends, usual))[::2].copy()
        except pa.ArrowInvalid:
            values, usual = np.empty(len(starts)), np.zeros_like(usual)
        if len(odd := np.flatnonzero(~usual)):
            cells = pc.ascii_lower(pc.ascii_trim_whitespace(_strings(data, starts[odd], ends[odd])))
            gaps = pc.is_in(cells, pa.array(MISSING)).to_numpy(zero_copy_only=False)
            cells, rest = cells.filter(pa.array(~gaps)), odd[~gaps]
            sound = pc.match_substring_regex(cells, f"^{NUMBER}$")
            values[odd] = np.nan
            values[rest] = _floats(pc.ascii_ltrim(pc.if_else(sound, cells, "inf"), "+"))
        if (wrong := np.isinf(values)).any():
            cell = int(wrong.argmax())
            row, column = divmod(cell, len(columns))
            content = self.data[starts[cell] : ends[cell]].decode(errors="replace").strip()
            raise not_a_number(self.at(row), self.header[columns[column]], content)
        return values.reshape(len(self), len(columns))


def _spans(boundary: NDArray[np.bool_]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    ends = np.flatnonzero(boundary).astype(np.int32)
    starts = np.zeros_like(ends)
    np.add(ends[:-1], 1, out=starts[1:])
    return starts, ends


def _regular(data: bytes, separator: str, width: int) -> tuple[NDArray[np.int32], NDArray[np.int32]] | None:
    """The cells' ranges if every line is a plain, full row. Anything else is read line by line."""
    codes = np.frombuffer(data, np.uint8)
    newline = codes == NEWLINE
    boundary = (codes == ord(separator)) | newline
    rows = int(np.count_nonzero(newline))
    fields, uneven = divmod(int(np.count_nonzero(boundary)), rows)
    if uneven or not width <= fields <= 2 * width:
        return None
    starts, ends = (span.reshape(rows, fields) for span in _spans(boundary))
    if not newline[ends[:, -1]].all() or (ends[:, width:] > starts[:, width:]).any():
        return None
    starts, ends = starts[:, :width], ends[:, :width]
    if separator == " " and (starts == ends).any():
        return None
    if b'"' in data:
        quoted = (codes[starts] == QUOTE) & (codes[ends - 1] == QUOTE) & (ends - starts > 1)
        if 2 * np.count_nonzero(quoted) != np.count_nonzero(codes == QUOTE):
            return None
        starts, ends = starts + quoted, ends - quoted
    opening = codes[starts[:, 0]]
    suspect = (opening == ord("#")) | (opening == ord(" ")) | (starts[:, 0] == ends[:, 0])
    return None if suspect.any() else (starts, ends)


def _interleaved(data: bytes, starts: NDArray[Any], ends: NDArray[Any], valid: NDArray[Any] | None) -> Any:
    """An Arrow array over the bytes themselves: cells at even places, what lies between them at odd ones."""
    offsets = np.empty(2 * len(starts) + 1, np.int32)
    offsets[:-1:2], offsets[1::2], offsets[-1] = starts, ends, len(data)
    bits = None if valid is None else np.packbits(valid.astype("<u2").view(np.uint8), bitorder="little")
    buffers = [None if bits is None else pa.py_buffer(bits), pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), 2 * len(starts), buffers)


def _strings(data: bytes, starts: NDArray[Any], ends: NDArray[Any]) -> Any:
    return _interleaved(data, starts, ends, None).take(np.arange(0, 2 * len(starts), 2, dtype=np.int32))


def _floats(cells: Any) -> NDArray[np.float64]:
    if not len(cells):
        return np.empty(0)
    return np.frombuffer(cells.cast(pa.float64()).buffers()[1], np.float64, len(cells))
