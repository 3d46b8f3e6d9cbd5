"""Join sample sheets to the samples."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from daskfe.errors import InputError, some
from daskfe.io import headings, tcga
from daskfe.io.design.sheets import Sheet
from daskfe.io.labels import coordinate_name, loose, slips, text
from daskfe.io.request import aliases, simplified
from daskfe.io.tables.text import is_number

# Coordinates that several samples share, by which a sheet may be keyed under any heading.
SHARED_KEYS = ("patient", "tcga_sample")
# A sheet whose rows for one sample differ in such a column has a row for each lane or file.
LANES = re.compile(
    r"(?i)(^|[\W_])(lanes?|f(ast)?q\d?|files?|filename|bam|run|flowcell|ur[il]|r[12]|reads?\d|unit)($|[\W_])"
)
THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(([, ]\d{3})+([.,]\d+)?|(\.\d{3})+,\d+)")


class _Key(NamedTuple):
    """Labels that a sheet may be keyed by, and the heading that its column must then have, if any."""

    labels: NDArray[Any]
    names_samples: bool
    heading: str | None = None


class _Match(NamedTuple):
    """Each sample's row in a sheet, or -1, by the `keys` of one of its columns."""

    column: str
    keys: NDArray[Any]
    rows: NDArray[Any]
    by_name: bool


def join(samples: pd.DataFrame, sheets: Sequence[Sheet], own: str, notes: list[str]) -> pd.DataFrame:
    """The samples, whose names are in the column `own`, with the columns of every sheet."""
    waiting = list(sheets)
    while waiting:
        # A clinical sheet can join only after the one that says whose sample each is.
        known = tcga.annotate(samples)
        matches = [(*found, given) for given in waiting if (found := _best_reading(known, given, own))]
        if not matches:
            cells = waiting[0].cells
            column = next((name for name in cells if loose(name) in headings.SAMPLES), next(iter(cells)))
            raise _mismatch(
                samples[own], waiting[0], _Match(column, cells[column], np.full(len(samples), -1), True)
            )
        match, sheet, given = max(matches, key=lambda found: found[0].by_name)
        waiting = [other for other in waiting if other is not given]
        if sheet is not given:
            way = "in the order of the data" if sheet.ordered else "by name"
            notes.append(f"The labels {some(list(sheet.cells)[1:])} of {sheet.name} were matched {way}.")
        _report(samples[own], sheet, match, notes)
        redundant = loose(match.column) in ("column", *map(loose, known.columns))
        samples = _joined(
            samples, sheet, match, [c for c in sheet.cells if c != match.column or not redundant], notes
        )
    return tcga.annotate(samples)


def _best_reading(samples: pd.DataFrame, given: Sheet, own: str) -> tuple[_Match, Sheet] | None:
    """Of a sheet's readings, the first that covers the most samples."""
    if given.ordered:
        (labels,) = given.cells.values()
        if len(labels) != len(samples):
            raise InputError(
                f"The CLS file {given.name} has {len(labels):,} labels for {len(samples):,} samples. "
                "It names no samples, so give it with the table that it was written for."
            )
        given = replace(given, cells={own: text(samples[own])} | given.cells)
        rows = np.arange(len(labels))
        return _Match(own, rows, rows, True), given
    found = [
        (match, sheet) for sheet in (given, *given.readings) if (match := _best_match(samples, sheet, own))
    ]
    return max(found, key=lambda pair: (pair[0].rows >= 0).sum(), default=None)


def _keys(samples: pd.DataFrame, own: str) -> Iterator[_Key]:
    for name in samples:
        labels = text(samples[name])
        if name not in (own, "file"):
            yield _Key(labels, False, None if name.casefold() in SHARED_KEYS else loose(name))
            continue
        # An alias counts only if it tells the samples apart, as the name quant.sf does not.
        for alias in aliases(list(labels)):
            if len(set(alias)) == len(set(labels)):
                yield _Key(text(alias), True)


def _rows_by_key(keys: NDArray[Any]) -> dict[str, int]:
    return {key: row for row, key in reversed(list(enumerate(keys))) if key}


def _best_match(samples: pd.DataFrame, sheet: Sheet, own: str) -> _Match | None:
    spellings = {name: (cells, text(simplified(cells))) for name, cells in sheet.cells.items()}
    indexes = {name: [_rows_by_key(keys) for keys in both] for name, both in spellings.items()}
    ranked = []
    for labels, by_name, heading in _keys(samples, own):
        simple = text(simplified(labels))
        distinct = len(set(simple)) == len(set(labels))
        for name in (name for name in sheet.cells if heading in (None, loose(name))):
            # Spelling is forgiven only where that confuses no two names, as it would CD4+ and CD4-.
            safe = distinct and len(indexes[name][0]) == len(indexes[name][1])
            for way, wanted in enumerate([labels, simple][: 1 + safe]):
                keys, index = spellings[name][way], indexes[name][way]
                rows = np.array([index.get(label, -1) for label in wanted])
                if found := int((rows >= 0).sum()):
                    headed = loose(name) in (*headings.SAMPLES, heading)
                    # A sheet that names samples must name them all, whatever else it could join by.
                    naming = by_name and (headed or found > len(samples) / 2)
                    rank = (naming, found, len(index) == len(keys), headed, -way)
                    ranked.append((rank, _Match(name, keys, rows, by_name)))
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def _mismatch(names: pd.Series[Any], sheet: Sheet, match: _Match) -> InputError:
    lost = match.rows < 0
    spare = np.delete(sheet.cells[match.column], match.rows[~lost])
    return InputError(
        f"{lost.sum():,} of {len(lost):,} samples are not in {sheet.name}: {some(names[lost])}. "
        + (f"Its column {match.column!r} has {some(spare)} instead. " if len(spare) else "")
        + "Spell the names alike, or add the missing rows."
    )


def _used(match: _Match) -> NDArray[np.bool_]:
    return np.asarray(pd.Index(match.keys).isin(match.keys[match.rows[match.rows >= 0]]))


def _report(names: pd.Series[Any], sheet: Sheet, match: _Match, notes: list[str]) -> None:
    if (lost := match.rows < 0).any():
        if match.by_name:
            raise _mismatch(names, sheet, match)
        notes.append(
            f"{sheet.name} has no row for the {match.column} of {lost.sum():,} samples, so their labels "
            f"from it are missing: {some(names[lost], 3)}."
        )
    if len(spare := sheet.cells[match.column][~_used(match)]):
        notes.append(f"{len(spare):,} rows of {sheet.name} match no sample: {some(spare, 3)}.")


def _joined(
    samples: pd.DataFrame, sheet: Sheet, match: _Match, columns: list[str], notes: list[str]
) -> pd.DataFrame:
    table = {name: samples[name].to_numpy() for name in samples}
    used, dropped = _used(match), []
    firsts = pd.Series(np.arange(len(used))).groupby(match.keys).transform("first").to_numpy()
    clashes = {name: used & (sheet.cells[name] != sheet.cells[name][firsts]) for name in columns}
    lanes = any(LANES.search(name) for name, clash in clashes.items() if clash.any())
    for name, clash in clashes.items():
        if not clash.any():
            _add(table, name, _tidied(sheet, name, match.rows, notes), notes)
        elif match.by_name and (not lanes or loose(name) in ("group", "condition", "treatment")):
            raise InputError(
                f"{sheet.name} has several rows for {some(dict.fromkeys(sheet.cells[match.column][clash]))} "
                f"that differ in {name!r}. Keep one row for each sample."
            )
        else:
            dropped.append(name)
    if dropped:
        notes.append(
            f"Columns of {sheet.name} that differ between the rows of one {match.column} were left out: "
            f"{some(dropped)}."
        )
    samples = pd.DataFrame(table, samples.index)
    return (
        tcga.from_gdc_sheet(samples)
        if {"fileid", "caseid"} <= set(map(loose, samples)) & set(map(loose, sheet.cells))
        else samples
    )


def _add(table: dict[str, NDArray[Any]], name: str, values: NDArray[Any], notes: list[str]) -> None:
    same = next((other for other in table if other.casefold() == name.casefold()), None)
    if same is None:
        table[name] = values
    elif same == "sample" and "file" in table and all(text(values)):
        # The names so far were only the files'.
        table[same] = text(values)
    elif (text(table[same]) != text(values)).any():
        table[new := coordinate_name(name, table)] = values
        notes.append(f"A sheet's column {name!r} differs from the one already known, and is called {new!r}.")


def _tidied(sheet: Sheet, name: str, rows: NDArray[Any], notes: list[str]) -> NDArray[Any]:
    values = sheet.values(name, rows)
    if values.dtype != object:
        return values
    words = [value for value in values if value and not is_number(value)]
    if all(map(THOUSANDS.fullmatch, words)) and (grouped := list(filter(THOUSANDS.fullmatch, values))):
        raise InputError(
            f"{sheet.name}, column {name!r}: {grouped[0]!r} seems to hold a thousands separator. "
            "Save the sheet without them."
        )
    if 0 < len(words) < np.count_nonzero(values) / 2:
        notes.append(f"The column {name!r} is text, not numbers, because of {some(dict.fromkeys(words), 3)}.")
    if not (meant := slips(values)):
        return values
    notes.append(f"In {name!r}, {some(meant)} was taken for another spelling of {some(meant.values())}.")
    return text([meant.get(value, value) for value in values])
