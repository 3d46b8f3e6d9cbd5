"""Cox's proportional hazards for many features at once, with Breslow's rule for tied times."""

from dataclasses import dataclass, replace

import numpy as np

from daskfe.engine import Array

_MOST_STEPS = 25
_TOLERANCE = 1e-3  # in standard errors; Newton's next step would be its square
_FIRST_STEP = 6  # in the log hazard ratio between the extremes
_FEW_SUBJECTS = 20
_UNBOUNDED = 10  # the standard error of the log hazard ratio between the extremes
_LONGEST_STEP = 1.0  # in log hazards for each standard deviation, so that no step overshoots


@dataclass(frozen=True)
class RiskSets:
    """Subjects are sorted by stratum and then by falling time, so each risk set is a run of them."""

    order: Array
    cases: Array  # the position of each subject whose event was seen
    starts: Array  # for each case, where its risk set begins
    stops: Array
    hazard: Array  # relative, from the covariates alone

    @classmethod
    def fit(cls, time: Array, happened: Array, strata: Array, covariates: Array) -> RiskSets:
        order = np.lexsort((-time, strata))
        time, strata = time[order], strata[order]
        moment = np.cumsum(np.append(0, (np.diff(time) != 0) | (np.diff(strata) != 0)))
        cases = np.flatnonzero(happened[order])
        starts, stops = (
            np.searchsorted(strata, strata[cases]),
            np.searchsorted(moment, moment[cases], "right"),
        )
        sets = cls(order, cases, starts, stops, np.ones(len(time)))
        values = covariates[order] - covariates.mean(axis=0)
        effects = np.zeros(values.shape[1])
        for _ in range(_MOST_STEPS if values.size else 0):
            at_risk = sets._sums(sets.hazard)
            means = sets._sums(sets.hazard[:, None] * values) / at_risk[:, None]
            information = (values.T * sets._expected()) @ values - means.T @ means
            step = np.linalg.lstsq(information, (values[cases] - means).sum(axis=0))[0]
            effects += step / max((values @ step).std() / _LONGEST_STEP, 1)
            sets = replace(sets, hazard=np.exp(values @ effects))
        return sets

    def _sums(self, values: Array) -> Array:
        running = np.zeros((len(values) + 1, *values.shape[1:]))
        np.cumsum(values, axis=0, out=running[1:])
        return np.asarray(running[self.stops] - running[self.starts])

    def _expected(self) -> Array:
        """Each subject's cumulative hazard."""
        shares, size = 1 / self._sums(self.hazard), len(self.order) + 1
        steps = np.bincount(self.starts, shares, size) - np.bincount(self.stops, shares, size)
        return np.asarray(self.hazard * np.cumsum(steps)[:-1])

    @property
    def martingale(self) -> Array:
        """Events seen less events expected. Its product with a feature is the numerator of the score test."""
        residuals = np.empty(len(self.order))
        residuals[self.order] = np.bincount(self.cases, minlength=len(self.order)) - self._expected()
        return residuals

    @np.errstate(invalid="ignore", divide="ignore", over="ignore")
    def test(self, values: Array, observed: Array) -> tuple[Array, Array, Array]:
        """For each centred column: the log hazard ratio, its standard error, and the test's z.

        That is the score test's. Its tail is too light for a feature that rests on a few subjects, such as a
        rare mutation, so there the likelihood ratio must agree. An effect that grows without bound is NaN.
        """
        values, observed = np.where(observed, values, 0)[self.order], observed[self.order]
        span = np.ptp(values, axis=0)
        effects, errors, z, start, gain = np.zeros((5, values.shape[1]))
        moving = np.arange(values.shape[1])
        for done in range(_MOST_STEPS):
            x, seen = values[:, moving], observed[:, moving]
            weights = self.hazard[:, None] * seen * np.exp(x * effects[moving])
            at_risk = np.where(seen[self.cases], self._sums(weights), np.inf)
            weights *= x
            means = self._sums(weights) / at_risk
            weights *= x
            score = (x[self.cases] - means).sum(axis=0)
            errors[moving] = (self._sums(weights) / at_risk - means**2).sum(axis=0) ** -0.5
            distance = score * errors[moving]
            logs = np.log(np.where(seen[self.cases], at_risk, 1)).sum(axis=0)
            z, start = (z, start) if done else (distance, logs)
            gain[moving] = effects[moving] * x[self.cases].sum(axis=0) - logs + start[moving]
            longest = (
                _FIRST_STEP * 0.8**done / span[moving]
            )  # shrinking, so that no step swings back and forth
            effects[moving] += np.clip(distance * errors[moving], -longest, longest)
            if not len(moving := moving[np.abs(distance) > _TOLERANCE]):
                break
        resting_on = (values**2).sum(axis=0) ** 2 / ((values**2) ** 2).sum(axis=0)
        cautious = np.sign(z) * np.fmin(np.abs(z), np.sqrt(2 * np.maximum(gain, 0)))
        bounded = errors * span < _UNBOUNDED
        rare = resting_on < np.minimum(
            _FEW_SUBJECTS, observed.sum(axis=0) / 6
        )  # a normal feature gives a third
        return (
            np.where(bounded, effects, np.nan),
            np.where(bounded, errors, np.nan),
            np.where(rare, cautious, z),
        )
