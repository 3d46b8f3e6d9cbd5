"""R's files, as R itself wrote them with r/make.R."""

import gzip
from pathlib import Path

import numpy as np
import pytest

from daskfe.errors import InputError
from daskfe.io import ingest, read

pytestmark = pytest.mark.filterwarnings("error")
R = Path(__file__).parent / "r"
COUNTS = np.arange(1, 13).reshape(3, 4).T
CONTAINERS = ["DGEList", "ExpressionSet", "SummarizedExperiment", "DESeqDataSet", "sparse", "list", "bare"]


@pytest.mark.parametrize("name", ["matrix", "frame", *CONTAINERS])
def test_objects(name, tmp_path):
    x = ingest(R / f"{name}.rds", tmp_path / "store")
    np.testing.assert_array_equal(x, COUNTS)
    assert (list(x.gene.values), list(x["sample"].values)) == (["G1", "G2", "G3", "G4"], list("abc"))
    if name in CONTAINERS:
        assert (list(x.group.values), list(x.symbol.values)) == (list("uvu"), list("ABCD"))
        np.testing.assert_array_equal(x.age, [30, np.nan, 50])


def test_another_assay_and_conditions():
    x = read(R / "SummarizedExperiment.rds", column="twice", where={"group": "u", "symbol": ["B", "D"]})
    np.testing.assert_array_equal(x, 2 * COUNTS[1::2, ::2])


def test_numbers_as_row_names_and_a_missing_count():
    x = read(R / "numbered.rds")
    assert list(x.gene.values) == ["7157", "1", "5", "9"] and np.isnan(x[0, 0]) and x.sum() == 77


def test_dates_are_not_numbers_of_days():
    assert list(read(R / "dated.rds")["day"].values) == ["2020-02-29", "", "1969-12-31"]


def test_a_workspace_holds_both_the_values_and_the_sheet():
    x = read(R / "both.RData", samples=R / "both.RData")
    np.testing.assert_array_equal(x, COUNTS)
    assert list(x.group.values) == list("uvu")


def test_a_file_that_was_compressed_again(write):
    twice = gzip.compress((R / "both.RData").read_bytes())
    np.testing.assert_array_equal(read(write(twice, "GSE1.RData.gz")), COUNTS)


def test_refusals(write):
    with pytest.raises(InputError, match="holds an R object of class"):
        read(R / "other.rds")
    with pytest.raises(InputError, match="Cannot read the R file"):
        read(write(gzip.decompress((R / "both.RData").read_bytes())[:150]))
