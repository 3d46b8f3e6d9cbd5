"""From the layers' spectra to the weights that score a sample on each factor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from daskfe.engine import Array
from daskfe.errors import InputError
from daskfe.exploration.factors import Factors, rotated, sparse_weights, stability
from daskfe.exploration.noise import Spectrum, signal_rank
from daskfe.exploration.options import MOST_FACTORS, Options
from daskfe.exploration.space import Space, principal

DEFAULT_NONZERO = 50
_ROUNDING = 1e-11  # of the largest variance


@dataclass(frozen=True)
class Model:
    """For each layer, features x factors: a score sums weight x value, and predicts by the slopes."""

    weights: list[Array]
    slopes: list[Array]
    stability: Array
    capped: bool  # whether more factors stand above the noise

    def rescaled(self, spreads: Array) -> Model:
        """For scores that are divided by `spreads`."""
        weights, slopes = [each / spreads for each in self.weights], [each * spreads for each in self.slopes]
        return replace(self, weights=weights, slopes=slopes)


def fit_model(spectra: Sequence[Spectrum], places: Sequence[Array], options: Options, method: str) -> Model:
    """`places` numbers each layer's samples, so that the same sample has the same number."""
    own_ranks, ceilings = zip(*map(signal_rank, spectra), strict=True)
    space = Space.of(spectra, ceilings, places, options.rank or MOST_FACTORS)
    # Noise components of several layers could add up to pass for a factor, so they have no say.
    heard = np.concatenate(
        [
            np.arange(len(each.s)) < max(own, options.rank or 0)
            for each, own in zip(spectra, own_ranks, strict=True)
        ]
    )
    signal = space.covariance * np.outer(heard, heard)
    variances = principal(signal, len(signal))[0]
    found = int(np.count_nonzero(variances > 1))
    rank = options.rank or min(found, MOST_FACTORS)
    if rank > (most := np.count_nonzero(variances > _ROUNDING * variances[0])):
        raise InputError(f"The rank must be at most {most}, which is all that the data has, not {rank}.")
    if rank == 0:
        empty = [np.empty((len(each.u), 0)) for each in spectra]
        return Model(empty, empty, np.empty(0), False)

    rotation = "quartimax" if method == "sparse" else method
    factors = rotated(space, signal, rank, rotation)
    if method == "sparse":
        weights = sparse_weights(space, signal, factors, options.nonzero or DEFAULT_NONZERO)
        inner = space.from_features(weights)
        factors = Factors(signal @ inner, inner)
    else:
        weights = space.to_features(factors.weights)
    loadings = space.to_features(factors.loadings)
    signs = np.where(np.einsum("ij,ij,ij->j", loadings, loadings, loadings) < 0, -1, 1)
    slopes = space.to_features(_slopes(signal, factors.weights))
    return Model(
        [part * signs / unit for part, unit in zip(space.by_layer(weights), space.units, strict=True)],
        [part * signs * unit for part, unit in zip(space.by_layer(slopes), space.units, strict=True)],
        stability(space, factors, rotation, options.seed),
        options.rank is None and found > rank,
    )


def _slopes(covariance: Array, weights: Array) -> Array:
    """The regression on the scores of what is not noise. It keeps a guess from little evidence near 0."""
    variances, directions = principal(covariance, len(covariance))
    shared = directions * np.maximum(variances - 1, 0) @ (directions.T @ weights)
    return np.asarray(shared @ np.linalg.pinv(weights.T @ covariance @ weights, hermitian=True))
