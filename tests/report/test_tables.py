import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import daskfe
from daskfe import InputError
from daskfe.report import listing, tsv

TESTS = ["effect_se", "test_p", "test_p_adj", "differs"]
COLUMNS = ["feature", "score", "p", "p_adj", "selected", "effect", "mean"]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    def cells(table):
        path = tmp_path_factory.getbasetemp() / "table.tsv"
        tsv.write_tsv(pd.DataFrame(table), path)
        with path.open(newline="", encoding="utf-8") as file:
            return list(csv.reader(file, delimiter="\t"))

    return cells


def test_features_come_best_first_and_the_untested_last(study):
    result = daskfe.select(study, "group", published=True, null="shuffle", shuffles=3, top=300)
    table = daskfe.to_pandas(result)
    assert list(table) == [*COLUMNS, *TESTS, "planted"]
    assert table.p[:300].notna().all() and table.p[300:].isna().all()
    assert table.score[:300].abs().is_monotonic_decreasing
    expected = result.sel(gene=table.feature.to_numpy(object))
    for name in [*COLUMNS[1:], "planted"]:
        np.testing.assert_array_equal(table[name], expected[name])


def test_the_selected_come_first_and_then_those_that_differ(study):
    table = daskfe.to_pandas(daskfe.select(study, "group", fdr=0.6))
    tier = table.selected.astype(int) + table.differs
    assert tier.is_monotonic_decreasing and set(tier) == {0, 1, 2}
    assert all(each.score.abs().is_monotonic_decreasing for _, each in table.groupby(tier))


def test_groups_and_stability_add_columns(study):
    x = study.assign_coords(arm=("sample", ["control"] * 6 + ["a", "b"] * 3))
    result = daskfe.select(x, "arm", method="projection", stability=3)
    table = daskfe.to_pandas(result).set_index("feature").loc[x.gene.values]
    assert list(table)[6:-1] == [
        "stability",
        *TESTS,
        "effect_a",
        "effect_b",
        "score_control",
        "score_a",
        "score_b",
    ]
    np.testing.assert_allclose(table.effect_b, x[:, 7::2].mean("sample") - x[:, :6].mean("sample"))


def test_a_joint_table_ranks_all_layers_together(joint):
    table = daskfe.to_pandas(joint)
    assert table.layer.value_counts().to_dict() == {"mrna": 600, "mi RNA": 300}
    assert table.score.abs().is_monotonic_decreasing and table.selected.dtype == bool
    assert table.set_index("feature").length[["miR-7", "gene007"]].tolist() == ["7", ""]
    assert len(daskfe.to_pandas(joint["mi RNA"])) == 300


def test_annotations_give_way_to_our_columns(study):
    x = study.assign_coords({name: ("gene", [name] * 600) for name in ("feature", "layer", "score")})
    first = daskfe.to_pandas(daskfe.select(x, "group")).iloc[0]
    assert list(first[["feature_input", "layer_input", "score_input"]]) == ["feature", "layer", "score"]


def test_the_tables_of_an_svd_rebuild_the_data(tensor):
    result = daskfe.svd(tensor[:, :2], rank=6)
    u, v = (daskfe.to_pandas(result, name) for name in ("features", "samples"))
    s = daskfe.to_pandas(result, "components").singular_value.to_numpy()
    rebuilt = u.filter(like="component_").to_numpy() * s @ v.filter(like="component_").to_numpy().T
    for column, row in enumerate(v.itertuples()):
        np.testing.assert_allclose(rebuilt[:, column], tensor.sel(sample=row.sample, tissue=row.tissue))


def test_the_tables_of_a_hosvd(tensor):
    result = daskfe.hosvd(tensor, rank=4)
    core = daskfe.to_pandas(result, "core")
    assert len(core) == 4 * 4 * 3 and core.core.abs().is_monotonic_decreasing
    assert core.core[5] == result.core.sel(core.drop(columns="core").iloc[5].to_dict())
    factors = daskfe.to_pandas(result, "factors").set_index("label")
    assert factors.component_2["tissue3"] == result.factor_tissue[2, 1]
    assert np.isnan(factors.component_4["tissue3"]) and factors.group["sample10"] == "case"


def test_a_biplot_lists_the_longest_markers_first(study):
    result = daskfe.biplot(study, rank=2, nonzero=5)
    table = daskfe.to_pandas(result)
    assert np.hypot(table.marker_1, table.marker_2).is_monotonic_decreasing
    np.testing.assert_array_equal(daskfe.to_pandas(result, "samples").marker_2, result.sample_markers[:, 1])


def test_what_has_no_such_table_is_refused(study, selection):
    with pytest.raises(InputError, match="Unknown table 'members'"):
        daskfe.to_pandas(selection, "members")
    with pytest.raises(InputError, match="Expected a result of select"):
        daskfe.to_pandas(study)


@pytest.mark.parametrize("label", ["=SUM(A1)", "+A1", "-A1", "@cmd", " =1", "\t=1", "-1+2", "+/+"])
def test_a_formula_is_marked_as_text(written, label):
    assert written({label: [label], "n": [1]}) == [[f"'{label}", "n"], [f"'{label}", "1"]]


def test_ordinary_cells_are_untouched(tmp_path):
    labels = ["IL-6", "-1.5e-3", "-", "+", "a b", "遺伝子", "5'UTR"]
    tsv.write_tsv(pd.DataFrame({"a": labels, "b": -0.5, "c": True, "d": np.nan}), tmp_path / "t")
    assert (tmp_path / "t").read_text("utf-8").splitlines()[1:] == [f"{a}\t-0.5\tTrue\t" for a in labels]


@given(st.lists(st.tuples(st.text('ab"\t\r\n,é '), st.floats(allow_nan=False)), min_size=1))
def test_cells_read_back_exactly(written, rows):
    assert [(label, float(number)) for label, number in written(rows)[1:]] == rows


def test_a_long_table_is_whole(written):
    rows = written({"a": np.arange(60_001), "b": False})
    assert rows[1:] == [[str(n), "False"] for n in range(60_001)]


@given(st.lists(st.floats() | st.floats(-200, 200)))
def test_the_page_shows_three_digits_or_a_whole_number(values):
    for value, shown in zip(values, listing._values(pd.Series(values, dtype=float)), strict=True):
        if not np.isfinite(value):
            assert shown is None
        elif 100 <= abs(value) < 1e15:
            assert shown == round(value)
        else:
            assert shown == float(f"{shown:.3g}") == pytest.approx(value, rel=0.00501, abs=1e-322)
