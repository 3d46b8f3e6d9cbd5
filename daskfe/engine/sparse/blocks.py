"""Cut a sparse source into blocks along its stored rows, and regroup blocks of samples by feature."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from daskfe.engine.blocks import Block, Source, held, load, spans
from daskfe.engine.client import check_workers
from daskfe.engine.plan import Plan
from daskfe.engine.schedule import run_tasks
from daskfe.engine.scratch import Scratch, is_scratch_shared
from daskfe.engine.sparse.compressed import Compressed, Saved
from daskfe.engine.sparse.rows import BLOCK_ENTRIES, Read, Rows

_ENTRY_BYTES = 8


def stored_blocks(rows: Rows, plan: Plan, scratch: Scratch) -> list[Block]:
    """A plan that copies keeps them compact: in memory or, failing that, in scratch files."""
    # Large blocks repay the products' operands, and only take memory in a single read.
    runs = rows.spans(min(plan.block // _ENTRY_BYTES, BLOCK_ENTRIES // (1 if plan.outline.rereads else 2)))
    tidy = not (plan.outline.only_adds and rows.by == "samples")
    sources: list[Source] = [partial(_read, rows.read, tidy, plan.hold, *run) for run in runs]
    check_workers(partial(_probe, sources[0]), "the data")
    if plan.hold:
        sources = held(sources, plan)
    elif plan.regroup:
        sources = [each.read for each in _saved(sources, False, plan, scratch.path)]
    return [Block(*run, source) for run, source in zip(runs, sources, strict=True)]


def _read(read: Read, tidy: bool, compact: bool, start: int, stop: int) -> Compressed:
    rows = read(start, stop)
    if tidy and not rows.has_canonical_format:  # a log needs each entry whole
        rows = rows.copy()
        rows.sum_duplicates()
    return Compressed.of(rows).compact() if compact else Compressed.of(rows)


def _probe(source: Source) -> None:
    load(source)


def _saved(sources: list[Source], transposed: bool, plan: Plan, folder: Path) -> list[Saved]:
    each = [(folder / f"{transposed}.{number}", source) for number, source in enumerate(sources)]
    return run_tasks(_save, transposed, each, combine=operator.add, plan=plan, title="Regrouping")


def _save(transposed: bool, file: Path, source: Source) -> list[Saved]:
    return [Saved.write(file, _transposed(source) if transposed else load(source))]


def _transposed(source: Source) -> Compressed:
    return Compressed.of(load(source).scipy().T.tocsr())


def _side_by_side(parts: Sequence[Compressed]) -> Compressed:
    from scipy.sparse import hstack

    return Compressed.of(hstack([part.scipy() for part in parts], "csr"))


def _read_features(saved: list[Saved], start: int, stop: int) -> Compressed:
    return _side_by_side([each.read(start, stop) for each in saved])


class ByFeature(Sequence[Block]):
    """Blocks of whole features, made from blocks of samples when a kernel first needs dense tiles."""

    def __init__(self, stored: list[Block], rows: Rows, plan: Plan, on_read: Callable[[], None]) -> None:
        self.stored, self.rows, self.plan, self.on_read = stored, rows, plan, on_read
        self.scratch = Scratch()

    @cached_property
    def blocks(self) -> list[Block]:
        self.on_read()
        sources, plan, features = [block.source for block in self.stored], self.plan, self.rows.shape[0]
        size = _ENTRY_BYTES * self.rows.entries
        # Some genes are counted in every cell, so a block's height allows for rows without a zero.
        height = min(plan.block // (_ENTRY_BYTES * self.rows.shape[1]), -(-features // plan.tasks))
        runs = spans(0, features, max(height, 1))
        if 4 * size > plan.budget.room() and is_scratch_shared():
            saved = _saved(sources, True, plan, self.scratch.path)
            return [Block(*run, partial(_read_features, saved, *run)) for run in runs]
        plan.budget.claim(size, "the data by feature")
        with plan.budget.reserve(2 * size, "regrouping the data by feature"):
            each = [(source,) for source in sources]
            parts = run_tasks(_listed, None, each, combine=operator.add, plan=plan, title="Regrouping")
            whole = _side_by_side(parts).scipy()
            del parts
            pieces: list[Source] = [Compressed.of(whole[start:stop]) for start, stop in runs]
        pieces = held(pieces, replace(plan, hold=False))
        return [Block(*run, piece) for run, piece in zip(runs, pieces, strict=True)]

    def __len__(self) -> int:
        return len(self.blocks)

    def __getitem__(self, index: Any) -> Any:
        return self.blocks[index]


def _listed(_: None, source: Source) -> list[Compressed]:
    return [_transposed(source).compact()]
