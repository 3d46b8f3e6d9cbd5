"""One pass: share the blocks among tasks, cut each into tiles, and run the reductions on every tile."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from daskfe.engine.arrays import Array
from daskfe.engine.blocks import Block, Source, load
from daskfe.engine.operations import Operation
from daskfe.engine.plan import Plan
from daskfe.engine.reduction import Reduction
from daskfe.engine.schedule import run_tasks, stop_if_abandoned

Operands = list[list[Array]]  # for each operation, then each reduction: its per-feature arrays


@dataclass(frozen=True)
class Pass:
    operations: Sequence[Operation]
    reductions: Sequence[Reduction[Any]]
    dtype: np.dtype[Any] = field(default_factory=lambda: np.dtype(np.float64))
    rows: int = 0  # in a dense tile; with 0, kernels get the blocks as they are

    def run(self, blocks: Sequence[tuple[Block, Array | None]], plan: Plan, title: str) -> list[Any]:
        """`blocks` come with the mask of their kept features, if any are left out."""
        # The per-feature arrays do not travel whole to each worker: a task gets its own rows.
        bare = replace(
            self,
            operations=[replace(each, per_feature=()) for each in self.operations],
            reductions=[replace(each, per_feature=()) for each in self.reductions],
        )
        totals: list[Any] = run_tasks(
            _run_blocks,
            bare,
            list(self._shares(blocks, plan.tasks)),
            combine=partial(_combine, [each.combine for each in self.reductions]),
            plan=plan,
            title=title,
            near_inputs=not callable(blocks[0][0].source),
        )
        # In place, so that the pieces of one are freed in time.
        for index, each in enumerate(self.reductions):
            totals[index] = each.finish(totals[index]) if each.finish else totals[index]
            plan.budget.tidy()
        return totals

    def _shares(self, blocks: Sequence[tuple[Block, Array | None]], tasks: int) -> Iterator[tuple[Any, ...]]:
        operands = [each.per_feature for each in self.operations] + [r.per_feature for r in self.reductions]
        first = 0
        for share in np.array_split(np.arange(len(blocks)), min(tasks, len(blocks))):
            own = blocks[share[0] : share[-1] + 1]
            last = first + sum(len(block) if mask is None else int(mask.sum()) for block, mask in own)
            rows = [[array[first:last] for array in arrays] for arrays in operands]
            yield rows, [mask for _, mask in own], *(block.source for block, _ in own)
            first = last

    def tiles(self, block: Any, mask: Array | None) -> Iterator[Any]:
        if not self.rows:
            yield block
            return
        chosen = None if mask is None else np.flatnonzero(mask)
        count = len(block if chosen is None else chosen)
        rows = -(-count // -(-count // self.rows))  # even tiles, so that the last is not a sliver
        for start in range(0, count, rows):
            stop_if_abandoned()
            tile = block[start : start + rows] if chosen is None else block[chosen[start : start + rows]]
            yield tile.reshape(len(tile), -1).astype(self.dtype, copy=False)


def _run_blocks(work: Pass, operands: Operands, masks: list[Array | None], *sources: Source) -> list[Any]:
    totals: list[Any] = [None] * len(work.reductions)
    done = 0
    for mask, source in zip(masks, sources, strict=True):
        for tile in work.tiles(load(source), mask):
            height = len(tile)
            rows = iter([[array[done : done + height] for array in arrays] for arrays in operands])
            for operation in work.operations:
                tile = operation.function(tile, *next(rows))
            for index, reduction in enumerate(work.reductions):
                totals[index] = reduction.step(totals[index], tile, *next(rows))
            done += height
        del tile  # a view would keep this block in memory while the next one loads
    return totals


def _combine(combines: list[Any], left: list[Any], right: list[Any]) -> list[Any]:
    return [combine(*pair) for combine, *pair in zip(combines, left, right, strict=True)]
