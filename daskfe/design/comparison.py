"""One test's view of the samples: which it uses, how they add up to units, and the units' model."""

from dataclasses import dataclass, replace

import numpy as np

from daskfe.design.model import Model, cross, group_means, indicators, is_constant_within
from daskfe.design.units import unit_model
from daskfe.engine import Array


@dataclass(frozen=True)
class Comparison:
    samples: Array  # by number
    model: Model  # a row for each unit
    unit_of: Array | None = None  # for each of the samples; None if each is a unit
    level_of: Array | None = None  # tissues or the like, which not every unit has equally

    @classmethod
    def of(cls, samples: Array, model: Model, unit_of: Array) -> Comparison:
        """`model` has a row for each of the samples."""
        unit_of = cross(unit_of)
        if unit_of.max() + 1 == len(samples):
            return cls(samples, model)
        units = unit_model(model, unit_of)
        varying = [codes for codes in model.factors if not is_constant_within(codes, unit_of)]
        level_of = cross(*varying) if varying else None
        if level_of is None or _balanced(level_of, unit_of):
            return cls(samples, units, unit_of)
        # A unit that lacks a tissue would otherwise have a mean of its own.
        centred = model.columns - group_means(model.columns, level_of)[level_of]
        return cls(samples, replace(units, columns=group_means(centred, unit_of)), unit_of, level_of)

    @property
    def testable(self) -> bool:
        return self.model.estimable and self.model.residual_dof > 0

    def per_unit(self, values: Array) -> Array:
        """From a row for every sample to the mean row of each unit. Gaps are skipped."""
        return self.own_per_unit(values[self.samples] if len(self.samples) < len(values) else values)

    def own_per_unit(self, values: Array) -> Array:
        """The same, from a row for each of `samples`."""
        if self.level_of is not None:
            values = values - _observed_means(values, self.level_of)[self.level_of]
        return values if self.unit_of is None else _observed_means(values, self.unit_of)

    def per_sample(self, weights: Array, size: int) -> Array:
        """The weights on all `size` samples that do what `weights` do to the units."""
        if self.unit_of is not None:
            weights = (weights / np.bincount(self.unit_of)[:, None])[self.unit_of]
        if self.level_of is not None:
            weights = weights - group_means(weights, self.level_of)[self.level_of]
        spread = np.zeros((size, weights.shape[1]))
        spread[self.samples] = weights
        return spread


def _balanced(level_of: Array, unit_of: Array) -> bool:
    counts = np.bincount(cross(level_of, unit_of))
    return bool(len(counts) == (level_of.max() + 1) * (unit_of.max() + 1) and counts.min() == counts.max())


def _observed_means(values: Array, codes: Array) -> Array:
    means = group_means(values, codes)
    if len(gappy := np.flatnonzero(np.isnan(means).any(axis=0))):
        observed = ~np.isnan(values[:, gappy])
        with np.errstate(invalid="ignore"):
            sums = group_means(np.where(observed, values[:, gappy], 0), codes)
            means[:, gappy] = sums / group_means(observed.astype(float), codes)
    return means


def interaction(samples: Array, model: Model, unit_of: Array, level_of: Array) -> Comparison:
    """Whether the effect differs between levels. Units that span levels are compared with themselves."""
    products = (model.columns[:, :, None] * indicators(level_of)[:, None, :]).reshape(len(model), -1)
    cells = cross(unit_of, level_of)
    factors = list(model.factors)
    if cells.max() > unit_of.max():
        # A subject that is measured in every group has its own profile over the levels.
        paired = [codes for codes in model.factors if is_constant_within(codes, unit_of)]
        own = [cross(codes, level_of) for codes in paired if not is_constant_within(model.columns, codes)]
        factors = [unit_of, level_of, *own]
    return Comparison.of(
        samples, Model(products, factors, np.hstack([model.covariates, model.columns])), cells
    )
