"""The block model: inside a box, feature i is `level[i] + slope[i] * profile`, plus noise of its own size.

Outside the box it is standard normal. The profile and the coefficients are normal too, and are integrated
out by variational EM. A step judges every feature, member or not, and then every sample.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from daskfe.coclustering.boxes import Box, search_cost
from daskfe.engine import Array

_QUIET = 0.01  # a residual variance below this, in units of the background's, is as good as none
_SHARED_PARAMETERS = 5  # the mean and covariance of the level and slope


@dataclass(frozen=True)
class Block:
    features: Array
    coefficients: Array  # features x (level, slope)
    box: Box = ()  # a seed has none yet
    cells: Array = field(default_factory=lambda: np.empty(0, int))  # of the box, as sample positions
    profile: Array = field(default_factory=lambda: np.empty(0))  # for each cell
    doubt: Array = field(default_factory=lambda: np.empty(0))  # the posterior variance of the profile
    variance: float = 1.0  # of the residuals
    mean: Array = field(default_factory=lambda: np.zeros(2))  # of the coefficients
    covariance: Array = field(default_factory=lambda: np.eye(2))
    gain: float = -math.inf  # log odds against noise
    leak: float = 0.0  # the members' mean correlation outside the box

    @property
    def members(self) -> Box:
        return self.features, *self.box

    @property
    def size(self) -> int:
        return len(self.features) * len(self.cells)


@dataclass(frozen=True)
class Fits:
    """Some features under a block's model, and what they sum to in each sample."""

    features: Array
    coefficients: Array
    doubt: Array  # the sum of the coefficients' posterior covariances
    odds: float  # the sum of the features' log Bayes factors
    sums: Array  # by sample: count, x x, x level, x slope, level level, level slope, slope slope

    def __add__(self, other: Fits) -> Fits:
        return Fits(
            np.concatenate([self.features, other.features]),
            np.concatenate([self.coefficients, other.coefficients]),
            self.doubt + other.doubt,
            self.odds + other.odds,
            self.sums + other.sums,
        )

    @classmethod
    def of(
        cls, features: Array, rows: Array, visible: Array, coefficients: Array, doubts: Array, odds: float
    ) -> Fits:
        """`rows` are standardised, and 0 where they are not `visible`."""
        second = (coefficients[:, :, None] * coefficients[:, None] + doubts).reshape(-1, 4)
        second[:, 2] = 1
        level_level, level_slope, count, slope_slope = second.T @ visible
        squares = np.einsum("ij,ij->j", rows, rows)
        sums = [count, squares, *(coefficients.T @ rows), level_level, level_slope, slope_slope]
        return cls(features, coefficients, doubts.sum(axis=0), odds, np.array(sums))

    def residuals(self) -> tuple[Array, Array]:
        """By sample: the squares of x - level, and its products with the slopes."""
        _, squares, by_level, by_slope, level_level, level_slope, _ = self.sums
        return squares - 2 * by_level + level_level, by_slope - level_slope

    def profile(self, variance: float) -> tuple[Array, Array]:
        """By sample: the posterior mean and variance of the profile."""
        doubt = variance / (variance + self.sums[-1])
        return self.residuals()[1] / variance * doubt, doubt

    def variance(self, block: Block) -> float:
        """The residual variance in the block's cells. The profile depends on it, so it takes two rounds."""
        inside, variance = replace(self, sums=self.sums[:, block.cells]), block.variance
        squares, products = inside.residuals()
        for _ in range(2):
            profile, doubt = inside.profile(variance)
            left = np.sum(squares - 2 * profile * products + (profile**2 + doubt) * inside.sums[-1])
            variance = max(left / max(inside.sums[0].sum(), 1), _QUIET)
        return variance

    def sample_odds(self, variance: float) -> Array:
        """By sample: the log likelihood ratio of the block's model against noise."""
        (count, squares), (profile, doubt) = self.sums[:2], self.profile(variance)
        inside = (
            profile**2 / doubt + np.log(doubt) - self.residuals()[0] / variance - count * math.log(variance)
        )
        return np.asarray((inside + squares) / 2)

    def leak(self, cells: Array) -> float:
        """The mean correlation of the features outside these cells, signed by their main coefficient."""
        outside = np.delete(self.sums, cells, axis=1)
        a, b = np.linalg.eigh(self.coefficients.T @ self.coefficients)[1][:, -1]
        expected = np.array([a * a, 2 * a * b, b * b]) @ outside[4:].sum(axis=1)
        return float(np.sum((a * outside[2] + b * outside[3]) ** 2) / (expected + 1e-12) - 1) / len(
            self.features
        )


def fit_features(block: Block, inside: Array, visible: Array) -> tuple[Array, Array, Array]:
    """For standardised rows in the block's cells: posterior means, covariances and log Bayes factors."""
    design = np.column_stack([np.ones(len(block.cells)), block.profile, block.profile**2 + block.doubt])
    prior, moments = np.linalg.inv(block.covariance), visible @ design
    a, b, d = (moments / block.variance + prior.ravel()[[0, 1, 3]]).T
    determinants = a * d - b * b
    doubts = (np.column_stack([d, -b, -b, a]) / determinants[:, None]).reshape(-1, 2, 2)
    pulls = prior @ block.mean + inside @ design[:, :2] / block.variance
    coefficients = np.einsum("ijk,ik->ij", doubts, pulls)
    odds = np.vecdot(inside, inside) * (1 - 1 / block.variance) - moments[:, 0] * math.log(block.variance)
    odds += np.vecdot(pulls, coefficients) - block.mean @ prior @ block.mean
    return coefficients, doubts, (odds - np.log(determinants * np.linalg.det(block.covariance))) / 2


def gain(block: Block, fits: Fits, shape: tuple[int, ...]) -> float:
    """A lower bound on the log odds of the features that `block` gave, in data of this shape."""
    profile_cost = np.sum(block.profile**2 + block.doubt - 1 - np.log(block.doubt)) / 2
    shared_cost = _SHARED_PARAMETERS / 2 * math.log(len(fits.features) * len(block.cells))
    search = search_cost(shape, [len(fits.features), *map(len, block.box)])
    return float(fits.odds - profile_cost - shared_cost - search)


def refitted(fits: Fits, variance: float, box: Box, cells: Array) -> Block:
    """The model of these features in this box, with a profile of mean 0 and variance 1."""
    profile, doubt = (each[cells] for each in fits.profile(variance))
    centre, spread = profile.mean(), math.sqrt(profile.var() + doubt.mean())
    change, count = np.array([[1, centre], [0, spread]]), len(fits.features)
    coefficients = fits.coefficients @ change.T
    mean = coefficients.mean(axis=0)
    scatter = (coefficients - mean).T @ (coefficients - mean) + change @ fits.doubt @ change.T
    # A few members say little about the spread, so one imagined member lies half their size away.
    covariance = (scatter + np.eye(2) * (mean @ mean + 1) / 4) / count
    profile, doubt = (profile - centre) / spread, doubt / spread**2
    return Block(fits.features, coefficients, box, cells, profile, doubt, variance, mean, covariance)
