"""A model for design cells that have no sample: random effects of the design's dimensions."""

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from daskfe.engine import Array
from daskfe.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_INTERACTIONS = 1500
_MOST_MAIN_EFFECTS = 5000
_ROUNDS = 12


@dataclass(frozen=True)
class CellModel:
    """An absent cell is the feature's level plus shrunken effects of its subject, tissue and so on."""

    present: Array
    known: csr_array  # present cells x effects
    wanted: Array  # effects x absent cells

    def __call__(self, tile: Array) -> Array:
        whole = np.empty((len(tile), len(self.present)), tile.dtype)
        whole[:, self.present] = tile
        whole[:, ~self.present] = (tile @ self.known) @ self.wanted
        return whole


def fit_cells(values: Array, present: Array, shape: tuple[int, ...]) -> CellModel:
    """Ridge regression, with a penalty for each term that `values`, some features' present cells, decide."""
    design, term_of = _design(shape)
    known = design[present]
    values = values - values.mean(axis=1, keepdims=True)
    normal, evidence = (known.T @ known).toarray(), known.T @ values.T
    penalties = np.append(0, np.ones(term_of.max()))
    for _ in range(_ROUNDS):
        inverse = np.linalg.inv(normal + np.diag(penalties[term_of]))
        effects = inverse @ evidence
        # MacKay's update: each variance is a sum of squares over the degrees of freedom that it took.
        dof = np.bincount(term_of, 1 - penalties[term_of] * inverse.diagonal())
        noise = ((values.T - known @ effects) ** 2).sum() / max(values.shape[1] - dof.sum(), 1)
        squares = np.bincount(term_of, (effects**2).sum(axis=1))
        penalties[1:] = np.clip(noise * dof / np.maximum(squares, 1e-12 * noise + 1e-300), 1e-3, 1e3)[1:]
    return CellModel(present, known, np.asarray(inverse @ design[~present].T))


def _design(shape: tuple[int, ...]) -> tuple[csr_array, Array]:
    """Indicators for a constant, the main effects and the interactions short of the cell itself."""
    from scipy import sparse

    positions = np.indices(shape).reshape(len(shape), -1)
    axes = [axis for axis, size in enumerate(shape) if size > 1]
    if len(axes) > 1 and sum(shape) > _MOST_MAIN_EFFECTS:
        raise InputError(
            f"Absent samples are filled only in designs of up to {_MOST_MAIN_EFFECTS:,} levels, and this has "
            f"{sum(shape):,}. Leave the samples unfolded (no dims)."
        )
    terms, interactions = [np.zeros(positions.shape[1], int)], 0
    for order in range(1, len(axes)):
        for term in map(list, itertools.combinations(axes, order)):
            size = int(np.take(shape, term).prod()) * (order > 1)
            if interactions + size <= _MOST_INTERACTIONS:
                terms.append(np.ravel_multi_index(tuple(positions[term]), np.take(shape, term)))
                interactions += size
    cells = np.arange(positions.shape[1])
    blocks = [sparse.csr_array((np.ones(len(cells)), (cells, levels))) for levels in terms]
    return sparse.hstack(blocks, format="csr"), np.repeat(range(len(blocks)), [b.shape[1] for b in blocks])
