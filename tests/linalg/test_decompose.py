from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
import tensorly
import xarray as xr
from hypothesis import assume, given
from hypothesis import strategies as st
from studies import assert_same_vectors, labelled, scaled, with_spectrum
from tensorly import unfold
from tensorly.decomposition._tucker import initialize_tucker

import daskfe
from daskfe.engine import Matrix, Plan, products
from daskfe.linalg import axes, krylov, leading_signs, modes

SOLVERS = ("gram", "krylov")
seeds = st.integers(0, 10**6)
tensor_shapes = st.tuples(st.integers(6, 60), st.lists(st.integers(2, 6), min_size=1, max_size=4)).map(
    lambda parts: (parts[0], *parts[1])
)
matrix_shapes = st.sampled_from([(400, 60), (30, 500), (250, 250), (2000, 7), (9, 9)])


def rechunked(x, rng):
    order = list(rng.permutation(x.dims))
    return x.transpose(*order).chunk(
        {dim: int(rng.integers(1 + size // 4, size + 1)) for dim, size in x.sizes.items()}
    )


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("dtype", "tolerance", "means"), [("f8", 1e-8, [0, 10, 1e6]), ("f4", 1e-4, [0, 10, 1e3])]
)
@given(shape=matrix_shapes | tensor_shapes, seed=seeds, scale=st.booleans())
def test_svd_equals_numpy(solver, dtype, tolerance, means, shape, seed, scale):
    rng = np.random.default_rng(seed)
    size = min(shape[0], int(np.prod(shape[1:])))
    values = with_spectrum(rng, shape, np.sqrt(np.prod(shape)) * 0.7 ** np.arange(size))
    values = (values + rng.choice(means)).astype(dtype)
    u, s, vt = np.linalg.svd(scaled(values) if scale else values.reshape(shape[0], -1).astype(float), False)
    rank = min(5, size - 1)
    x = labelled(values)

    result = daskfe.svd(rechunked(x, rng), rank, scale, solver=solver).transpose(*x.dims, "component")

    apart = np.minimum(-np.diff(s), np.append(np.inf, -np.diff(s)[:-1]))[:rank] > 0.05 * s[:rank]
    np.testing.assert_allclose(result["s"], s[:rank], rtol=tolerance)
    assert_same_vectors(result["u"].values[:, apart], u[:, :rank][:, apart], tolerance)
    assert_same_vectors(result["v"].values.reshape(-1, rank)[:, apart], vt[:rank].T[:, apart], tolerance)


@pytest.mark.parametrize("solver", SOLVERS)
@given(shape=tensor_shapes, seed=seeds, mean=st.sampled_from([0, 1e4]))
def test_hosvd_equals_tensorly(solver, shape, seed, mean):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal(shape)
    for axis, size in enumerate(shape):
        values = values * np.expand_dims(0.6 ** np.arange(size), [a for a in range(len(shape)) if a != axis])
    values += mean
    ranks = [min(3, size, values.size // size) for size in shape]
    for mode, rank in enumerate(ranks):
        # Beside a large mean, LAPACK itself is off by 1e-8 for vectors that are not well separated.
        s = np.linalg.svd(unfold(values, mode), compute_uv=False)[: rank + 1]
        assume((s[1:] < 0.95 * s[:-1]).all())
    core, factors = initialize_tucker(values, ranks, range(len(shape)), 0, svd="truncated_svd")
    x = labelled(values)

    result = daskfe.hosvd(rechunked(x, rng), dict(zip(x.dims, ranks, strict=True)), solver=solver)

    for dim, factor in zip(x.dims, factors, strict=True):
        assert_same_vectors(result[f"factor_{dim}"].values, factor, 1e-8)
    found = result["core"].transpose(*(f"{dim}_component" for dim in x.dims))
    np.testing.assert_allclose(abs(found), abs(core), atol=1e-8 * (1 + mean))


@pytest.mark.parametrize("solver", SOLVERS)
@given(shape=matrix_shapes, seed=seeds, true_rank=st.integers(1, 4))
def test_rank_deficient_data_keeps_orthonormal_factors(solver, shape, seed, true_rank):
    values = with_spectrum(np.random.default_rng(seed), shape, 2.0 ** -np.arange(true_rank))
    result = daskfe.svd(labelled(values), 6, solver=solver)
    u, s, v = (result[name].values for name in "usv")
    np.testing.assert_allclose([u.T @ u, v.T @ v], [np.eye(6)] * 2, atol=1e-9)
    np.testing.assert_allclose((u * s) @ v.T, values, atol=1e-11)
    assert s[true_rank:].max() < 1e-11


def test_krylov_restarts_on_noise_without_a_gap():
    values = np.random.default_rng(0).standard_normal((1500, 600))
    result = daskfe.svd(labelled(values), 4, solver="krylov")
    assert result.attrs["passes"] > 14
    assert_same_vectors(result["u"].values, np.linalg.svd(values, False)[0][:, :4], 1e-8)


def test_a_run_that_does_not_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(krylov, "MOST_STEPS", 3)
    with pytest.raises(daskfe.ComputeError, match="did not converge"):
        daskfe.svd(labelled(np.random.default_rng(0).standard_normal((500, 300))), solver="krylov")


def test_a_dimension_too_long_for_its_gram_matrix_is_iterated(monkeypatch):
    x = daskfe.simulate((300, 40, 3)).compute()
    monkeypatch.setattr(modes, "GRAM_LIMIT", 10)
    found, expected = (daskfe.hosvd(x, 3, solver=solver) for solver in ("krylov", "gram"))
    xr.testing.assert_allclose(found, expected, atol=1e-7)


def test_tucker_tensor_rebuilds_the_input_in_its_own_order():
    x = labelled(np.random.default_rng(0).standard_normal((30, 4, 3))).transpose("tissue", "gene", "sample")
    tucker = daskfe.to_tucker(daskfe.hosvd(x, {"gene": 12}))
    np.testing.assert_allclose(tensorly.tucker_to_tensor(tucker), x, atol=1e-12)
    unfolded = tensorly.tucker_to_tensor(daskfe.to_tucker(daskfe.svd(x, 12)))
    np.testing.assert_allclose(unfolded, x.transpose("gene", ...).values.reshape(30, -1), atol=1e-12)


def test_the_largest_entry_is_positive_and_ties_go_to_the_first():
    vectors = np.array([[-0.5, 0.1], [0.5 + 1e-10, -0.9]])
    assert leading_signs(vectors).tolist() == [-1, -1]
    result = daskfe.hosvd(daskfe.simulate((200, 8, 3)))
    for dim in ("gene", "sample", "tissue"):
        factor = result[f"factor_{dim}"].values
        assert (factor.max(axis=0) >= -factor.min(axis=0)).all()


def test_default_ranks_and_saving(tmp_path):
    result = daskfe.hosvd(daskfe.simulate((200, 12, 3)))
    assert result["core"].shape == (10, 10, 3)
    assert result["tissue_component"].values.tolist() == [1, 2, 3]
    result.to_zarr(tmp_path / "saved", zarr_format=2)
    xr.testing.assert_identical(xr.open_zarr(tmp_path / "saved").load(), result)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: daskfe.svd(x, 25), "from 1 to 24"),
        (lambda x: daskfe.svd(x, 0), "from 1 to 24"),
        (lambda x: daskfe.hosvd(x, {"tissue": 4}), "from 1 to 3 .*'tissue'"),
        (lambda x: daskfe.hosvd(x, 25), "from 1 to 24"),
        (lambda x: daskfe.hosvd(x, {"tisue": 2}), "Did you mean 'tissue'"),
        (lambda x: daskfe.svd(x, solver="lanczos"), "Unknown solver"),
        (lambda x: daskfe.svd(x, feature_dim="probe"), "Unknown feature dimension"),
        (lambda x: daskfe.svd(x.values), "Expected an xarray.DataArray"),
        (lambda x: daskfe.svd(x.isel(gene=[])), "must have features and samples"),
        (lambda x: daskfe.svd(x.astype(str)), "real numbers"),
    ],
)
def test_errors(call, message):
    with pytest.raises(daskfe.InputError, match=message):
        call(daskfe.simulate((50, 8, 3)).compute())


@given(
    rows=st.integers(1, 100),
    samples=st.sampled_from([15, 16, 37, 5001]),
    vectors=st.integers(1, 33),
    order=st.sampled_from("CF"),
    dtype=st.sampled_from(["f4", "f8"]),
    seed=seeds,
)
def test_the_compiled_products_equal_numpys(rows, samples, vectors, order, dtype, seed):
    rng = np.random.default_rng(seed)
    tile, block = rng.standard_normal((rows, samples)), rng.standard_normal((samples, vectors)) * 37 / samples
    typed = tile.astype(dtype, order)
    assert_close = partial(np.testing.assert_allclose, atol=1e3 * np.finfo(dtype).eps)
    matrix = replace(Matrix.in_memory(typed), _plan=Plan(numba=True))
    with patch.multiple(products, WORTH_COMPILING=0, FEWEST_COMPILED_SAMPLES=0):
        assert_close(matrix.gram_times(block, dtype), tile.T @ tile @ block)
        assert_close(matrix.matmul(block, dtype), tile @ block)
        assert_close(matrix.rmatmul(tile @ block, dtype), tile.T @ tile @ block)
    assert typed.flags.writeable


@given(
    shape=st.tuples(st.integers(1, 9), st.integers(1, 70), st.sampled_from([1, 2, 7, 128, 301])),
    compile=st.booleans(),
    seed=seeds,
)
def test_the_gram_matrix_of_fibres_equals_numpys(shape, compile, seed):
    values = np.random.default_rng(seed).standard_normal(shape)
    expected = np.einsum("aib,ajb->ij", values, values)
    np.testing.assert_allclose(products.fibre_gram(compile, values), expected, atol=1e-10)


@pytest.mark.parametrize("spectrum", [[900, 500, 300, 200, 150], [900, 900, 900, 0, 0], [0] * 5])
def test_a_large_gram_matrix_gives_lapacks_axes(spectrum):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((900, 640)) + with_spectrum(rng, (900, 640), np.array(spectrum))
    _, s, vt = np.linalg.svd(values, full_matrices=False)
    found = axes.gram_axes(values.T @ values, 5)
    np.testing.assert_allclose(found.s, s[:5], rtol=1e-12)
    assert_same_vectors(found.v, vt[:5].T, 1e-9)


@pytest.mark.parametrize(("signal", "gaps", "solver"), [(3, 0, "krylov"), (0, 0, "gram"), (3, 1, "krylov")])
def test_krylov_is_tried_first_and_given_up_on_noise(monkeypatch, signal, gaps, solver):
    monkeypatch.setattr(axes, "_QUICK_GRAM", 0)
    monkeypatch.setattr(products, "WORTH_COMPILING", 0)
    rng = np.random.default_rng(0)
    values = rng.standard_normal((1001, 600)) + with_spectrum(
        rng, (1001, 600), signal * np.array([300, 200, 99])
    )
    values[:gaps, :gaps] = np.nan
    result = daskfe.svd(labelled(values), 3)
    assert result.attrs["solver"] == solver
    assert result.attrs["passes"] <= 10
    u = np.linalg.svd(daskfe.fill(labelled(values)).values, full_matrices=False)[0]
    assert_same_vectors(result["u"].values, u[:, :3], 1e-8)
