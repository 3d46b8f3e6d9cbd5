"""True and false discoveries of `select` on real cohorts, beside R's limma, DESeq2 and sva.

The peers take a quarter of an hour. Their answers are kept in the folder DASKFE_PEER_ANSWERS, if that is set.
"""

import os
import subprocess
import sys
import tempfile
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from harness import extent, measure, seconds, table
from scipy.stats import false_discovery_control, gmean, spearmanr

import daskfe

DATA = Path(os.environ["DASKFE_REFERENCE_DATA"])
POOLS = {
    "pickrell": {},
    "nivolumab": {"time": "Pre"},
    "yeast48": {"group": "WT"},
    "leukaemia": {"lineage": "B", "mol": "NEG"},
}
PEERS = {"voom": "limma-voom", "trend": "limma-trend", "sva": "limma with sva", "deseq2": "DESeq2"}
VOOM = """
suppressMessages(library(edgeR))
fitted <- function(counts, design) {
  counts <- calcNormFactors(DGEList(counts[filterByExpr(counts, design), ]))
  eBayes(lmFit(voom(counts, design), design))
}
"""


@cache
def cohort(name):
    return daskfe.read(DATA / name / "matrix.tsv.gz", samples=DATA / name / "samples.tsv").load()


@cache
def pool(name):
    x = cohort(f"cohorts/{name}")
    for annotation, level in POOLS[name].items():
        x = x[:, x[annotation] == level]
    return x.values.astype(float if name == "leukaemia" else int)


def thinned(name, size, seed, share):
    """Real samples, in which a share of the genes get a log2 effect from N(0, 0.8^2); half that on arrays."""
    rng, values = np.random.default_rng([seed, size]), pool(name)
    values = values[:, rng.choice(values.shape[1], 2 * size, replace=False)]
    planted = rng.random(len(values)) < share
    effect, case = np.where(planted, rng.normal(0, 0.8, len(values)), 0)[:, None], np.arange(2 * size) >= size
    if values.dtype.kind == "f":
        values = values + effect / 2 * case
    else:
        values = rng.binomial(values, 2.0 ** -np.maximum(np.where(case, -effect, effect), 0))
    return xr.DataArray(values, {"case": ("sample", case)}, ("gene", "sample")), planted


def power():
    studies, rows = list(product(range(8), POOLS, (5, 10, 20))), []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(os.environ.get("DASKFE_PEER_ANSWERS", temporary))
        for seed, name, size in studies:
            if not (folder / f"{seed}-{name}-{size}.peers").exists():
                values = thinned(name, size, seed, 0.1)[0].values
                np.savetxt(folder / f"{seed}-{name}-{size}.values", values, "%.10g", "\t")
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), folder], check=True, capture_output=True)
        for seed, name, size in studies:
            x, planted = thinned(name, size, seed, 0.1)
            peers = pd.read_csv(folder / f"{seed}-{name}-{size}.peers", sep="\t", index_col=0)
            lists = {PEERS[peer]: (p <= 0.05).values for peer, p in peers.reindex(range(len(x))).items()}
            lists["limma"] = lists.get("limma-voom", lists["limma-trend"])
            result = daskfe.select(x, "case")
            lists |= {f"daskfe, `{key}`": result[key].values for key in ("differs", "selected")}
            rows += [
                (who, name, size, (found & planted).sum(), (found & ~planted).sum() / max(found.sum(), 1))
                for who, found in lists.items()
            ]
    cells = (
        pd.DataFrame(rows, columns=["who", "pool", "size", "true", "false"])
        .groupby(["who", "pool", "size"])
        .mean()
    )
    row = table(
        "At a false discovery rate of 0.05",
        "True discoveries in a run",
        "Over limma's",
        "False share: mean",
        "Worst cell",
    )
    limma = cells.loc["limma", "true"]
    for who in ["daskfe, `differs`", "daskfe, `selected`", *PEERS.values()]:
        own = cells.loc[who]
        ratios = (own["true"] / limma).dropna()
        lead = f"{gmean(ratios):.2f}" if ratios.all() else ""
        row(who, f"{own['true'].mean():.0f}", lead, f"{own['false'].mean():.3f}", f"{own['false'].max():.3f}")


def splits():
    sizes, runs = (3, 5, 10, 20), 50
    row = table("Random splits with a list", *(f"{size} a group" for size in sizes))
    for name in POOLS:
        lists = (
            sum(
                bool(daskfe.select(thinned(name, size, 1000 + seed, 0)[0], "case")["differs"].any())
                for seed in range(runs)
            )
            for size in sizes
        )
        row(name, *(f"{count} of {runs}" for count in lists))


def limma(x, formula, coefficients):
    """The P of limma-voom's test of these coefficients, for the features that it keeps."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "counts"), x.values, "%d")
        x["sample"].to_dataframe().to_csv(Path(folder, "sheet"))
        script = f"""{VOOM}
        counts <- as.matrix(read.table("counts")); rownames(counts) <- seq_len(nrow(counts)) - 1
        design <- model.matrix({formula}, read.csv("sheet"))
        found <- topTable(fitted(counts, design), grep("{coefficients}", colnames(design)), Inf)
        write.csv(found["P.Value"], "p")"""
        subprocess.run(["Rscript", "-e", script], cwd=folder, check=True, capture_output=True)
        return pd.read_csv(Path(folder, "p"), index_col=0).iloc[:, 0]


def listed(p):
    return p.index[false_discovery_control(p) <= 0.05].to_numpy()


def agreement():
    row = table("Real labels", "limma-voom's list", "`differs`", "Share of limma's list in it")
    for name, by, block in [
        ("airway", "dex", "celltype"),
        ("yeast48", "group", None),
        ("t47d", "treatment", None),
        ("t47d", "treatment", "mutation"),
        ("fission", "minute", None),
    ]:
        x = cohort(f"cohorts/{name}")
        theirs = listed(limma(x, f"~ factor({by}) + {block or 1}", by))
        ours = daskfe.select(x, by, block=block)["differs"].values
        row(
            f"{name} by {by}{f', blocked by {block}' if block else ''}",
            f"{len(theirs):,}",
            f"{ours.sum():,}",
            f"{ours[theirs].mean():.0%}",
        )
    x = cohort("cohorts/t47d")
    theirs, ours = limma(x, "~ treatment * mutation", ":"), daskfe.select(x, "treatment", within="mutation")
    correlation = spearmanr(theirs, ours["interaction_p"].values[theirs.index], nan_policy="omit").statistic
    print(
        f"\nOn t47d, the P of treatment x mutation has a rank correlation of {correlation:.2f} with limma's "
        "F-test."
    )


def planted_heart(seed, pattern):
    """Shuffled donors, and 100 expressed genes thinned to log2 effects of 3 times `pattern`."""
    rng = np.random.default_rng(seed)
    x = cohort("heart").set_index(sample=["donor", "cell_type"]).reset_coords(drop=True).unstack().astype(int)
    case = rng.permutation(x.sizes["donor"]) % 2 == 1
    genes = rng.choice(np.flatnonzero(x.mean("donor").min("cell_type") >= 3), 100, replace=False)
    effects = 3 * np.multiply.outer(rng.choice([-1, 1], 100), rng.permutation(pattern))[:, None, :]
    values = x.values.copy()
    values[genes] = rng.binomial(
        values[genes], 2.0 ** -np.maximum(np.where(case[:, None], -effects, effects), 0)
    )
    return x.copy(data=values).assign_coords(case=("donor", case)), genes, effects[:, 0] != 0


def tissues():
    row = table(
        "100 genes planted in heart",
        "limma in each cell type",
        "`differs`",
        "Of limma's, in it",
        "False share",
        "`selected`",
        "Cell types named rightly",
    )
    for name, pattern in {
        "in all cell types": [1, 1, 1],
        "in one": [1, 0, 0],
        "opposite in two": [1, -1, 0],
    }.items():
        runs = []
        for seed in range(5):
            x, genes, where = planted_heart(seed, pattern)
            each = (x[:, :, n].drop_vars("cell_type").rename(donor="sample") for n in range(3))
            theirs = np.intersect1d(
                np.concatenate([listed(limma(one, "~ case", "case")) for one in each]), genes
            )
            result = daskfe.select(x, "case")
            ours = result["differs"].values
            right = (result["differs_within"].values[genes] == where).all(axis=1)[ours[genes]].mean()
            runs.append(
                (
                    len(theirs),
                    ours[genes].sum(),
                    ours[theirs].sum(),
                    1 - ours[genes].sum() / ours.sum(),
                    result["selected"][genes].sum(),
                    right,
                )
            )
        row(
            name, *map(format, np.mean(runs, axis=0), [".0f", ".0f", ".0f", ".3f", ".0f", ".0%"], strict=True)
        )
    lists = sum(
        bool(daskfe.select(planted_heart(seed, [0, 0, 0])[0], "case")["differs"].any()) for seed in range(100)
    )
    print(f"\nWith nothing planted, {lists} of 100 runs give a list.")


def counts(shape):
    rng = np.random.default_rng(0)
    rates = rng.lognormal(4, 2, (shape[0], 1)) * rng.lognormal(0, 0.3, shape[1]) * rng.gamma(5, 0.2, shape)
    sheet = {"case": ("sample", np.arange(shape[1]) % 2), "age": ("sample", rng.integers(25, 80, shape[1]))}
    return xr.DataArray(rng.poisson(rates).astype("i4"), sheet, ("gene", "sample"))


def ours(shape):
    x = counts(shape)
    return lambda: daskfe.select(x, "case", block="age") and None


def speed():
    row = table("Counts in memory, with a covariate", "daskfe", "edgeR's TMM and limma-voom", "Lead")
    for shape in [(20_000, 12), (60_000, 100), (20_000, 1000)]:
        x, run = counts(shape), measure(ours, shape)
        with tempfile.TemporaryDirectory() as folder:
            x.values.T.tofile(Path(folder, "counts"))
            x["sample"].to_dataframe().to_csv(Path(folder, "sheet"))
            script = f"""{VOOM}
            counts <- matrix(readBin("counts", "integer", {x.size}), {shape[0]})
            design <- model.matrix(~ case + age, read.csv("sheet"))
            cat(min(replicate(2, system.time(fitted(counts, design))[["elapsed"]])))"""
            peer = float(subprocess.check_output(["Rscript", "-e", script], cwd=folder))
        row(extent(shape), seconds(run.seconds), seconds(peer), f"{peer / run.seconds:.3g}x")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["power", "splits", "agreement", "tissues", "speed"]:
        globals()[part]()
