"""The kernel of the main pass: one linear model, fitted to every feature of a tile."""

from dataclasses import dataclass, fields

import numpy as np

from daskfe.design import Comparison, Model
from daskfe.engine import Array, Reduction
from daskfe.stats import gaps

_LOW_COUNTS = 6  # log2 above a zero of the shallowest sample; higher up, the prior count no longer matters
_LEAST_SIGNAL = 10  # the sum of log2 above zero that a feature needs, to be tested at all
_LARGE_GAP_EFFECT = 0.5  # the difference in the share of missing values


@dataclass
class Fit:
    """A row for each feature."""

    along: Array  # coordinates in the model's basis, which give the effects
    explained: Array  # the sum of squares between the groups
    cautious: Array  # the same, less what unequal depth could explain; NaN if there is no test
    squares: Array  # of the residuals
    dof: Array
    spread: Array  # the residual variance where the labels give weight, over its mean
    noise: Array  # the same, as the units show it over all features
    resting_on: Array  # how many units the effect really rests on: 3 for three cases among many controls
    inflation: Array  # of the largest effect's variance, by gaps
    mean: Array
    loadings: Array  # the residuals along the leading directions
    gap_p: Array  # that gaps follow the labels by chance; NaN unless they clearly do

    @classmethod
    def joined(cls, parts: list[Fit]) -> Fit:
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))


@dataclass(frozen=True)
class Fitter:
    comparison: Comparison
    directions: Array  # units x directions, clear of the design
    noise: Array  # each unit's variance over all features, over the mean
    zeros: Array | None = None  # for counts: the value that a zero has in each sample
    limit: float | None = None  # what a gap stands for, where gaps mean low values
    gap_rates: Array | None = None  # each sample's share of gaps, over the mean share

    @property
    def model(self) -> Model:
        return self.comparison.model

    @property
    def reduction(self) -> Reduction[Fit]:
        return Reduction(self, finish=Fit.joined)

    @np.errstate(invalid="ignore", divide="ignore")
    def __call__(self, tile: Array) -> list[Fit]:
        model, comparison = self.model, self.comparison
        values = comparison.per_unit(tile.T)
        used = np.zeros(tile.shape[1])
        used[comparison.samples] = 1 / len(comparison.samples)
        mean = tile @ used
        gappy = np.empty(0, int)
        if np.isnan(mean).any():
            own = tile[:, comparison.samples]
            mean = np.nansum(own, axis=1) / np.count_nonzero(~np.isnan(own), axis=1)
            gappy = np.flatnonzero(np.isnan(values).any(axis=0))
        if len(gappy):
            values, missing = values.copy(order="K"), np.isnan(values[:, gappy])
            values[:, gappy] = gaps.completed(model.residuals, values[:, gappy], missing)

        along, residuals = values.T @ model.basis, model.residuals(values)
        loadings = (residuals.T @ self.directions).astype(np.float32)
        squares = np.square(residuals, out=residuals).T @ np.ones(len(residuals))
        weighted, noise, resting_on = self._where_the_labels_weigh(along, residuals)
        explained, ones = np.einsum("ij,ij->i", along, along), np.ones(len(tile))
        # Rounding is all that a constant feature leaves.
        constant = squares + explained <= 1e-24 * len(values) * mean**2
        squares[constant] = explained[constant] = along[constant] = 0
        dof, spread = model.residual_dof * ones, weighted * model.residual_dof / squares
        fit = Fit(
            along,
            explained,
            explained.copy(),
            squares,
            dof,
            spread,
            noise,
            resting_on,
            ones,
            mean,
            loadings,
            ones * np.nan,
        )
        if len(gappy):
            self._allow_for_gaps(fit, gappy, values[:, gappy], missing)
            if self.limit is not None:
                self._test_gaps(fit, gappy, tile[gappy])
        if self.zeros is not None:
            self._allow_for_depth(fit, tile, self.zeros)
        return [fit]

    def _where_the_labels_weigh(self, along: Array, squares: Array) -> tuple[Array, Array, Array]:
        """The mean squared residual there (HC2), the units' mean noise, and how many units that is."""
        basis, free = self.model.basis, 1 - self.model.leverage
        judged = np.divide(1, free, out=np.zeros(len(free)), where=free > 1e-6)
        if basis.shape[1] == 1:
            weights = basis.T**2
            own = squares.T @ (weights[0] * judged)
        else:
            weights = np.square(along @ basis.T)
            own = np.einsum("ij,ji,j->i", weights, squares, judged)
        total, ones = weights.sum(axis=1), np.ones(len(along))
        noise = ones * (weights @ self.noise / total)
        resting_on = ones * np.nan_to_num(total**2 / np.einsum("ij,ij->i", weights, weights), nan=1)
        return own / (weights @ (judged > 0)), np.nan_to_num(noise, nan=1), resting_on

    def _allow_for_gaps(self, fit: Fit, rows: Array, values: Array, missing: Array) -> None:
        model = self.model
        effects = fit.along[rows] @ (model.basis.T @ model.coefficients)
        contrasts = model.coefficients.T[np.abs(effects).argmax(axis=1)].T
        fit.inflation[rows] += gaps.added_variance(model.residuals, contrasts, missing) / (contrasts**2).sum(
            axis=0
        )
        if model.basis.shape[1] == 1:
            fit.explained[rows] /= fit.inflation[rows]
        else:
            without = model.adjust(gaps.completed(model.adjust, values, missing))
            fit.explained[rows] = np.maximum((without**2).sum(axis=0) - fit.squares[rows], 0)
        fit.dof[rows] = np.maximum(fit.dof[rows] - missing.sum(axis=0), 0)
        seen = 1 - (model.basis**2).mean(axis=1) @ missing
        fit.spread[rows] *= fit.dof[rows] / model.residual_dof / seen
        hidden = np.isinf(fit.inflation[rows]) | np.isnan(fit.mean[rows])
        fit.cautious[rows] = np.where(hidden, np.nan, fit.explained[rows])
        fit.along[rows[hidden]] = fit.explained[rows[hidden]] = 0

    def _test_gaps(self, fit: Fit, rows: Array, tile: Array) -> None:
        """A feature that goes missing in one group has fallen below detection there."""
        from scipy.special import chdtrc

        assert self.gap_rates is not None and self.limit is not None
        model, comparison, missing = self.model, self.comparison, np.isnan(tile)
        expected = missing[:, comparison.samples].mean(axis=1, keepdims=True) * self.gap_rates
        excess = comparison.per_unit((missing - np.minimum(expected, 1)).T)
        # Weights of one sign sum to 1 in a difference of groups; this gives a trait the same scale.
        shifts = np.abs(model.coefficients.T @ excess).T / np.maximum(model.coefficients, 0).sum(axis=0)
        columns = model.basis.shape[1]
        p = chdtrc(columns, (model.residual_dof + columns) * model.shares(excess))
        clear = (shifts.max(axis=1) >= _LARGE_GAP_EFFECT) & (p < 0.05)
        along = comparison.per_unit(np.where(missing, self.limit, tile)[clear].T).T @ model.basis
        rows = rows[clear]
        fit.gap_p[rows], fit.along[rows], fit.explained[rows] = p[clear], along, (along**2).sum(axis=1)
        fit.cautious[rows], fit.inflation[rows] = np.nan, np.nan

    def _allow_for_depth(self, fit: Fit, tile: Array, zeros: Array) -> None:
        """Half a read lifts the shallow samples, and the same share of every library lowers them.

        So an effect counts only as far as it shows both ways.
        """
        samples = self.comparison.samples
        if len(samples) < len(zeros):
            tile, zeros = tile.take(samples, axis=1), zeros[samples]
        low = np.flatnonzero(fit.mean < zeros.max() + _LOW_COUNTS)
        other = np.exp2(tile[low])
        other += np.exp2(zeros.mean()) - np.exp2(zeros)
        along = self.comparison.own_per_unit(np.log2(other, out=other).T).T @ self.model.basis
        agreeing = np.einsum("ij,ij->i", along, fit.along[low]) / (fit.along[low] ** 2).sum(axis=1)
        fit.cautious[low] *= np.clip(np.nan_to_num(agreeing, nan=1), 0, 1) ** 2
        signal = (fit.mean - zeros.mean()) * len(samples)
        fit.cautious[signal < min(len(samples), _LEAST_SIGNAL)] = np.nan
