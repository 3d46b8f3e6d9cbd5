"""report.html: one file that needs nothing else."""

from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from daskfe.report import results
from daskfe.report.description import Card, Description
from daskfe.report.gene_sets import Enrichment
from daskfe.report.listing import Listing, listing, script_json
from daskfe.report.methods import methods, preparation
from daskfe.report.profiles import packed

if TYPE_CHECKING:
    from daskfe.report.charts import Drawn

# The page stays under 5 MB. The tables get what the rest leaves.
_PAGE_BYTES, _FIGURE_BYTES, _PROFILE_BYTES = 4_800_000, 2_200_000, 900_000
_CARD_BYTES = 3000


def write_page(
    path: Path,
    description: Description,
    run: dict[str, Any],
    cards: list[Card],
    figures: list[Drawn],
    frames: dict[str, pd.DataFrame],
    enrichment: Enrichment,
) -> None:
    """`run` is the content of run.json. `figures` has those of the cards too."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    in_cards = {chart.name for card in cards for chart in card.charts}
    drawn, notes = _fitting(sorted(figures, key=lambda each: each.chart.name in in_cards))
    each = {name: description.profiles(layer) for name, layer in description.layers.items()}
    profiles = script_json([
        packed(name, description.layers[name], found, _PROFILE_BYTES // len(each))
        for name, found in each.items() if found is not None and found.values.size
    ])  # fmt: skip
    used = sum(figure.size for figure in drawn.values()) + len(profiles.encode()) + _CARD_BYTES * len(cards)
    listings = _listings(description, frames, enrichment, max(_PAGE_BYTES - used, 100_000))
    early = [each for each in listings if each is listings[0] or each.name in enrichment.frames]
    apart = [figure for name, figure in drawn.items() if name not in {*in_cards, *enrichment.frames}]
    prepared = (" ".join(preparation(layer, name)) for name, layer in description.layers.items())
    paragraph, references = methods(description, enrichment)
    environment = Environment(
        loader=PackageLoader("daskfe.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html").render(
        run=run,
        headline=description.headline(),
        findings=description.findings(),
        cautions=description.cautions(),
        numbers=description.numbers(),
        leading_features=description.leading(),
        leading_sets=enrichment.leading(),
        notes=[note for note in (*run["notes"], *notes) if note not in run["cautions"]],
        cards=[
            (
                card,
                enrichment.leading(card.part),
                [drawn[each.name] for each in card.charts if each.name in drawn],
            )
            for card in cards
        ],
        first_figures=_filled([each for each in apart if each.chart.leads]),
        early=early,
        late=[each for each in listings if each not in early],
        beside={name: [drawn[name]] for name in enrichment.frames if name in drawn},
        sections=[
            (name, _filled(list(part)))
            for name, part in groupby(
                (each for each in apart if not each.chart.leads), lambda each: each.chart.section
            )
        ],
        profiles=profiles,
        preparation=list(filter(None, prepared)),
        details=description.details(),
        meaning=description.meaning(),
        methods=paragraph,
        references=references,
    )
    path.write_text(page, encoding="utf-8")


def _fitting(figures: list[Drawn]) -> tuple[dict[str, Drawn], list[str]]:
    """The first figures that have room, by name, and a note if any has none."""
    kept, room = {}, _FIGURE_BYTES
    for figure in figures:
        if figure.size <= room:
            kept[figure.chart.name], room = figure, room - figure.size
    note = f"This page has room for {len(kept)} of the {len(figures)} figures. --figures writes them all."
    return kept, [note] if len(kept) < len(figures) else []


def _listings(
    description: Description, frames: dict[str, pd.DataFrame], enrichment: Enrichment, room: int
) -> list[Listing]:
    """The main table comes first, and has the largest share. What a short table leaves goes to the longer."""
    dims = list(results.sample_shape(description.first))
    main, *others = ((name, table) for name, table in description.tables().items() if table.title)
    tables = dict([main, *enrichment.tables().items(), *others])
    shown = {
        name: table.make() if name in enrichment.frames else frames[name] for name, table in tables.items()
    }
    shares, found = dict.fromkeys(tables, 1) | {main[0]: 5}, {}
    for name in sorted(tables, key=lambda name: shown[name].size / shares[name]):
        members = enrichment.members if name in enrichment.frames else None
        own = room * shares[name] // sum(shares.values())
        found[name] = listing(name, tables[name], shown[name], own, dims, members)
        room -= len(found[name].data.encode())
        del shares[name]
    return [found[name] for name in tables]


def _filled(figures: list[Drawn]) -> list[Drawn]:
    """A figure that would stand alone in the last row of two columns takes both."""
    single = [index for index, each in enumerate(figures) if not each.chart.span]
    if len(single) % 2:
        last = figures[single[-1]]
        figures[single[-1]] = replace(last, chart=replace(last.chart, span="wide"))
    return figures
