"""Blocks in a background of noise: refine many seeds at once, accept the best, hide them, and look again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from daskfe.coclustering.blocks import Block, Fits, fit_features, gain, refitted
from daskfe.coclustering.boxes import best_box, cells_of, naming_costs
from daskfe.coclustering.modules import FEWEST_FEATURES
from daskfe.coclustering.seeds import first_box
from daskfe.coclustering.space import precision
from daskfe.engine import GRAM_TILE_ROWS, Array, Matrix, Outline, Reduction, Stage

_ROUNDS = 4  # one for each layer of overlapping blocks
_SWEEPS, _SWEEPS_ON_TRUST = 12, 4  # a faint block needs a few before it beats noise
_DOUBTFUL_CELLS = 2**25  # blocks on trust x the data's cells, so that large data spends little on them
_PROGRESS = 3  # the log odds that it must add in each later sweep, until it does
_LEAK = 0.1  # features that correlate by more outside their box are a module, not a block
_FITS_BYTES = 16_000_000  # of the blocks that share a pass
_FEWEST_FITTED = 3  # features or cells; a level and a slope fit any two


def search_outline(samples: int) -> Outline:
    stage = Stage("blocks, if the background is noise; more where they overlap", 0, 2 * _SWEEPS)
    return Outline((stage,), reserved=_fits_bytes(samples), rereads=True)


def _fits_bytes(samples: int) -> int:
    return 7 * 8 * samples


@dataclass(frozen=True)
class Search:
    matrix: Matrix
    present: Array  # in the shape of the samples
    mean: Array  # of each feature
    squares: Array  # of each feature's deviations

    def blocks(self, seeds: list[Block]) -> list[Block]:
        accepted: list[Block] = []
        for _ in range(_ROUNDS):
            earlier = len(accepted)
            # By gain alone, two blocks that are merged would beat either.
            for block in sorted(self.refine(seeds, accepted), key=lambda each: -each.gain / each.size):
                alone = all(0 in _shared(block, other) for other in accepted[earlier:])
                if alone and len(block.features) >= FEWEST_FEATURES and block.leak < _LEAK:
                    accepted.append(block)
            if len(accepted) == earlier:
                break
            # A block stops short where another has overwritten it. With that one hidden, it grows under it.
            for index, block in enumerate(accepted):
                others = accepted[:index] + accepted[index + 1 :]
                if any(_shared(block, other).count(0) <= 1 and _shared(block, other)[0] for other in others):
                    accepted[index] = next(iter(self.refine([block], others)), block)
        return accepted

    def refine(self, active: list[Block], hidden: Sequence[Block]) -> list[Block]:
        """The blocks that these lead to, if they are more than noise."""
        settled: list[Block] = []
        doubtful = max(_DOUBTFUL_CELLS // (self.matrix.features * self.matrix.samples), 1)
        for sweep in range(_SWEEPS):
            moving = []
            for old, new in zip(active, self.step(active, hidden), strict=True):
                if new and _is_same(new, old) and new.variance > old.variance / 2:
                    settled.append(new)
                elif new and (sweep < _SWEEPS_ON_TRUST or new.gain > min(old.gain + _PROGRESS, 0)):
                    moving.append(new)
            active = []
            for block in sorted(moving, key=lambda each: -each.gain):
                if not any(_repeats(block, better) for better in active):
                    active.append(block)
            active = active[: sum(each.gain >= 0 for each in active) + doubtful]
        return [block for block in settled + active if block.gain > 0]

    def step(self, blocks: list[Block], hidden: Sequence[Block]) -> list[Block | None]:
        size = _fits_bytes(self.matrix.samples)
        batch = max(_FITS_BYTES // size, 1)
        stepped: list[Block | None] = []
        per_feature = np.arange(self.matrix.features), self.mean, self.squares
        for first in range(0, len(blocks), batch):
            some = blocks[first : first + batch]
            kernel = partial(_fit_tile, some, hidden, self.present.ravel(), self.matrix.features)
            reduction: Reduction[list[Fits | None]] = Reduction(
                kernel, per_feature, _combine, size * len(some)
            )
            fitted = self.matrix.reduce(
                reduction, title="Blocks", dtype=precision(self.matrix), rows=GRAM_TILE_ROWS
            )[0]
            stepped += map(self._with_samples, some, fitted, strict=True)
        return stepped

    def _with_samples(self, block: Block, fits: Fits | None) -> Block | None:
        shape, half = self.present.shape, np.count_nonzero(self.present) / 2
        if not fits or not _FEWEST_FITTED <= len(fits.features) <= self.matrix.features / 2:
            return None
        if not block.box:
            box, odds = first_box(fits, shape)
            return replace(refitted(fits, 1.0, box, cells_of(box, shape)), gain=min(odds, 0))

        def worth(sums: Array, counts: Array) -> Array:
            allowed = (counts >= _FEWEST_FITTED) & (counts <= half)
            return np.where(
                allowed, sums + _leeway(block) * np.arange(len(sums)) - naming_costs(len(sums)), -np.inf
            )

        variance = fits.variance(block)
        box = best_box(fits.sample_odds(variance).reshape(shape), self.present, block.box, worth)
        new = refitted(fits, variance, box, cells_of(box, shape))
        return replace(new, gain=gain(block, fits, (self.matrix.features, *shape)), leak=fits.leak(new.cells))


def visible_cells(features: Array, present: Array, hidden: Sequence[Block]) -> Array:
    visible = np.tile(present, (len(features), 1))
    for block in hidden:
        visible[np.ix_(np.isin(features, block.features), block.cells)] = False
    return visible


def _fit_tile(
    blocks: list[Block],
    hidden: Sequence[Block],
    present: Array,
    total: int,
    tile: Array,
    features: Array,
    mean: Array,
    squares: Array,
) -> list[Fits | None]:
    """For each block, the features of this tile that join it. Only they are read in full."""
    visible = visible_cells(features, present, hidden)
    moments = np.array([np.full(len(tile), np.count_nonzero(present)), np.zeros(len(tile)), squares])

    def deviations(rows: Array | slice, cells: Array | slice) -> tuple[Array, Array]:
        seen = visible[rows][:, cells].astype(float)
        return (tile[rows][:, cells] - mean[rows, None]) * seen, seen

    for block in hidden:
        rows = np.flatnonzero(np.isin(features, block.features))
        moments[:, rows] = _moments(*deviations(rows, slice(None)))

    def fit(block: Block) -> Fits | None:
        if block.box:
            inside, seen = deviations(slice(None), block.cells)
            centre, spread, shift = _background(moments, _moments(inside, seen))
            coefficients, doubts, odds = fit_features(block, (inside - centre * seen) / spread, seen)
            odds -= shift
            rows = np.flatnonzero(odds + _leeway(block) > math.log(max(total / len(block.features) - 1, 1)))
            found = coefficients[rows], doubts[rows], odds[rows].sum()
        else:
            _, rows, own = np.intersect1d(features, block.features, assume_unique=True, return_indices=True)
            centre, spread, _ = _background(moments, np.zeros_like(moments))
            found = block.coefficients[own], np.zeros((len(rows), 2, 2)), 0.0
        if not len(rows):
            return None
        values, seen = deviations(rows, slice(None))
        return Fits.of(features[rows], (values - centre[rows] * seen) / spread[rows], seen, *found)

    return [fit(block) for block in blocks]


def _leeway(block: Block) -> float:
    """The members that are named understate a real block's size, since some are too faint to name."""
    return math.log(2) if block.gain > 0 else 0.0


def _moments(values: Array, visible: Array) -> Array:
    return np.array([visible.sum(axis=1), values.sum(axis=1), np.vecdot(values, values)])


def _background(everywhere: Array, inside: Array) -> tuple[Array, Array, Array]:
    """Each feature's mean and spread outside a box, and the log odds that chance in that mean explains."""
    count, sums, squares = everywhere - inside
    count = np.maximum(count, 2)
    centre = sums / count
    variance = np.maximum((squares - sums * centre) / (count - 1), 1e-3 * everywhere[2] / count + 1e-300)
    shift = (inside[1] - inside[0] * centre) ** 2 / variance / (inside[0] + count) - np.log1p(
        inside[0] / count
    )
    return centre[:, None], np.sqrt(variance)[:, None], shift / 2


def _combine(left: list[Fits | None], right: list[Fits | None]) -> list[Fits | None]:
    return [a + b if a and b else a or b for a, b in zip(left, right, strict=True)]


def _is_same(one: Block, other: Block) -> bool:
    return np.array_equal(one.features, other.features) and np.array_equal(one.cells, other.cells)


def _repeats(block: Block, other: Block) -> bool:
    """Whether it has only features of the other, and nearly the same samples."""
    if not set(block.features.tolist()) <= set(other.features.tolist()):
        return False
    return math.prod(_shared(block, other)[1:]) >= 3 / 4 * max(len(block.cells), len(other.cells))


def _shared(one: Block, other: Block) -> list[int]:
    pairs = zip(one.members, other.members, strict=True)
    return [len(np.intersect1d(*pair, assume_unique=True)) for pair in pairs]
