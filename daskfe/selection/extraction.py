"""`select` and `select_joint`."""

from collections.abc import Mapping

import xarray as xr

from daskfe.engine import Labels
from daskfe.entry import method
from daskfe.selection.alignment import align, check_names
from daskfe.selection.analysis import analyse
from daskfe.selection.cells import summed_cells
from daskfe.selection.options import Options
from daskfe.selection.results import MAKES, layer_result


@method(Options, MAKES)
def select(x: xr.DataArray, options: Options) -> xr.Dataset:
    """Test every feature against `by`, and select those that differ and stand out from the rest.

    Returns
    -------
    On the feature dimension: ``effect``, ``effect_se``, ``test_p``, ``test_p_adj`` and ``differs`` from its
    own test; ``score``, ``p`` and ``p_adj`` for how far it stands out; ``selected`` if it does both. With
    `within`: ``effect_within``, ``differs_within`` and ``interaction_p_adj``. On the samples: ``signature``,
    ``outlier``, ``library_size`` and the components ``v``. ``attrs["finding"]`` says it all in words, and
    ``attrs["notes"]`` how the data and the design were read. docs/reference.md has the rest.

    Examples
    --------
    >>> import daskfe
    >>> x = daskfe.simulate((2000, 20))
    >>> result = select(x, by="group")
    >>> bool((result.selected == x.planted).all())
    True
    """
    labels = summed_cells(Labels.of(x, options.feature_dim), options)
    return layer_result(analyse({"": labels}, options), "", [])


@method(Options, MAKES)
def select_joint(layers: Mapping[str, xr.DataArray], options: Options) -> xr.DataTree:
    """Select features in several layers that were measured on the same samples, such as mRNA and miRNA.

    `transform` and `top` may be given for each layer by name.
    Samples are matched by label, and each layer is tested on all that it has. With decomposition, two layers
    use the SVD of their cross product, and more use the HOSVD of their Gram matrices.

    Returns
    -------
    A tree with the Dataset of :func:`select` for each layer. With two layers, ``v`` holds each layer's own
    sample vectors and ``correlation(component)`` their correlation.
    """
    check_names(layers, "layer")
    pooled = {name: summed_cells(Labels.of(x, options.feature_dim), options) for name, x in layers.items()}
    aligned, notes = align(pooled, options)
    results: dict[str, xr.Dataset] = {}
    # A projection takes nothing from the other layers. The largest goes first, as it sets the least budget.
    alone = [{name: aligned[name]} for name in sorted(aligned, key=lambda name: -aligned[name].array.size)]
    for together in [aligned] if options.decomposes else alone:
        analysis = analyse(together, options)
        results |= {name: layer_result(analysis, name, notes[name]) for name in together}
        del analysis
    peak = max(each.attrs["planned_memory"] for each in results.values())
    results = {name: results[name].assign_attrs(planned_memory=peak) for name in aligned}
    first = min(
        (each.attrs for each in results.values()), key=lambda attrs: attrs.get("check", {}).get("p", 0)
    )
    shared = {key: first[key] for key in _SHARED_ATTRS if key in first}
    root = xr.Dataset(attrs={**shared, "analysis": "select_joint", "layers": list(layers)})
    return xr.DataTree.from_dict({"/": root, **results})


_SHARED_ATTRS = (
    "by",
    "reference",
    "method",
    "null",
    "alpha",
    "components",
    "check",
    "seed",
    "solver",
    "version",
)
