"""Means and spreads: of each sample over the features, and of each feature over the samples."""

from dataclasses import dataclass

import numpy as np

from daskfe.engine.arrays import Array

_ROUNDING = 1e-13


@dataclass(frozen=True)
class SampleMoments:
    """`scatter` sums the products of deviations from `mean`: of all pairs of samples, or each alone."""

    count: int
    mean: Array
    scatter: Array

    @classmethod
    def of(cls, tile: Array, gram: bool) -> SampleMoments:
        # Centring each tile first avoids cancellation when the means dwarf the spreads.
        mean = np.ones(len(tile)) @ tile / len(tile)
        centred = tile - mean
        return cls(len(tile), mean, centred.T @ centred if gram else np.einsum("ij,ij->j", centred, centred))

    def __add__(self, other: SampleMoments) -> SampleMoments:
        count, gap = self.count + other.count, other.mean - self.mean
        weighted = gap * (self.count * other.count / count)
        scatter = np.outer(gap, weighted) if self.scatter.ndim == 2 else gap * weighted
        scatter += self.scatter
        scatter += other.scatter
        return SampleMoments(count, self.mean + gap * (other.count / count), scatter)

    @property
    def spread(self) -> Array:
        """The standard deviation; 0 where it is only rounding."""
        squares = self.scatter.diagonal() if self.scatter.ndim == 2 else self.scatter
        return spread_of(self.mean, squares, self.count)

    def gram(self, scaled: bool) -> Array | None:
        if self.scatter.ndim == 1:
            return None
        if scaled:
            return np.asarray(self.scatter / self.spread / self.spread[:, None])
        return np.asarray(self.scatter + np.outer(self.mean, self.count * self.mean))


def spread_of(mean: Array, scatter: Array, count: int | Array) -> Array:
    spread = np.sqrt(scatter / np.maximum(count - 1, 1))
    return np.where(spread > _ROUNDING * np.abs(mean), spread, 0)


def deviations(tile: Array) -> tuple[Array, Array, Array]:
    """The deviations from each feature's mean, the means, and the standard deviations (0 if constant)."""
    mean = tile.mean(axis=1)
    centred = tile - mean[:, None]
    return centred, mean, spread_of(mean, np.vecdot(centred, centred), tile.shape[1])


def feature_moments(present: Array | None, tile: Array) -> Array:
    _, mean, spread = deviations(tile if present is None else tile[:, present])
    return np.column_stack([mean, spread, np.vecdot(tile, tile)])
