"""Choose the route to an SVD, and take it."""

from contextlib import suppress

import numpy as np

from daskfe.decomposition.options import SvdOptions
from daskfe.engine import Labels, Outline, Stage, make_plan
from daskfe.engine.plan import is_resident
from daskfe.linalg.axes import Covariance, solver_outline, solvers, steps_worth_trying
from daskfe.linalg.krylov import TooSlow
from daskfe.linalg.modes import mode_outline
from daskfe.linalg.recording import Recording, is_worth_widening, recording_outline, wide_block
from daskfe.linalg.triplets import Triplets, triplets
from daskfe.prepare import Prepared, preparation_outline, prepare
from daskfe.prepare.steps import CentreFeatures
from daskfe.prepare.survey import SAMPLED_VALUES, sampled_features


def solve(
    labels: Labels, rank: int, options: SvdOptions, modes: bool
) -> tuple[Prepared, Covariance, Triplets]:
    """The routes are the two solvers, and two more.

    - "trial": Krylov beats a large Gram matrix if the components stand clear of noise; only a try can tell.
    - "wide": Krylov in the fewest reads, for data that is too large to hold.
    """
    routes = solvers(labels.features, labels.samples, rank, options.solver)
    as_stored = not options.scale and options.transform in ("auto", "none")
    patience = steps_worth_trying(labels, rank) if not options.scale and routes == ["gram", "krylov"] else 0
    if patience:
        routes = ["trial", "krylov"]
    elif (
        "krylov" in routes
        and is_worth_widening(labels.samples, rank, labels.array.dtype)
        and not (labels.sparse or is_resident(labels))
    ):
        routes.insert(-1, "wide")
    plan = make_plan({route: _outline(labels, rank, options, modes, route) for route in routes}, labels)

    recording = (
        Recording(labels.samples, wide_block(rank, labels.array.dtype)) if plan.route == "wide" else None
    )
    data = prepare(
        labels,
        plan,
        transform=options.transform,
        scale=options.scale,
        gram=plan.route == "gram" and not options.centre,
        any_size=True,
        rider=recording.rider(labels.array.dtype, options.centre) if recording and as_stored else None,
    )
    untouched = not data.matrix.is_transformed
    if recording and untouched and data.kept.all() and data.matrix.dtype == labels.array.dtype:
        recording.ridden = data.survey.ridden
    if options.centre:
        data = centred(data)
    matrix, rank = data.matrix, min(rank, data.matrix.features)

    rows = None
    if plan.route != "gram" and not recording and not matrix.is_sparse:
        rows = matrix.transformed(data.survey.sampled, data.survey.rows)
        matrix = matrix.held_if_room()
    if plan.route == "trial" and not matrix.is_transformed:
        with suppress(TooSlow):
            covariance = Covariance(matrix, rows=rows)
            return data, covariance, triplets(matrix, covariance.axes(rank, patience=patience))
    gram = data.gram()
    if gram is None and plan.route in ("gram", "trial"):
        gram = matrix.gram()
    covariance = Covariance(matrix, gram, recording, rows)
    return data, covariance, triplets(matrix, covariance.axes(rank))


def _outline(labels: Labels, rank: int, options: SvdOptions, modes: bool, route: str) -> Outline:
    solver, square = "gram" if route == "gram" else "krylov", 8 * labels.samples**2
    outline = preparation_outline(labels, options.transform, solver == "gram")
    if options.centre:
        outline += Outline((Stage("feature means" + " and Gram matrix" * (route == "gram"), 0, 2),))
    outline += (
        recording_outline(labels, rank)
        if route == "wide"
        else solver_outline(labels.samples, rank, solver, labels)
    )
    if route != "gram":  # the sample that Krylov starts from, as it is transformed
        outline += Outline(between=3 * 8 * labels.samples * sampled_features(labels, SAMPLED_VALUES))
    if route == "trial":
        outline += Outline((Stage("Gram matrix, if Krylov proves slow", 0, 2),), square, held=2 * square)
    outline += Outline((Stage("projection", int(route != "wide")),), held=3 * 8 * labels.features * rank)
    return outline + mode_outline(labels.sample_shape, solver) if modes else outline


def centred(data: Prepared) -> Prepared:
    matrix = data.matrix
    if matrix.is_transformed:
        centre = data.expand(matrix.matmul(np.full((matrix.samples, 1), 1 / matrix.samples))[:, 0])
    else:
        centre = data.survey.feature_totals / np.float64(matrix.samples)
    return data.then(CentreFeatures(centre))
