"""Single-cell containers. Each holds the same 4 features in 3 cells."""

import pickle

import anndata
import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

from daskfe.errors import InputError
from daskfe.io import ingest, read

COUNTS = np.array([[1, 0, 2], [0, 3, 0], [4, 0, 0], [70, 80, 90]], "float32")
GENES, CELLS = ["E0", "E1", "E2", "E3"], ["AA-1", "AC-1", "AG-1"]
TYPES = ["Gene Expression"] * 3 + ["Antibody Capture"]


def check(x, values=COUNTS):
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(x)), values)
    assert (list(x.gene.values), list(x["sample"].values)) == (GENES[: len(values)], CELLS)


def hdf5(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for key, values in content.items():
            file[key] = np.array(values, "S") if isinstance(values[0], str) else values
    return path


def tenx_hdf5(path, group="matrix", counts=COUNTS, **changes):
    matrix = sparse.csc_array(counts)
    content = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr, "barcodes": CELLS}
    content |= (
        {"features/id": GENES, "features/feature_type": TYPES} if group == "matrix" else {"genes": GENES}
    )
    return hdf5(path, {f"{group}/{key}": values for key, values in (content | changes).items()})


def tenx_text(write, prefix, counts=COUNTS, features=None):
    write(
        "".join(f"{g}\tS\t{t}\n" for g, t in zip(GENES, TYPES, strict=True)),
        features or f"{prefix}features.tsv",
    )
    scipy.io.mmwrite(write("", f"{prefix}matrix.mtx"), sparse.coo_array(counts))
    write("\n".join(CELLS), f"{prefix}barcodes.tsv")


def test_tenx_gives_gene_expression_unless_told_otherwise(tmp_path):
    file = tenx_hdf5(tmp_path / "a.h5")
    check(x := ingest(file, tmp_path / "s"), COUNTS[:3])
    assert "Antibody Capture" in x.attrs["notes"][0]
    assert read(file, column="antibody capture").values.tolist() == [[70, 80, 90]]
    check(read(file, where={"feature_type": TYPES}))
    check(read(tenx_hdf5(tmp_path / "old", "hg19")))


def test_cell_rangers_folder_gives_each_called_cell_once(write, tmp_path):
    for kind, counts in {"filtered": COUNTS, "raw": 2 * COUNTS}.items():
        tenx_text(write, f"outs/{kind}_feature_bc_matrix/", counts)
        tenx_hdf5(tmp_path / f"outs/{kind}_feature_bc_matrix.h5", counts=counts)
    check(read(tmp_path / "outs"), COUNTS[:3])
    check(read(tmp_path / "outs/raw_feature_bc_matrix"), 2 * COUNTS[:3])


def test_libraries_that_share_a_features_file(write, tmp_path, cramped):
    for name, counts in {"GSM1_a-": COUNTS, "GSM2_b-": 2 * COUNTS.T}.items():
        tenx_text(write, f"geo/{name}", counts, "geo/GSE1_features.tsv")
    x = read(tmp_path / "geo")
    np.testing.assert_array_equal(x, np.hstack([COUNTS, 2 * COUNTS])[:3])
    assert list(x.library.values) == ["GSM1_a"] * 3 + ["GSM2_b"] * 3


@pytest.mark.parametrize(
    "changes", [{"indices": [0, 2, 3, 1, 3, 0, 9]}, {"indptr": [0, 3, 5]}, {"indptr": [0, 3, 5, 9]}]
)
def test_a_damaged_sparse_matrix_is_refused(tmp_path, changes):
    with pytest.raises(InputError, match="matrix"):
        read(tenx_hdf5(tmp_path / "a.h5", **changes)).compute()


def test_loom(tmp_path, cramped):
    content = {"matrix": COUNTS, "layers/spliced": 2 * COUNTS, "row_attrs/Accession": GENES}
    content |= {"row_attrs/Gene": list("ABCD"), "col_attrs/CellID": CELLS, "col_attrs/umap": np.ones((3, 2))}
    check(x := read(file := hdf5(tmp_path / "a.loom", content)))
    check(read(file, column="spliced"), 2 * COUNTS)
    assert list(x.symbol.values) == list("ABCD")
    check(read(tmp_path))


def test_seurats_h5ad(tmp_path):
    content = {"X": COUNTS[:2].T, "var/_index": GENES[:2], "raw/X": COUNTS.T, "raw/var/_index": GENES}
    content |= {"obs/_index": CELLS, "obs/donor": [0, 1, 0], "obs/__categories/donor": ["p", "q"]}
    check(x := read(hdf5(tmp_path / "a.h5ad", content), column="raw"))
    assert list(x.donor.values) == list("pqp")


@pytest.fixture
def cells():
    obs = pd.DataFrame({"donor": pd.Categorical(list("pqp"))}, pd.Index(CELLS, object))
    with anndata.settings.override(allow_write_nullable_strings=True):
        yield anndata.AnnData(sparse.csr_matrix(COUNTS.T), obs, pd.DataFrame(index=pd.Index(GENES, object)))


@pytest.mark.filterwarnings("ignore")
def test_anndata_in_every_form(tmp_path, cramped, cells):
    cells.raw = cells
    cells.write_h5ad(tmp_path / "a.h5ad")
    cells.write_zarr(tmp_path / "a.zarr")
    chunked = cells.copy()
    chunked.X = da.from_array(COUNTS.T, (2, 4)).map_blocks(sparse.csr_matrix)
    backed = anndata.read_h5ad(tmp_path / "a.h5ad", backed="r")
    for source in (tmp_path / "a.zarr", chunked, backed, cells.raw, backed.raw):
        check(read(source))
    for source in (cells[:, :2], backed, tmp_path / "a.h5ad", tmp_path / "a.zarr"):
        check(read(source, column="raw"))
    lazy = read(anndata.experimental.read_lazy(tmp_path / "a.zarr"), where={"donor": "p"})
    np.testing.assert_array_equal(lazy, COUNTS[:, ::2])
    backed.file.close()


def test_text_with_gaps_and_repeats(tmp_path):
    obs = pd.DataFrame({"note": pd.array(["été", None, "x"], "string"), "kind": pd.Categorical(["abc"] * 3)})
    cells = anndata.AnnData(np.ones((3, 2)), obs.rename(index="c{}".format))
    cells.write_h5ad(tmp_path / "x.h5ad", convert_strings_to_categoricals=False)
    x = read(tmp_path / "x.h5ad")
    assert list(x["note"].values) == ["été", "", "x"]
    assert len(set(map(id, x["kind"].values))) == 1  # or a million cells would take a million strings


@pytest.mark.filterwarnings("ignore")
def test_mudata(tmp_path, cells):
    mudata = pytest.importorskip("mudata")
    proteins = anndata.AnnData(np.ones((2, 1)), cells.obs[1:], pd.DataFrame(index=["CD4"]))
    proteins.layers["twice"] = 2 * proteins.X
    both = mudata.MuData({"prot": proteins, "rna": cells})
    both.obs["site"] = both.obs_names.str[1]
    both.write(tmp_path / "a.h5mu")
    for source in (both, tmp_path / "a.h5mu"):
        check(x := read(source))
        assert list(x.site.values) == list("ACG") and "'prot'" in x.attrs["notes"][0]
        assert read(source, column="prot/twice").values.tolist() == [[2, 2]]


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_scipy(kind):
    np.testing.assert_array_equal(read(kind(COUNTS)), COUNTS)
