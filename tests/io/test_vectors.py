"""Reading HDF5 by position gives what the library gives."""

import anndata
import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import daskfe
from daskfe.io.arrays.vectors import Vector

COMMON = [{}, {"chunks": (7,)}, {"chunks": (64,), "compression": "gzip"}]
COMMON.append({"chunks": (33,), "compression": "gzip", "shuffle": True})
RARE = [{"compression": "lzf"}, {"fletcher32": True}, {"shuffle": True}, {"scaleoffset": 0}]


@pytest.mark.parametrize("options", COMMON)
@pytest.mark.parametrize("version", ["earliest", "latest"])
@given(
    dtype=st.sampled_from(["<f4", ">f8", "<i8", ">i4", "u1"]),
    start=st.integers(0, 999),
    size=st.integers(0, 999),
)
def test_any_span_equals_what_was_written(tmp_path_factory, options, version, dtype, start, size):
    values = np.random.default_rng(size).integers(200, size=900).astype(dtype)
    with h5py.File(path := tmp_path_factory.mktemp("h5") / "x.h5", "w", libver=version) as file:
        node = file.create_dataset("x", values.shape, dtype, **options)
        node[500:], node[:500] = values[500:], values[:500]
    with h5py.File(path) as file:
        vector = Vector.of(file["x"])
    np.testing.assert_array_equal(vector[start : start + size], values[start : start + size])


def written(path, options, **whole):
    counts = np.random.default_rng(0).poisson(0.5, (60, 40)).astype("i4")
    with h5py.File(path, "w", **whole) as file:
        cells = anndata.AnnData(sparse.csr_matrix(counts))
        for name in ("obs", "var"):
            anndata.io.write_elem(file, name, getattr(cells, name))
        anndata.io.write_elem(file, "X", cells.X, dataset_kwargs=options)
    return counts.T


@pytest.mark.parametrize("options", COMMON + RARE)
def test_every_way_of_storing_an_h5ad_reads_alike(tmp_path, options):
    counts = written(tmp_path / "x.h5ad", options)
    np.testing.assert_array_equal(daskfe.read(tmp_path / "x.h5ad"), counts)


def test_chunks_that_were_never_written_are_left_to_the_library(tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("x", (100,), "f4", chunks=(10,))[:50] = 1
    with h5py.File(tmp_path / "x.h5") as file:
        assert Vector.of(file["x"]) is None


def test_a_damaged_chunk_is_named(tmp_path):
    written(path := tmp_path / "x.h5ad", {"compression": "gzip"})
    with h5py.File(path) as file:
        place = file["X/data"].id.get_chunk_info(0)
    with path.open("r+b") as stream:
        stream.seek(place.byte_offset + place.size // 2)
        stream.write(b"\0\1\2\3")
    with pytest.raises(daskfe.InputError, match=r"x\.h5ad.*damaged"):
        daskfe.pseudobulk(daskfe.read(path).assign_coords(donor=("sample", ["a"] * 60)), "donor")
