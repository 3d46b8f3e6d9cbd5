"""Fit a method into the memory budget, from shapes alone, before any data is read."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from daskfe.engine.arrays import MB
from daskfe.engine.budget import NUMBA_BYTES, Budget, default_limit
from daskfe.engine.client import worker_capacity
from daskfe.engine.labels import Labels
from daskfe.engine.settings import INTERPRETER_BYTES, settings

_BLOCK_SIZES = (64 * MB, 32 * MB, 16 * MB, 8 * MB, 4 * MB, 2 * MB, MB)
_LARGEST_TILE = 16 * MB
TILE_COPIES = 4  # the tile as float64, its transforms, and the kernel's temporaries
_TASK_BYTES = 96 * MB
_MOST_TASKS = 4096


@dataclass(frozen=True)
class Stage:
    """A part of a method, with the fewest and the most passes that it usually takes."""

    name: str
    least: int = 1
    most: int = 1


@dataclass(frozen=True)
class Outline:
    """What a method is sure to take, in bytes. It depends on shapes and options, never on the budget.

    `+` puts one part of a method after another. What depends on the values is reserved where it is allocated.
    """

    stages: tuple[Stage, ...] = ()
    partial: int = 0  # the largest partial result that is summed over blocks
    per_task: int = 0  # what a running task holds beside its block and partial results
    held: int = 0  # what the caller holds, such as per-feature results
    reserved: int = 0  # the least that it will reserve for a while, such as a narrow Krylov basis
    between: int = 0  # the most that it takes for a moment while no pass is running
    wish: int = 0  # what it will reserve in place of that if there is room, to be faster
    numba: bool = False  # whether it cannot do without
    rereads: bool = False  # whether it makes so many passes that holding the data, and compiling, would pay
    only_adds: bool = False  # whether it only sums sparse entries, which may then repeat or be out of order

    def __add__(self, other: Outline) -> Outline:
        return Outline(
            self.stages + other.stages,
            max(self.partial, other.partial),
            max(self.per_task, other.per_task),
            self.held + other.held,
            max(self.reserved, other.reserved),
            max(self.between, other.between),
            max(self.wish, other.wish),
            self.numba or other.numba,
            self.rereads or other.rereads,
        )


@dataclass(frozen=True)
class Plan:
    """How the passes will run. `threads` is 0 for passes that run inside another task."""

    outline: Outline = Outline()
    route: str = ""  # the outline's name, where there was a choice
    threads: int = 0
    processes: int = 1  # the caller's and the workers'
    tasks: int = 1
    block: int = _BLOCK_SIZES[0]
    tile: int = _LARGEST_TILE
    reading: int = 0  # what a task takes to read a block
    numba: bool = False
    regroup: bool = False  # whether the chunks hold too many features to serve as blocks
    hold: bool = False  # whether blocks stay in memory between the passes
    resident: bool = True  # whether another pass costs no more than reading memory
    peak: int = 0
    budget: Budget = field(default_factory=Budget.unlimited)

    @property
    def copies(self) -> bool:
        """Whether the source is read once, in a pass of its own, and later passes read a copy."""
        return self.hold or self.regroup

    @property
    def stages(self) -> tuple[Stage, ...]:
        first = (Stage("regroup the data by feature"),) if self.copies else ()
        return first + self.outline.stages

    def workspace(self, partial: int = 0) -> int:
        """What a pass takes while it runs."""
        partial = max(partial, self.outline.partial)
        running = self.reading + TILE_COPIES * self.tile + 3 * partial + self.outline.per_task
        return self.threads * running + math.ceil(math.log2(self.tasks)) * partial

    def narrowed(self, partial: int) -> Plan:
        """For one pass: this plan or, if reservations have left too little, smaller tiles and one thread."""
        smaller = replace(self, tile=min(self.tile, MB))
        least = replace(smaller, threads=min(self.threads, 1)) if self.processes == 1 else smaller
        return next((plan for plan in (self, smaller) if self.budget.fits(plan.workspace(partial))), least)

    def __str__(self) -> str:
        def span(least: int, most: int) -> str:
            return f"{least}" if least == most else f"{least} to {most}"

        total = span(sum(s.least for s in self.stages), sum(s.most for s in self.stages))
        return "\n".join([
            f"Passes over the data: {total}",
            *(f"  {span(stage.least, stage.most):>9}  {stage.name}" for stage in self.stages),
            f"Tasks in a pass: at most {self.tasks:,}, on {self.threads} thread{'s' * (self.threads > 1)}",
            f"Peak memory: {self.peak / MB:,.0f} MB of a budget of {self.budget.limit / MB:,.0f} MB",
        ])  # fmt: skip


class DryRun(Exception):
    """Raised in place of the first pass under `resources(dry_run=True)`."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(str(plan))
        self.plan = plan


@dataclass(frozen=True)
class _Capacity:
    limit: int
    threads: int
    processes: int

    @property
    def free(self) -> int:
        return self.limit - self.processes * INTERPRETER_BYTES

    def can_hold(self, size: int) -> bool:
        return 4 * size < self.free


def _capacity() -> _Capacity:
    if not (workers := worker_capacity()):
        return _Capacity(Budget().limit, settings().workers, 1)
    memory, threads = settings().memory, sum(count for count, _ in workers)
    # Workers start to spill at 60% of their limit, and the poorest thread sets the pace.
    offered = threads * min(int(0.6 * (limit or default_limit())) // count for count, limit in workers)
    return _Capacity(offered + INTERPRETER_BYTES if memory is None else memory, threads, len(workers) + 1)


def is_resident(labels: Labels) -> bool:
    """Whether each of many passes would cost no more than reading memory."""
    capacity = _capacity()
    return _is_mapped(labels, capacity) or capacity.can_hold(labels.nbytes)


def _is_mapped(labels: Labels, capacity: _Capacity) -> bool:
    """A store that is no larger than the budget is taken to stay in the page cache."""
    return labels.in_memory or (labels.quick_to_read and labels.nbytes <= capacity.limit)


def make_plan(outlines: Outline | Mapping[str, Outline], *arrays: Labels) -> Plan:
    """The fastest plan that fits. Named outlines are routes to one result, and the first that fits is taken.

    The last draft of each route has nothing optional in it, so the budget that a refusal names is enough.
    """
    capacity, least = _capacity(), 2**62
    for route, outline in outlines.items() if isinstance(outlines, Mapping) else [("", outlines)]:
        for plan in _drafts(Plan(outline, route), arrays, capacity):
            least = min(least, plan.peak)
            if plan.peak <= capacity.limit:
                if settings().dry_run:
                    raise DryRun(plan)
                return plan
    raise plan.budget.refusal(least, "this analysis")


def _drafts(start: Plan, arrays: tuple[Labels, ...], capacity: _Capacity) -> Iterator[Plan]:
    """As many threads as possible, then the largest blocks."""
    most = capacity.threads
    for threads in range(most, 0, -1) if capacity.processes == 1 else [most]:
        for extras in (True, False):
            for block in _BLOCK_SIZES:
                yield _draft(replace(start, threads=threads, block=block), arrays, capacity, extras)


def _draft(plan: Plan, arrays: tuple[Labels, ...], capacity: _Capacity, extras: bool) -> Plan:
    outline, block, local = plan.outline, plan.block, capacity.processes == 1
    total = sum(labels.nbytes for labels in arrays)
    row = 8 * max(labels.samples for labels in arrays)
    tile = max(min(block // 2, _LARGEST_TILE, 8 * max(labels.array.size for labels in arrays)), row)
    # The number of tasks ignores the workers, so that the order of the sums does too.
    tasks = min(max(total // _TASK_BYTES, min(total // (2 * MB), 8), 1), _MOST_TASKS)
    tasks = min(tasks, max(total // max(2 * outline.partial, 1), 2))
    tasks += tasks % 2 * (tasks > 1)

    slab, chunk = (max(sizes) for sizes in zip(*map(_slab_and_chunk, arrays), strict=True))
    roomy = extras and capacity.can_hold(total)
    regroup = slab > block and (chunk < slab or (roomy and local))
    slow = not all(labels.quick_to_read for labels in arrays)
    hold = roomy and (local if regroup else outline.rereads and slow)
    # A task holds a chunk and its decoded copy.
    reading = 2 * min(max(chunk if regroup else slab, min(block, 8 * MB)), total) if slab else 0
    if regroup:
        reading = 0 if hold else max(reading, 2 * block)
    if sparse := any(labels.sparse for labels in arrays):
        reading = max(reading, 4 * min(block, 16 * MB, 2 * total))  # a block, and its values in float64
        regroup = regroup or (local and outline.rereads and not hold and all(x.sparse for x in arrays))
    resident = hold or all(_is_mapped(labels, capacity) for labels in arrays)
    numba = outline.numba or (
        extras and (outline.rereads or sparse) and capacity.free > 2 * NUMBA_BYTES * plan.threads
    )
    plan = replace(
        plan, processes=capacity.processes, tasks=tasks, tile=tile, reading=reading, numba=numba,
        regroup=regroup, hold=hold, resident=resident,
    )  # fmt: skip

    used = capacity.processes * (INTERPRETER_BYTES + NUMBA_BYTES * numba) + total * hold * (1 + regroup)
    used += sum(labels.label_bytes for labels in arrays)
    used += outline.held if local else outline.held * 3 // 2  # operands and results in transit
    # The report takes the room that the passes leave.
    report = 55 * MB + min(250 * arrays[0].features, 25 * MB) + 200 * arrays[0].samples
    budget = Budget(capacity.limit, used, plan.workspace())
    # A wish comes before large blocks, for up to half of the room, but never before a thread.
    insisted = min(outline.wish, max(capacity.free, 0) // 2) if block > 4 * MB else 0
    budget.peak += max(min(outline.wish, budget.room()), insisted, outline.reserved)
    budget.peak = max(budget.peak, used + outline.between, used + report * settings().report)
    return replace(plan, peak=budget.peak, budget=budget)


def _slab_and_chunk(labels: Labels) -> tuple[int, int]:
    """The bytes in the largest row of chunks and in the largest chunk; none for an array in memory."""
    chunks, size = labels.array.chunks, labels.array.dtype.itemsize
    if labels.sparse:
        return 0, 0
    if chunks is None:
        return (0, 0) if labels.in_memory else (size * labels.samples,) * 2
    return size * max(chunks[0]) * labels.samples, size * math.prod(map(max, chunks))
