"""What evenly spaced features show before the main pass: the samples' directions, and what gaps mean."""

import numpy as np

from daskfe.design import Comparison
from daskfe.engine import Array, Labels, Outline
from daskfe.linalg import Axes
from daskfe.linalg.axes import gram_axes
from daskfe.prepare import Prepared
from daskfe.prepare.survey import sampled_features
from daskfe.prepare.transforms import TRANSFORMS

_EXACT_SIDE = 256
_POWER_STEPS, _SPARE_DIRECTIONS = 3, 10
_THINNED_VALUES, _MOST_THINNED, _FEWEST_THINNED = 2**21, 10_000, 500
_FEWEST_FOR_NOISE = 30
_FEWEST_GAPS = 0.01
_BELOW_DETECTION = 1.5  # standard deviations, for nine values in ten to be lost


def probe_outline(labels: Labels, transform: str) -> Outline:
    values = labels.samples * sampled_features(labels, TRANSFORMS[transform].sampled_values)
    return Outline(held=8 * values, between=8 * 5 * values)


def observed_rows(data: Prepared) -> Array:
    """Prepared, with their gaps."""
    rows = data.observed.transformed(data.survey.sampled, data.survey.rows)
    return (
        rows if len(rows) > 1 else data.observed.take(np.arange(min(data.observed.features, _FEWEST_THINNED)))
    )


def filled(rows: Array) -> Array:
    """With each feature's mean in its gaps."""
    missing = np.isnan(rows)
    if not missing.any():
        return rows
    means = rows.sum(axis=1, where=~missing) / np.maximum(rows.shape[1] - missing.sum(axis=1), 1)
    return np.where(missing, means[:, None], rows)


def thinned(rows: Array) -> Array:
    """Evenly fewer, and filled."""
    most = min(max(_THINNED_VALUES // rows.shape[1], _FEWEST_THINNED), _MOST_THINNED)
    return filled(rows[:: -(-len(rows) // most)])


def leading_axes(rows: Array, count: int) -> Axes:
    """Exact for a narrow matrix, and otherwise by subspace iteration."""
    count = min(count, *rows.shape)
    if rows.shape[1] <= _EXACT_SIDE:
        return gram_axes(rows.T @ rows, count)
    basis = np.random.default_rng(0).standard_normal(
        (rows.shape[1], min(count + _SPARE_DIRECTIONS, len(rows)))
    )
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(((rows @ basis).T @ rows).T)[0]
    reduced = rows @ basis
    axes = gram_axes(reduced.T @ reduced, count)
    return Axes(axes.s, basis @ axes.v)


def residual_patterns(comparison: Comparison, rows: Array, count: int) -> tuple[Array, Array]:
    """The directions in which the units' residuals vary most, and each unit's variance over the mean.

    Every feature has the same say.
    """
    model = comparison.model
    residuals = model.residuals(comparison.per_unit(rows.T)).T
    sizes = np.sqrt(np.vecdot(residuals, residuals))[:, None]
    residuals /= np.maximum(sizes, 1e-9 * sizes.max() + 1e-300)
    free, squares = 1 - model.leverage, np.einsum("ij,ij->j", residuals, residuals)
    noise = np.ones(len(free))
    if len(rows) >= _FEWEST_FOR_NOISE and squares.any():
        np.divide(squares * model.residual_dof / squares.sum(), free, out=noise, where=free > 1e-6)
    if (count := min(count, model.residual_dof)) < 1:
        return np.empty((len(model), 0)), noise
    axes = leading_axes(residuals, count)
    return axes.v[:, axes.s > 1e-6 * axes.s[0]], noise


def undetected_value(rows: Array) -> float | None:
    """What a gap stands for, if gaps are far more common in low features than in high ones."""
    missing = np.isnan(rows)
    if not missing.any() or len(rows) < 30:
        return None
    complete = filled(rows)
    shares = missing.mean(axis=1)[np.argsort(complete.mean(axis=1))]
    low, high = shares[: len(shares) // 3].mean(), shares[-(len(shares) // 3) :].mean()
    if low <= max(2 * high, _FEWEST_GAPS):
        return None
    return float(np.quantile(rows[~missing], 0.01) - _BELOW_DETECTION * np.median(complete.std(axis=1)))
