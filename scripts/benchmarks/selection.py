"""The HOSVD, shuffle nulls, each interface to `select`, and growth."""

import os
import sys
import tempfile
import timeit
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from harness import (
    as_process,
    counts_like,
    expression_like,
    extent,
    measure,
    megabytes,
    seconds,
    table,
    vector_error,
)
from scipy.linalg import eigh
from scipy.sparse.linalg import aslinearoperator, svds
from scipy.stats import zscore
from threadpoolctl import threadpool_limits

import daskfe

SHUFFLES = 100


def our_hosvd(shape):
    x = expression_like(shape).compute()
    return lambda: daskfe.hosvd(x)["factor_gene"].values


def tensorly_hosvd(shape):
    from tensorly.decomposition._tucker import initialize_tucker

    values = expression_like(shape).values
    ranks = [min(10, size) for size in shape]
    return lambda: initialize_tucker(values, ranks, range(len(shape)), 0)[1][0]


def layers():
    return {
        "mrna": expression_like((19_536, 324)).compute(),
        "mirna": expression_like((825, 324), seed=1).compute(),
    }


def our_shuffles():
    data = layers()
    return lambda: daskfe.select_joint(data, component=2, null="shuffle", shuffles=SHUFFLES) and None


def svds_shuffles(count):
    rng = np.random.default_rng(0)
    a, b = ((x.values - x.values.mean(axis=0)) / x.values.std(axis=0, ddof=1) for x in layers().values())

    def work():
        for _ in range(count):
            left, right = rng.permuted(a, axis=0), rng.permuted(b, axis=0)
            svds(aslinearoperator(left) @ aslinearoperator(right.T), 2, rng=0)

    return work


def gram_hosvd(shape):
    """One Gram matrix, its partial traces, a partial `eigh` and one product."""
    values = expression_like(shape).values.reshape(shape[0], -1)

    def work():
        gram = values.T @ values
        squares, v = eigh(gram, subset_by_index=(len(gram) - 10, len(gram) - 1))
        for mode, size in enumerate(shape[1:], 1):
            around = (int(np.prod(shape[1:mode])), size, int(np.prod(shape[mode + 1 :])))
            np.linalg.eigh(np.einsum("aibajb->ij", gram.reshape(around * 2)))
        return (values @ v / np.sqrt(squares))[:, ::-1]

    return work


def gram_shuffles():
    """Two Gram matrices and a small eigenproblem for each shuffle, one shuffle on each core."""
    a, b = (np.ascontiguousarray(zscore(x.values, ddof=1).T) for x in layers().values())

    def shuffle(seed):
        rng = np.random.default_rng(seed)
        left, right = rng.permuted(a, axis=1), rng.permuted(b, axis=1)
        own, root = left @ left.T, np.linalg.cholesky(right @ right.T)
        weights = root @ eigh(root.T @ own @ root, subset_by_index=(len(a) - 2, len(a) - 2))[1]
        return np.sort(abs(weights.T @ left)), np.sort(abs((own @ weights).T @ right))

    def work():
        with threadpool_limits(1), ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(shuffle, range(SHUFFLES)))

    return work


def methods():
    row = table("Work", "daskfe", "Strongest peer", "Lead", "Usual peer")
    for shape in [(24_000, 60, 7, 4), (5000, 20, 8, 3, 4)]:
        run, peer, usual = (measure(each, shape) for each in (our_hosvd, gram_hosvd, tensorly_hosvd))
        row(
            f"HOSVD of {extent(shape)} (vectors differ by {vector_error(run.value, peer.value):.0e})",
            seconds(run.seconds),
            f"NumPy Gram script {seconds(peer.seconds)}",
            f"{peer.seconds / run.seconds:.2g}x",
            f"tensorly {seconds(usual.seconds)}",
        )
    run, peer = measure(our_shuffles, patience=8), measure(gram_shuffles)
    row(
        f"{SHUFFLES} shuffles of 19,536 + 825 features x 324 samples",
        seconds(run.seconds),
        f"threaded NumPy Gram script {seconds(peer.seconds)}",
        f"{peer.seconds / run.seconds:.2g}x",
        f"SciPy `svds` {seconds(measure(svds_shuffles, 10).seconds * SHUFFLES / 10)}, from 10",
    )


# What a user of SciPy would write for the same list, without the check, the table or the report.
SCRIPT = """
import numpy as np, xarray as xr
from scipy import stats
from scipy.sparse.linalg import svds
def select(path):
    x = xr.open_zarr(path)["expression"]
    values = stats.zscore(x.values, ddof=1)
    u, _, vt = svds(values, 10, rng=0) if values.shape[1] > 10 else np.linalg.svd(values, False)
    case = x["group"].values == "case"
    best = np.abs(vt @ (case - case.mean())).argmax()
    return stats.false_discovery_control(stats.chi2.sf(stats.zscore(u[:, best], ddof=1) ** 2, 1)) <= 0.01
"""


def through(interface, path):
    if interface == "script":
        namespace = {}
        exec(SCRIPT, namespace)
        return lambda: namespace["select"](path).sum()
    if interface == "accessor":
        return lambda: int(daskfe.open(path).daskfe.select("group")["selected"].sum())
    return lambda: int(daskfe.select(daskfe.open(path), "group")["selected"].sum())


def interfaces():
    row = table(
        "`select` from a store",
        "Python",
        "Accessor",
        "Two worker processes",
        "SciPy script",
        "Command, with report",
        "SciPy script as a command",
    )
    for shape in [(200, 6), (2000, 50_000), (2_000_000, 40), (50_000, 1200)]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "x.zarr")
            daskfe.ingest(expression_like(shape), path)
            python, accessor, script = (
                measure(through, name, path).seconds for name in ("python", "accessor", "script")
            )
            with daskfe.resources(workers=2), daskfe.cluster(processes=True):
                cluster = min(timeit.repeat(through("python", path), number=1, repeat=2))
            words = ("select", path, "--by", "group", "-o", Path(folder, "out"), "--overwrite", "--quiet")
            command = measure(as_process, sys.executable, "-m", "daskfe", *words).seconds
            whole = measure(as_process, sys.executable, "-c", f"{SCRIPT}\nselect({str(path)!r})").seconds
        row(
            extent(shape),
            *(f"{seconds(each)} ({script / each:.2g}x)" for each in (python, accessor, cluster)),
            seconds(script),
            f"{seconds(command)} ({whole / command:.2g}x)",
            seconds(whole),
        )


LIMMA = """
suppressMessages(library(edgeR))
given <- commandArgs(trailingOnly = TRUE)
counts <- calcNormFactors(DGEList(read.delim(given[1], row.names = 1)))
design <- model.matrix(~group, read.delim(given[2]))
write.table(topTable(eBayes(lmFit(voom(counts, design), design)), 2, Inf), given[3])
"""
LIBRARIES = "import gc, os; gc.disable(); import xarray, dask.array, zarr, matplotlib.figure; os._exit(0)"


def command():
    x = counts_like((20_000, 12)).compute().astype(int)
    x = x.assign_coords(gene=[f"g{i}" for i in range(len(x))], sample=[f"s{i}" for i in range(12)])
    with tempfile.TemporaryDirectory() as folder:
        counts, sheet, script, out = (Path(folder, name) for name in ("x.tsv", "s.tsv", "limma.R", "out"))
        x.to_pandas().to_csv(counts, sep="\t")
        x["group"].to_pandas().rename("group").to_csv(sheet, sep="\t")
        script.write_text(LIMMA)
        words = ("select", counts, "--samples", sheet, "--by", "group", "-o", out, "--overwrite", "--quiet")
        runs = [
            measure(as_process, sys.executable, "-m", "daskfe", *words, patience=12),
            measure(as_process, sys.executable, "-c", LIBRARIES, patience=12),
            measure(as_process, "Rscript", script, counts, sheet, Path(folder, "limma.txt"), patience=12),
        ]
    row = table(
        "From a text file", "Command, with report", "Importing its libraries", "limma-voom, to a table"
    )
    row(f"{extent(x.shape)} counts", *(seconds(run.seconds) for run in runs))


def grown(path, options):
    return lambda: daskfe.select(daskfe.open(path), "group", **options) and None


def growth():
    row = table("Ten times the", "From", "Time", "Peak memory")
    shuffled = {"null": "shuffle", "shuffles": 20}
    for name, before, after in [
        ("genes", ((60_000, 500), {}), ((600_000, 500), {})),
        ("samples, Gram route", ((60_000, 80), {}), ((60_000, 800), {})),
        ("samples, Krylov route", ((10_000, 3000), {}), ((10_000, 30_000), {})),
        ("shuffles", ((20_000, 100), shuffled), ((20_000, 100), shuffled | {"shuffles": 200})),
    ]:
        runs = []
        for shape, options in (before, after):
            with tempfile.TemporaryDirectory() as folder:
                daskfe.ingest(expression_like(shape), Path(folder, "x.zarr"))
                runs.append(measure(grown, Path(folder, "x.zarr"), options))
        small, large = runs
        row(
            name,
            extent(before[0]),
            f"{seconds(small.seconds)} to {seconds(large.seconds)} ({large.seconds / small.seconds:.2g}x)",
            f"{megabytes(small.peak)} to {megabytes(large.peak)}",
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["methods", "interfaces", "command", "growth"]:
        globals()[part]()
