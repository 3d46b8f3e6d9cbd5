"""The sample side of an SVD, from a Gram matrix or by block Krylov."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral

import numpy as np
from numpy.typing import DTypeLike

from daskfe.engine import GRAM_TILE_ROWS, Array, Budget, Labels, Matrix, Outline, Stage
from daskfe.engine.matrix import FEWEST_BAND_ROWS
from daskfe.engine.plan import is_resident
from daskfe.engine.products import filled_out
from daskfe.engine.schedule import one_blas_thread
from daskfe.errors import InputError, unknown
from daskfe.linalg.krylov import (
    FEWEST_BLOCKS,
    MOST_BLOCKS,
    TooSlow,
    Wanted,
    basis_bytes,
    block_size,
    first_block,
    krylov,
    warm_block,
)
from daskfe.linalg.recording import Recording, is_worth_widening, sparse_block, wide_block

SOLVERS = ("auto", "gram", "krylov")
DEFAULT_RANK = 10
GRAM_LIMIT = 2000
# Through a Gram matrix the error of a vector grows as eps (s1 / sk)^2.
GRAM_RANGE = 1e-3
_TOLERANCES = {np.float32: 4e-6, np.float64: 1e-9}
_ACCURACIES = {np.float32: 4e-5, np.float64: 3e-8}
_GRAM_WIDTHS = 40  # a Gram matrix this many Krylov blocks wide costs no more than their steps
_SHORT_SIDE = 4  # times more samples than features
_FEWEST_STEPS_WORTH_TRYING = 16
_QUICK_GRAM = 4e10  # operations
_EIGEN_ROWS = 5  # the eigenvectors of a Gram matrix take as long as this many features for each sample
_ITERATED_GRAM_WIDTHS, _GRAM_TOLERANCE = 50, 1e-13


def resolve_rank(rank: int | None, size: int, what: str) -> int:
    if rank is None:
        return min(DEFAULT_RANK, size)
    if isinstance(rank, bool) or not isinstance(rank, Integral) or not 1 <= rank <= size:
        raise InputError(f"The rank must be a whole number from 1 to {size} ({what}), not {rank!r}.")
    return int(rank)


def solvers(
    features: int, samples: int, rank: int, solver: str = "auto", limit: int = GRAM_LIMIT
) -> list[str]:
    """Those worth planning for, the faster first.

    Gram costs one pass and `samples` operations a value. Krylov costs 6 to 40 passes of 48 operations.
    """
    if solver not in SOLVERS:
        raise unknown("solver", solver, SOLVERS)
    if solver != "auto":
        return [solver]
    if samples <= 16 * block_size(rank):
        return ["gram"]
    return (
        ["gram", "krylov"]
        if samples <= max(_GRAM_WIDTHS * block_size(rank), min(limit, features))
        else ["krylov"]
    )


def steps_worth_trying(labels: Labels, rank: int) -> float:
    """The Krylov steps that cost what the Gram matrix does, where reading is free; 0 if they are too few."""
    steps = labels.samples / (4 * block_size(rank)) * (2 if labels.array.dtype == np.float32 else 1)
    slow_gram = (labels.features + _EIGEN_ROWS * labels.samples) * labels.samples**2 > _QUICK_GRAM
    return (
        steps
        if slow_gram and not labels.sparse and steps >= _FEWEST_STEPS_WORTH_TRYING and is_resident(labels)
        else 0
    )


def solver_outline(samples: int, rank: int, solver: str, labels: Labels | None = None) -> Outline:
    """What `Covariance.axes` takes after `prepare`. With `labels`, it allows for work on the short side."""
    if solver == "gram":
        return Outline((Stage("QR, if singular values span more than a factor of 1,000", 0, 1),))
    stage = Stage("block Krylov steps; more when the last components are noise", 4, 40)
    rows = labels and labels.sparse
    size, width = samples, sparse_block(rank) if rows else block_size(rank)
    by_samples = bool(rows and rows.by == "samples")
    if labels and (by_samples or samples > _SHORT_SIDE * labels.features):
        size = labels.features
    least, wish = basis_bytes(size, width, FEWEST_BLOCKS), basis_bytes(size, width)
    if size < samples and not by_samples:  # the features' Gram matrix, and then the sample vectors
        gram = 3 * 8 * (size**2 + FEWEST_BAND_ROWS * samples) if size <= _GRAM_WIDTHS * width else 0
        least = max(least, gram, 2 * 8 * samples * rank)
    partial = 8 * (size if by_samples else samples) * width
    return Outline((stage,), partial, held=2 * 8 * samples * rank, reserved=least, wish=wish, rereads=True)


@dataclass(frozen=True)
class Axes:
    """Singular values, largest first, and right singular vectors in columns."""

    s: Array
    v: Array
    u: Array | None = None  # the left vectors, where they came without another pass


@dataclass(frozen=True)
class Covariance:
    """X'X for a matrix X: a Gram matrix where there is one, and otherwise a pass for each product."""

    matrix: Matrix
    gram: Array | None = None
    recording: Recording | None = None  # the Krylov step that rode in the survey
    rows: Array | None = None  # a sample of the features, from which Krylov can start

    @classmethod
    def of(cls, matrix: Matrix, gram: bool) -> Covariance:
        return cls(matrix, matrix.gram() if gram else None)

    @property
    def solver(self) -> str:
        return "krylov" if self.gram is None else "gram"

    def weighted(self, weights: Array) -> Covariance:
        """The same after each sample is multiplied by its weight."""
        gram = None if self.gram is None else self.gram * weights * weights[:, None]
        return Covariance(self.matrix.scale_samples(factor=weights), gram)

    def trace(self) -> float:
        if self.gram is None and self.matrix.is_sparse:
            return float(self.matrix.feature_moments()[2].sum())
        return float(self.matrix.sum(_energy, title="Norm") if self.gram is None else self.gram.trace())

    def times(self, block: Array, dtype: DTypeLike = np.float64) -> Array:
        return self.matrix.gram_times(block, dtype) if self.gram is None else self.gram @ block

    def axes(self, rank: int, wanted: Wanted | None = None, patience: float = np.inf) -> Axes:
        """`wanted(s, v)` lists the components that must be exact. The default is all of them.

        Krylov raises `TooSlow` once it seems to need more than `patience` steps.
        """
        if self.gram is None:
            return self._iterated(rank, wanted, patience)
        axes = gram_axes(self.gram, rank)
        if axes.s[-1] >= GRAM_RANGE * axes.s[0]:
            return axes
        if wanted and all(axes.s[index] >= GRAM_RANGE * axes.s[0] for index in wanted(axes.s, axes.v)):
            return axes
        triangle = self.matrix.sum(_triangle, combine=_triangle, title="Tall-skinny QR", rows=GRAM_TILE_ROWS)
        _, s, vt = np.linalg.svd(triangle, full_matrices=False)
        return Axes(s[:rank], vt[:rank].T)

    @cached_property
    def _outer_gram(self) -> Array:
        return self.matrix.outer_gram()

    def _iterated(self, rank: int, wanted: Wanted | None, patience: float) -> Axes:
        """On the short side where that is cheaper, and with a wide block where reading is the cost."""
        matrix, budget = self.matrix, self.matrix.budget
        size, width = matrix.samples, sparse_block(rank) if matrix.is_sparse else block_size(rank)
        cramped = not budget.fits(
            basis_bytes(size, width, FEWEST_BLOCKS) + _pass_bytes(size, width) + budget.workspace
        )
        if matrix.compiles and basis_bytes(size, filled_out(width)) <= budget.room():
            width = filled_out(width)
        short = size > _SHORT_SIDE * matrix.features and (cramped or (matrix.is_resident and not wanted))
        few = size > _SHORT_SIDE * matrix.features and matrix.features <= _GRAM_WIDTHS * block_size(rank)
        if few and (cramped or matrix.is_resident) and not matrix.is_sparse:
            found = gram_axes(self._outer_gram, rank)
            if found.s[-1] >= GRAM_RANGE * found.s[0]:
                return _from_features(matrix, found)
        if matrix.by_samples or short:
            start = first_block(matrix.features, width)
            found = iterated_axes(
                matrix.outer_times, matrix.features, rank, budget, matrix.dtype, start=start
            )
            return _from_features(matrix, found)
        recording, wide = self.recording, wide_block(rank, matrix.dtype)
        slow = not (matrix.is_resident or matrix.is_sparse) and is_worth_widening(size, rank, matrix.dtype)
        if slow and not recording and Recording.fits(matrix, wide):
            recording = Recording(size, wide)
        if recording is None:
            start = first_block(size, width) if self.rows is None else warm_block(self.rows, width)
            return iterated_axes(self.times, size, rank, budget, matrix.dtype, wanted, patience, start)
        with recording.on(matrix) as times:
            axes = iterated_axes(
                times, size, rank, budget, matrix.dtype, wanted, patience, first_block(size, wide)
            )
            projected = recording.product(axes.v) if axes.s[-1] > 10 * GRAM_RANGE * axes.s[0] else None
        return Axes(
            axes.s, axes.v, None if projected is None else projected / np.linalg.norm(projected, axis=0)
        )


def _pass_bytes(size: int, width: int) -> int:
    """The partial results of a step on one thread, which outgrow the plan's when a search widens."""
    return 8 * 8 * size * width


def precision_for(matrix: Matrix, s: Array) -> type[np.floating]:
    """Of a product with the singular vectors: single, if the data is and no value drowns in the largest."""
    return np.float32 if matrix.dtype == np.float32 and s[-1] > 10 * GRAM_RANGE * s[0] else np.float64


def normalised(product: Array, s: Array, vectors: Array) -> tuple[Array, Array, Array]:
    """From the product of a matrix with its singular `vectors`: those of the other side, `s`, and these."""
    if s[-1] > GRAM_RANGE * s[0]:
        product /= s
        return product, s, vectors
    # Dividing by a tiny singular value would magnify rounding, and leave the vectors far from orthonormal.
    other, s, turn = np.linalg.svd(product, full_matrices=False)
    return other, s, vectors @ turn.T


def _from_features(matrix: Matrix, found: Axes) -> Axes:
    """`found` are the axes of X'."""
    with matrix.budget.reserve(2 * 8 * matrix.samples * len(found.s), "the sample vectors"):
        v, s, u = normalised(matrix.rmatmul(found.v, precision_for(matrix, found.s)), found.s, found.v)
    return Axes(s, v, u)


def _energy(tile: Array) -> float:
    return float(np.einsum("ij,ij->", tile, tile))


def _triangle(*stack: Array) -> Array:
    return np.asarray(np.linalg.qr(np.vstack(stack), mode="r"))


def gram_axes(gram: Array, rank: int) -> Axes:
    size, width = len(gram), block_size(rank)
    if size >= _ITERATED_GRAM_WIDTHS * max(width, block_size(DEFAULT_RANK)):
        with suppress(TooSlow):
            values, vectors, _ = krylov(
                gram.__matmul__,
                first_block(size, width),
                rank,
                tolerance=_GRAM_TOLERANCE,
                noise=float(np.finfo(float).eps),
                patience=size / (3 * width),
            )
            return Axes(np.sqrt(values[:rank]), np.ascontiguousarray(vectors[:, :rank]))
    if size < 150 or 4 * rank > size:
        with one_blas_thread() if size < 150 else nullcontext():
            values, vectors = np.linalg.eigh(gram)
    else:
        from scipy.linalg import eigh

        values, vectors = eigh(gram, subset_by_index=(size - rank, size - 1), check_finite=False)
    return Axes(np.sqrt(np.maximum(values[::-1][:rank], 0)), np.ascontiguousarray(vectors[:, ::-1][:, :rank]))


def iterated_axes(
    times: Callable[[Array, DTypeLike], Array],
    size: int,
    rank: int,
    budget: Budget,
    dtype: DTypeLike = np.float64,
    wanted: Wanted | None = None,
    patience: float = np.inf,
    start: Array | None = None,
) -> Axes:
    """Krylov in the data's own precision. Components that drown in the rounding of larger ones are found
    again in float64, with the larger ones locked out."""
    precision: type[np.floating] = np.float32 if np.dtype(dtype) == np.float32 else np.float64
    tolerance, accuracy = _TOLERANCES[precision], 0 if wanted else _ACCURACIES[precision]
    squares, found = np.empty(0), np.empty((size, 0))
    start = first_block(size, block_size(rank)) if start is None else start

    def still_wanted(values: Array, vectors: Array) -> list[int]:
        assert wanted
        listed = wanted(np.sqrt(np.append(squares, values)), np.hstack([found, vectors]))
        return [index - len(squares) for index in listed if index >= len(squares)]

    width = start.shape[1]
    roomy = (
        n
        for n in range(MOST_BLOCKS, FEWEST_BLOCKS, -1)
        if basis_bytes(size, width, n) + _pass_bytes(size, width) <= budget.room()
    )
    blocks = next(roomy, FEWEST_BLOCKS)
    while len(squares) < rank:
        with budget.reserve(basis_bytes(size, width, blocks), f"the search for {rank} components"):
            values, vectors, sound = krylov(
                partial(times, dtype=precision),  # type: ignore[call-arg]
                start,
                rank - len(squares),
                tolerance=tolerance,
                noise=float(np.finfo(precision).eps),
                largest=squares.max(initial=0),
                locked=found,
                wanted=wanted and still_wanted,
                patience=patience,
                blocks=blocks,
                accuracy=accuracy,
            )
        sound = max(sound, 1)
        squares, found = np.append(squares, values[:sound]), np.hstack([found, vectors[:, :sound]])
        start, precision = vectors[:, sound:], np.float64
    return Axes(np.sqrt(squares), found)
