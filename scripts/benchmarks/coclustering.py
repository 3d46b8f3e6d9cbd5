"""Co-clustering: accuracy on planted and real data beside other methods, speed, and a large store."""

import argparse
import importlib.util
import itertools
import os
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr
from harness import DIMS, extent, measure, megabytes, seconds, table
from scipy import stats

import daskfe
from daskfe.coclustering import PATTERNS, memberships, planted
from daskfe.io.gene_sets import read_gene_sets

FIRST_SEED = 50_000  # the tests, and the choice of the method's constants, use lower ones
TENSOR, MATRIX = (100, 100, 100), (500, 200)
SNRS = (0, 5, 10, 20, 30)


def one_block(shape, size, pattern, snr, seed):
    return daskfe.simulate_coclusters(shape, size=size, pattern=pattern, snr=snr, seed=seed).compute()


def overlapping(shape, size, count, overlap, seed):
    patterns = np.random.default_rng(seed).choice(PATTERNS, count).tolist()
    options = {"size": size, "pattern": patterns, "count": count, "overlap": overlap, "seed": seed}
    return daskfe.simulate_coclusters(shape, **options).compute()


def beside_a_batch(pattern, seed):
    """Every gene shifts, by an amount of its own, between two halves of the samples."""
    seed += FIRST_SEED  # the tests have the first ones
    x, rng = one_block(MATRIX, 50, pattern, 20, seed), np.random.default_rng(seed)
    return x + np.outer(rng.standard_normal(MATRIX[0]), rng.permutation(MATRIX[1]) % 2 * 2 - 1)


def log_counts(rng, shape):
    means = rng.lognormal(2, 1.5, (shape[0],) + (1,) * (len(shape) - 1))
    return np.log1p(rng.negative_binomial(2, 2 / (2 + means), shape))


NOISES = {
    "Gaussian": lambda rng, shape: rng.standard_normal(shape),
    "heavy tails (t, 3 d.f.)": lambda rng, shape: rng.standard_t(3, shape),
    "log counts": log_counts,
    "unequal gene scales": lambda rng, shape: (
        (rng.standard_normal(shape).T * rng.lognormal(0, 1, shape[0])).T
    ),
}


def noise(kind, shape, seed):
    return xr.DataArray(NOISES[kind](np.random.default_rng(seed), shape), dims=DIMS[: len(shape)])


def yeast_matrix():
    return daskfe.read(Path(os.environ["DASKFE_REFERENCE_DATA"], "yeast", "expression.tsv.gz")).compute()


# A method takes the data and the true count, and returns co-clusters as masks by dimension.


def refined(x, count):
    return memberships(daskfe.cocluster(x))


def hdsvs(x, count):
    return memberships(daskfe.cocluster(x, method="hdsvs", max_coclusters=max(count, 10)))


def spectral(name, x, count):
    from sklearn import cluster

    model = getattr(cluster, name)(count + 1, random_state=0).fit(x.values - x.values.min())
    return [dict(zip(x.dims, masks, strict=True)) for masks in zip(*model.biclusters_, strict=True)]


def parafac(x, count):
    """Two components for each co-cluster. Members are the upper of two K-means groups of |loadings|."""
    from tensorly.decomposition import parafac

    _, factors = parafac(x.values.astype(float), 2 * count, n_iter_max=25, init="random", random_state=0)
    masks = [[upper_group(np.abs(column)) for column in factor.T] for factor in factors]
    return [dict(zip(x.dims, each, strict=True)) for each in zip(*masks, strict=True)]


def upper_group(values):
    ordered, below = np.sort(values), np.arange(1, len(values))
    between = np.cumsum(ordered - values.mean())[:-1] ** 2 / (below * below[::-1])
    return values > ordered[np.argmax(between)]


def peers(shape):
    names = ["SpectralCoclustering", "SpectralBiclustering"] * (len(shape) == 2)
    return {"HDSVS": hdsvs, **{name: partial(spectral, name) for name in names}, "PARAFAC": parafac}


def match(x, found):
    """The mean, over the planted co-clusters, of the best matching score."""
    best = [max((daskfe.matching_score(true, each) for each in found), default=0) for true in planted(x)]
    return np.mean(best)


def compare(title, shape, cells, seeds, peer_seeds):
    """The default is judged by its own top co-clusters, and a peer by those that match the truth best."""
    others = peers(shape)
    headings = [f"{name} ({len(peer_seeds)} seeds)" for name in others]
    row, means = table(title, f"refined ({len(seeds)} seeds)", "right count", *headings), []
    for name, make in cells.items():
        ours, theirs = [], []
        for seed in seeds:
            x = make(seed)
            count = len(planted(x))
            found = refined(x, count)
            ours.append((match(x, found[:count]), len(found) == count))
            if seed in peer_seeds:
                theirs.append([match(x, method(x, count)) for method in others.values()])
        means.append([*np.mean(ours, axis=0), *np.mean(theirs, axis=0)])
        row(name, *figures(*means[-1]))
    row("**mean**", *figures(*np.mean(means, axis=0)))


def figures(ours, counted, *theirs):
    return f"{ours:.3f}", f"{counted:.0%}", *(f"{each:.2f}" for each in theirs)


def noisy_cells(shape, size):
    cells = itertools.product(PATTERNS, SNRS)
    return {f"{pattern}, {snr} dB": partial(one_block, shape, size, pattern, snr) for pattern, snr in cells}


def tensors(*seeds):
    compare("10 x 10 x 10 in 100 x 100 x 100", TENSOR, noisy_cells(TENSOR, 10), *seeds)


def matrices(*seeds):
    compare("50 x 50 in 500 x 200", MATRIX, noisy_cells(MATRIX, 50), *seeds)


def overlaps(*seeds):
    cells = {shared: partial(overlapping, TENSOR, 10, 2, shared) for shared in range(10)}
    compare("Two cubes of side 10 that share", TENSOR, cells, *seeds)
    cells = {shared: partial(overlapping, MATRIX, 50, 3, shared) for shared in range(0, 26, 5)}
    compare("Three 50 x 50 blocks that share", MATRIX, cells, *seeds)


def three_small(shared, seed):
    """The blocks' values are standard normal, like the rest."""
    x, rng = overlapping((150, 100), 15, 3, 0, seed), np.random.default_rng(seed)
    for each in planted(x):
        rows = np.sort(rng.standard_normal((15 if shared == "order" else 1, 15)))
        x.values[np.ix_(*each.values())] = rows[:, rng.permutation(15)]
    return x


def small(*seeds):
    cells = {
        "rows share only an order": partial(three_small, "order"),
        "constant columns": partial(three_small, "values"),
    }
    compare("Three 15 x 15 blocks in 150 x 100", (150, 100), cells, *seeds)


def batch(*seeds):
    cells = {pattern: partial(beside_a_batch, pattern) for pattern in PATTERNS}
    compare("50 x 50 beside a batch factor", MATRIX, cells, *seeds)


def nulls(seeds, _):
    """The peers have no test, so they return something every time."""
    row = table("Nothing planted: runs that return anything", "500 x 200", "100 x 100 x 100")
    for kind in NOISES:
        alarms = [sum(bool(refined(noise(kind, shape, s), 0)) for s in seeds) for shape in (MATRIX, TENSOR)]
        row(kind, *(f"{count} of {len(seeds)}" for count in alarms))


def best_terms(x, groups):
    """For each group of genes, the least Bonferroni-adjusted hypergeometric P among the GO-slim terms."""
    sets = read_gene_sets(Path(os.environ["DASKFE_REFERENCE_DATA"], "gene_sets", "yeast_go_slim.gmt"))
    terms = np.array([x["gene"].isin(list(each.members)).values for each in sets], int)
    terms = terms[terms.any(axis=1)]
    tails = (
        stats.hypergeom.sf(terms @ genes - 1, len(x), terms.sum(axis=1), genes.sum()) for genes in groups
    )
    return np.array([min(each.min() * len(terms), 1) for each in tails])


def yeast(*_):
    x = yeast_matrix()
    row = table("Yeast, top 10", "Genes", "Largest Jaccard", "GO-slim P < 1e-4", "Best P")
    counts = {"SpectralCoclustering": 9, "SpectralBiclustering": 9, "PARAFAC": 5}  # each makes ten groups
    for name, method in {"refined": refined, **peers(MATRIX)}.items():
        groups = list(
            {each["gene"].tobytes(): each["gene"] for each in method(x, counts.get(name, 10))}.values()
        )
        sizes, p = [each.sum() for each in groups], best_terms(x, groups)
        shared = max(daskfe.matching_score([a], [b]) for a, b in itertools.combinations(groups, 2))
        enriched = f"{np.count_nonzero(p < 1e-4)} of {len(p)}"
        row(name, f"{min(sizes):,} to {max(sizes):,}", f"{shared:.2f}", enriched, f"{p.min():.0e}")


def staph_matrix():
    return daskfe.read(Path(os.environ["DASKFE_REFERENCE_DATA"], "staph", "matrix.tsv.gz")).compute()


def fastica(x, components=30):
    """The members lie beyond 6 robust standard deviations, on a component's skewed side."""
    from sklearn.decomposition import FastICA

    sources = FastICA(components, random_state=0).fit_transform(
        x.values - x.values.mean(axis=1, keepdims=True)
    )
    sources = (sources - np.median(sources, axis=0)) * np.sign(stats.skew(sources))
    return (sources > 6 * stats.median_abs_deviation(sources, scale="normal")).T


def average_linkage(x):
    """Cut at a correlation of 0.85."""
    from scipy.cluster import hierarchy

    labels = hierarchy.fcluster(hierarchy.linkage(x.values, "average", "correlation"), 0.15, "distance")
    return labels == np.unique(labels)[:, None]


def regulons(*_):
    x = staph_matrix()
    sets = read_gene_sets(Path(os.environ["DASKFE_REFERENCE_DATA"], "staph", "regulons.gmt"))
    known = np.array([x["gene"].isin(list(each.members)).values for each in sets], int)
    row = table(f"{len(known)} regulons", "Modules", "Median genes", "Recovery", "Relevance", "F")
    result = daskfe.cocluster(x, max_coclusters=None)
    methods = {
        "refined": result["member_gene"].values,
        "FastICA, 30 components": fastica(x),
        f"FastICA, {result.attrs['factors']} components": fastica(x, result.attrs["factors"]),
        "average linkage": average_linkage(x),
    }
    for name, groups in methods.items():
        groups = groups[groups.sum(axis=1) >= 5]
        both = known @ groups.T
        jaccard = both / (known.sum(axis=1)[:, None] + groups.sum(axis=1) - both)
        means = jaccard.max(axis=1).mean(), jaccard.max(axis=0).mean()
        scores = (f"{each:.3f}" for each in (*means, stats.hmean(means)))
        row(name, len(groups), f"{np.median(groups.sum(axis=1)):.0f}", *scores)


def pbmc_matrix():
    from scanpy.datasets import pbmc68k_reduced

    return daskfe.read(pbmc68k_reduced()).compute()


def timed(data, components):
    x = data()
    return lambda: (fastica(x, components) if components else daskfe.cocluster(x)) is None


def speed(*_):
    row = table("Time", "refined", "FastICA, 30 components", "FastICA, as many as ours")
    matrices = {"yeast": yeast_matrix, "*S. aureus*": staph_matrix}
    if importlib.util.find_spec("scanpy"):
        matrices["`pbmc68k_reduced`"] = pbmc_matrix
    for name, data in matrices.items():
        counts = 0, 30, daskfe.cocluster(x := data()).attrs["factors"]
        row(f"{name}, {extent(x.shape)}", *(seconds(measure(timed, data, each).seconds) for each in counts))


def from_store(path):
    def work():
        with daskfe.resources(memory="700MB"):
            return daskfe.cocluster(daskfe.open(path))

    return work


def store(*_):
    row = table(
        "20,000 x 1,000 x 30 from a store", "Found", "Matching score", "Passes", "Time", "Peak", "Planned"
    )
    x = daskfe.simulate_coclusters(
        (20_000, 1000, 30), size=(100, 50, 5), pattern=PATTERNS, count=4, seed=FIRST_SEED
    )
    with tempfile.TemporaryDirectory() as folder:
        daskfe.ingest(x, Path(folder, "x.zarr"))
        run = measure(from_store, Path(folder, "x.zarr"), patience=0)
    found, attrs = memberships(run.value), run.value.attrs
    costs = attrs["passes"], seconds(run.seconds), megabytes(run.peak), megabytes(attrs["planned_memory"])
    row("four blocks of 100 x 50 x 5", len(found), f"{match(x, found[:4]):.3f}", *costs)


PARTS = {
    part.__name__: part
    for part in (regulons, yeast, tensors, matrices, small, overlaps, batch, nulls, speed, store)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"Any of {', '.join(PARTS)}. Default: all.")
    parser.add_argument("--seeds", type=int, default=50, help="Seeds a cell.")
    parser.add_argument("--peer-seeds", type=int, default=10, help="How many of them the other methods get.")
    given = parser.parse_args()
    if unknown := set(given.parts) - PARTS.keys():
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    fresh = range(FIRST_SEED, FIRST_SEED + given.seeds)
    warnings.filterwarnings("ignore", module="sklearn")
    for name in given.parts or PARTS:
        PARTS[name](fresh, fresh[: given.peer_seeds])
