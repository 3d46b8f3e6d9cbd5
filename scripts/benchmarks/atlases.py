"""Cell atlases beside scanpy: pseudobulk, and the top 30 components. `million` adds that size."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import measure, megabytes, seconds, table

GENES, FACTORS, DONORS, TYPES, BATCH = 20_000, 60, 40, 10, 10_000
DIMS = ["donor", "cell_type"]


def write(path, cells):
    """About 5% non-zero. A cell draws half of its counts from a few of 60 sparse programmes."""
    import anndata
    import h5py
    import pandas as pd
    from scipy import sparse

    rng = np.random.default_rng(0)
    levels = rng.gamma(0.5, 1, GENES)
    programmes = np.array([rng.choice(GENES, 300, replace=False) for _ in range(FACTORS)])
    popularity = np.arange(1, FACTORS + 1) ** -0.7
    donors = rng.integers(DONORS, size=cells)
    obs = {
        "donor": pd.Categorical.from_codes(donors, [f"donor{i}" for i in range(DONORS)]),
        "group": pd.Categorical.from_codes(donors % 2, ["control", "case"]),
        "cell_type": pd.Categorical.from_codes(
            rng.integers(TYPES, size=cells), [f"type{i}" for i in range(TYPES)]
        ),
    }
    pool = rng.choice(GENES, 2**22, p=levels / levels.sum())
    for first in range(0, cells, BATCH):
        active = rng.choice(FACTORS, (BATCH, 4, 1), p=popularity / popularity.sum())
        own = programmes[active, rng.integers(300, size=(BATCH, 4, 150))].reshape(BATCH, -1)
        genes = np.hstack([pool[rng.integers(len(pool), size=(BATCH, 650))], own]).astype(np.int32)
        genes[donors[first : first + BATCH] % 2 == 1, :10] = np.arange(10)
        starts = np.arange(BATCH + 1, dtype=np.int32) * genes.shape[1]
        block = sparse.csr_matrix((np.ones(genes.size, "f4"), genes.ravel(), starts), (BATCH, GENES))
        block.sum_duplicates()
        if first == 0:
            names = pd.DataFrame(index=[f"gene{i}" for i in range(GENES)])
            anndata.AnnData(obs=pd.DataFrame(obs, [f"cell{i}" for i in range(cells)]), var=names).write_h5ad(
                path
            )
        with h5py.File(path, "a") as file:
            if first == 0:
                anndata.io.write_elem(file, "X", block)
            else:
                anndata.io.sparse_dataset(file["X"]).append(block)


def gzipped(path):
    """As CELLxGENE serves them."""
    import anndata

    anndata.read_h5ad(path).write_h5ad(copy := path.with_stem("gzipped"), compression="gzip")
    return copy


def our_sums(path):
    import daskfe

    return lambda: daskfe.pseudobulk(path, DIMS).values.reshape(GENES, -1).T


def scanpy_sums(path):
    import scanpy

    return lambda: scanpy.get.aggregate(scanpy.io.read_h5ad(path), DIMS, "sum").layers["sum"]


def our_components(path, memory=None):
    import daskfe

    def work():
        with daskfe.resources(memory=memory):
            result = daskfe.svd(daskfe.read(path), 30, centre=True, transform="log-cp10k")
        return result["s"].values ** 2 / (result.sizes["sample"] - 1)

    return work


def scanpy_components(path):
    import scanpy

    def work():
        cells = scanpy.io.read_h5ad(path)
        scanpy.pp.normalize_total(cells, target_sum=1e4)
        scanpy.pp.log1p(cells)
        scanpy.pp.pca(cells, 30)
        return cells.uns["pca"]["variance"]

    return work


def our_report(path):
    from daskfe.cli import commands

    words = ["select", str(path), "--pseudobulk", ",".join(DIMS), "--by", "group", "--memory", "2GB", "-q"]
    return lambda: commands(
        [*words, "-o", str(path.with_suffix(".out")), "--overwrite"], standalone_mode=False
    )


def main(wanted):
    with tempfile.TemporaryDirectory() as folder:
        write(small := Path(folder, "small.h5ad"), 100_000)
        row = table(
            "100,000 cells x 20,000 genes", "daskfe", "scanpy", "Lead", "Share of its memory", "Difference"
        )
        for name, path, *pair in [
            ("pseudobulk", small, our_sums, scanpy_sums),
            ("pseudobulk, gzipped file", gzipped(small), our_sums, scanpy_sums),
            ("normalised, centred top 30 components", small, our_components, scanpy_components),
        ]:
            ours, theirs = (measure(prepare, path, patience=8) for prepare in pair)
            row(
                name,
                *(f"{seconds(run.seconds)}, {megabytes(run.peak)}" for run in (ours, theirs)),
                f"{theirs.seconds / ours.seconds:.2g}x",
                f"{ours.peak / theirs.peak:.2f}",
                f"{np.max(np.abs(ours.value - theirs.value) / np.maximum(theirs.value, 1e-9)):.0e}",
            )
        if "million" not in wanted:
            return
        write(large := Path(folder, "large.h5ad"), 1_000_000)
        row = table("In a budget of 2 GB", "100,000 cells", "1,000,000 cells", "Ratio", "Peak memory")
        for name, prepare, more in [
            ("to a `select` report", our_report, ()),
            ("to 30 components", our_components, ("2GB",)),
        ]:
            few, many = (measure(prepare, path, *more, patience=0) for path in (small, large))
            row(
                name,
                seconds(few.seconds),
                seconds(many.seconds),
                f"{many.seconds / few.seconds:.2g}",
                megabytes(many.peak),
            )


if __name__ == "__main__":
    main(sys.argv[1:])
