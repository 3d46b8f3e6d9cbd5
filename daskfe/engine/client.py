"""Find the active cluster, check its workers, and wait for its results."""

import itertools
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import dask
from dask.base import get_scheduler
from dask.utils import parse_timedelta

from daskfe.engine.settings import settings
from daskfe.errors import ComputeError, InputError, some
from daskfe.version import __version__

LOOPBACK = "127.0.0.1"
WAIT_SETTING = "distributed.scheduler.no-workers-timeout"
# Dask itself would wait for ever, unless that is set.
WORKER_WAIT_SECONDS = 120

_kept_open: list[Any] = []


def active_client() -> Any:
    """The `distributed.Client` that Dask would use, one for DASK_SCHEDULER_ADDRESS, or None."""
    if chosen_scheduler() is None and (address := dask.config.get("scheduler-address", None)):
        _kept_open.append(connect(address))
    owner = getattr(chosen_scheduler(), "__self__", None)
    return owner if hasattr(owner, "scheduler_info") else None


def chosen_scheduler() -> Any:
    """The scheduler that the user has set. Asking Dask would import `distributed`, which is slow."""
    return get_scheduler() if "distributed" in sys.modules or dask.config.get("scheduler", None) else None


def connect(address: str | None = None, **options: Any) -> Any:
    from distributed import Client
    from distributed.versions import VersionMismatchWarning

    try:
        with warnings.catch_warnings():
            # Only daskfe's own version matters, and `check_workers` reports that.
            warnings.simplefilter("ignore", VersionMismatchWarning)
            return Client(address, **options)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        place = re.sub(r"[^/]*@", "", address or options["scheduler_file"])
        raise InputError(
            f"Cannot reach the scheduler at {place} ({type(error).__name__}). "
            "Check the address, that it is running, and the TLS settings. "
            "Dask's distributed.comm.timeouts.connect sets how long to try."
        ) from None


def is_persisted(data: Any) -> bool:
    from distributed import futures_of

    return bool(futures_of(data))


@contextmanager
def _cluster_failures() -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.client import ClosedClientError
    from distributed.comm.core import CommClosedError
    from distributed.scheduler import NoValidWorkerError, NoWorkerError

    try:
        yield
    except NoWorkerError, NoValidWorkerError:
        raise _no_worker() from None
    except KilledWorker as error:
        raise ComputeError("Workers keep dying on the same task. Give each worker more memory.") from error
    except (CancelledError, ClosedClientError, CommClosedError) as error:
        raise ComputeError("The connection to the scheduler was lost. Restart it and run again.") from error


def worker_capacity() -> list[tuple[int, int]]:
    """The threads and the memory limit of each worker; nothing without a cluster."""
    if not (client := active_client()):
        return []
    with _cluster_failures():
        while not (workers := client.scheduler_info(n_workers=-1)["workers"].values()):
            _await_a_worker(client)
    return [(worker["nthreads"], worker["memory_limit"]) for worker in workers]


def threads_now(planned: int) -> int:
    """Workers that joined after the plan was made add their threads, unless the budget is a fixed sum."""
    grown = sum(threads for threads, _ in worker_capacity()) if settings().memory is None else 0
    return max(planned, grown)


def worker_wait() -> float:
    """How many seconds a cluster may be without workers."""
    return float(parse_timedelta(dask.config.get(WAIT_SETTING, None) or WORKER_WAIT_SECONDS))


def notify(message: str) -> None:
    """Explain a long wait, in a log as well as in a terminal."""
    if settings().progress is not False:
        print(message, file=sys.stderr, flush=True)


def _no_worker() -> ComputeError:
    return ComputeError(
        f"The cluster has had no worker for {worker_wait():g} seconds. Dask's {WAIT_SETTING} allows more."
    )


def _await_a_worker(client: Any) -> None:
    deadline, demand = time.monotonic() + worker_wait(), None
    while client.status == "running" and not client.nthreads():
        if time.monotonic() > deadline:
            raise _no_worker()
        # An adaptive cluster starts no worker until it has a task.
        demand = demand or client.submit(int, pure=False)
        time.sleep(0.2)
    if client.status != "running":
        raise CancelledError


def check_workers(read: Callable[[], object] | None = None, what: str = "") -> None:
    """Before work starts, make sure that every worker has this version and can call `read`."""
    if not (client := active_client()):
        return
    with _cluster_failures():
        # This call needs only the standard library, so it reaches workers that lack daskfe.
        versions = _ask_workers(client, partial(version, "daskfe"))
        if wrong := {address: found for address, found in versions.items() if found != __version__}:
            first = next(iter(wrong.values()))
            problem = "lack daskfe" if isinstance(first, Exception) else f"have daskfe {first}"
            raise InputError(f"The workers {some(wrong)} {problem}. Install daskfe {__version__} on them.")
        outcomes = _ask_workers(client, read) if read else {}
    if blind := {address: error for address, error in outcomes.items() if isinstance(error, Exception)}:
        raise InputError(f"The workers {some(blind)} cannot read {what}: {next(iter(blind.values()))}")


def workers_see(path: Path) -> bool:
    """Whether a file or folder of this machine is on every worker's too."""
    if not (client := active_client()):
        return True
    with _cluster_failures():
        return all(answer is True for answer in _ask_workers(client, path.exists).values())


def _ask_workers(client: Any, question: Callable[[], object]) -> dict[str, object]:
    from distributed.comm.core import CommClosedError

    _await_a_worker(client)
    answers = client.run(question, on_error="return")
    # A worker that has just died has no fault to report; its tasks go to the others.
    return {
        address: answer
        for address, answer in answers.items()
        if not isinstance(answer, CommClosedError | ConnectionError) and "Timed out" not in str(answer)
    }


def compute_on_cluster(
    client: Any,
    graph: dict[Any, Any],
    root: Any,
    leaves: list[Any],
    advance: Callable[[], None],
    *,
    spread: bool,
) -> Any:
    def finished(future: Any) -> None:
        advance()
        future.release()

    # Operands travel inside the graph on purpose: scattered data would be lost with a worker.
    with _cluster_failures(), dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
        placed = _spread(client, graph, leaves) if spread else graph
        # A worker that was cut off from the store for a while fails a task that is sound.
        wanted = [root, *(key for key in leaves if key != root)]
        result, *parts = client.get(placed, wanted, sync=False, retries=1)
        try:
            for part in parts:
                part.add_done_callback(finished)
            while True:
                try:
                    return result.result(timeout=2)
                except TimeoutError:
                    if result.status == "error":
                        raise
                    _await_a_worker(client)
        finally:
            for future in (result, *parts):
                future.release()


def _spread(client: Any, graph: dict[Any, Any], leaves: list[Any]) -> Any:
    """Dask queues many tasks for whoever is idle, but gives a few to the worker that holds their operands."""
    from dask.highlevelgraph import HighLevelGraph, MaterializedLayer

    workers = client.nthreads()
    most = max(workers.values(), default=0)
    threads = [address for turn in range(most) for address, count in workers.items() if turn < count]
    if len(leaves) > 2 * len(threads):
        return graph
    places = {key: [address] for key, address in zip(leaves, itertools.cycle(threads))}
    wishes = {"workers": places.get, "allow_other_workers": True}
    return HighLevelGraph({"daskfe": MaterializedLayer(graph, annotations=wishes)}, {"daskfe": set()})
