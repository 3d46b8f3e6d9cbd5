"""A linear model: the columns of interest, and what they are adjusted for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from daskfe.engine import Array
from daskfe.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_BATCH_CELLS, _ABSORBED_CELLS = 2**20, 2**18
_MOST_DENSE_LEVELS = 64  # up to here, one product with an orthonormal basis beats sums by level
_MOST_FURTHER_LEVELS = 4000  # they are solved for together, in time that grows with their cube


def cross(*factors: Array) -> Array:
    """One code, counting from 0, for each combination of the factors' values that occurs."""
    codes = np.zeros(len(factors[0]), np.intp)
    for column in (column for factor in factors for column in np.atleast_2d(factor.T)):
        levels, inverse = np.unique(column, return_inverse=True)
        codes = np.unique(codes * len(levels) + inverse, return_inverse=True)[1] if codes.any() else inverse
    return codes


def is_constant_within(values: Array, codes: Array) -> bool:
    return bool(cross(values, codes).max() == cross(codes).max())


def group_means(values: Array, codes: Array) -> Array:
    """The mean of the rows with each code. Every code from 0 up must occur."""
    from scipy.sparse import csc_array

    members = csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
    return np.asarray(members @ values / np.bincount(codes)[:, None])


def indicators(codes: Array) -> Array:
    """A column for each code but 0."""
    return np.asarray(codes[:, None] == np.arange(1, codes.max() + 1), float)


def _span(columns: Array, scale: float) -> Array:
    vectors, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return np.asarray(vectors[:, sizes > 1e-9 * scale])


def _along(basis: Array, values: Array) -> Array:
    """The projection, in the memory order of a transposed tile."""
    return np.asarray((values.T @ basis) @ basis.T).T


class _Dense:
    """Few nuisance terms, as an orthonormal basis."""

    def __init__(self, factors: list[Array], covariates: Array) -> None:
        self.basis = _span(
            np.column_stack([np.ones(len(covariates)), covariates, *map(indicators, factors)]), 1
        )
        self.rank = self.basis.shape[1]
        self.leverage = (self.basis**2).sum(axis=1)

    def remove(self, values: Array) -> Array:
        return np.asarray(values - _along(self.basis, values))


class _Absorbed:
    """Many levels. The largest factor goes by its means, and the rest by sparse normal equations."""

    def __init__(self, factors: list[Array], covariates: Array) -> None:
        from scipy import linalg, sparse

        self.codes, *others = sorted(factors, key=lambda codes: -codes.max())
        if (levels := sum(codes.max() for codes in others)) > _MOST_FURTHER_LEVELS:
            raise InputError(
                f"Beside the largest block, the others have {levels:,} levels; at most "
                f"{_MOST_FURTHER_LEVELS:,} can be adjusted for."
            )
        counts = np.bincount(self.codes)
        self.rest = sparse.hstack([sparse.csr_array(covariates), *map(_sparse_indicators, others)], "csr")
        shared = sparse.diags_array(counts**-0.5) @ (_sparse_indicators(self.codes).T @ self.rest)
        normal = (self.rest.T @ self.rest - shared.T @ shared).toarray(order="F")
        self.triangle, rank = normal, 0
        if normal.size:  # Pivoting leaves out the columns that the others imply.
            triangle, order, rank, _ = linalg.lapack.dpstrf(normal, tol=1e-8, overwrite_a=True)
            self.triangle, self.rest = (
                np.asfortranarray(triangle[:rank, :rank]),
                self.rest[:, order[:rank] - 1],
            )
        self.rank = len(counts) + rank
        self.leverage = 1 / counts[self.codes]

    def remove(self, values: Array) -> Array:
        """A few columns at a time, because each step makes a copy."""
        left, step = np.empty_like(values, float), max(_ABSORBED_CELLS // len(values), 8)
        for start in range(0, values.shape[1], step):
            left[:, start : start + step] = self._removed(values[:, start : start + step])
        return left

    def _removed(self, values: Array) -> Array:
        from scipy.linalg import cho_solve

        values = self._demean(values)
        if not self.triangle.size:
            return values
        effects = cho_solve((self.triangle, False), self.rest.T @ values, check_finite=False)
        values -= self._demean(self.rest @ effects)
        return values

    def _demean(self, values: Array) -> Array:
        means = group_means(values, self.codes)[self.codes]
        return np.asarray(np.subtract(values, means, out=means))


def _sparse_indicators(codes: Array) -> csr_array:
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))


@dataclass(frozen=True)
class Model:
    """Values have a row for each of the model's rows, and a column for each feature or vector."""

    columns: Array  # an indicator for each group but the reference, or one trait
    factors: list[Array]  # categories to adjust for, as codes
    covariates: Array  # numbers to adjust for, in columns

    @classmethod
    def of(cls, columns: Array, *factors: Array) -> Model:
        return cls(columns, list(factors), np.empty((len(columns), 0)))

    def __len__(self) -> int:
        return len(self.columns)

    def with_columns(self, columns: Array) -> Model:
        """It shares this model's adjustment, which can be large."""
        model = Model(columns, self.factors, self.covariates)
        vars(model)["_nuisance"] = self._nuisance
        return model

    @property
    def nbytes(self) -> int:
        """What its adjustment holds."""
        return sum(value.nbytes for value in vars(self._nuisance).values() if isinstance(value, np.ndarray))

    def rows(self, index: Array) -> Model:
        return Model(
            self.columns[index], [cross(codes[index]) for codes in self.factors], self.covariates[index]
        )

    @cached_property
    def _nuisance(self) -> _Dense | _Absorbed:
        centred = self.covariates - self.covariates.mean(axis=0)
        varying = np.ptp(self.covariates, axis=0) > 0
        few = sum(codes.max() for codes in self.factors) <= _MOST_DENSE_LEVELS
        return (_Dense if few else _Absorbed)(
            self.factors, centred[:, varying] / centred.std(axis=0)[varying]
        )

    def adjust(self, values: Array) -> Array:
        """What is left after the mean, the factors and the covariates."""
        return self._nuisance.remove(values)

    def residuals(self, values: Array) -> Array:
        """What is left after the columns too."""
        if isinstance(self._nuisance, _Dense):
            fitted = _along(np.hstack([self._nuisance.basis, self.basis]), values)
            return np.asarray(np.subtract(values, fitted, out=fitted))
        values = self.adjust(values)
        values -= _along(self.basis, values)
        return values

    @cached_property
    def basis(self) -> Array:
        """An orthonormal basis of the adjusted columns, each vector turned towards the first of them."""
        basis = _span(self.adjust(self.columns), float(np.abs(self.columns).max(initial=0)))
        return (
            np.asarray(basis * np.where(basis.T @ self.columns[:, :1] < 0, -1, 1).T) if basis.size else basis
        )

    @property
    def estimable(self) -> bool:
        return bool(self.basis.shape[1] == self.columns.shape[1])

    @property
    def residual_dof(self) -> int:
        return int(len(self) - self._nuisance.rank - self.basis.shape[1])

    @cached_property
    def leverage(self) -> Array:
        return np.asarray(self._nuisance.leverage + (self.basis**2).sum(axis=1))

    @cached_property
    def coefficients(self) -> Array:
        """Weights whose product with a feature gives its least-squares effects."""
        return np.asarray(self.basis @ np.linalg.pinv(self.basis.T @ self.columns).T)

    def explained(self, values: Array) -> Array:
        """The sum of squares between the groups, or along the trend."""
        return np.asarray(((self.basis.T @ values) ** 2).sum(axis=0))

    def shares(self, values: Array) -> Array:
        """The same as a share of the adjusted variance."""
        total = (self.adjust(values) ** 2).sum(axis=0)
        varies = total > 1e-20 * (values**2).sum(axis=0)
        return np.asarray(np.divide(self.explained(values), total, out=np.zeros(len(total)), where=varies))

    def f_test(self, shares: Array) -> Array:
        from scipy.special import betainc

        if self.residual_dof < 1 or not self.basis.size:
            return np.ones(len(shares))
        return np.asarray(betainc(self.residual_dof / 2, self.basis.shape[1] / 2, np.clip(1 - shares, 0, 1)))

    @cached_property
    def strata(self) -> Array:
        return cross(np.zeros(len(self), int), *self.factors)

    def labellings(self) -> float:
        """How many distinct ways there are to permute the labels within the strata."""
        cells = np.bincount(cross(self.strata, self.columns))
        ways = sum(map(math.lgamma, np.bincount(self.strata) + 1)) - sum(map(math.lgamma, cells + 1))
        return round(math.exp(min(ways, 40)))

    def permuted_bases(self, count: int, seed: int) -> Iterator[Array]:
        """`basis` for random permutations within the strata, as batches of rows x permutations x columns."""
        rng, home = np.random.default_rng(seed), np.argsort(self.strata, kind="stable")
        batch = max(_BATCH_CELLS // self.basis.size, 1)
        for done in range(0, count, batch):
            order = rng.permuted(np.tile(home, (min(batch, count - done), 1)), axis=1)
            if self.strata.any():
                order[:, home] = np.take_along_axis(order, np.argsort(self.strata[order], kind="stable"), 1)
            # Permuting within the strata keeps the basis clear of the factors, but not of the covariates.
            yield self._adjusted(self.basis[order.T]) if self.covariates.size else self.basis[order.T]

    def _adjusted(self, bases: Array) -> Array:
        columns = self.adjust(bases.reshape(len(self), -1)).reshape(bases.shape).transpose(1, 0, 2)
        values, vectors = np.linalg.eigh(columns.transpose(0, 2, 1) @ columns)
        sound = values > 1e-10
        whitening = vectors * (sound / np.sqrt(np.where(sound, values, 1)))[:, None, :]
        return np.asarray(columns @ whitening).transpose(1, 0, 2)
