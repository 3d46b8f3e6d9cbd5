"""The sample-side factors and the core of a higher-order SVD."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from daskfe.engine import Array, Matrix, Outline, Stage
from daskfe.engine.products import fibre_gram
from daskfe.engine.schedule import one_blas_thread
from daskfe.linalg.axes import GRAM_LIMIT, GRAM_RANGE, Axes, Covariance, gram_axes, iterated_axes
from daskfe.linalg.signs import leading_signs

_MOST_SHARED = 100
_TILE_VALUES = 2**19


def mode_outline(shape: Sequence[int], solver: str) -> Outline:
    if solver == "gram" or len(shape) == 1:
        return Outline()
    large = sum(size > GRAM_LIMIT for size in shape)
    stage = Stage("a factor for each sample dimension", 1 + 4 * large, 1 + 40 * large)
    return Outline((stage,), partial=8 * sum(size**2 for size in shape if size <= GRAM_LIMIT))


def mode_factors(covariance: Covariance, shape: Sequence[int], ranks: Sequence[int]) -> list[Axes]:
    """For each sample dimension, the leading singular values and vectors of the unfolding along it."""
    matrix = covariance.matrix
    if covariance.gram is not None:
        grams = {mode: _partial_trace(covariance.gram, shape, mode) for mode in range(len(shape))}
    else:
        small = [mode for mode, size in enumerate(shape) if size <= GRAM_LIMIT]
        kernel = partial(_mode_grams, shape, small, matrix.compiles)
        summed = (
            matrix.sum(kernel, title="Factors", rows=max(_TILE_VALUES // matrix.samples, 1)) if small else ()
        )
        grams = dict(zip(small, summed, strict=True))

    factors = []
    for mode, rank in enumerate(ranks):
        axes = gram_axes(grams[mode], rank) if mode in grams else None
        if axes is None or axes.s[-1] < GRAM_RANGE * axes.s[0]:
            axes = iterated_axes(partial(_mode_times, matrix, shape, mode), shape[mode], rank, matrix.budget)
        factors.append(Axes(axes.s, axes.v * leading_signs(axes.v)))
    return factors


def _partial_trace(gram: Array, shape: Sequence[int], mode: int) -> Array:
    around = (int(np.prod(shape[:mode])), shape[mode], int(np.prod(shape[mode + 1 :])))
    return np.asarray(np.einsum("aibajb->ij", gram.reshape(around * 2)))


def _fibres(tile: Array, shape: Sequence[int], mode: int) -> Array:
    return np.moveaxis(tile.reshape(-1, *shape), mode + 1, 0).reshape(shape[mode], -1)


def _mode_grams(shape: Sequence[int], modes: Sequence[int], compile: bool, tile: Array) -> tuple[Array, ...]:
    # Neighbouring short dimensions share one Gram matrix.
    grams: dict[int, Array] = {}
    stop = len(shape)
    while stop:
        start = next((mode for mode in range(stop) if math.prod(shape[mode:stop]) <= _MOST_SHARED), stop - 1)
        if start in modes:
            stack = tile.reshape(-1, math.prod(shape[start:stop]), math.prod(shape[stop:]))
            shared = fibre_gram(compile, stack)
            grams |= {start + at: _partial_trace(shared, shape[start:stop], at) for at in range(stop - start)}
        stop = start
    return tuple(grams[mode] for mode in modes)


def _mode_times(matrix: Matrix, shape: Sequence[int], mode: int, block: Array, dtype: DTypeLike) -> Array:
    return matrix.sum(partial(_mode_product, shape, mode, block), dtype=dtype, title="Krylov step")


def _mode_product(shape: Sequence[int], mode: int, block: Array, tile: Array) -> Array:
    fibres = _fibres(tile, shape, mode)
    return np.asarray(fibres @ (fibres.T @ block))


@one_blas_thread()
def core_tensor(axes: Axes, factors: Sequence[Array]) -> Array:
    """U'X is s v', so the core needs no pass. Its first axis is the feature component."""
    core = (axes.v * axes.s).T.reshape(-1, *(len(factor) for factor in factors))
    for factor in factors:
        core = np.tensordot(core, factor, axes=(1, 0))
    return core
