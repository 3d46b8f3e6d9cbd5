"""The objects in R's .rds and .RData files. Nothing in them is run, and only what is needed is converted."""

import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from daskfe.errors import InputError
from daskfe.io.labels import pick, text
from daskfe.io.tables.files import File


def _cost(piece: bytes) -> int:
    """The file's bytes, the parser's copies, and its objects for each string, which begins with this mark."""
    return 6 * len(piece) + 500 * piece.count(b"\0\x09\0\0\0")


def is_r(file: File) -> bool:
    # GEO compresses the compressed file once more.
    twice = file.start.startswith(b"\x1f\x8b") and re.search(r"(?i)\.(rds|rda|rdata)\b", file.name)
    return bool(twice or re.match(rb"RD[XAB][23]\r?\n|X\n\0\0\0[\x02\x03]|A\r?\n[23]\r?\n\d{6}", file.start))


def objects(file: File) -> dict[str, RValue]:
    """The objects of an .RData file by name, or the one object of an .rds file under ""."""
    from rdata.parser import parse_data

    content = file.whole(_cost)
    if content.startswith(b"\x1f\x8b"):
        content = File(file.location, content).whole(_cost)
    try:
        with warnings.catch_warnings(action="ignore"):
            found = RValue(parse_data(content).object)
    except Exception as error:  # The parser has no errors of its own.
        raise InputError(
            f"Cannot read the R file {file.name} ({type(error).__name__}: {str(error)[:80]}). If R can load "
            "it, save the matrix alone with saveRDS."
        ) from None
    return found.members if content.startswith(b"RD") else {"": found}


class RValue:
    """A parsed object. What it lacks is an empty one, so that slots can be followed without checks."""

    def __init__(self, parsed: Any = None) -> None:
        self.parsed = parsed and (parsed.referenced_object or parsed)
        self.kind: str = self.parsed.info.type.name if parsed else "NILVALUE"
        self.value: Any = self.parsed.value if parsed else None

    def __bool__(self) -> bool:
        # A slot holds NULL as a symbol.
        return self.kind not in ("NILVALUE", "NIL", "SYM")

    def slot(self, *path: str) -> RValue:
        found = RValue(self.parsed and self.parsed.attributes).members.get(path[0], RValue())
        return found.slot(*path[1:]) if path[1:] else found

    @property
    def classes(self) -> list[str]:
        return list(self.slot("class").vector())

    @property
    def members(self) -> dict[str, RValue]:
        """The elements of a list or an environment. Those without names are numbered from 1."""
        if self.kind == "ENV":
            chains = [RValue(self.value.frame), *RValue(self.value.hash_table).members.values()]
            return {name: member for chain in chains for name, member in chain.members.items()}
        return dict(self._named())

    def _named(self) -> Iterator[tuple[str, RValue]]:
        if self.kind == "VEC":
            names = self.slot("names").vector()
            for place, member in enumerate(self.value):
                yield (names[place] if place < len(names) else "") or str(place + 1), RValue(member)
        link = self
        while link.kind == "LIST":
            yield _string(RValue(link.parsed.tag).value), RValue(link.value[0])
            link = RValue(link.value[1])

    def vector(self) -> NDArray[Any]:
        """Numbers with NaN for NA, or text with "" for it. Anything else is empty."""
        if self.kind == "STR":
            return text([_string(string) for string in self.value])
        if self.kind not in ("INT", "REAL", "LGL"):
            return text([])
        levels = text(["FALSE", "TRUE"]) if self.kind == "LGL" else self.slot("levels").vector()
        if len(levels):
            return pick(levels, np.ma.filled(self.value.astype(int) - (self.kind == "INT"), -1))
        if "Date" in self.classes:
            days = np.ma.filled(self.value.astype(float), np.nan)
            return text(pd.to_datetime(np.where(np.isnan(days), np.nan, days), unit="D").strftime("%Y-%m-%d"))
        if np.ma.is_masked(self.value):
            return np.asarray(self.value.astype(float).filled(np.nan))
        # R's NA is a NaN that signals, of which NumPy would warn at every step.
        return (
            np.where(np.isnan(self.value), np.nan, self.value)
            if self.kind == "REAL"
            else np.asarray(self.value)
        )

    def frame(self) -> pd.DataFrame:
        """A data frame, or Bioconductor's DataFrame, without any columns that are lists."""
        names = (self.slot("rownames") or self.slot("row.names")).vector()
        # R writes the row names 1 to n as NA and n. Other numbers, such as Entrez IDs, are names.
        automatic = not len(names) or (names.dtype != object and np.isnan(names[0]))
        columns = [(name, own.vector()) for name, own in (self.slot("listData") or self)._named()]
        rows = max((len(column) for _, column in columns), default=0) if automatic else len(names)
        columns = [(name, column) for name, column in columns if len(column) == rows]
        frame = pd.DataFrame(
            {i: column for i, (_, column) in enumerate(columns)}, None if automatic else text(names)
        )
        return frame.set_axis([name for name, _ in columns], axis=1)


def _string(parsed: Any) -> str:
    from rdata.parser import CharFlags

    if parsed is None or parsed.value is None:
        return ""
    return str(
        parsed.value.decode("latin-1" if parsed.info.gp & CharFlags.LATIN1 else "utf-8", "backslashreplace")
    )
