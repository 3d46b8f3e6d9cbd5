"""Sparse data gives what the same data gives when it is dense."""

import anndata
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from studies import assert_same_vectors

import daskfe
from daskfe.engine import Labels, Matrix, Outline, make_plan
from daskfe.engine.sparse import Rows, kernels, matrix, rows, rows_of
from daskfe.engine.sparse.compressed import Compressed


def cells(features=300, samples=900, seed=0):
    rng = np.random.default_rng(seed)
    factors = rng.gamma(0.3, 1, (features, 6)) * 0.7 ** np.arange(6) @ rng.gamma(0.5, 1, (6, samples))
    counts = rng.poisson(factors).astype(float)
    counts[0] += 1
    counts[1, ::7] = 300
    return counts


def lazy(values, by, reads=None):
    stored = sparse.csr_array(values.T if by == "samples" else values)

    def read(start, stop):
        if reads is not None:
            reads.append((stop - start) / stored.shape[0])
        return stored[start:stop]

    return xr.DataArray(
        Rows(read, values.shape, values.dtype, stored.indptr, by).array(), dims=("gene", "sample")
    )


@pytest.fixture(params=["samples", "features"])
def by(request, monkeypatch):
    monkeypatch.setattr("daskfe.engine.sparse.blocks.BLOCK_ENTRIES", 20_000)
    return request.param


@pytest.mark.parametrize("compiled", [False, True])
@given(
    seed=st.integers(0, 999),
    steps=st.lists(st.integers(0, 3), max_size=4),
    columns=st.sampled_from([1, 5, 40]),
)
def test_products_and_moments_equal_numpys(by, compiled, seed, steps, columns):
    rng, expected = np.random.default_rng(seed), cells(90, 400, seed)
    labels = Labels.of(lazy(expected, by))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matrix, "WORTH_COMPILING", 0 if compiled else np.inf)
        view = Matrix.of(labels, make_plan(Outline(rereads=bool(seed % 2)), labels))
    if seed % 3:
        factor, shift = rng.uniform(0.1, 9, (2, 400))
        view, expected = view.log1p(factor, shift=shift), np.log2(1 + factor * expected) + shift
    for step in steps:
        if step == 0:
            mask = rng.random(len(expected)) < 0.8
            view, expected = view.keep(mask), expected[mask]
        elif step == 1:
            centre, factor = rng.uniform(0.5, 2, (2, 400))
            view, expected = view.scale_samples(centre, factor), (expected - centre) * factor
        elif step == 2:
            centre, factor = rng.uniform(0.5, 2, (2, len(expected), 1))
            view, expected = view.scale_features(centre[:, 0], factor[:, 0]), (expected - centre) * factor
        else:
            view, expected = view.then(np.abs), abs(expected)
    assert view.is_sparse == (3 not in steps)

    right, left = rng.standard_normal((400, columns)), rng.standard_normal((len(expected), columns))
    moments = view.sample_moments()
    for found, truth in [
        (view.matmul(right), expected @ right),
        (view.rmatmul(left), expected.T @ left),
        (view.gram_times(right), expected.T @ (expected @ right)),
        (view.outer_times(left), expected @ (expected.T @ left)),
        (view.take(np.array([7, 2, 7])), expected[[7, 2, 7]]),
        (view.map(np.array), expected),
        (view.feature_moments()[:2], [expected.mean(axis=1), expected.std(axis=1, ddof=1)]),
        ([moments.mean, moments.spread], [expected.mean(axis=0), expected.std(axis=0, ddof=1)]),
    ]:
        np.testing.assert_allclose(found, truth, atol=1e-10 * np.abs(truth).max())


def test_selections_stay_sparse(by, monkeypatch):
    monkeypatch.setattr(rows.Rows.spans, "__defaults__", (5000,))
    values, order = cells(), np.random.default_rng(0).integers(900, size=500)
    x = lazy(values, by).T.isel(sample=order, gene=np.arange(300) % 3 > 0).copy().T[::-1, 3:]
    assert rows_of(x.data)
    np.testing.assert_array_equal(x, values[np.arange(300) % 3 > 0][::-1, order[3:]])
    x[0, 0] = -1
    assert rows_of(x.data) is None
    assert rows_of((lazy(values, by) + 1).data) is None


@pytest.mark.parametrize(("dtype", "tolerance"), [("f8", 1e-8), ("f4", 1e-4)])
@pytest.mark.parametrize("solver", ["gram", "krylov"])
def test_pca_of_cells_equals_numpy_and_reads_them_once(by, solver, dtype, tolerance):
    values, reads = cells(), []
    logs = np.log1p(1e4 * values / values.sum(axis=0))
    u, s, vt = np.linalg.svd(logs - logs.mean(axis=1, keepdims=True), full_matrices=False)
    result = daskfe.svd(
        lazy(values.astype(dtype), by, reads), 4, centre=True, transform="log-cp10k", solver=solver
    )
    np.testing.assert_allclose(result["s"], s[:4], rtol=tolerance)
    assert_same_vectors(result["u"].fillna(0).values, u[:, :4], tolerance)
    assert_same_vectors(result["v"].values, vt[:4].T, tolerance)
    assert sum(reads) == pytest.approx(result.attrs["reads"])
    assert solver == "gram" or result.attrs["reads"] == 1


def test_without_room_the_copies_go_to_scratch(by, monkeypatch, tmp_path):
    monkeypatch.setattr("daskfe.engine.plan._Capacity.can_hold", lambda *_: False)
    monkeypatch.setattr("daskfe.engine.Budget.room", lambda _: 0)
    labels, reads = Labels.of(lazy(cells(), by, reads := [])), reads
    with daskfe.resources(scratch=tmp_path):
        view = Matrix.of(labels, make_plan(Outline(rereads=True), labels))
        np.testing.assert_array_equal(view.map(np.array), cells())
    np.testing.assert_array_equal(view.matmul(np.eye(900)), cells())
    assert list(tmp_path.iterdir())
    assert sum(reads) == pytest.approx(1)


def test_gaps_among_the_entries_are_filled(by):
    values = cells(200, 60)
    values[5, 3] = np.nan
    dense = xr.DataArray(values, dims=("gene", "sample"))
    xr.testing.assert_allclose(daskfe.svd(lazy(values, by), 3), daskfe.svd(dense, 3), atol=1e-9)


@pytest.fixture
def atlas():
    rng = np.random.default_rng(0)
    donors = rng.choice(["d1", "d2", "d3", "d4"], 900)
    kinds = rng.choice(["T", "B", "rare", None], 900, p=[0.5, 0.43, 0.04, 0.03])
    obs = pd.DataFrame(
        {
            "donor": pd.Categorical(donors),
            "cell_type": pd.Categorical(kinds),
            "age": [20.0 + int(donor[1]) for donor in donors],
            "phase": rng.choice(["G1", "S"], 900),
        },
        [f"cell{i}" for i in range(900)],
    )
    return anndata.AnnData(sparse.csr_matrix(cells().T, dtype="f4"), obs)


@pytest.mark.parametrize("form", ["csr", "compiled", "csc", "dense", "h5ad"])
def test_pseudobulk_equals_pandas(atlas, form, tmp_path, monkeypatch):
    groups = pd.DataFrame(cells().T).groupby(
        [atlas.obs["donor"].values, atlas.obs["cell_type"].values], observed=True
    )
    if form == "compiled":
        monkeypatch.setattr(matrix, "WORTH_COMPILING", 0)
    atlas.X = {"csc": atlas.X.tocsc(), "dense": atlas.X.toarray()}.get(form, atlas.X)
    atlas.write_h5ad(path := tmp_path / "atlas.h5ad")
    x = daskfe.pseudobulk(path if form == "h5ad" else atlas, "donor,cell_type")
    assert x.dims == ("gene", "donor", "cell_type")
    assert (groups.size() < 10).any()
    for (donor, kind), members in groups:
        found = x.sel(donor=donor, cell_type=kind)
        assert found["cells"] == len(members)
        np.testing.assert_array_equal(found, members.sum() if len(members) >= 10 else np.nan)
    assert x["age"].sel(donor="d3") == 23
    assert "mixes the cells of different 'phase'" in " ".join(x.attrs["notes"])


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "i1", "u2"])
@pytest.mark.parametrize("odd", [0, 255, 256, 70_000, -3, 0.5, np.nan, np.inf])
def test_sums_in_bytes_lose_nothing(dtype, odd):
    rng = np.random.default_rng(0)
    values = rng.integers(100, size=(200, 30)).astype(float)
    values[::9, 3] = odd if dtype[0] == "f" else np.nan_to_num(odd, posinf=1)
    values = values.astype(dtype if dtype[0] == "f" else "i8").astype(dtype)
    groups = rng.integers(-1, 4, size=200)
    blocks = [Compressed.of(sparse.csr_array(part)) for part in np.split(values, 4)]
    expected = [values[groups == group].sum(axis=0, dtype=float) for group in range(4)]
    np.testing.assert_array_equal(kernels.group_sums(blocks, groups, (4, 30), compile=True), expected)


def test_pseudobulk_puts_levels_in_natural_order(atlas):
    atlas.obs["donor"] = np.resize(["d10", "d9", "d1"], len(atlas))
    assert list(daskfe.pseudobulk(atlas, "donor")["donor"].values) == ["d1", "d9", "d10"]


def test_pseudobulk_adds_entries_that_repeat(atlas):
    expected, x = daskfe.pseudobulk(atlas, "donor"), sparse.csr_matrix(atlas.X)
    atlas.X = sparse.csr_matrix((x.data.repeat(2), x.indices.repeat(2), 2 * x.indptr), x.shape)
    np.testing.assert_array_equal(daskfe.pseudobulk(atlas, "donor"), 2 * expected)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (np.log1p, {}, "log scale"),
        (np.abs, {"dims": "donr"}, "Did you mean 'donor'"),
        (np.abs, {"min_cells": 5000}, "lower min_cells"),
        (np.abs, {"min_cells": 0}, "at least 1"),
    ],
)
def test_pseudobulk_refuses(atlas, change, options, message):
    atlas.X = change(atlas.X)
    with pytest.raises(daskfe.InputError, match=message):
        daskfe.pseudobulk(atlas, **{"dims": "donor"} | options)


@pytest.mark.parametrize("compress", [False, True])
def test_a_store_stays_sparse_and_notices_damage(atlas, tmp_path, monkeypatch, compress):
    monkeypatch.setattr("daskfe.io.sparse_store._CHUNK_ENTRIES", 700)
    x = daskfe.ingest(atlas, store := tmp_path / "cells.zarr", compress=compress, where={"phase": "S"})
    assert rows_of(x.data)
    np.testing.assert_array_equal(x, cells()[:, atlas.obs["phase"] == "S"])
    xr.testing.assert_equal(x, daskfe.read(atlas, where={"phase": "S"}))
    chunk = bytearray((store / "expression" / "1").read_bytes())
    chunk[40] ^= 1
    (store / "expression" / "1").write_bytes(chunk)
    with pytest.raises(daskfe.InputError, match="damaged"):
        daskfe.pseudobulk(store, "donor")
