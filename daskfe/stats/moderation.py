"""Variances that borrow strength from the other features (Smyth 2004), with a trend in the mean."""

import numpy as np

from daskfe.engine import Array

_MOST_BINS, _FEWEST_IN_A_BIN = 20, 100
_PRIOR_DOFS = np.geomspace(0.05, 2000, 120)
_TAIL = 0.998
_SMALLEST = 1e-5  # of the median variance; ties give variances of zero, which have no logarithm


def moderate(variances: Array, dof: Array, means: Array) -> tuple[Array, float]:
    """Each feature's posterior variance, and the degrees of freedom that the prior adds."""
    from scipy.special import digamma, fdtri, polygamma

    known = (dof > 0) & (variances > 0)
    if np.count_nonzero(known) < 3:
        return variances, 0
    floored = np.maximum(variances[known], _SMALLEST * np.median(variances[known]))
    # Whole numbers repeat, so the special functions need only a few values.
    halves, index = np.unique(dof[known] / 2, return_inverse=True)
    logs = np.log(floored) - (digamma(halves) - np.log(halves))[index]
    typical = trend(means[known], logs, means)
    deviations = logs - typical[known]

    excess = deviations.var(ddof=1) - polygamma(1, halves)[index].mean()
    prior_dof = np.interp(-excess, -polygamma(1, _PRIOR_DOFS / 2), _PRIOR_DOFS)
    offsets = digamma(_PRIOR_DOFS / 2) - np.log(_PRIOR_DOFS / 2)
    if len(logs) * (1 - _TAIL) >= 1:
        # A few wildly variable features, such as those on Y, must not be pulled in to the rest.
        half = float(np.median(halves[index]))
        tails = np.log(fdtri(2 * half, _PRIOR_DOFS, _TAIL)) + offsets - digamma(half) + np.log(half)
        prior_dof = min(prior_dof, np.interp(-np.quantile(deviations, _TAIL), -tails, _PRIOR_DOFS))
    prior_dof = float(min(prior_dof, dof[known].sum() / 2))
    prior = np.exp(typical + digamma(prior_dof / 2) - np.log(prior_dof / 2))
    own = np.maximum(dof, 0)
    return (prior_dof * prior + own * np.nan_to_num(variances)) / (prior_dof + own), prior_dof


def trend(x: Array, y: Array, at: Array) -> Array:
    bins = min(_MOST_BINS, max(len(x) // _FEWEST_IN_A_BIN, 1))
    order, starts = np.argsort(x), np.arange(bins) * len(x) // bins
    if (x[order[starts[1:]]] == x[order[starts[1:] - 1]]).any():  # only then does the slower sort matter
        order = np.argsort(x, kind="stable")
    counts = np.diff(starts, append=len(x))
    xs, ys = (np.add.reduceat(each[order], starts) / counts for each in (x, y))
    return np.interp(at, xs, ys)


def f_tail(f: Array, columns: Array | float, dof: Array | float) -> Array:
    from scipy.special import betainc

    return np.asarray(betainc(dof / 2, columns / 2, dof / (dof + columns * f)))
