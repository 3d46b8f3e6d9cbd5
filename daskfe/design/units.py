"""Find the independent subjects: which samples repeat one another, and which are paired."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from daskfe.design import names
from daskfe.design.annotations import Annotation
from daskfe.design.model import Model, cross, group_means, is_constant_within
from daskfe.engine import Array

# The design effect is how much larger a mean's variance is than independent samples would give it.
_DESIGN_EFFECT = 1.5
_WEAKEST_LIKENESS = 0.08  # intraclass correlation; molecular subtypes stay below it
_LARGE_DESIGN_EFFECT = 3  # for the many cells of one donor, even a faint likeness counts
_FEWEST_PAIRED_LEVELS = 3
_FEWEST_UNNAMED_SUBJECTS, _MOST_REPEATS = 5, 4  # fewer and larger sets are strains or studies
_MOST_NESTED_REPEATS, _MANY_SUBJECTS = 12, 10
_DOUBTFUL_DESIGN_EFFECT = 3
_COMPLETE = 0.75  # of the table of subjects x labels
_TWIN_DISTANCE = 0.2  # squared, over that between two typical samples
_MOST_TWINS = 8  # the lanes of a flow cell; a larger cluster is a batch
_COMMON_TWINS = 0.3  # of the samples; a few duplicates hardly add to the evidence
_MOST_SAMPLES_FOR_TWINS = 2000
_PROBED_VALUES, _FEWEST_PROBED_FEATURES = 2**18, 100


@dataclass(frozen=True)
class Units:
    name: str
    unit_of: Array  # for each sample
    pairs: Array | None = None  # for each sample, the subject that has units in several groups

    @property
    def repeats(self) -> bool:
        return bool(self.unit_of.max() + 1 < len(self.unit_of))


class Likeness:
    """How alike samples are, in what the design leaves unexplained. Without data, no two are."""

    def __init__(self, model: Model, probe: Array | None) -> None:
        self.model, self.residuals = model, np.empty((len(model), 0))
        if probe is not None and len(probe):
            values = probe[
                :: max(len(probe) // max(_PROBED_VALUES // len(model), _FEWEST_PROBED_FEATURES), 1)
            ].T.astype(float, copy=False)
            residuals = model.residuals(values)
            sizes, before = (np.sqrt(np.vecdot(each.T, each.T)) for each in (residuals, values))
            varies = sizes > 1e-6 * before
            self.residuals = residuals[:, varies]
            self.residuals /= sizes[varies]

    def _left(self, *factors: Array) -> tuple[float, int]:
        """The mean share of variance, and the degrees of freedom, that further factors leave."""
        model = Model(self.model.columns, [*self.model.factors, *factors], self.model.covariates)
        left = model.residuals(self.residuals)
        return float(np.einsum("ij,ij->", left, left)) / left.shape[1], model.residual_dof

    def ratio(self, between: Array, given: Array | None = None, against: Array | None = None) -> float:
        """The F ratio of a factor after `given`. The error is the rest, or what `against` then explains."""
        if not self.residuals.size:
            return 1
        before = (1.0, self.model.residual_dof) if given is None else self._left(given)
        after = self._left(between)
        floor = (0.0, 0) if against is None else self._left(against)
        if not before[1] > after[1] > floor[1]:
            return 1
        error = max(after[0] - floor[0], 1e-12) / (after[1] - floor[1])
        return (before[0] - after[0]) / (before[1] - after[1]) / error

    def repeats(self, cells: Array, given: Array | None = None) -> bool:
        ratio, size = self.ratio(cells, given), len(cells) / (cells.max() + 1)
        likeness = (ratio - 1) / (ratio + size - 1)
        return ratio >= _LARGE_DESIGN_EFFECT or (ratio >= _DESIGN_EFFECT and likeness >= _WEAKEST_LIKENESS)

    def leaves_replicates(self, codes: Array) -> bool:
        """Whether some are left to show the error, if these are the units."""
        return bool(codes.max() > self.model.columns.shape[1])

    def twins(self, label_of: Array) -> Array:
        """Codes that join samples which are near copies, as two runs of one library are."""
        size = len(label_of)
        if self.residuals.shape[1] < _FEWEST_PROBED_FEATURES or size > _MOST_SAMPLES_FOR_TWINS:
            return np.arange(size)
        products = self.residuals @ self.residuals.T
        squares = products.diagonal()
        near = squares + squares[:, None] - 2 * products <= _TWIN_DISTANCE * 2 * np.median(squares)
        # A sample alone in its block has no residual, and so is near any other such.
        cell_of, judged = cross(label_of, *self.model.factors), self.model.leverage < 0.99
        alike = near & (cell_of == cell_of[:, None]) & judged & judged[:, None] | np.eye(size, dtype=bool)
        if np.count_nonzero(alike) <= size:
            return np.arange(size)
        from scipy.sparse.csgraph import connected_components

        codes: Array = connected_components(alike, directed=False)[1]
        sizes = np.bincount(codes)[codes]
        return (
            codes if sizes.max() <= _MOST_TWINS and np.mean(sizes > 1) >= _COMMON_TWINS else np.arange(size)
        )


def subject_codes(each: Annotation) -> Array:
    """A sample with a blank, or with a word for one, is a subject of its own."""
    codes = each.codes
    unknown = [
        code for code, level in enumerate(pd.unique(each.values[each.known])) if names.is_unknown(str(level))
    ]
    return cross(np.where((codes < 0) | np.isin(codes, unknown), len(codes) + np.arange(len(codes)), codes))


def given_units(each: Annotation, label_of: Array) -> Units:
    codes = subject_codes(each)
    crossed = not is_constant_within(label_of, codes)
    return Units(each.name, cross(codes, label_of), codes if crossed else None)


def find_units(
    start: Units,
    candidates: list[Annotation],
    blocks: list[str],
    by: Annotation,
    label_of: Array,
    likeness: Likeness,
) -> tuple[Units, list[str]]:
    """The coarsest units that names or data support, and the annotations that leave a doubt.

    `start` is what a tensor's dimensions imply.
    """
    coded = {each.name: subject_codes(each) for each in candidates}
    crossed = {name: codes for name, codes in coded.items() if not is_constant_within(label_of, codes)}
    combinations = [cross(codes, label_of) for codes in crossed.values()]
    found, doubtful, described = [start], [], [each.name for each in candidates if _describes(each, by)]
    for name, codes in coded.items():
        cells, blocked = cross(codes, label_of), name in blocks
        if codes.max() + 1 in (1, len(codes)) or not is_constant_within(cells, start.unit_of):
            continue
        if name in crossed:
            units = _crossed(name, codes, label_of, likeness, blocked)
        else:
            units = _nested(name, codes, likeness, blocked, _among(codes, combinations) or name in described)
        if units:
            found.append(units)
        elif np.median(np.bincount(cells)) > 1 and not _among(codes, combinations):
            given = codes if name in crossed else None
            if name not in described and likeness.ratio(cells, given) >= _DOUBTFUL_DESIGN_EFFECT:
                doubtful.append(name)
    best = min(found, key=lambda units: (units.unit_of.max(), units.pairs is None))
    if not best.repeats and best.pairs is None:
        twins = likeness.twins(label_of)
        if (
            twins.max() + 1 < len(twins)
            and likeness.leaves_replicates(twins)
            and not _among(twins, combinations)
        ):
            best = Units("profile", twins)
    return best, [] if best.repeats else doubtful


def _describes(each: Annotation, by: Annotation) -> bool:
    """Whether it is named like a condition, or adds words to the labels, as veh_WT does to veh."""
    if names.is_condition(each.name) or each.numeric or by.numeric:
        return names.is_condition(each.name)
    pairs = {(str(level), str(label)) for level, label in zip(each.values, by.values, strict=True)}
    if not all(label in level for level, label in pairs):
        return False
    return len({re.sub(r"\d+", "", level.replace(label, "")) for level, label in pairs}) > 1


def _nested(name: str, codes: Array, likeness: Likeness, blocked: bool, spelt_out: bool) -> Units | None:
    """Levels that each lie in one group. `spelt_out` says that they describe conditions, not subjects."""
    levels, replicated = codes.max() + 1, likeness.leaves_replicates(codes)
    if blocked or (names.is_subject(name) and replicated):
        return Units(name, codes)
    # A few large sets are more likely stages or subtypes.
    plausible = np.median(np.bincount(codes)) <= _MOST_NESTED_REPEATS or levels >= _MANY_SUBJECTS
    return (
        Units(name, codes) if plausible and replicated and not spelt_out and likeness.repeats(codes) else None
    )


def _crossed(name: str, codes: Array, label_of: Array, likeness: Likeness, blocked: bool) -> Units | None:
    """Levels in several groups: the same subjects, subjects numbered within groups, or neither."""
    cells, named, levels = cross(codes, label_of), names.is_subject(name), codes.max() + 1
    sizes, few = np.bincount(cells), levels < _FEWEST_PAIRED_LEVELS
    if np.median(sizes) == 1:
        # With few pairs among many singles, pairing would discard the singles, and ignoring it is safe.
        spans = np.bincount(codes[np.unique(cells, return_index=True)[1]]) > 1
        paired = 2 * np.count_nonzero(spans[codes]) > len(codes) and not few and not blocked
        if paired and not named:
            complete = len(sizes) >= _COMPLETE * levels * (label_of.max() + 1)
            small = np.bincount(codes).max() <= _MOST_REPEATS
            paired = (complete or small) and likeness.ratio(codes) >= _DESIGN_EFFECT
        return (
            Units(name, cells, codes if paired else None) if paired or (named and sizes.max() > 1) else None
        )
    # Samples at one value of a trait are alike wherever the trend is not straight.
    if not named and not np.isin(likeness.model.columns, (0, 1)).all():
        return None
    if (few and not named) or ((few or not named) and not likeness.repeats(cells, given=codes)):
        return None
    if not blocked and likeness.ratio(codes, against=cells) < _DESIGN_EFFECT:
        return Units(name, cells)
    subjects = named or (levels >= _FEWEST_UNNAMED_SUBJECTS and np.median(sizes) <= _MOST_REPEATS)
    return Units(name, cells, None if blocked else codes) if subjects else None


def _among(codes: Array, partitions: list[Array]) -> bool:
    return any(other.max() == codes.max() and is_constant_within(other, codes) for other in partitions)


def unit_model(samples: Model, unit_of: Array) -> Model:
    """A row for each unit. Factors that vary within a unit are left to the centring of its samples."""
    first = np.unique(unit_of, return_index=True)[1]
    whole = [cross(codes[first]) for codes in samples.factors if is_constant_within(codes, unit_of)]
    return Model(samples.columns[first], whole, group_means(samples.covariates, unit_of))
