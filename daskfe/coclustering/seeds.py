"""Starting blocks: a few features that lie far out along one line, and the box in which they are bright."""

import math

import numpy as np

from daskfe.coclustering.blocks import Block, Fits
from daskfe.coclustering.boxes import Box, level_sums, naming_costs, search_cost, whole
from daskfe.coclustering.space import Space, leading
from daskfe.engine import Array, Matrix

_SEED = 8  # features, or levels of a dimension: enough to average over, and few enough for a small block
_FAINT_COMPONENTS = 24  # a block near the noise edge is spread over those just below it
_LINES, _STARTS = 10, 48  # more found no more planted blocks
_LINE_CELLS = 2**19  # lines x points at once
_WAVE_CELLS = 2**17  # beyond this, a block too small for the components is lost among the waves as well


def find_seeds(space: Space, matrix: Matrix, factors: Array) -> list[Block]:
    """From these `factors`, and from lines through them and the components that come next."""
    seeds = [_from_factor(scores) for scores in space.scores[:, factors].T]
    faint = slice(len(factors), len(factors) + _FAINT_COMPONENTS)
    u, s = space.components.u[:, faint], space.components.s[faint]
    sparse = (space.scores * space.spreads)[:, factors]
    points = np.hstack([sparse, _weighted(u, s**2 / space.edge, matrix)])
    seeds += _lines(points, one_sided=False) + _lines(points, one_sided=True)
    if matrix.features * matrix.samples <= _WAVE_CELLS:
        seeds += _wave_lines(matrix.take(np.arange(matrix.features)), space.present)
    return seeds


def _seed(features: Array, slopes: Array) -> Block:
    slopes = slopes / math.sqrt(np.mean(slopes**2) + 1e-300)
    return Block(features, np.column_stack([np.zeros(len(slopes)), slopes]))


def _from_factor(scores: Array) -> Block:
    """As many features as are worth the cost of naming them."""
    order = np.argsort(-np.abs(scores), kind="stable")[: len(scores) // 3]
    worth = np.cumsum(scores[order] ** 2 / 2 - 1) - naming_costs(len(scores))[: len(order)]
    features = np.sort(order[: max(int(np.argmax(worth)) + 1, _SEED)])
    return _seed(features, scores[features])


def _weighted(u: Array, heights: Array, matrix: Matrix) -> Array:
    """Components, from weight 0 at the mean of the noise's spectrum to 1 at its edge, whose height is 1."""
    floor = (
        max(matrix.features, matrix.samples) / (math.sqrt(matrix.features) + math.sqrt(matrix.samples)) ** 2
    )
    return np.asarray(u * np.sqrt(np.clip((heights - floor) / (1 - floor), 1e-6, 1)))


def _wave_lines(values: Array, present: Array) -> list[Block]:
    """Equal values near 0 add nothing to a correlation, but their sines and cosines agree all the same."""
    values = values[:, present] - values[:, present].mean(axis=1, keepdims=True)
    angles = np.pi / 2 * values / (values.std(axis=1, keepdims=True) + 1e-300)  # one turn over +-2 sd
    waves = np.hstack([wave - wave.mean(axis=1, keepdims=True) for wave in (np.cos(angles), np.sin(angles))])
    found = leading(Matrix.in_memory(waves), min(_FAINT_COMPONENTS, *values.shape))
    return _lines(found.u * found.s, one_sided=True, size=2 * _SEED)  # each wave says less than a value


def _lines(points: Array, one_sided: bool, size: int = _SEED) -> list[Block]:
    """The best distinct lines through the origin, each fitted to the points that lie furthest out along it.

    The background gathers at the origin, where every line fits, so trimming by distance would keep it.
    """
    size = min(size, len(points) // 2)
    longest = np.argsort(-np.vecdot(points, points), kind="stable")[:_STARTS]
    directions = np.vstack([np.eye(points.shape[1]), points[longest]])
    batches = np.array_split(
        directions, min(-(-len(directions) * len(points) // _LINE_CELLS), len(directions))
    )
    fitted = [_fitted_lines(points, batch, one_sided, size) for batch in batches]
    groups, positions = map(np.vstack, zip(*fitted, strict=True))
    seeds: list[Block] = []
    for line in np.argsort(-np.vecdot(positions, positions).round(9), kind="stable"):
        group = set(groups[line])
        if len(seeds) < _LINES and all(len(group.intersection(each.features)) <= size / 2 for each in seeds):
            seeds.append(_seed(groups[line], np.ones(size) if one_sided else positions[line]))
    return seeds


def _fitted_lines(points: Array, directions: Array, one_sided: bool, size: int) -> tuple[Array, Array]:
    """For each line, its points and their positions along it."""
    for _ in range(_SEED):  # each step changes about one member
        along = directions / (np.linalg.norm(directions, axis=1, keepdims=True) + 1e-300) @ points.T
        reach = along if one_sided else np.abs(along)
        groups = np.sort(np.argpartition(-reach, size - 1, axis=1)[:, :size], axis=1)
        positions = np.take_along_axis(along, groups, axis=1)
        directions = np.einsum("lp,lpd->ld", positions, points[groups])
    return groups, positions


def first_box(fits: Fits, shape: tuple[int, ...]) -> tuple[Box, float]:
    """The levels in which a seed's weighted sum is large, and its rough log odds against noise.

    It errs on the wide side, as the seed is rough.
    """
    squares = fits.residuals()[1] ** 2 / (fits.sums[-1] + 1e-12)
    excess, box = ((squares - 1) / math.sqrt(2)).reshape(shape), list(whole(shape))
    for sweep in range(3 if len(shape) > 1 else 1):
        for mode, size in enumerate(shape):
            sums = level_sums(excess, tuple(box), mode) / math.sqrt(math.prod(map(len, box)) / len(box[mode]))
            order = np.argsort(-sums, kind="stable")[: max(size // 2, 1)]
            heights = np.maximum(np.cumsum(sums[order] - np.median(sums)), 0)
            worth = heights**2 / (2 * np.arange(1, len(order) + 1)) - naming_costs(size)[: len(order)]
            # Until the other dimensions are narrowed, their noise hides how many levels there are.
            count = size // 4 if sweep == 0 and len(shape) > 1 else int(np.argmax(worth)) + 1
            box[mode] = np.sort(order[: max(count, _SEED)])
    inside = squares.reshape(shape)[np.ix_(*box)]
    ratio = max(inside.mean() / (squares.mean() + 1e-300), 1)
    return tuple(box), inside.size * (ratio - 1 - math.log(ratio)) / 2 - search_cost(shape, inside.shape)
