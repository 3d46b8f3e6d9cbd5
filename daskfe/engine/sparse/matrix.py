"""The matrix of a sparse source. Its products and moments touch only the entries."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from daskfe.engine.arrays import Array
from daskfe.engine.blocks import Block, Source, load
from daskfe.engine.matrix import Log, Matrix
from daskfe.engine.moments import SampleMoments, spread_of
from daskfe.engine.operations import Operation
from daskfe.engine.passes import Pass
from daskfe.engine.plan import Plan
from daskfe.engine.reduction import Reduction, stacked
from daskfe.engine.schedule import run_tasks, stop_if_abandoned
from daskfe.engine.scratch import Scratch
from daskfe.engine.sparse import kernels
from daskfe.engine.sparse.blocks import ByFeature, stored_blocks
from daskfe.engine.sparse.compressed import Compressed
from daskfe.engine.sparse.implicit import Implicit, Side, widened
from daskfe.engine.sparse.kernels import Products
from daskfe.engine.sparse.rows import Rows

WORTH_COMPILING = 5_000_000  # entries
_FEWEST_COMPILED_COLUMNS = 3
_CANCELLED = 1e-12


@dataclass(frozen=True)
class SparseMatrix(Matrix):
    """Below, M is the prepared matrix as it is stored: X, or X' when the blocks are of samples."""

    _stored: list[Block] = field(default_factory=list)
    _by_samples: bool = True
    _compile: bool = False

    @classmethod
    def of_rows(cls, rows: Rows, plan: Plan) -> SparseMatrix:
        scratch, log, by_samples = Scratch(), Log.after(plan), rows.by == "samples"
        stored, large = stored_blocks(rows, plan, scratch), rows.entries > WORTH_COMPILING
        count = partial(log.count, Fraction(1), plan.copies)
        blocks = ByFeature(stored, rows, plan, count) if by_samples else stored
        dtype = np.dtype(np.float32) if large and rows.dtype.kind != "f" else rows.dtype
        kept = np.ones(rows.shape[0], bool)
        return cls(
            rows.shape[1],
            dtype,
            blocks,
            plan,
            (),
            kept,
            log,
            scratch,
            stored,
            by_samples,
            plan.numba and large,
        )

    @cached_property
    def _form(self) -> Implicit | None:
        return Implicit.of(self._operations, self.kept, self.samples)

    @property
    def is_sparse(self) -> bool:
        return self._form is not None

    @property
    def by_samples(self) -> bool:
        return self._by_samples and self.is_sparse

    @property
    def _is_copy(self) -> bool:
        return self._plan.copies or self._by_samples

    def matmul(self, weights: Array, dtype: DTypeLike = np.float64) -> Array:
        if not self.is_sparse:
            return super().matmul(weights, dtype)
        return (self._backward if self._by_samples else self._forward)(weights, dtype)[self.kept]

    def rmatmul(self, weights: Array, dtype: DTypeLike = np.float64) -> Array:
        if not self.is_sparse:
            return super().rmatmul(weights, dtype)
        return (self._forward if self._by_samples else self._backward)(widened(weights, self.kept), dtype)

    def gram_times(self, block: Array, dtype: DTypeLike = np.float64) -> Array:
        if not self.is_sparse:
            return super().gram_times(block, dtype)
        if self._by_samples:
            return self.rmatmul(self.matmul(block, dtype), dtype)
        return self._there_and_back(block, dtype)

    def outer_times(self, block: Array, dtype: DTypeLike = np.float64) -> Array:
        if not self.by_samples:
            return super().outer_times(block, dtype)
        return self._there_and_back(widened(block, self.kept), dtype)[self.kept]

    def sample_moments(self, gram: bool = False) -> SampleMoments:
        if gram or not self.is_sparse:
            return super().sample_moments(gram)
        sums, squares = self._sums_and_squares(of_rows=self._by_samples)
        return SampleMoments(self.features, sums / self.features, _scatter(sums, squares, self.features))

    def feature_moments(self, present: Array | None = None) -> tuple[Array, Array, Array]:
        if not self.is_sparse or not (present is None or present.all()):
            return super().feature_moments(present)
        sums, squares = (each[self.kept] for each in self._sums_and_squares(of_rows=not self._by_samples))
        mean = sums / self.samples
        return mean, spread_of(mean, _scatter(sums, squares, self.samples), self.samples), squares

    def take(self, features: Array, dtype: DTypeLike = np.float64) -> Array:
        if not self._by_samples or len(features) == 0:
            return super().take(features, dtype)
        wanted, order = np.unique(np.flatnonzero(self.kept)[features], return_inverse=True)
        (values,) = self.scan(stacked(partial(_columns, wanted)), title="Reading features")
        return self.transformed(wanted, np.ascontiguousarray(values.T)).astype(dtype, copy=False)[order]

    def sum_samples(self, groups: Array, count: int) -> Array:
        if not self._by_samples or self.is_transformed:
            return super().sum_samples(groups, count)
        self._log.count(Fraction(1), self._plan.copies)
        # Each task adds into one array, which may be large, so there are no more tasks than threads.
        shares = np.array_split(np.arange(len(self._stored)), min(self.threads, len(self._stored)))
        parts = [self._stored[share[0] : share[-1] + 1] for share in shares]
        each = [(groups[part[0].start : part[-1].stop], *(block.source for block in part)) for part in parts]
        shared = (count, len(self.kept), self._compile)
        combine = operator.iadd if self._plan.processes == 1 else operator.add  # a cluster may repeat a task
        sums: Array = run_tasks(
            _group_sums, shared, each, combine=combine, plan=self._plan, title="Adding up cells"
        )
        return sums.T if self.kept.all() else sums.T[self.kept]

    def scan(self, *reductions: Reduction[Any], title: str, first: Operation | None = None) -> list[Any]:
        """One pass whose kernels get the stored blocks, and per-row arrays in place of per-feature ones."""
        self._log.count(Fraction(1), self._plan.copies)
        work = Pass([first] if first else [], reductions)
        return self._run(work, [(block, None) for block in self._stored], title)

    def entry_sums(self, summary: Callable[[Array], Any]) -> tuple[Array, Array, Any]:
        """The entries' sums by feature and by sample, and the sum of each block's `summary(values)`."""
        by_row, by_column, found = self.scan(
            stacked(partial(_sums, 1)), Reduction(partial(_sums, 0)), Reduction(partial(_of_values, summary)),
            title="Survey", first=Operation(_as_scipy),
        )  # fmt: skip
        return (by_column, by_row, found) if self._by_samples else (by_row, by_column, found)

    @property
    def _sides(self) -> tuple[Side, Side]:
        """Of M's rows, and of its columns."""
        assert self._form
        sides = self._form.features, self._form.samples
        return sides[::-1] if self._by_samples else sides

    def _on_logs(self, dtype: DTypeLike, title: str, *reductions: Reduction[Any]) -> list[Any]:
        assert self._form
        if (factors := self._form.log_factors) is None:
            first = Operation(partial(kernels.converted, dtype))
        elif self._by_samples:
            first = Operation(partial(kernels.log_by_row, dtype, self._compile), (factors,))
        else:
            first = Operation(partial(kernels.log_by_column, dtype, factors))
        return self.scan(*reductions, title=title, first=first)

    def _products(self, operand: Array, dtype: DTypeLike) -> Products:
        columns = operand.shape[1]
        return Products(columns, dtype, self._compile and columns >= _FEWEST_COMPILED_COLUMNS)

    def _forward_kernel(self, operand: Array, products: Products) -> Callable[..., Array]:
        columns = self._sides[1]
        return partial(
            _forward, products, products.packed(operand * columns.scale[:, None]), columns.terms.T @ operand
        )

    def _forward(self, operand: Array, dtype: DTypeLike) -> Array:
        """M @ operand."""
        rows, kernel = self._sides[0], self._forward_kernel(operand, self._products(operand, dtype))
        return np.asarray(self._on_logs(dtype, "Projection", stacked(kernel, rows.scale, rows.terms))[0])

    def _backward(self, operand: Array, dtype: DTypeLike) -> Array:
        """M' @ operand."""
        products = self._products(operand, dtype)
        return self._summed(partial(_backward, products), products, "Projection", operand)

    def _there_and_back(self, operand: Array, dtype: DTypeLike) -> Array:
        """M'M @ operand."""
        products = self._products(operand, dtype)
        kernel = partial(_there_and_back, self._forward_kernel(operand, products), products)
        return self._summed(kernel, products, "Krylov step")

    def _summed(self, kernel: Callable[..., Any], products: Products, title: str, *per_row: Array) -> Array:
        rows, columns = self._sides
        size = 8 * len(columns.scale) * products.columns
        reduction: Reduction[Any] = Reduction(kernel, (rows.scale, rows.terms, *per_row), size=size)
        ((product, along_terms),) = self._on_logs(products.dtype, title, reduction)
        return np.asarray(products.unpacked(product) * columns.scale[:, None] + columns.terms @ along_terms)

    def _sums_and_squares(self, of_rows: bool) -> tuple[Array, Array]:
        """Of each row of M, or of each column."""
        own, other = self._sides if of_rows else self._sides[::-1]
        weights = np.column_stack([other.scale**2, other.scale, other.terms * other.scale[:, None]])
        reduction = (
            stacked(partial(_row_moments, weights)) if of_rows else Reduction(_column_moments, (weights,))
        )
        (found,) = self._on_logs(np.float64, "Means and spreads", reduction)
        sums = own.scale * found[:, 1] + own.terms @ other.terms.sum(axis=0)
        crossed = 2 * own.scale[:, None] * found[:, 2:] + own.terms @ (other.terms.T @ other.terms)
        return sums, np.maximum(own.scale**2 * found[:, 0] + np.vecdot(crossed, own.terms), 0)


def _scatter(sums: Array, squares: Array, count: int) -> Array:
    scatter = squares - sums**2 / count
    return np.where(scatter > _CANCELLED * squares, scatter, 0)


def _forward(
    products: Products, packed: Array, dense: Array, block: Compressed, scale: Array, terms: Array
) -> Array:
    return np.asarray(products.forward(block, packed) * scale[:, None] + terms @ dense)


def _backward(
    products: Products, block: Compressed, scale: Array, terms: Array, operand: Array
) -> tuple[Array, Array]:
    return products.backward(block, operand * scale[:, None]).astype(float, copy=False), terms.T @ operand


def _there_and_back(
    forward: Callable[..., Array], products: Products, block: Compressed, scale: Array, terms: Array
) -> tuple[Array, Array]:
    return _backward(products, block, scale, terms, forward(block, scale, terms))


def _moments(rows: Any, weights: Array) -> Array:
    squared = type(rows)((rows.data**2, rows.indices, rows.indptr), rows.shape)
    return np.column_stack([squared @ weights[:, 0], *(rows @ column for column in weights.T[1:])])


def _row_moments(weights: Array, block: Compressed) -> Array:
    return _moments(block.scipy(), weights)


def _column_moments(block: Compressed, weights: Array) -> Array:
    return _moments(block.scipy().T, weights)


def _as_scipy(block: Compressed) -> Any:
    return kernels.converted(np.float64, block).scipy()


def _sums(axis: int, rows: Any) -> Array:
    return np.asarray((rows if axis else rows.T) @ np.ones(rows.shape[axis]))


def _of_values(summary: Callable[[Array], Any], rows: Any) -> Any:
    return summary(rows.data)


def _columns(wanted: Array, block: Compressed) -> Array:
    return np.asarray(block.scipy()[:, wanted].toarray())


def _group_sums(shared: tuple[int, int, bool], groups: Array, *sources: Source) -> Array:
    count, features, compile = shared
    return kernels.group_sums(map(_loaded, sources), groups, (count, features), compile)


def _loaded(source: Source) -> Any:
    stop_if_abandoned()
    return load(source)
