"""The sizes of the readers' blocks and thread pools, which follow from the budget."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context

from daskfe.engine.budget import Budget
from daskfe.engine.settings import settings

MOST_CELLS = 2_000_000
CHUNK_BYTES = 16_000_000
MOST_HELD_BYTES = 2_000_000_000
# Text is parsed in runs that stay in the processor's cache. One takes up to 30 times its size,
# when every cell is a single digit.
RUN_BYTES, PARSING_GROWTH = 1 << 20, 30
# Arrow, zarr and what their allocators keep come on top of the interpreter.
LIBRARY_BYTES = 60_000_000
SMALLEST_ALLOWANCE = 20_000_000


def allowance() -> int:
    """The bytes of the budget that are left for data."""
    return max(Budget().room() - LIBRARY_BYTES, SMALLEST_ALLOWANCE)


def need(size: int, what: str) -> None:
    """Refuse work that the budget cannot hold. The readers' blocks shrink to fit any other."""
    budget, size = Budget(), LIBRARY_BYTES + max(size, SMALLEST_ALLOWANCE)
    if not budget.fits(size):
        raise budget.refusal(budget.used + size, what)


def label_room() -> int:
    """Labels are copied once or twice on their way, but only when the parser has given back its memory."""
    return (allowance() + LIBRARY_BYTES) // 2


def need_labels(size: int, source: str) -> None:
    need(2 * size - LIBRARY_BYTES, f"the labels of {source}")


def need_tables(shapes: Iterable[tuple[int, int]], source: str) -> None:
    """For tables of labels that are read whole: a name and an index for each row, and codes or numbers."""
    need_labels(sum(rows * (200 + 16 * columns) for rows, columns in shapes), source)


def fits(size: int) -> bool:
    """Whether an array can stay in memory and leave room to work on it."""
    return size <= min(allowance() // 5, MOST_HELD_BYTES)


def block_bytes() -> int:
    return min(CHUNK_BYTES, allowance() // 12)


def run_bytes() -> int:
    return min(RUN_BYTES, allowance() // (4 * PARSING_GROWTH))


def rows_per_block(row_bytes: int) -> int:
    return max(1, block_bytes() // max(1, row_bytes))


def in_order[T, R](work: Callable[[T], R], items: Iterable[T], task_bytes: int) -> Iterator[R]:
    """Map on as many threads as the budget allows, with few results waiting."""
    workers = min(settings().workers, allowance() // 2 // task_bytes)
    if workers <= 1:
        yield from map(work, items)
        return
    waiting: deque[Future[R]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            waiting.append(pool.submit(copy_context().run, work, item))
            if len(waiting) > workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
