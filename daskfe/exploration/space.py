"""The layers' leading components side by side: a small matrix that stands for all the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from daskfe.engine import Array
from daskfe.exploration.noise import Spectrum

_MOST_ROUNDS = 50
_SETTLED = 1e-3


@dataclass(frozen=True)
class Space:
    """Each layer is in units of its own noise ceiling, so a direction is signal if its variance exceeds 1.

    That also weighs the layers: by how far they stand above their noise, not by their size or their units.
    """

    bases: list[Array]  # for each layer: features x its coordinates
    units: Array  # for each layer: the size of one unit, on the scale of its data
    values: Array  # coordinates x samples; 0 where a layer is absent
    observed: Array  # coordinates x samples
    covariance: Array

    @classmethod
    def of(
        cls, spectra: Sequence[Spectrum], ceilings: Sequence[float], places: Sequence[Array], rank: int
    ) -> Space:
        """Up to `rank` directions take part in predicting an absent layer."""
        samples, sizes = np.unique(np.concatenate(places)), [len(each.s) for each in spectra]
        units = np.sqrt(np.divide(ceilings, [len(own) for own in places]))
        observed = np.repeat([np.isin(samples, own) for own in places], sizes, axis=0)
        values = np.zeros(observed.shape)
        for rows, each, own, unit in zip(
            np.split(values, np.cumsum(sizes)[:-1]), spectra, places, units, strict=True
        ):
            rows[:, np.searchsorted(samples, own)] = (each.v * each.s / unit).T
        bases = [spectrum.u for spectrum in spectra]
        return cls(bases, units, values, observed, _covariance(values.copy(), observed, rank))

    @property
    def spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(accumulate((u.shape[1] for u in self.bases), initial=0))]

    def to_features(self, columns: Array) -> Array:
        """From coordinates to the features of all layers, one layer below the other."""
        return np.vstack([u @ columns[span] for u, span in zip(self.bases, self.spans, strict=True)])

    def from_features(self, columns: Array) -> Array:
        return np.vstack([u.T @ part for u, part in zip(self.bases, self.by_layer(columns), strict=True)])

    def by_layer(self, rows: Array) -> list[Array]:
        return np.split(rows, np.cumsum([len(u) for u in self.bases])[:-1])


def principal(covariance: Array, rank: int) -> tuple[Array, Array]:
    """The leading variances and directions."""
    variances, directions = np.linalg.eigh(covariance)
    return np.maximum(variances[::-1][:rank], 0), directions[:, ::-1][:, :rank]


def _covariance(values: Array, observed: Array, rank: int) -> Array:
    """Where layers are absent, by EM for probabilistic PCA with unit noise (Tipping and Bishop)."""
    samples = values.shape[1]
    if observed.all():
        return np.asarray(values @ values.T / samples)
    scaled = values / np.sqrt(observed.sum(axis=1, keepdims=True))
    covariance = scaled @ scaled.T
    patterns, which = np.unique(observed, axis=1, return_inverse=True)
    groups = [(seen, which.ravel() == index) for index, seen in enumerate(patterns.T) if not seen.all()]
    variances, directions = principal(covariance, rank)
    for _ in range(_MOST_ROUNDS):
        loadings = directions * np.sqrt(np.maximum(variances - 1, 0))
        doubt = np.zeros_like(covariance)
        for seen, members in groups:
            known, unknown = loadings[seen], loadings[~seen]
            gain = unknown @ np.linalg.inv(known.T @ known + np.eye(len(variances)))
            values[np.ix_(~seen, members)] = gain @ (known.T @ values[np.ix_(seen, members)])
            doubt[np.ix_(~seen, ~seen)] += members.sum() * (gain @ unknown.T)
        previous, covariance = covariance, (values @ values.T + doubt) / samples
        if np.linalg.norm(covariance - previous) < _SETTLED * np.linalg.norm(covariance):
            break
        # The directions move little in a round, so one step of subspace iteration keeps up with them.
        basis = np.linalg.qr(covariance @ directions)[0]
        variances, turn = principal(basis.T @ covariance @ basis, rank)
        directions = basis @ turn
    return np.asarray(covariance)
