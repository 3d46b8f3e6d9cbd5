"""Find the table in a text file or a worksheet: its separator, its header and its first rows."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

from daskfe.errors import InputError
from daskfe.io.budget import PARSING_GROWTH, need, run_bytes
from daskfe.io.headings import heads_identifiers
from daskfe.io.tables.cells import COMMENT, MISSING, MOST_COLUMNS, NUMBER, Cells, filled, ragged, split
from daskfe.io.tables.files import File

PREVIEW_ROWS, PREVIEW_CHARACTERS = 60, 1_000_000
# A cell of the preview, and a column's name in all its spellings.
CELL_BYTES, COLUMN_BYTES = 100, 600
_DECIMAL_COMMA = re.compile(r"\d+,\d\d?")
_EITHER_MARK = re.compile(NUMBER.replace(r"\.", "[.,]"))


class Tabular(Protocol):
    """A table of any origin: its header, its first cells as text, and its rows in runs."""

    @property
    def name(self) -> str: ...
    @property
    def header(self) -> list[str]: ...
    @property
    def titles(self) -> int: ...
    @property
    def decimal(self) -> str: ...
    @property
    def task_bytes(self) -> int: ...
    def column(self, index: int) -> list[str]: ...
    def runs(self) -> Iterator[Callable[[], Any]]: ...


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    file: File
    separator: str
    heading: Row
    preview: list[Row]
    # The line where the rows begin, and the line that must end them, if any.
    first: int
    last: str = ""
    titles: int = 0
    decimal: str = "."
    # Whether a row may leave out its last cells when they are empty.
    short_rows: bool = False
    # What further lines of the header say of each column.
    described: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def header(self) -> list[str]:
        return self.heading.cells

    def column(self, index: int) -> list[str]:
        """The first cells of a column."""
        return [row.cells[index] for row in self.preview if index < len(row.cells)]

    def below(self, rows: int) -> Table:
        """The table without its first rows, which belong to the header."""
        first = self.preview[rows - 1].line + 1 if rows else self.first
        return replace(self, preview=self.preview[rows:], first=first)

    def headless(self, header: list[str]) -> Table:
        """The table whose first row was wrongly taken for a header."""
        line = self.heading.line
        return replace(self, heading=Row(line, header), preview=[self.heading, *self.preview], first=line)

    @property
    def task_bytes(self) -> int:
        return PARSING_GROWTH * max(run_bytes(), 2 * len(self.header))

    def runs(self) -> Iterator[Callable[[], Cells]]:
        """The rows in runs, each parsed when it is called, so that threads can share the work."""
        options: Any = {"header": self.header, "separator": self.separator, "decimal": self.decimal}
        options["short_rows"] = self.short_rows
        for line, data in self.file.chunks(run_bytes(), first=self.first):
            rows, ended, _ = data.partition(self.last.encode()) if self.last else (data, b"", b"")
            if rows := rows[: rows.rfind(b"\n") + 1]:
                yield partial(Cells.parse, self.file, line, rows, **options)
            if ended:
                return
        if self.last:
            raise InputError(f"{self.name} is cut short: it lacks the line {self.last}. Download it again.")


def is_number(cell: str) -> bool:
    return bool(_EITHER_MARK.fullmatch(cell))


def is_word(cell: str) -> bool:
    return not is_number(cell) and cell.lower() not in _NOT_WORDS


def is_text(cells: Sequence[str]) -> bool:
    return not any(map(is_number, cells)) and any(map(is_word, cells))


_NOT_WORDS = MISSING | {sign + name for sign in ("", "+", "-") for name in ("inf", "infinity")}


def find_table(file: File, *, first: int = 1, last: str = "", rows: int = 0) -> Table:
    """The table that begins at or soon after line `first`, with at least `rows` rows in its preview."""
    lines, comments = _head(file, first, last, rows)
    separator = _separator([line for _, line in lines])
    for number, content in lines:
        if (count := content.count(separator)) >= MOST_COLUMNS:
            raise InputError(
                f"{file.at(number)}: {count + 1:,} columns are over the limit of {MOST_COLUMNS:,}. "
                "Save the table transposed, or as h5ad or zarr."
            )
    widths = [line.count(separator) for _, line in lines]
    need(CELL_BYTES * sum(widths) + COLUMN_BYTES * max(widths, default=0), f"reading {file.name}")
    found = [Row(number, cells) for number, line in lines if any(cells := split(line, separator))]
    if not found:
        raise InputError(f"{file.name} holds no table: it is empty. Export it again.")
    fields = _mode([len(row.cells) for row in found[len(found) // 3 :]])
    width = max(filled(row.cells) for row in found if len(row.cells) == fields)
    marked = [Row(n, split(line.lstrip("# "), separator)) for n, line in comments if n < found[0].line]
    marked = [row for row in marked if filled(row.cells) == width > 1]
    if len(marked) == 1:
        corner = marked[0].cells[0]
        needed = separator != " " and sum(map(is_number, found[0].cells)) >= width / 2
        if (needed and is_text(marked[0].cells)) or (heads_identifiers(corner) and len(corner.split()) < 3):
            found.insert(0, marked[0])
    titles = next((i for i in range(len(found) - 1) if not _is_title(found[i], found[i + 1], width)), 0)
    (line, cells), *preview = found[titles:]
    header = cells[: filled(cells)]
    if len(header) == width - 1 and len(cells) < fields and header[0] and not heads_identifiers(header[0]):
        # R's write.table gives the row names no heading.
        header = ["", *header]
    elif len(header) < width and len(cells) < fields:
        raise ragged(file.at(line), len(header), width)
    header += [""] * (width - len(header))
    return Table(file, separator, Row(line, header), preview, line + 1, last, titles)


def _head(
    file: File, first: int, last: str, rows: int
) -> tuple[list[tuple[int, str]], list[tuple[int, str]]]:
    lines, comments, size = [], list[tuple[int, str]](), 0
    for number, line in file.lines():
        if number < first or not line.strip():
            continue
        if last and last in line:
            break
        if COMMENT.match(line):
            comments = [*comments[-4:], (number, line)]
            continue
        file.check_text(number, line)
        lines.append((number, line))
        size += len(line)
        if len(lines) >= rows + (4 if size > PREVIEW_CHARACTERS else PREVIEW_ROWS):
            break
    return lines, comments


def _mode(values: Sequence[int]) -> int:
    counts = Counter(values)
    return max(reversed(counts), key=counts.__getitem__, default=0)


def _separator(lines: list[str]) -> str:
    """The one that cuts the most lines into equally many fields. A tab is never there by chance."""
    bare = [re.sub(r'"[^"]*"', "_", line) if '"' in line else line for line in lines]

    def agreement(separator: str) -> int:
        counts = [line.count(separator) for line in bare]
        usual = _mode(counts[len(counts) // 3 :])
        # One short is R's header, and one over a trailing separator.
        return sum(count > 0 and abs(count - usual) <= 1 for count in counts) if usual else 0

    if agreement("\t"):
        return "\t"
    marks = max(";,", key=agreement)
    # Spaces win over commas only where the commas are decimal marks, which a header lacks.
    spaced = agreement(" ") > agreement(marks) and (marks not in bare[0] and ", " not in bare[-1])
    if agreement(marks) and not spaced:
        return marks
    return " " if any(" " in line for line in bare[-1:]) else "\t"


def _is_title(row: Row, following: Row, width: int) -> bool:
    """Whether a line above the table is a title, export details or a row of group names."""
    length, present = filled(row.cells), sum(map(bool, row.cells))
    if width > 1 and ((present == 1 and bool(row.cells[0])) or present < width - 1):
        words = sum(map(is_word, following.cells[1:]))
        # A header with names missing is still the header when numbers follow it.
        return present <= 1 or words > (width - 1) / 2 or filled(following.cells) < width / 2
    return (
        length != width
        and following.line > row.line + 1
        and filled(following.cells) == width
        and (not any(map(is_number, following.cells[1:])))
    )


def with_decimal(table: Table, columns: Sequence[int]) -> Table:
    """The table with the decimal mark that these columns use. Thousands separators are refused."""
    cells = [(row.line, row.cells[i]) for row in table.preview for i in columns[:200] if i < len(row.cells)]
    numbers = [(line, cell) for line, cell in cells if is_number(cell)]
    commas, points = ([pair for pair in numbers if mark in pair[1]] for mark in ",.")
    marked = max(commas, points, key=len)
    grouped = all(re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cell) for _, cell in marked)
    small = [cell for _, cell in numbers if re.fullmatch(r"-?\d{1,3}", cell)]
    # 1,234 beside 56 is a count with a thousands separator, as is 1.234 where semicolons divide the fields.
    suspect = bool(small) if table.separator == ";" else marked is commas
    # So is 1.234 where other columns have decimal commas.
    others = map(table.column, range(min(len(table.header), 200)))
    decimal = (own and all(map(_DECIMAL_COMMA.fullmatch, own)) for own in others)
    if marked and grouped and (suspect or (marked is points and any(decimal))):
        line, cell = marked[0]
        raise InputError(
            f"{table.file.at(line)}: {cell!r} may hold a thousands separator or a decimal mark. "
            "Save the table with a decimal point and no thousands separators."
        )
    comma = len(commas) > len(points) or (table.separator == ";" and not points)
    return replace(table, decimal="," if comma else ".")
