"""Workers as SLURM jobs: submit them, watch the queue, and say why they do not come."""

import ipaddress
import re
import shlex
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import dask

from daskfe.engine.client import LOOPBACK, WAIT_SETTING, notify, worker_wait
from daskfe.engine.scratch import claimed_folder, remove_abandoned
from daskfe.engine.settings import settings
from daskfe.errors import ComputeError, InputError, require

_KEYS = "daskfe-keys-"
POLL_SECONDS = 5  # administrators ask that squeue is not called in a tight loop
# Running jobs use up their time while we wait for the queued ones, which can join later.
QUEUE_PATIENCE_SECONDS = 60
_ALIVE = {"RUNNING", "CONFIGURING", "SUSPENDED", "UNKNOWN"}
# Reasons for which a job stays in the queue until someone changes it.
_HOPELESS = re.compile(
    r"Partition(TimeLimit|NodeLimit|Config)|Max\w*PerJob|Invalid|NeverSatisfied|BadConstraints|requeued.held"
)


@dataclass
class _Submissions:
    """dask-jobqueue submits in the background, and only logs what goes wrong."""

    logs: dict[str, Path] = field(default_factory=dict)  # by job id
    refusals: list[str] = field(default_factory=list)
    workers: int = 0
    has_choice: bool = False  # of several partitions, one's reason may not hold for another


@contextmanager
def slurm_cluster(options: Mapping[str, Any]) -> Iterator[None]:
    """The scheduler listens on the network that leads to the nodes, over TLS with keys made for this run."""
    jobqueue = require("dask_jobqueue", "slurm")
    given = dict(options)
    if not isinstance(count := given.pop("jobs", 1), int) or count < 1:
        raise InputError(f"The number of SLURM jobs must be at least 1, not {count!r}.")
    if not shutil.which("sbatch"):
        raise InputError(
            "There is no sbatch on the PATH. Start the run on a login node of the SLURM cluster."
        )

    def setting(name: str) -> Any:
        section = given.get("config_name", "slurm")
        return given.get(name) or dask.config.get(f"jobqueue.{section}.{name.replace('_', '-')}", None)

    scheduler = {"dashboard_address": f"{LOOPBACK}:0", **(setting("scheduler_options") or {})}
    if not (setting("interface") or scheduler.keys() & {"host", "interface"}):
        scheduler["host"] = _address_towards_the_nodes(setting("queue"))
    given["worker_extra_args"] = [
        *("--dashboard-address", f"{LOOPBACK}:0"),
        *("--preload", "daskfe.tls", "--preload-nanny", "daskfe.tls"),
        *(setting("worker_extra_args") or []),
    ]
    submitted = _Submissions(has_choice="," in str(setting("queue")))
    with ExitStack() as stack:
        # The nodes must see the keys, and their temporary folders are their own.
        remove_abandoned(shared := Path(settings().scratch or ".").resolve(), _KEYS)
        try:
            given = {"security": _new_keys(stack.enter_context(claimed_folder(shared, _KEYS))), **given}
            given |= {"scheduler_options": scheduler, "job_cls": _job_class(jobqueue, submitted)}
            jobs = stack.enter_context(jobqueue.SLURMCluster(**given))
        except (TypeError, ValueError, RuntimeError, OSError) as error:
            raise InputError(f"The SLURM settings cannot be used: {error}") from error
        jobs.scale(jobs=count)
        _await_workers(stack.enter_context(jobs.get_client()), submitted, count)
        yield


def _address_towards_the_nodes(partition: str | None) -> str:
    """A login node has several addresses, and its own name often stands for loopback or the public one."""
    only = [f"--partition={partition}"] if partition else []
    nodes = _ask("sinfo", "--noheader", "--Node", "--format=%o", *only).stdout.split()
    routes = []
    for node in nodes[:8]:
        # Connecting a datagram socket sends nothing. It only looks up the route.
        with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.connect((node, 1))
            routes.append(str(probe.getsockname()[0]))
    return min(routes, key=lambda own: ipaddress.ip_address(own).is_loopback, default=socket.gethostname())


def _ask(*command: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))


def _new_keys(folder: Path) -> Any:
    from distributed.security import Security

    require("cryptography", "slurm")
    made, files = Security.temporary(), {part: folder / part for part in ("cert", "key")}
    files["cert"].write_text(made.tls_client_cert)
    files["key"].write_text(made.tls_client_key)
    roles = ("client", "scheduler", "worker")
    paths = {f"tls_{role}_{part}": str(file) for role in roles for part, file in files.items()}
    return Security(require_encryption=True, tls_ca_file=str(files["cert"]), **paths)


def _job_class(jobqueue: Any, submitted: _Submissions) -> type:
    from distributed.deploy.spec import ProcessInterface

    class Job(jobqueue.slurm.SLURMJob):  # type: ignore[misc]
        def __init__(self, *words: Any, security: Any, worker_extra_args: list[str], **options: Any) -> None:
            # dask-jobqueue would put these paths in the job script unquoted.
            keys = security.get_tls_config_for_role("worker") if security else {}
            tls = [
                f"--tls-{name.replace('_', '-')}={shlex.quote(keys[name])}"
                for name in ("ca_file", "cert", "key")
                if keys.get(name)
            ]
            super().__init__(*words, worker_extra_args=worker_extra_args + tls, **options)

        async def start(self) -> None:
            try:
                await super().start()
            except (OSError, RuntimeError, ValueError) as error:
                await ProcessInterface.start(self)  # else the cluster fails to close, which hides the refusal
                submitted.refusals.append(str(error).rpartition("stderr:")[2].strip())
                return
            log = f"{self.log_directory}/{self.job_name}-{self.job_id}.err"
            submitted.workers += self.worker_processes
            submitted.logs[self.job_id] = Path(log if self.log_directory else f"slurm-{self.job_id}.out")

    return Job


def _await_workers(client: Any, submitted: _Submissions, jobs: int) -> None:
    started = polled = time.monotonic()
    left_the_queue: dict[str, float] = {}
    shown = ""
    while (joined := len(client.nthreads())) < submitted.workers or len(submitted.logs) < jobs:
        if submitted.refusals:
            raise InputError(f"SLURM refused the job: {submitted.refusals[0]}")
        time.sleep(0.1)
        if (now := time.monotonic()) < polled + POLL_SECONDS or len(submitted.logs) < jobs:
            continue
        polled, states = now, _states(list(submitted.logs))
        for job, (state, reason) in states.items():
            if state == "PENDING" and _HOPELESS.search(reason) and not submitted.has_choice:
                raise InputError(f"SLURM will not start job {job}: {reason}. Change the SLURM settings.")
            if state != "PENDING" and state not in _ALIVE:
                raise ComputeError(
                    f"SLURM job {job} ended at once ({state}).{_last_words(submitted.logs[job])}"
                )
            if state != "PENDING":
                left_the_queue.setdefault(job, now)
        summary = "; ".join(
            f"job {job} is {state} {reason}".strip() for job, (state, reason) in states.items()
        )
        if now > started + 2 * POLL_SECONDS and summary != shown:
            notify(f"Waiting for SLURM, with {joined} of {submitted.workers} workers: {(shown := summary)}")
        if joined >= submitted.workers // jobs * len(left_the_queue):
            if joined and now > min(left_the_queue.values(), default=now) + QUEUE_PATIENCE_SECONDS:
                return
        elif now > max(left_the_queue.values()) + worker_wait():
            raise ComputeError(
                f"Only {joined} of {submitted.workers} workers have reached {client.scheduler.address}: "
                f"{summary}. Set `interface` to the network that joins the nodes, or allow more time with "
                f"{WAIT_SETTING}.{_last_words(submitted.logs[next(reversed(left_the_queue))])}"
            )


def _states(jobs: list[str]) -> dict[str, tuple[str, str]]:
    """Each job's state, with its node or the reason why it waits."""
    answer = _ask("squeue", "--noheader", "--states=all", "--format=%i|%T|%R", f"--jobs={','.join(jobs)}")
    rows = [line.strip().split("|", 2) for line in answer.stdout.splitlines() if line.count("|") >= 2]
    found = {job: (state, reason) for job, state, reason in rows}
    silent = answer.returncode and "Invalid job id" not in answer.stderr
    absent = ("UNKNOWN", f"({answer.stderr.strip()})") if silent else ("no longer in the queue", "")
    return {job: found.get(job, absent) for job in jobs}


def _last_words(log: Path) -> str:
    lines = log.read_text(errors="replace").strip().splitlines()[-5:] if log.is_file() else []
    return "\n  ".join([f" {log} ends with:", *lines]) if lines else ""
