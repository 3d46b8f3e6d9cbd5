"""Run independent tasks with Dask and combine their results in a fixed tree."""

import sys
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial, reduce
from typing import TYPE_CHECKING, Any

import dask.threaded
from dask.task_spec import DataNode, Task, TaskRef
from threadpoolctl import ThreadpoolController

from daskfe.engine.client import active_client, chosen_scheduler, compute_on_cluster
from daskfe.engine.progress import progress
from daskfe.errors import InputError
from daskfe.version import __version__

if TYPE_CHECKING:
    from daskfe.engine.plan import Plan


_thread = threading.local()
_abandoned: set[str] = set()


def run_tasks[T](
    function: Callable[..., T],
    shared: object,
    arguments: Sequence[tuple[Any, ...]],
    *,
    combine: Callable[[T, T], T],
    plan: Plan,
    title: str,
    near_inputs: bool = False,
) -> T:
    """Combine `function(shared, *each)` over `arguments`, in order. `shared` travels once to each worker.

    Tasks go to idle workers or, with `near_inputs`, to the workers that hold their arguments.
    """
    if plan.threads == 0:
        return reduce(combine, (function(shared, *each) for each in arguments))

    name = f"daskfe-{uuid.uuid4().hex}"
    graph: dict[Any, Any] = {name: DataNode(name, shared)}

    def add_task(call: Callable[..., Any], *inputs: Any) -> TaskRef:
        key = (f"{call.__name__.strip('_')}-{name}" if hasattr(call, "__name__") else name, len(graph))
        graph[key] = Task(key, call, *inputs)
        return TaskRef(key)

    leaf = partial(add_task, _run_alone, name, __version__, function, TaskRef(name))
    level = leaves = [leaf(*each) for each in arguments]
    while len(level) > 1:
        pairs = [level[first : first + 2] for first in range(0, len(level), 2)]
        level = [add_task(combine, *pair) if len(pair) == 2 else pair[0] for pair in pairs]
    root, counted = level[0].key, [task.key for task in leaves]

    result: T
    with progress(title, len(leaves)) as advance:
        if client := active_client():
            result = compute_on_cluster(client, graph, root, counted, advance, spread=not near_inputs)
        else:
            result = _compute_here(name, graph, root, plan.threads, set(counted), advance)
    return result


def _compute_here(
    name: str, graph: dict[Any, Any], root: Any, threads: int, leaves: set[Any], advance: Callable[[], None]
) -> Any:
    # Dask's hooks are start, start_state, pretask, posttask and finish.
    hooks = (None, None, None, lambda key, *_: advance() if key in leaves else None, None)
    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        get = chosen_scheduler() or partial(dask.threaded.get, pool=pool)
        try:
            return get(graph, root, num_workers=threads, callbacks=[hooks])
        except BaseException:
            _abandoned.add(name)
            raise


def _run_alone[T](name: str, version: str, function: Callable[..., T], *arguments: Any) -> T:
    if version != __version__:  # a worker that joined after the others were checked
        raise InputError(f"A worker has daskfe {__version__}. Install daskfe {version} on it.")
    _thread.run = name
    try:
        with one_blas_thread():
            return function(*arguments)
    finally:
        _thread.run = None


def stop_if_abandoned() -> None:
    """Threads cannot be killed, so after Ctrl-C or an error the other tasks stop at their next tile."""
    if getattr(_thread, "run", None) in _abandoned:
        raise CancelledError


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding the BLAS libraries takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


class _SharedLimit:
    """The limit belongs to the whole process, so the first thread in sets it and the last lifts it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self.lock:
            if self.holders == 0:
                self.limit = _thread_pools(len(sys.modules)).limit(limits=1)
            self.holders += 1
        try:
            yield
        finally:
            with self.lock:
                self.holders -= 1
                if self.holders == 0:
                    self.limit.restore_original_limits()


one_blas_thread = _SharedLimit()
