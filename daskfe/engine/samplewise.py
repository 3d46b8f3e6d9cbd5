"""The one access pattern that is not a pass: rearranging the features within each sample."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from pathlib import Path

import numpy as np

from daskfe.engine.arrays import MB, Array
from daskfe.engine.blocks import Block, Source, spans
from daskfe.engine.client import threads_now, workers_see
from daskfe.engine.labels import Labels
from daskfe.engine.matrix import Matrix
from daskfe.engine.panels import Panel, read_rows
from daskfe.engine.plan import Outline, Plan, Stage
from daskfe.engine.reduction import add
from daskfe.engine.schedule import run_tasks, stop_if_abandoned
from daskfe.engine.scratch import Scratch
from daskfe.engine.settings import resources, settings

# rearrange(layer, samples, values, out) writes whole samples, one in each row, to `out`.
Rearrange = Callable[[int, slice, Array, Array], None]
Job = Callable[[int, Callable[[Rearrange], list[Matrix]]], Array]
_LARGEST_BAND = 128 * MB
_BAND_COPIES = 4
_MARGIN = 50 * MB  # measured: with the narrowest bands, the peak exceeds the other terms by up to 40 MB


def samplewise_outline(layers: Sequence[Labels], replicates: int) -> Outline:
    stage = Stage("replicates, in memory if the budget allows, else through a scratch copy", 1, replicates)
    wish = settings().workers * 2 * 8 * sum(labels.array.size for labels in layers)
    return Outline((stage,), reserved=_MARGIN, per_task=_BAND_COPIES * _narrowest_band(layers), wish=wish)


def _narrowest_band(layers: Sequence[Labels | Matrix]) -> int:
    return 8 * max(max(layer.features, layer.samples) for layer in layers)


def band_bytes(layers: Sequence[Matrix]) -> int | None:
    """How much of the data a task holds at once; None if it can hold it all, with a rearranged copy."""
    share = max(layers[0].budget.room() - _MARGIN, 0) // layers[0].threads
    if _whole_bytes(layers) <= share:
        return None
    share += layers[0]._plan.reading  # the source is not read while the bands are
    return max(min(share // (2 * _BAND_COPIES), _LARGEST_BAND), _narrowest_band(layers))


def _whole_bytes(layers: Sequence[Matrix]) -> int:
    return 2 * 8 * sum(layer.features * layer.samples for layer in layers)


def _write_tile(folder: Path, layer: int, tile: Array, features: Array) -> list[Panel]:
    return [Panel.write(folder / f"{layer}.{features[0]}", (int(features[0]),), tile.T)]


def _copy_tile(samples: Array, tile: Array, features: Array) -> None:
    samples[:, features[0] : features[-1] + 1] = tile.T


@dataclass(frozen=True)
class _InMemory:
    layers: list[Matrix]

    @contextmanager
    def opened(self, sources: Iterator[Source]) -> Iterator[Callable[[Rearrange], list[Matrix]]]:
        pairs = []
        for matrix in _with_sources(self.layers, sources):
            samples = np.empty((matrix.samples, matrix.features))
            matrix.sum(partial(_copy_tile, samples), np.arange(matrix.features))
            pairs.append((samples, np.empty_like(samples)))

        def rearranged(rearrange: Rearrange) -> list[Matrix]:
            for layer, (samples, out) in enumerate(pairs):
                rearrange(layer, slice(None), samples, out)
            return [Matrix.in_memory(out.T) for _, out in pairs]

        yield rearranged


@dataclass(frozen=True)
class _OnScratch:
    layers: list[tuple[list[Panel], int, int]]  # with their features and samples
    folder: Path
    band: int

    @contextmanager
    def opened(self, sources: Iterator[Source]) -> Iterator[Callable[[Rearrange], list[Matrix]]]:
        with tempfile.TemporaryDirectory(dir=self.folder) as own:
            yield lambda rearrange: [self._rewrite(Path(own), i, rearrange) for i in range(len(self.layers))]

    def _rewrite(self, folder: Path, layer: int, rearrange: Rearrange) -> Matrix:
        source, features, samples = self.layers[layer]
        panels = []
        for start, stop in self._bands(samples, features):
            stop_if_abandoned()
            out = np.empty((stop - start, features))
            rearrange(layer, slice(start, stop), read_rows(source, start, stop), out)
            panels.append(Panel.write(folder / f"{layer}.{start}", (start,), out.T))
        blocks = [Block(*span, partial(read_rows, panels, *span)) for span in self._bands(features, samples)]
        return Matrix(samples, np.dtype(float), blocks, Plan(tile=self.band))

    def _bands(self, rows: int, width: int) -> list[tuple[int, int]]:
        return spans(0, rows, max(self.band // (8 * width), 1))


@dataclass(frozen=True)
class _OnOwnScratch:
    """For workers that share no folder: each task makes the copy by sample for itself."""

    layers: list[Matrix]
    parent: str | None
    band: int

    @contextmanager
    def opened(self, sources: Iterator[Source]) -> Iterator[Callable[[Rearrange], list[Matrix]]]:
        with resources(scratch=self.parent if self.parent and Path(self.parent).is_dir() else None):
            scratch = Scratch(shared=False)
        try:
            copies = _on_scratch(_with_sources(self.layers, sources), scratch.path, self.band)
            with copies.opened(sources) as rearranged:
                yield rearranged
        finally:
            scratch.remove()


@contextmanager
def samplewise(layers: Sequence[Matrix], band: int | None, job: Job) -> Iterator[Callable[[range], Array]]:
    """Yield a function that spreads `job(replicate, rearranged)` over the workers and adds the results."""
    plan, bare = layers[0]._plan, [_without_sources(matrix) for matrix in layers]
    with ExitStack() as stack:
        planned = _BAND_COPIES * _narrowest_band(layers) + plan.reading
        each = _whole_bytes(layers) if band is None else _BAND_COPIES * band - planned
        stack.enter_context(plan.budget.reserve(plan.threads * max(each, 0), "the replicates"))
        scratch = Scratch(shared=False)
        stack.callback(scratch.remove)
        shared_copy = cache(lambda: _on_scratch(layers, scratch.path, band or 0))

        def run(replicates: range) -> Array:
            # Workers come and go, so each wave looks at those that there are.
            lanes = min(threads_now(plan.threads), len(replicates))
            data: _InMemory | _OnScratch | _OnOwnScratch
            if band is not None and workers_see(scratch.path):
                data, sources = shared_copy(), []
            else:
                data = _InMemory(bare) if band is None else _OnOwnScratch(bare, settings().scratch, band)
                sources = [block.source for matrix in layers for block in matrix._blocks]
                for matrix in layers:
                    matrix.count_passes(lanes)
            shares = [(replicates[lane::lanes], *sources) for lane in range(lanes)]
            return run_tasks(_run_share, (data, job), shares, combine=add, plan=plan, title="Replicates")

        yield run


def _without_sources(matrix: Matrix) -> Matrix:
    """The sources travel beside the matrix, because a cluster must resolve those that are futures."""
    blocks = [replace(block, source=np.empty(0)) for block in matrix._blocks]
    plan = Plan(tile=matrix._plan.tile)
    return Matrix(matrix.samples, matrix.dtype, blocks, plan, matrix._operations, matrix._kept)


def _with_sources(layers: list[Matrix], sources: Iterator[Source]) -> list[Matrix]:
    return [replace(m, _blocks=[replace(block, source=next(sources)) for block in m._blocks]) for m in layers]


def _on_scratch(layers: Sequence[Matrix], folder: Path, band: int) -> _OnScratch:
    return _OnScratch([_copy_by_sample(m, folder, layer) for layer, m in enumerate(layers)], folder, band)


def _copy_by_sample(matrix: Matrix, folder: Path, layer: int) -> tuple[list[Panel], int, int]:
    kernel = partial(_write_tile, folder, layer)
    panels = matrix.sum(kernel, np.arange(matrix.features), title="Scratch copy", rows=matrix.features)
    return panels, matrix.features, matrix.samples


def _run_share(
    shared: tuple[_InMemory | _OnScratch | _OnOwnScratch, Job], replicates: Iterable[int], *sources: Source
) -> Array:
    data, job = shared
    with data.opened(iter(sources)) as rearranged:
        return reduce(np.add, (job(replicate, rearranged) for replicate in replicates))
