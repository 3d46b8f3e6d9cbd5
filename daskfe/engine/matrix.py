"""A features x samples matrix that is only ever seen a tile at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from daskfe.engine import products
from daskfe.engine.arrays import MB, Array
from daskfe.engine.blocks import Block, cut, held, spans
from daskfe.engine.budget import Budget
from daskfe.engine.labels import Labels
from daskfe.engine.moments import SampleMoments, feature_moments
from daskfe.engine.operations import Logarithm, Operation, SampleScaling, scale_features
from daskfe.engine.passes import Pass
from daskfe.engine.plan import TILE_COPIES, Plan
from daskfe.engine.reduction import Reduction, add, stacked, stacked_and_summed
from daskfe.engine.scratch import Scratch

GRAM_TILE_ROWS = 4096
# A tile of this size stays in the cache between the operations and the kernel.
_CACHED_TILE = 4 * MB
_FEWEST_ROWS = 128
_PRODUCT_ROWS = 256
_HELD_TILE = _LARGE_PARTIAL = 8 * MB
_LARGEST_BAND, FEWEST_BAND_ROWS = 400 * MB, 16
_WORTH_SHARING = 32 * MB  # a pass over less is over before the workers have started


class PassOptions(TypedDict, total=False):
    title: str  # what the progress bar says
    dtype: DTypeLike  # of the tiles; float64 by default
    rows: int | None  # in a tile, if the budget allows. The default suits kernels bound by memory traffic
    copies: int  # of a tile that the kernels make, if that is more than usual


@dataclass
class Log:
    """What has been read so far, through any view of one array."""

    sweeps: int = 0
    passes: Fraction = Fraction()
    reads: Fraction = Fraction()

    @classmethod
    def after(cls, plan: Plan) -> Log:
        return cls(1, Fraction(1), Fraction(1)) if plan.copies else cls()

    def count(self, share: Fraction, of_copy: bool) -> None:
        self.passes += share
        self.reads += 0 if of_copy else share


@dataclass(frozen=True)
class Matrix:
    """A view of an array: the features that are kept, and the operations that transform them.

    Prefer the products, the moments and `take`, which suit any storage. `reduce`, `sum`, `map` and `sweep`
    give a kernel dense tiles of whole features.
    """

    samples: int
    dtype: np.dtype[Any]  # the precision that iterations may work in
    _blocks: Sequence[Block]
    _plan: Plan = field(default_factory=Plan)
    _operations: tuple[Operation, ...] = ()
    _kept: Array | None = None
    _log: Log = field(default_factory=Log)
    _scratch: Scratch | None = None

    @classmethod
    def of(cls, labels: Labels, plan: Plan) -> Matrix:
        if rows := labels.sparse:
            from daskfe.engine.sparse.matrix import SparseMatrix

            return SparseMatrix.of_rows(rows, plan)
        blocks, scratch = cut(labels, plan)
        return cls(labels.samples, labels.array.dtype, blocks, plan, _log=Log.after(plan), _scratch=scratch)

    @classmethod
    def in_memory(cls, values: Array) -> Matrix:
        """A view whose passes run in the calling thread, for data that a task or the caller has gathered."""
        return cls(values.shape[1], values.dtype, [Block(0, len(values), values)])

    @property
    def features(self) -> int:
        return self._blocks[-1].stop if self._kept is None else int(np.count_nonzero(self._kept))

    @property
    def kept(self) -> Array:
        """For each feature of the array: whether it is in this view."""
        return np.ones(self._blocks[-1].stop, bool) if self._kept is None else self._kept

    @property
    def passes(self) -> int:
        """How often the data has been read. Reads of some blocks add up, and the sum is rounded up."""
        return math.ceil(self._log.passes)

    @property
    def reads(self) -> int:
        """How many of the passes went to the source, rather than to a copy in memory or in scratch."""
        return math.ceil(self._log.reads)

    @property
    def budget(self) -> Budget:
        return self._plan.budget

    @property
    def threads(self) -> int:
        return max(self._plan.threads, 1)

    @property
    def is_transformed(self) -> bool:
        return bool(self._operations)

    @property
    def is_resident(self) -> bool:
        """Whether another pass costs no more than reading memory."""
        return self._plan.resident

    @property
    def is_sparse(self) -> bool:
        """Whether the products and moments touch only the stored entries."""
        return False

    @property
    def by_samples(self) -> bool:
        """Whether `outer_times`, rather than `gram_times`, takes a single pass."""
        return False

    @property
    def compiles(self) -> bool:
        """Whether the work repays loading numba, and the plan has room for it."""
        large = self.features * self.samples > products.WORTH_COMPILING
        return self._plan.numba and large and self.samples >= products.FEWEST_COMPILED_SAMPLES

    @property
    def _is_copy(self) -> bool:
        return self._plan.copies

    # Views. None of them reads anything.

    def keep(self, mask: Array) -> Matrix:
        """Only the features where `mask`, which has one entry for each feature of this view, is true."""
        if mask.all():
            return self
        kept = self.kept.copy()
        kept[kept] = mask
        narrowed = [
            replace(op, per_feature=tuple(a[mask] for a in op.per_feature)) for op in self._operations
        ]
        return replace(self, _kept=kept, _operations=tuple(narrowed))

    def then(self, function: Callable[..., Array], *per_feature: Array) -> Matrix:
        """Each tile becomes `function(tile, *rows)`. It must be picklable, and must not write to its tile."""
        return replace(self, _operations=(*self._operations, Operation(function, per_feature)))

    def log1p(self, factor: ArrayLike = 1, *, shift: ArrayLike = 0, base: float = 2) -> Matrix:
        """log(1 + factor x) + shift. Both are one number, or one for each sample."""
        return self.then(Logarithm(np.asarray(factor, float), np.asarray(shift, float), base))

    def scale_samples(self, centre: ArrayLike = 0, factor: ArrayLike = 1) -> Matrix:
        """(x - centre) factor. Both are one number, or one for each sample."""
        return self.then(SampleScaling(np.asarray(centre, float), np.asarray(factor, float)))

    def scale_features(self, centre: ArrayLike = 0, factor: ArrayLike = 1) -> Matrix:
        """(x - centre) factor. Both are one number, or one for each feature of this view."""
        return self.then(scale_features, *(np.broadcast_to(each, self.features) for each in (centre, factor)))

    def in_double(self) -> Matrix:
        return replace(self, dtype=np.dtype(np.float64))

    def transformed(self, features: Array, values: Array) -> Array:
        """What this view makes of `values`, which are the array's own rows at the sorted `features`."""
        chosen = np.zeros(len(self.kept), bool)
        chosen[features] = True
        tile = values[self.kept[features]].astype(float, copy=False)
        for operation in self.keep(chosen[self.kept])._operations:
            tile = operation.function(tile, *operation.per_feature)
        return tile

    # Passes.

    def matmul(self, weights: Array, dtype: DTypeLike = np.float64) -> Array:
        """X @ weights, computed in `dtype`."""
        thin = products.Thin.of(weights, dtype, self._compiles(weights))
        kernel, rows = thin.forward, self._product_rows(dtype) if thin.compile else None
        return np.ascontiguousarray(self.map(kernel, title="Projection", dtype=dtype, rows=rows), np.float64)

    def rmatmul(self, weights: Array, dtype: DTypeLike = np.float64) -> Array:
        """X' @ weights. Features without a weight are not read."""
        used = np.asarray(weights.any(axis=1))
        if not used.any():
            return np.zeros((self.samples, weights.shape[1]))
        view, weights = (self.keep(used), weights[used]) if 2 * used.sum() < len(used) else (self, weights)
        size = 8 * self.samples * weights.shape[1]
        if (
            weights.shape[1] > 1
            and size > _LARGE_PARTIAL
            and not self.budget.fits(self._plan.workspace(size))
        ):
            return np.hstack([view.rmatmul(half, dtype) for half in np.array_split(weights, 2, axis=1)])
        kernel = partial(products.weighted_sum, compile := view._compiles(weights))
        reduction: Reduction[Array] = Reduction(kernel, (weights.astype(dtype),), size=size, accumulates=True)
        rows = self._product_rows(dtype) if compile else None
        (total,) = view.reduce(reduction, title="Sample scores", dtype=dtype, rows=rows)
        return np.asarray(total.T, np.float64)

    def gram_times(self, block: Array, dtype: DTypeLike = np.float64) -> Array:
        """X'X @ block, computed in `dtype`."""
        thin = products.Thin.of(block, dtype, self._compiles(block))
        reduction: Reduction[Array] = Reduction(thin.there_and_back, size=block.nbytes, accumulates=True)
        rows = self._product_rows(dtype) if thin.compile else _PRODUCT_ROWS
        (total,) = self.reduce(reduction, title="Krylov step", dtype=dtype, rows=rows)
        return np.asarray(total.T, np.float64)

    def outer_times(self, block: Array, dtype: DTypeLike = np.float64) -> Array:
        """X X' @ block."""
        return self.matmul(self.rmatmul(block, dtype), dtype)

    def sum_samples(self, groups: Array, count: int) -> Array:
        """Features x groups. `groups` has each sample's, from 0, or -1 to leave it out."""
        from scipy.sparse import csr_array

        used = np.flatnonzero(groups >= 0)
        members = csr_array((np.ones(len(used)), (groups[used], used)), (count, self.samples))
        return self.map(partial(products.group_sums, members), title="Adding up samples")

    def gram(self) -> Array:
        """X'X."""
        reduction: Reduction[Array] = Reduction(products.gram, size=8 * self.samples**2)
        return np.asarray(self.reduce(reduction, title="Gram matrix", rows=GRAM_TILE_ROWS)[0])

    def outer_gram(self) -> Array:
        """X X', for few features. It takes a pass for each band of them that there is room to hold."""
        row, outer = 8 * self.samples, np.empty((self.features, self.features))
        height = max(min(self.budget.room() - 3 * outer.nbytes, _LARGEST_BAND) // (3 * row), FEWEST_BAND_ROWS)
        with self.budget.reserve(3 * row * min(height, self.features) + 3 * outer.nbytes, "a Gram matrix"):
            for start, stop in spans(0, self.features, height):
                rest = self.keep(np.arange(self.features) >= start)
                kernel = partial(products.with_rows, self.take(np.arange(start, stop)))
                outer[start:, start:stop] = rest.map(kernel, title="Gram matrix", rows=GRAM_TILE_ROWS)
                outer[start:stop, start:] = outer[start:, start:stop].T
        return outer

    def sample_moments(self, gram: bool = False) -> SampleMoments:
        title, rows = ("Gram matrix", GRAM_TILE_ROWS) if gram else ("Sample means and spreads", None)
        return self.sum(partial(SampleMoments.of, gram=gram), title=title, rows=rows)

    def feature_moments(self, present: Array | None = None) -> tuple[Array, Array, Array]:
        """The mean and standard deviation (0 if constant) over `present` samples, and the sum of squares."""
        kernel = partial(feature_moments, None if present is None or present.all() else present)
        mean, spread, squares = self.map(kernel, title="Means and spreads").T
        return mean, spread, squares

    def take(self, features: Array, dtype: DTypeLike = np.float64) -> Array:
        """Some features, in memory. Only their blocks are read."""
        unique, order = np.unique(features, return_inverse=True)
        if len(unique) == 0:
            return np.empty((0, self.samples), dtype)
        mask = np.zeros(self.features, bool)
        mask[unique] = True
        view = self.keep(mask)
        if not self._is_copy and isinstance(self._blocks[0].source, np.ndarray):
            self._log.count(Fraction(len(unique), len(self.kept)), False)  # rows are read, and not blocks
            view = replace(view, _log=Log())
        rows = view.map(np.array, title="Reading features", dtype=dtype)
        return rows if np.array_equal(unique, features) else rows[order]

    def held(self, dtype: DTypeLike = np.float64) -> Matrix:
        """This view, computed once and kept in memory for many passes, which are not counted as reads."""
        if self.features * self.samples * 8 < _WORTH_SHARING:
            return Matrix.in_memory(self.take(np.arange(self.features), dtype))
        plan, copies = (
            replace(self._plan, regroup=False, hold=False, resident=True),
            stacked(np.ascontiguousarray),
        )
        rows = max(_HELD_TILE // (np.dtype(dtype).itemsize * self.samples), 1)
        (tiles,) = self.reduce(replace(copies, finish=None), title="Reading features", dtype=dtype, rows=rows)
        edges = pairwise(accumulate(map(len, tiles), initial=0))
        blocks = [Block(*span, tile) for span, tile in zip(edges, held(tiles, plan), strict=True)]
        return Matrix(self.samples, np.dtype(dtype), blocks, plan)

    def held_if_room(self) -> Matrix:
        """For many passes over transformed values, which would otherwise be computed in each."""
        dtype = np.dtype(np.float32 if self.dtype == np.float32 else np.float64)
        size = self.features * self.samples * dtype.itemsize
        if (
            not self.is_transformed
            or self.is_sparse
            or self._plan.processes > 1
            or 2 * size > self.budget.room()
        ):
            return self
        self.budget.claim(size, "the prepared values")
        return self.held(dtype)

    def sum[T](
        self,
        kernel: Callable[..., T],
        *per_feature: Array,
        combine: Callable[[T, T], T] = add,
        **options: Unpack[PassOptions],
    ) -> T:
        """One pass that combines the partial results of `kernel(tile, *rows)`."""
        total: T = self.reduce(Reduction(kernel, per_feature, combine), **options)[0]
        return total

    def map(self, kernel: Callable[..., Array], *per_feature: Array, **options: Unpack[PassOptions]) -> Array:
        """One pass that stacks the kernel's results, which have a row for each feature."""
        return np.asarray(self.reduce(stacked(kernel, *per_feature), **options)[0])

    def sweep[T](
        self,
        kernel: Callable[..., tuple[Array, T]],
        *per_feature: Array,
        combine: Callable[[T, T], T] = add,
        **options: Unpack[PassOptions],
    ) -> tuple[Array, T]:
        """One pass that does both: the kernel returns its rows and its partial result."""
        rows, total = self.reduce(stacked_and_summed(kernel, *per_feature, combine=combine), **options)[0]
        return rows, total

    def reduce(self, *reductions: Reduction[Any], **options: Unpack[PassOptions]) -> list[Any]:
        """The results of several reductions, from one pass."""
        dtype = np.dtype(options.get("dtype", np.float64))
        row = dtype.itemsize * self.samples
        rows = options.get("rows") or max(_CACHED_TILE // row, _FEWEST_ROWS)
        self.count_passes(1)
        room = self._plan.tile * TILE_COPIES // options.get("copies", TILE_COPIES)
        work = Pass(self._operations, reductions, dtype, min(rows, max(room // row, 1)))
        return self._run(work, self._wanted_blocks(), options.get("title", "Reading"))

    def _run(self, work: Pass, blocks: list[tuple[Block, Array | None]], title: str) -> list[Any]:
        size = sum(each.size for each in work.reductions)
        plan = self._plan.narrowed(size)
        if work.rows:
            work = replace(
                work, rows=max(min(work.rows, plan.tile // (work.dtype.itemsize * self.samples)), 1)
            )
        self._log.sweeps += 1
        with self.budget.running(plan.workspace(size)):
            return work.run(blocks, plan, f"Pass {self._log.sweeps}: {title}")

    def count_passes(self, passes: int) -> None:
        """Record the passes that tasks make over their own copies of this view."""
        rows = sum(len(block) for block, _ in self._wanted_blocks())
        self._log.count(Fraction(passes * rows, len(self.kept)), self._is_copy)

    def _wanted_blocks(self) -> list[tuple[Block, Array | None]]:
        """Those with a kept feature, each with its mask unless all are kept."""
        if self._kept is None:
            return [(block, None) for block in self._blocks]
        masks = [(block, self._kept[block.start : block.stop]) for block in self._blocks]
        return [(block, None if mask.all() else mask) for block, mask in masks if mask.any()]

    def _compiles(self, columns: Array) -> bool:
        return self.compiles and 2 < columns.shape[1] <= products.MOST_COMPILED_COLUMNS

    def _product_rows(self, dtype: DTypeLike) -> int:
        """The compiled kernel reads a tile once, so only operations and conversions need it in the cache."""
        return _PRODUCT_ROWS if self._operations or self.dtype != dtype else GRAM_TILE_ROWS
