"""A model for scattered missing values: factors that all features share."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from daskfe.engine import Array
from daskfe.engine.schedule import one_blas_thread

_FACTORS = 10
_MOST_ROUNDS, _SETTLED = 8, 1e-3  # the change in the noise variance, as a share of it
_VALUES_AT_ONCE = 2**20
_FEW = 0.05  # of the values. So many gaps are visited one by one
_MOST_TABULATED_SAMPLES = 5000


def fitting_bytes(features: int, samples: int) -> int:
    """The training features, their filled copy, and the temporaries."""
    return 8 * samples * (5 * features // 2 + 8 * _FACTORS)


@dataclass(frozen=True)
class GapModel:
    """A feature is its own level, plus each sample's offset, plus a few factors that all features share."""

    offsets: Array
    basis: Array  # samples x (1 + factors): a constant, then the factors
    ridge: Array  # noise variance over each coefficient's variance

    def __call__(self, tile: Array) -> Array:
        filled = np.array(tile, order="C")
        for rows in _parts(filled):
            self._fill(rows)
        return filled

    def _fill(self, rows: Array) -> None:
        gaps = np.flatnonzero(np.isnan(rows))
        if len(gaps) == 0:
            return
        starts = np.searchsorted(gaps, np.arange(len(rows) + 1) * rows.shape[1])
        samples, flat, few = gaps % rows.shape[1], rows.reshape(-1), len(gaps) < _FEW * rows.size
        flat[gaps] = self.offsets[samples]  # so that a gap adds nothing to the evidence
        evidence = self.basis.T @ rows.T - (self.offsets @ self.basis)[:, None]
        coefficients = _solved(self._normal[:, None] - self._lost(samples, starts, few), evidence).T
        if few:
            own = np.repeat(coefficients, np.diff(starts), axis=0)
            flat[gaps] += np.einsum("ij,ij->i", own, self.basis.take(samples, axis=0))
        else:
            flat[gaps] += (coefficients @ self.basis.T).reshape(-1)[gaps]

    # The normal equations are symmetric, so only their upper triangle is kept, row after row.

    @cached_property
    def _upper(self) -> tuple[Array, ...]:
        return np.triu_indices(len(self.ridge))

    @cached_property
    def _normal(self) -> Array:
        return np.asarray((self.basis.T @ self.basis + np.diag(self.ridge))[self._upper])

    @cached_property
    def _products(self) -> Array:
        first, second = (self.basis.take(each, axis=1) for each in self._upper)
        return first * second

    def _lost(self, samples: Array, starts: Array, few: bool) -> Array:
        """A column for each row: what its missing samples would have added to the normal equations."""
        from scipy.sparse import csr_array

        if len(self.basis) > _MOST_TABULATED_SAMPLES:
            parts = (self.basis[own] for own in np.split(samples, starts[1:-1]))
            return np.column_stack([(part.T @ part)[self._upper] for part in parts])
        gaps = csr_array((np.ones(len(samples)), samples, starts), (len(starts) - 1, len(self.basis)))
        return np.ascontiguousarray(((gaps if few else gaps.toarray()) @ self._products).T)


def _solved(upper: Array, right: Array) -> Array:
    """Positive definite systems, one in each column, solved together: LAPACK takes longer to be called."""
    rows = np.split(upper, np.cumsum(np.arange(len(right), 1, -1)))
    for at, row in enumerate(rows):
        factors = row[1:] / row[0]
        right[at + 1 :] -= factors * right[at]
        for step, factor in enumerate(factors, 1):
            rows[at + step] -= factor * row[step:]
    for at, row in reversed(list(enumerate(rows))):
        right[at] = (right[at] - np.einsum("ij,ij->j", row[1:], right[at + 1 :])) / row[0]
    return right


def _parts(values: Array) -> list[Array]:
    """Views of a few rows, so that their temporaries are small."""
    step = max(min(_VALUES_AT_ONCE // values.shape[1], 1024), 1)
    return [values[start : start + step] for start in range(0, len(values), step)]


@one_blas_thread()
def fit_gaps(values: Array) -> GapModel:
    """Probabilistic PCA, fitted by filling and factoring in turn."""
    counts = np.count_nonzero(~np.isnan(values), axis=1)
    samples = values.shape[1]
    constant = np.full((samples, 1), samples**-0.5)
    model = GapModel(np.zeros(samples), constant, np.zeros(1))
    factors = min(_FACTORS, min(len(values), int(np.median(counts))) // 3)
    directions = np.random.default_rng(0).standard_normal((samples, factors))
    noise = np.inf
    for _ in range(_MOST_ROUNDS):
        deviations = model(values)
        deviations -= deviations.mean(axis=1, keepdims=True)
        offsets = deviations.mean(axis=0)
        deviations -= offsets
        model = replace(model, offsets=offsets)
        if factors and deviations.any():
            for _ in range(2):
                directions = np.linalg.qr((directions.T @ deviations.T @ deviations).T)[0]
            _, sizes, turn = np.linalg.svd(deviations @ directions, full_matrices=False)
            directions = directions @ turn.T
            squares = sum(
                map(partial(_residual, directions), _parts(deviations), _parts(values), strict=True)
            )
            fitted = (factors + 1) * (len(values) + samples - factors - 1)
            before = noise
            noise = max(squares / max(counts.sum() - fitted, 1), 1e-10 * sizes[0] ** 2 / len(values))
            # Noise alone gives a factor this much variance; only the excess predicts anything.
            signal = sizes**2 / len(values) - noise * (1 + samples / len(values))
            ridge = noise / np.maximum(signal, 1e-6 * noise)
            model = GapModel(offsets, np.hstack([constant, directions]), np.concatenate([[0], ridge]))
            if abs(before - noise) < _SETTLED * noise:
                break
        del deviations
    return model


def _residual(directions: Array, deviations: Array, values: Array) -> float:
    """The sum of squares that the factors leave, over the observed values."""
    rest = deviations - deviations @ directions @ directions.T
    rest[np.isnan(values)] = 0
    return float(np.vdot(rest, rest))
