"""The output folder."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from daskfe.engine import Budget
from daskfe.errors import unknown
from daskfe.io.gene_sets import GeneSetSource
from daskfe.io.locations import Location, reaching
from daskfe.io.publishing import publish
from daskfe.report import provenance, results, storage
from daskfe.report.description import describe
from daskfe.report.gene_sets import Enrichment
from daskfe.report.page import write_page
from daskfe.report.results import Result
from daskfe.report.tsv import write_tsv

MARKER = "run.json"
FIGURE_FORMATS = ("svg", "pdf", "png")


def save(
    result: Result,
    folder: Location,
    *,
    overwrite: bool = False,
    gene_sets: GeneSetSource | None = None,
    color: str | None = None,
    figures: str | None = None,
    command: str | Sequence[str] | None = None,
    inputs: Any = None,
) -> list[str]:
    """Write report.html, the tables, result.zarr and run.json. The folder appears whole or not at all.

    Parameters
    ----------
    folder
        A local path or a URL. `overwrite` replaces an earlier output, and never anything else.
    gene_sets
        GMT files, or a mapping from names to genes, to test a selection, co-clusters or factors against.
    color
        The sample coordinate to colour the figures by.
    figures
        ``"svg"``, ``"pdf"`` or ``"png"``, to write each figure to figures/ as well.
    command, inputs
        For the record: the command that repeats the run, by default the Python call, and the files it read.

    Returns
    -------
    The notes that the report shows: those of the result, then any that arose in saving it.
    """
    read = [
        each
        for given in (inputs, gene_sets)
        for each in (given if isinstance(given, list | tuple) else [given])
    ]
    with (
        publish(folder, overwrite=overwrite, marker=MARKER, inputs=read) as staging,
        reaching(folder, "write"),
    ):
        return write_outputs(
            result, staging, gene_sets=gene_sets, color=color, figures=figures, command=command, inputs=inputs
        )


def write_outputs(
    result: Result,
    staging_path: Path,
    *,
    gene_sets: GeneSetSource | None = None,
    color: str | None = None,
    figures: str | None = None,
    command: str | Sequence[str] | None = None,
    inputs: Any = None,
) -> list[str]:
    """The work of :func:`save`, in an empty local folder."""
    from daskfe.report import charts, gene_set_figures

    description, folder = describe(result), Path(staging_path)
    result, layers = description.result, description.layers
    if figures not in (None, *FIGURE_FORMATS):
        raise unknown("figure format", figures, FIGURE_FORMATS)
    if color is not None:
        for layer in layers.values():
            results.flat(layer, color)
    description.color = color
    enrichment = Enrichment() if gene_sets is None else Enrichment.of(description, gene_sets)
    cards = list(description.cards(color))
    shown = [chart for card in cards for chart in card.charts]
    shown += [*gene_set_figures.charts(enrichment), *description.charts(color)]
    drawn, more = charts.render(shown, folder / "figures", figures)
    notes = [*results.notes(result), *enrichment.notes, *more]
    storage.write_result(result, folder / storage.FOLDER)
    Budget().tidy()
    tables = {name: table.make() for name, table in description.tables().items()}
    for name, table in (tables | enrichment.frames).items():
        write_tsv(table, folder / f"{name}.tsv")

    Budget().tidy()
    passes = {name: layer.attrs.get("passes") for name, layer in layers.items()}
    record = provenance.jsonable({
        "analysis": result.attrs["analysis"],
        "finding": description.summary(),
        "cautions": description.cautions(),
        "notes": notes,
        "options": provenance.options(result),
        "gene_sets": list(gene_sets) if isinstance(gene_sets, Mapping) else gene_sets,
        "passes": passes.get("", passes),
        "command": provenance.command_text(command) if command else provenance.python_call(result),
        "inputs": [] if inputs is None else inputs,
        "versions": provenance.versions(),
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
    })  # fmt: skip
    write_page(folder / "report.html", description, record, cards, drawn, tables, enrichment)
    (folder / MARKER).write_text(json.dumps(record, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    return notes
