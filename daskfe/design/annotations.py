"""What kind each annotation of the samples is, and which of them a score follows."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from daskfe.design import names
from daskfe.design.model import Model, cross, group_means, indicators
from daskfe.engine import Array, Labels
from daskfe.stats import benjamini_hochberg

MOST_GROUPS = 200
MOST_SINGLE_LEVELS = 0.2  # that occur once; with more, numbers are measurements and not codes
_MOST_NUMBERED_GROUPS = 12  # a long time course


@dataclass(frozen=True, eq=False)
class Annotation:
    name: str
    values: Array  # for each sample

    @cached_property
    def known(self) -> Array:
        known = ~pd.isna(self.values)
        if self.numeric:
            return np.asarray(known)
        known[known] = self.values[known].astype(object) != ""
        return np.asarray(known)

    @property
    def numeric(self) -> bool:
        return self.values.dtype.kind in "iuf"

    @cached_property
    def codes(self) -> Array:
        """Counting from 0 in order of appearance, with -1 for blanks."""
        codes, known = np.full(len(self.values), -1), self.known
        codes[known] = pd.factorize(self.values[known])[0]
        return codes

    @property
    def counts(self) -> Array:
        return np.bincount(self.codes[self.known])

    @property
    def kind(self) -> str:
        """ "groups", "trait", or "identifier" for text that few samples share."""
        counts = self.counts
        if self.numeric:
            return "groups" if len(counts) <= 2 or self._is_coded or names.is_subject(self.name) else "trait"
        return "identifier" if 2 * np.count_nonzero(counts == 1) > counts.sum() else "groups"

    @property
    def _is_coded(self) -> bool:
        """Whether the numbers are a few round ones that repeat, as doses and time points are."""
        counts, most = self.counts, _MOST_NUMBERED_GROUPS // (1 + names.is_measure(self.name))
        if len(counts) > most or np.count_nonzero(counts == 1) > 1 or np.median(counts) < 2:
            return False
        return all(
            level % 1 == 0 or float(f"{level:.3g}") == level
            for level in np.unique(self.values[self.known]).tolist()
        )

    @property
    def technical(self) -> bool:
        return names.is_technical(self.name)

    def rows(self, index: Array) -> Annotation:
        return Annotation(self.name, self.values[index])

    def columns(self) -> Array:
        """For a model. Every value must be known."""
        return self.values.astype(float)[:, None] if self.kind == "trait" else indicators(self.codes)


def annotation(labels: Labels, name: str) -> Annotation:
    """Measurements that are stored as text or as times become numbers, and the times days."""
    values = labels.per_sample(name)
    if values.dtype == object and not all(isinstance(value, Hashable) for value in values[:100]):
        values = np.array([str(value) for value in values], object)
    each = Annotation(name, values)
    if each.numeric or name in labels.sample_dims or names.is_subject(name) or len(each.counts) <= 2:
        return each
    if not (names.is_measure(name) or np.mean(each.counts == 1) > MOST_SINGLE_LEVELS):
        return each
    if each.values.dtype.kind in "mM":
        spans = each.values - each.values[each.known].min() if each.values.dtype.kind == "M" else each.values
        return Annotation(name, spans / np.timedelta64(1, "D"))
    if np.isnan(pd.to_numeric(each.values[each.known][:1], errors="coerce")).any():
        return each
    values = np.asarray(pd.to_numeric(each.values, errors="coerce"), float)
    return each if np.isnan(values[each.known]).any() else Annotation(name, values)


def annotations(labels: Labels) -> dict[str, Annotation]:
    """Those that can explain something: not constant, no identifiers, and not too many groups."""
    found = {}
    for name in labels.sample_coords:
        each = annotation(labels, name)
        numbers_samples = name in labels.sample_dims and len(each.counts) == labels.samples
        if len(each.counts) < 2 or numbers_samples or each.kind == "identifier":
            continue
        if (
            np.isfinite(each.values[each.known]).all()
            if each.kind == "trait"
            else len(each.counts) <= MOST_GROUPS
        ):
            found[name] = each
    return found


def follows(labels: Labels, scores: Array) -> pd.DataFrame:
    """How far each column of `scores`, which has a row for each sample, follows each annotation.

    The rows give the column's number from 0 (`score`), the `annotation`, the `share` of variance that it
    explains beyond chance, `p`, `p_adj`, and whether it is named like something `technical`. Within a
    score, the largest share comes first. Samples with a NaN score are left out.
    """
    rows, scored = [], np.isfinite(scores).all(axis=1)
    for name, each in annotations(labels).items():
        used = np.flatnonzero(each.known & scored)
        if len(used) < 3 or (model := Model.of(each.rows(used).columns())).residual_dof < 1:
            continue
        values = scores[used]
        shares = 1 - (1 - model.shares(values)) * (len(used) - 1) / model.residual_dof
        # A subject's tissues are no separate evidence about a property of the subject.
        unit_of = cross(*(annotation(labels, str(dim)).codes[used] for dim in labels.array[name].dims))
        if (units := model.rows(np.unique(unit_of, return_index=True)[1])).residual_dof > 0:
            model, values = units, group_means(values, unit_of)
        p = model.f_test(model.shares(values))
        rows += [
            (number, name, max(share, 0), p[number], each.technical) for number, share in enumerate(shares)
        ]
    table = pd.DataFrame(rows, columns=["score", "annotation", "share", "p", "technical"])
    table.insert(4, "p_adj", benjamini_hochberg(table["p"].to_numpy(float)))
    return table.sort_values(["score", "share"], ascending=[True, False], ignore_index=True)
