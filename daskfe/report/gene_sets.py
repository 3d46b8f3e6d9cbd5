"""Gene sets against any result whose description has lists of features."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from daskfe.engine import Array
from daskfe.enrichment.matching import Genes, match
from daskfe.enrichment.overlap import over_representation
from daskfe.enrichment.ranks import ranked_test
from daskfe.errors import InputError
from daskfe.io.gene_sets import GeneSet, GeneSetSource, read_gene_sets
from daskfe.report.description import Description, FeatureLists, Pairs, Table, describe

ENRICHED = 0.05
OVERLAP, RANKED = "enrichment", "ranked_enrichment"
_LEADING_SETS = 3
_SIZE = {"size": "its members among the features that were analysed"}
_P = {"p, p_adj": "its P-value, before and after adjusting for the number of sets"}


def enrich(
    result: xr.Dataset, gene_sets: GeneSetSource, *, ranked: bool = False, by_expression: bool = True
) -> pd.DataFrame:
    """Test gene sets against a selection, or against each co-cluster or factor.

    The background is the features that were analysed. Symbols are used where the features carry them.

    Parameters
    ----------
    gene_sets
        One or more GMT files, or a mapping from names to genes.
    ranked
        Ask whether a set's genes lie higher or lower than the rest, over all features and allowing for their
        correlation, as limma's camera does. The default asks whether the selected features crowd into a set.
    by_expression
        Abundant genes are both easier to select and better annotated, so an overlap is compared with what a
        draw of equally expressed features would give. Log ratios have no such level, and are drawn at large.

    Returns
    -------
    A row for each set with a tested member, best first: ``gene_set``, ``description``, ``size`` (tested
    members), ``overlap``, ``expected``, ``p``, ``p_adj``, ``features``; and ``cocluster`` or ``factor`` where
    it applies. The ranked test has ``direction``, ``shift`` and ``correlation`` in place of the overlap.
    """
    described = describe(result)
    lists = described.feature_lists(described.first) if len(described.layers) == 1 else None
    if lists is None:
        raise InputError(
            "enrich takes a selection, co-clusters or factors. From a joint result, give one layer."
        )
    if ranked and lists.statistic is None:
        raise InputError("This result does not rank all its features. Leave out ranked.")
    genes = _matched(described.first, lists, read_gene_sets(gene_sets))
    if ranked:
        return _ranked(genes, lists)
    return _overlaps(genes, lists, _levels(described.first, lists) if by_expression else None)


def _tested(lists: FeatureLists) -> Array:
    return np.ones(len(lists.selected), bool) if lists.tested is None else lists.tested


def _matched(layer: xr.Dataset, lists: FeatureLists, sets: list[GeneSet]) -> Genes:
    return match(layer[lists.selected.dims[0]][_tested(lists)], sets)


def _levels(layer: xr.Dataset, lists: FeatureLists) -> Array | None:
    """The levels of expression. Means that crowd around zero, within two log units, are of ratios instead."""
    if lists.expression is None:
        return None
    means = lists.expression[_tested(lists)]
    low, high = np.quantile(means, [0.1, 0.9])
    return None if layer.attrs.get("transform") == "none" and low < 0 < high and high - low < 4 else means


def _overlaps(genes: Genes, lists: FeatureLists, levels: Array | None) -> pd.DataFrame:
    return _each(lists.selected[_tested(lists)], partial(over_representation, genes, expression=levels))


def _ranked(genes: Genes, lists: FeatureLists) -> pd.DataFrame:
    assert lists.statistic is not None
    tested = _tested(lists)
    expression, residuals = (
        None if each is None else each[tested] for each in (lists.expression, lists.residuals)
    )
    return _each(
        lists.statistic[tested], partial(ranked_test, genes, expression=expression, residuals=residuals)
    )


def _each(values: xr.DataArray, test: partial[pd.DataFrame]) -> pd.DataFrame:
    """One table, or one for each label of a second dimension, which becomes the first column."""
    if values.ndim == 1:
        return test(values.values)
    part = values.dims[1]
    found = {label: test(column) for label, column in zip(values[part].values, values.values.T, strict=True)}
    found = found or {0: test(np.zeros(len(values), values.dtype))[:0]}
    return pd.concat(found, names=[part]).reset_index(part).reset_index(drop=True)


@dataclass
class Enrichment:
    """Both tests on every layer of a result, for its report. It is empty without gene sets."""

    frames: dict[str, pd.DataFrame] = field(default_factory=dict)  # by file name
    members: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    directions: tuple[str, str] = ("up", "down")
    by_expression: bool = False
    own_correlations: bool = False

    @classmethod
    def of(cls, description: Description, source: GeneSetSource) -> Enrichment:
        """Sets that match no feature are a note, since the analysis is sound. A bad file is an error."""
        self, sets = cls(), read_gene_sets(source)
        for name, layer in description.layers.items():
            if (lists := description.feature_lists(layer)) is None:
                raise InputError(
                    "Gene sets go with a selection, co-clusters or factors. Leave them out here."
                )
            try:
                genes = _matched(layer, lists, sets)
            except InputError as error:
                self.notes.append(f"{name}{': ' * bool(name)}Enrichment was not tested. {error}")
                continue
            levels = _levels(layer, lists)
            found = {} if lists.statistic is None else {RANKED: _ranked(genes, lists)}
            for key, frame in (found | {OVERLAP: _overlaps(genes, lists, levels)}).items():
                frame = frame.assign(layer=name) if name else frame
                self.frames[key] = pd.concat([self.frames.get(key), frame], ignore_index=True)
            for gene_set, positions in genes.sets:
                known = self.members.get(gene_set.name, [])
                self.members[gene_set.name] = list(dict.fromkeys([*known, *genes.names[positions]]))
            self.directions, self.own_correlations = lists.directions, lists.residuals is not None
            self.by_expression |= levels is not None
        return self

    def tables(self) -> dict[str, Table]:
        """As the page lists them: the best first, whatever their co-cluster or layer."""
        about = {
            RANKED: ("Gene sets, ranked", ("shift", *self.directions), {
                "shift": "how far its members' mean statistic lies above that of the other features",
                "correlation": "the correlation between its members that the test allows for",
                **_P, "features": "the members that lie furthest in its direction",
            }),
            OVERLAP: ("Gene sets, by overlap", None, {
                "overlap, features": "how many of them are in the list, and their names",
                "expected": "the overlap that chance would give", **_P,
            }),
        }  # fmt: skip
        return {
            name: Table(
                partial(_for_page, self.frames[name]),
                title,
                _SIZE | words,
                parts(self.frames[name]),
                signs,
                "gene_set",
            )
            for name, (title, signs, words) in about.items()
            if name in self.frames
        }

    def leading(self, part: tuple[str, int] | None = None) -> dict[str, Pairs]:
        """Under each heading, the names and the labels of the best sets that are beyond chance."""
        found = {}
        for heading, frame in self._headed():
            own = [column for column in parts(frame) if column != "layer"]
            if own == ([part[0]] if part else []):
                frame = frame[frame[part[0]] == part[1]] if part else frame
                best = (
                    frame[frame["p_adj"] <= ENRICHED]
                    .sort_values("p")
                    .drop_duplicates("gene_set")[:_LEADING_SETS]
                )
                found[heading] = list(zip(best["gene_set"], labels(best), strict=True))
        # A card names its members' sets, and turns to the ranking only if they have none.
        named = [(heading, sets) for heading, sets in found.items() if sets]
        if not named:
            return {"gene sets": []} if found else {}
        return {"gene sets": named[-1][1]} if part else dict(named)

    def _headed(self) -> Iterator[tuple[str, pd.DataFrame]]:
        if (frame := self.frames.get(RANKED)) is not None:
            for words, direction in zip(self.directions, ("up", "down"), strict=True):
                yield f"gene sets {words}", frame[frame["direction"] == direction]
        if OVERLAP in self.frames:
            yield "gene sets in the list", self.frames[OVERLAP]

    def methods(self) -> Iterator[str]:
        if OVERLAP in self.frames:
            draws = (
                "equally expressed features from those analysed (a stratified"
                if self.by_expression
                else "features from those analysed (a"
            )
            yield f"Each gene set's overlap was tested exactly against draws of {draws} hypergeometric test)."
        if RANKED in self.frames:
            source = (
                "estimated from the residuals and moderated over the sets"
                if self.own_correlations
                else "taken to be 0.01"
            )
            yield (
                "Each set's mean statistic was also compared with that of the other features, allowing for "
                f"the correlation between its members (Wu and Smyth 2012), which was {source}."
            )
        if self.frames:
            yield "P-values were adjusted over the sets (Benjamini and Hochberg 1995)."


def parts(frame: pd.DataFrame) -> list[str]:
    """The columns that say which list a row is about, such as its factor and its layer."""
    return [*frame.columns[: frame.columns.get_loc("gene_set")], *frame.columns.intersection(["layer"])]


def labels(frame: pd.DataFrame) -> list[str]:
    """An accession such as GO:0006412 tells a reader nothing, so its description stands in for it."""
    names, descriptions = frame["gene_set"].astype(str), frame["description"].astype(str)
    coded = names.str.fullmatch(r"[A-Za-z:_-]+\d{4,}") & descriptions.str.fullmatch(r"(?!\w+://).{4,}")
    return list(names.mask(coded, descriptions))


def _for_page(frame: pd.DataFrame) -> pd.DataFrame:
    """Many GMT files have a URL, or nothing, in place of each description."""
    empty = frame["description"].astype(str).str.fullmatch(r"(?i)\w+://\S*|na|").all()
    return (frame.drop(columns="description") if empty else frame).sort_values("p", kind="stable")
