"""Start a cluster, or join one, for the length of a block."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import dask

from daskfe.engine.client import LOOPBACK, connect
from daskfe.engine.limits import memory_limit
from daskfe.engine.settings import settings
from daskfe.engine.slurm import slurm_cluster
from daskfe.errors import InputError


@contextmanager
def cluster(
    *,
    scheduler: str | None = None,
    scheduler_file: str | None = None,
    processes: bool = False,
    slurm: Mapping[str, Any] | None = None,
    tls_ca_file: str | None = None,
    tls_cert: str | None = None,
    tls_key: str | None = None,
) -> Iterator[None]:
    """Run the calls inside the block on a scheduler, on local worker processes, or on SLURM.

    `slurm` holds the options of ``dask_jobqueue.SLURMCluster``, and ``jobs``. With none of the four,
    nothing changes. A script that starts processes needs an ``if __name__ == "__main__"`` guard.
    """
    if sum(map(bool, (scheduler, scheduler_file, processes, slurm))) > 1:
        raise InputError("Choose one of scheduler, scheduler file, processes and slurm.")
    for file in filter(None, (scheduler_file, tls_ca_file, tls_cert, tls_key)):
        if not Path(file).is_file():
            raise InputError(f"{file} does not exist.")
    if tls_ca_file and not (scheduler or scheduler_file or processes or slurm):
        scheduler = dask.config.get("scheduler-address", None)
    if scheduler or scheduler_file or slurm:
        from daskfe.tls import dask_setup

        dask_setup()
    with ExitStack() as stack:
        if scheduler or scheduler_file:
            from distributed.security import Security

            tls = {"tls_ca_file": tls_ca_file, "tls_client_cert": tls_cert, "tls_client_key": tls_key}
            security = Security(**{name: file for name, file in tls.items() if file})
            stack.enter_context(connect(scheduler, scheduler_file=scheduler_file, security=security))
        elif processes:
            stack.enter_context(stack.enter_context(_local_processes()).get_client())
        elif slurm:
            stack.enter_context(slurm_cluster(slurm))
        yield


def _local_processes() -> Any:
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=settings().workers,
        threads_per_worker=1,
        memory_limit=memory_limit() // settings().workers,
        host=LOOPBACK,
        dashboard_address=f"{LOOPBACK}:0",
        worker_dashboard_address=f"{LOOPBACK}:0",
        silence_logs=logging.CRITICAL,
        # A terminal sends Ctrl-C to the workers too, but it is the caller that stops them.
        preload=["import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"],
    )
