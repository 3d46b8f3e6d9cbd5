"""Leading eigenvectors of a symmetric operator whose every use costs a pass."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from daskfe.engine import Array
from daskfe.engine.schedule import one_blas_thread
from daskfe.errors import ComputeError

MOST_STEPS = 400
FEWEST_BLOCKS, MOST_BLOCKS = 4, 12  # in the basis
# Enough for a component that only has to be recognised as unwanted.
_ROUGH = 3e-2
_STEPS_TO_SETTLE = 6
_WARMING_STEPS, _STIR = 4, 0.02
_CLEAR = 1e-6  # of the largest eigenvalue; smaller ones are held to the plain tolerance
_MOST_MAGNIFIED = 1e4

Wanted = Callable[[Array, Array], Sequence[int]]


class TooSlow(Exception):
    pass


def block_size(rank: int) -> int:
    """Spare columns speed convergence, and matrix products run best on multiples of 4."""
    return 4 * -(-(rank + 2) // 4)


def first_block(size: int, width: int) -> Array:
    return np.random.default_rng(0).standard_normal((size, min(width, size)))


@one_blas_thread()
def warm_block(rows: Array, width: int) -> Array:
    """The leading directions of a sample of the rows, with enough that is random to shut none out."""
    block = random = first_block(rows.shape[1], width)
    for _ in range(_WARMING_STEPS if len(rows) > 2 * width else 0):
        block = rows.T @ _q_factor(rows @ block)
    block = _q_factor(block) + _STIR * random / np.sqrt(len(random))
    return np.hstack([block[:, :-2], random[:, -2:]])


def basis_bytes(size: int, width: int, blocks: int = MOST_BLOCKS) -> int:
    """The basis, its images, half as much again in a restart, and the temporaries of a step."""
    return 4 * size * (5 * min(blocks * width, size) + 14 * width)


@one_blas_thread()  # an idle BLAS thread spins for a while, on a core that the next pass needs
def krylov(
    apply: Callable[[Array], Array],
    start: Array,
    rank: int,
    *,
    tolerance: float,
    noise: float,
    largest: float = 0.0,
    locked: Array | None = None,
    wanted: Wanted | None = None,
    patience: float = np.inf,
    blocks: int = MOST_BLOCKS,
    accuracy: float = 0.0,
) -> tuple[Array, Array, int]:
    """Block Lanczos with thick restarts, orthogonal to `locked`, whose `largest` eigenvalue is given.

    It stops when each residual is below `tolerance` times its eigenvalue, or down to rounding. If
    `wanted(values, vectors)` is given, that holds only for the pairs it lists; the others may be rough.
    It also stops once the vectors, with half a step more, seem to be within `accuracy` of the true ones.
    `noise` is the relative rounding error of `apply`, which the largest eigenvalue passes on to the rest.
    It raises `TooSlow` if, at its present rate, it would take more than `patience` steps.

    Returns a block of eigenvalues and eigenvectors, and how many of the first `rank` are above that noise.
    """
    size, width = start.shape
    locked = np.empty((size, 0)) if locked is None else locked
    room = size - locked.shape[1]
    basis = np.empty((size, min(blocks * width, room)), order="F")
    images, projected, used = np.empty_like(basis), np.empty((basis.shape[1],) * 2), 0
    block, to_go, lengths = start, np.inf, np.empty(basis.shape[1])
    for step in range(1, MOST_STEPS + 1):
        block = _orthonormal(block[:, : room - used], locked, basis[:, :used])
        new, used = slice(used, used + block.shape[1]), used + block.shape[1]
        image = apply(block)
        basis[:, new], images[:, new] = block, image - locked @ (locked.T @ image)
        lengths[new] = _lengths(images[:, new])
        projected[new, :used] = images[:, new].T @ basis[:, :used]
        all_values, all_weights = (part[..., ::-1] for part in np.linalg.eigh(projected[:used, :used]))
        values, weights = np.maximum(all_values[:width], 0), np.ascontiguousarray(all_weights[:, :width])
        vectors = basis[:, :used] @ weights
        block = images[:, :used] @ weights - vectors * values
        residuals = _lengths(block)[:rank]

        # Rounding in a column of `images` is in proportion to that column's length.
        blur = noise * _lengths(lengths[:used, None] * weights)
        blur = np.maximum(blur, np.finfo(float).eps * values[0])[:rank]
        # Locking the largest value out leaves its rounding in X q, though no longer its square.
        floor = 10 * noise * np.sqrt(largest) * (np.sqrt(values[:rank]) + 100 * noise * np.sqrt(largest))
        goal = np.maximum(tolerance * values[:rank], floor)
        strict = goal
        if accuracy and used > width:
            # A vector's error is its residual over its gap to the spectrum beyond the block, and a product
            # with the matrix shrinks that error by the ratio of the singular values.
            own = values[:rank] * (values[:rank] > _CLEAR * max(values[0], largest))
            beyond = np.maximum(all_values[width], own / 100 + np.finfo(float).tiny)
            goal = np.maximum(goal, accuracy * (own - beyond) * np.sqrt(own / beyond))
        enough = np.maximum(goal, 10 * blur)
        done = residuals <= enough
        if wanted and (done | (residuals <= _ROUGH * values[:rank])).all():
            done = done[list(wanted(values[:rank], vectors[:, :rank]))]
        if done.all() or used == room:
            sound = int(np.logical_and.accumulate(blur <= goal).sum())
            early = np.flatnonzero((residuals > strict)[:sound] & (goal > strict)[:sound])
            step = _outside(block[:, early], locked, basis[:, :used]) / values[early]
            vectors[:, early] = (vectors[:, early] + step) / np.hypot(1, _lengths(step))
            return values, vectors, sound
        if patience < np.inf:
            before, to_go = to_go, np.log((residuals / enough).max())
            if step >= _STEPS_TO_SETTLE and to_go > max(patience - step, 0) * (before - to_go):
                raise TooSlow
        if used + width > basis.shape[1] < room:
            keep = np.ascontiguousarray(all_weights[:, : used // 2])
            basis[:, : keep.shape[1]] = basis[:, :used] @ keep
            images[:, : keep.shape[1]] = images[:, :used] @ keep
            used = keep.shape[1]
            projected[:used, :used], lengths[:used] = np.diag(all_values[:used]), _lengths(images[:, :used])
    raise ComputeError(
        f"The top {rank} components did not converge in {MOST_STEPS} passes, because the singular values "
        "around the last are almost equal. Ask for a lower rank."
    )


def _lengths(columns: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->j", columns, columns)))


def _orthonormal(block: Array, *others: Array) -> Array:
    # The second round repairs columns that had nothing left after the first.
    for _ in range(2):
        block = _q_factor(_outside(block, *others))
    return block


def _q_factor(block: Array) -> Array:
    """Through the Gram matrix, which is ten times as fast as reflections, unless columns nearly repeat."""
    gram = block.T @ block
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        lengths = np.sqrt(gram.diagonal())
        inverse = np.linalg.inv(np.linalg.cholesky(gram / lengths / lengths[:, None]))
        if np.linalg.norm(inverse) < _MOST_MAGNIFIED:
            return np.asarray(block @ (inverse / lengths).T)
    return np.asarray(np.linalg.qr(block)[0])


def _outside(block: Array, *others: Array) -> Array:
    for other in others:
        block = block - other @ (other.T @ block)
    return block
