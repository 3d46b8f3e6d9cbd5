"""Running the command line, and servers, as separate processes."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]
DASKFE = [sys.executable, "-m", "daskfe"]


def daskfe_run(*words, status=0, **options):
    done = subprocess.run([*DASKFE, *map(str, words)], capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    assert status or not done.stderr
    return done.stderr if status else done.stdout


def features(folder):
    return pd.read_csv(Path(folder) / "features.tsv", sep="\t")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def background(words, **options):
    """A process, which ends with the block along with all that it started."""
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **options}
    with subprocess.Popen(list(map(str, words)), start_new_session=True, text=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]


@contextlib.contextmanager
def scheduler(*options, protocol="tcp"):
    port = free_port()
    with background([*DASK, "scheduler", *LOOPBACK, "--port", port, *options]) as process:
        wait_until(lambda: listens(port))
        yield f"{protocol}://127.0.0.1:{port}", process


def worker(address, *options, python=sys.executable, **process_options):
    words = [python, "-m", "dask", "worker", address, *LOOPBACK, "--nthreads", 1, "--no-nanny", *options]
    return background(words, **process_options)
