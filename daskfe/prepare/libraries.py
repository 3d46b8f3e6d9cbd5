"""Counts and abundances: set aside what is not expressed, normalise for composition, and take logarithms."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from daskfe.engine import Array, Matrix
from daskfe.errors import InputError
from daskfe.prepare.steps import PER_FEATURE, PER_SAMPLE, Keep, Step
from daskfe.prepare.survey import Survey

PRIOR_COUNT = 0.5  # log(x + 1/2) is an unbiased logarithm of a Poisson mean, to second order
ENOUGH_READS = 10
_READS_IN_A_LIBRARY = 1e7  # for abundances, which makes the filter the usual one per million
_COMMON_ZEROS = 0.01  # sequencing gives zeros, and intensities do not
_TRIMMED = 0.3  # from each end of the log ratios, as in TMM
_STEADY = 0.85
_FEWEST_REFERENCES = 50


@dataclass(frozen=True)
class Floor(Step):
    lowest: float

    def apply(self, matrix: Matrix) -> Matrix:
        return matrix.then(partial(np.maximum, self.lowest))


@dataclass(frozen=True)
class LogNormalised(Step):
    """log2(per (x + prior) / size). A sample's size is its trimmed mean ratio to the reference profile."""

    feature_reference: Array = field(metadata=PER_FEATURE)  # log shares; NaN where a feature has no say
    prior: float
    per: float
    sizes: Array = field(default_factory=lambda: np.ones(()), metadata=PER_SAMPLE)

    @property
    def measured_by(self) -> Array:
        return ~np.isnan(self.feature_reference)

    def measured(self, matrix: Matrix) -> Self:
        reference = self.feature_reference[matrix.kept]
        if not len(features := np.flatnonzero(~np.isnan(reference))):
            raise InputError("The new samples have none of the features that normalised the first ones.")
        return replace(self, sizes=_sizes(np.log(matrix.take(features) + self.prior), reference[features]))

    def apply(self, matrix: Matrix) -> Matrix:
        return matrix.log1p(1 / self.prior, shift=np.log2(self.prior * self.per / self.sizes))


def _sizes(logs: Array, reference: Array) -> Array:
    ratios = np.subtract(logs.T, reference, order="C")
    ratios.sort(axis=1)
    counts, places = np.count_nonzero(~np.isnan(ratios), axis=1)[:, None], np.arange(len(reference))
    trimmed = (_TRIMMED * counts).astype(int)
    middle = (places >= trimmed) & (places < counts - trimmed)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.exp(ratios.sum(axis=1, where=middle) / middle.sum(axis=1)))


def least_total(survey: Survey) -> float:
    """Ten reads a sample in a small study. A large one can detect less, down to one a sample."""
    samples = int(survey.present.sum())
    return float(max(ENOUGH_READS * min(samples, 10), samples))


def expressed(survey: Survey, least: float) -> Array:
    """Data so shallow that next to nothing would be left keeps all that was seen."""
    kept = survey.feature_totals >= least
    return np.asarray(kept if np.count_nonzero(kept) >= _FEWEST_REFERENCES else survey.feature_totals > 0)


def count_steps(survey: Survey) -> tuple[Keep, LogNormalised]:
    kept = expressed(survey, least_total(survey))
    return Keep(kept), _fit(survey, survey.rows, kept, PRIOR_COUNT, per=1e6)


def abundance_steps(survey: Survey) -> tuple[Keep, *tuple[Step, ...], LogNormalised]:
    rows, typical = survey.rows, float(np.median(survey.totals[survey.present]))
    if survey.lowest < 0:
        # What is below zero shows the noise of the background, and ratios within that noise mean nothing.
        noise = -float(np.median(rows[rows < 0])) if (rows < 0).any() else -survey.lowest
        kept = ~np.isnan(survey.feature_totals)
        return Keep(kept), Floor(0), _fit(survey, np.maximum(rows, 0), kept, 2 * noise, typical)
    if np.mean(rows == 0) >= _COMMON_ZEROS or abs(typical / 1e6 - 1) < 0.2:
        # Normalised counts show what one read is worth by their smallest values.
        smallest = np.quantile(rows[rows > 0], 0.01) if (rows == 0).any() else 0
        read = max(typical / _READS_IN_A_LIBRARY, float(smallest))
        kept = expressed(survey, least_total(survey) * read)
        return Keep(kept), _fit(survey, rows, kept, PRIOR_COUNT * read, typical)
    kept = survey.feature_totals > 0
    least = float(np.quantile(rows[rows > 0], 0.001)) / (2 if (rows == 0).any() else 1e4)
    return Keep(kept), _fit(survey, rows, kept, least, typical)


def _fit(survey: Survey, rows: Array, kept: Array, prior: float, per: float) -> LogNormalised:
    """The reference is made of the features that even the shallow samples measure well."""
    usable = kept[survey.sampled]
    features, rows = survey.sampled[usable], rows[usable]
    if len(features) < min(_FEWEST_REFERENCES, int(kept.sum())):
        features = np.argsort(-np.nan_to_num(survey.feature_totals), kind="stable")[:_FEWEST_REFERENCES]
        features = np.sort(features[kept[features]])
        rows = np.maximum(survey.matrix.take(features), 0)
    logs, depths = np.log(rows + prior), np.log(np.maximum(survey.totals, prior))
    del rows
    observed = ~np.isnan(logs)
    counts = observed.sum(axis=1)
    shares = (logs.sum(axis=1, where=observed) - observed @ depths) / counts
    enough = np.log(prior * ENOUGH_READS / PRIOR_COUNT) - np.quantile(depths[survey.present], 0.05)
    # A feature with many gaps is seen only where it is high.
    merit = np.where(counts >= np.median(counts), shares, -np.inf)
    chosen = merit >= min(enough, np.sort(merit)[-min(_FEWEST_REFERENCES, -(-len(merit) // 2))])
    features, logs, shares = features[chosen], logs[chosen], shares[chosen]
    if len(features) >= 2 * _FEWEST_REFERENCES:
        # Features that change pull the ratios their way, despite the trimming. They vary most.
        variances = np.nanvar(logs - np.log(_sizes(logs, shares)), axis=1)
        steady = variances <= np.quantile(variances, _STEADY)
        features, logs, shares = features[steady], logs[steady], shares[steady]
    reference = np.full(len(kept), np.nan)
    reference[features] = shares
    sizes = _sizes(logs, shares)
    return LogNormalised(reference, prior, per, np.where(np.isnan(sizes), np.exp(depths), sizes))
