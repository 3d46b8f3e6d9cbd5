"""Timing, peak memory, data and tables for the benchmarks."""

import multiprocessing
import re
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import dask.array as da
import numpy as np
import xarray as xr

DIMS = ("gene", "sample", "tissue", "replicate", "time")


@dataclass
class Run:
    seconds: float
    peak: int  # bytes, for the whole process
    value: object


def peak_memory():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def _timed(prepare, arguments, patience):
    work, best, spent = prepare(*arguments), np.inf, 0
    for done in range(1, 6):
        value, started = None, time.perf_counter()  # the last result should not count towards the peak
        value = work()
        seconds = time.perf_counter() - started
        best, spent = min(best, seconds), spent + seconds
        # A virtual machine can take seconds to supply memory that no run has touched yet.
        if spent > patience and (done > 1 or not patience):
            break
    return Run(best, peak_memory(), value)


def measure(prepare, *arguments, patience=4):
    """In a new process, time the function that `prepare(*arguments)` returns: the best of two to five runs.

    With no `patience` there is one run.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_timed, prepare, arguments, patience).result()


def as_process(*words):
    """For `measure`: a whole program."""
    return lambda: subprocess.run(list(map(str, words)), check=True) and None


def expression_like(shape, dtype="f8", seed=0):
    """Lazy: 50 components that fall as k^-0.7, unit noise, and a gamma-distributed mean for each feature."""
    samples = int(np.prod(shape[1:]))
    count = min(50, samples)
    patterns = np.linalg.qr(np.random.default_rng(seed).standard_normal((samples, count)))[0].T
    patterns *= np.sqrt(samples) * np.arange(1, count + 1)[:, None] ** -0.7
    chunks = da.core.normalize_chunks((max(2**21 // samples, 1), *shape[1:]), shape)

    def block(block_id):
        rng, rows = np.random.default_rng([seed, block_id[0]]), chunks[0][block_id[0]]
        values = rng.standard_normal((rows, count)) @ patterns + rng.gamma(2, 2, (rows, 1))
        return (values + rng.standard_normal((rows, samples))).astype(dtype).reshape(rows, *shape[1:])

    x = xr.DataArray(da.map_blocks(block, chunks=chunks, dtype=dtype), dims=DIMS[: len(shape)])
    group = np.where(patterns[1].reshape(shape[1], -1).mean(axis=1) > 0, "case", "control").astype(object)
    return x.assign_coords(sample=np.arange(shape[1]), group=("sample", group))


def counts_like(shape, seed=0):
    return np.rint(2 ** (2 + expression_like(shape, seed=seed) / 2))


def vector_error(found, expected):
    """The largest distance between matching unit columns, up to sign."""
    found = np.asarray(found, float)
    return float(np.linalg.norm(found * np.sign((found * expected).sum(axis=0)) - expected, axis=0).max())


@cache
def flop_rate(dtype):
    """Floating-point operations a second in a large matrix product, on all cores."""
    square, best = np.ones((2500, 2500), dtype), np.inf
    for _ in range(3):
        started = time.perf_counter()
        square @ square
        best = min(best, time.perf_counter() - started)
    return 2 * 2500**3 / best


def extent(shape):
    return " x ".join(f"{size:,}" for size in shape)


def seconds(value):
    return f"{value:.3g} s" if value >= 1 else f"{1000 * value:.3g} ms"


def megabytes(value):
    return f"{value / 1e6:,.0f} MB"


def table(*columns):
    """Print a Markdown header, and return the function that prints a row."""

    def row(*cells):
        print("|", " | ".join(map(str, cells)), "|", flush=True)

    print()
    row(*columns)
    print("|---" * len(columns) + "|")
    return row
