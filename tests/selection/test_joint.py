import numpy as np
import pytest
import xarray as xr
from studies import chosen, gaussian_p, scaled

import daskfe
from daskfe import InputError, select_joint
from daskfe.engine import Labels
from daskfe.prepare.union import unite


@pytest.fixture(scope="module")
def layers():
    sizes = {"mrna": 1500, "mirna": 400, "protein": 600}
    return {name: daskfe.simulate((n, 20), effect=5, seed=n).compute() for name, n in sizes.items()}


def two(layers, **changed):
    return {"mrna": layers["mrna"], "mirna": layers["mirna"], **changed}


@pytest.mark.parametrize("solver", ["gram", "krylov"])
def test_two_layers_follow_equations_21_to_26(layers, solver):
    result = select_joint(two(layers), by="group", method="decomposition", solver=solver)
    a, b = scaled(layers["mrna"]), scaled(layers["mirna"])
    number = result.attrs["components"][0]
    u, _, vt = np.linalg.svd(a @ b.T, full_matrices=False)
    np.testing.assert_allclose(result["mrna"]["p"], gaussian_p(u[:, number - 1]), rtol=1e-6)
    np.testing.assert_allclose(result["mirna"]["p"], gaussian_p(vt[number - 1]), rtol=1e-6)
    samples = a.T @ u[:, number - 1], b.T @ vt[number - 1]
    for name, vector in zip(("mrna", "mirna"), samples, strict=True):
        assert abs(result[name]["v"].sel(component=number).values @ vector) == pytest.approx(
            np.linalg.norm(vector)
        )
    assert float(result["mrna"]["correlation"].sel(component=number)) == pytest.approx(
        np.corrcoef(*samples)[0, 1]
    )


@pytest.mark.parametrize("options", [{}, {"method": "decomposition"}, {"stability": 5}])
def test_three_layers_find_what_was_planted(layers, options):
    result = select_joint(layers, by="group", **options)
    for name, x in layers.items():
        assert chosen(result[name]) == set(x["gene"].values[x["planted"].values])


def test_samples_align_by_label_and_those_left_out_are_named(layers):
    shuffled = layers["mirna"][:, :1:-1].drop_vars("group")
    found = select_joint(two(layers, mirna=shuffled), by="group", published=True)
    expected = select_joint({name: x[:, 2:] for name, x in two(layers).items()}, by="group", published=True)
    xr.testing.assert_allclose(found["mirna"]["score"], expected["mirna"]["score"])
    assert "'sample01', 'sample02'" in found["mrna"].attrs["notes"][0]


def test_barcodes_match_at_the_level_of_the_sample(layers):
    def barcoded(x, template):
        names = [template.format(i, "11" if i < 10 else "01") for i in range(20)]
        return daskfe.read(x.assign_coords(sample=names).to_pandas())

    found = select_joint(
        {
            "mrna": barcoded(layers["mrna"], "TCGA-AB-{:04}-{}A-11R-A37O-07"),
            "mirna": barcoded(layers["mirna"], "TCGA.AB.{:04}.{}A.01T.A37P.13"),
        },
        by="sample_type",
    )
    np.testing.assert_allclose(
        found["mirna"]["score"], select_joint(two(layers), by="group")["mirna"]["score"]
    )


def test_errors(layers):
    mirna = layers["mirna"]
    for bad, message in [
        ({"mrna": mirna}, "at least two"),
        (two(layers, mirna=mirna.assign_coords(sample=np.arange(20))), "no sample in common"),
        (
            two(layers, mirna=mirna.assign_coords(group=("sample", mirna["group"].values[::-1]))),
            "disagree about group",
        ),
        (two(layers, mirna=mirna.drop_vars("sample")), "distinct label"),
        (two(layers, mirna=mirna.rename(sample="donor")), "sample dimensions"),
        (two(layers, **{"a/b": mirna}), "no slash"),
    ]:
        with pytest.raises(InputError, match=message):
            select_joint(bad, by="group")
    with pytest.raises(InputError, match="Unknown layer"):
        select_joint(two(layers), by="group", transform={"mRNAs": "none"})


@pytest.mark.parametrize("method", ["projection", "decomposition"])
def test_each_layer_keeps_the_samples_that_others_lack(layers, method):
    parts = {"mrna": layers["mrna"][:, 3:], "mirna": layers["mirna"][:, :-3]}
    result = select_joint(parts, by="group", method=method)
    for name, x in parts.items():
        alone = daskfe.select(x, "group")
        np.testing.assert_allclose(result[name]["test_p"], alone["test_p"], rtol=1e-6)
        assert result[name]["signature"].count() == 17 and chosen(result[name]) == chosen(alone)


def test_text_that_one_layer_lacks_is_blank(layers):
    first = layers["mrna"][:, 3:].assign_coords(site=("sample", np.array(["x"] * 17, object)))
    union = unite({"mrna": Labels.of(first), "mirna": Labels.of(layers["mirna"])})
    assert list(union.labels.per_sample("site")) == ["x"] * 17 + [""] * 3


@pytest.mark.parametrize("options", [{}, {"method": "decomposition"}, {"published": True}])
def test_a_scrambled_layer_borrows_no_evidence(layers, options):
    mirna = layers["mirna"]
    scrambled = mirna.copy(data=mirna.values[:, np.arange(20).reshape(2, 10).T.ravel()])
    result = select_joint(two(layers, mirna=scrambled), by="group", **options)
    assert chosen(result["mrna"]) and not chosen(result["mirna"])
    assert result["mirna"].attrs["check"]["p"] > 0.05


def test_the_joint_choice_on_tensors_is_not_the_mean_level():
    tensors = {
        name: daskfe.simulate((n, 12, 3), effect=4, seed=n).compute() for name, n in [("a", 900), ("b", 500)]
    }
    result = select_joint(
        {name: 8 * x.mean(x.dims[1:]) + x for name, x in tensors.items()}, by="group", method="decomposition"
    )
    for name, x in tensors.items():
        assert chosen(result[name]) == set(x["gene"].values[x["planted"].values])
