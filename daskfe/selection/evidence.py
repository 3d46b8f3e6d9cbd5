"""Every test that a design calls for, in one pass: overall, in each level, between levels, and of a trend."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from daskfe.design import Comparison, Design
from daskfe.engine import Array, Outline, Reduction, stacked
from daskfe.prepare import Prepared
from daskfe.selection import probe
from daskfe.selection.fitting import Fit, Fitter
from daskfe.selection.testing import Test, linear_test
from daskfe.stats import gaps, simes
from daskfe.stats.cox import RiskSets

_MOST_DIRECTIONS = 40
_FEW_DIRECTIONS = 4  # as published, the tests decide nothing, so they get little memory
_FEATURES_FOR_A_DIRECTION = 25
_LOADING_VALUES = 2**22
_COPIES, _COPIES_WITH_GAPS = 8, 20  # of a tile
_NORMAL_DOF = 1e6  # for the Cox test, whose statistic is normal
_OVERALL_WEIGHT = 1 / 3  # beside the tests in each level


@dataclass(frozen=True)
class Evidence:
    overall: Test
    p: Array  # that the feature differs, overall or in any level
    levels: dict[int, Test] = field(default_factory=dict)
    interaction: Test | None = None
    trend: Test | None = None
    sketch: Array | None = None  # the products of its rows are the correlations between features' residuals
    notes: list[str] = field(default_factory=list)
    hidden: int = 0  # features whose gaps leave nothing to compare
    censored: int = 0  # features that were tested on their gaps


def _comparisons(design: Design) -> list[Comparison]:
    return [design.overall, *(design.within.comparisons.values() if design.within else ())]


def _direction_count(design: Design, features: int, published: bool) -> int:
    affordable = _LOADING_VALUES // (features * len(_comparisons(design)))
    return min(
        _FEW_DIRECTIONS if published else _MOST_DIRECTIONS, features // _FEATURES_FOR_A_DIRECTION, affordable
    )


def evidence_outline(design: Design, features: int, published: bool) -> Outline:
    columns, tests = design.samples.columns.shape[1], len(_comparisons(design))
    interactions = columns * (tests - 1)
    loadings = min(_direction_count(design, features, published), design.overall.model.residual_dof)
    fits = features * (tests * (8 * (10 + columns) + 4 * loadings) + 16 * interactions)
    results = features * (tests * 8 * (5 + 2 * columns) + 16 * interactions + 4 * loadings)
    testing = features * (8 * (20 + 6 * columns) + 12 * loadings)
    # Solving for a second large block takes several times what is then kept.
    designs = 8 * design.size * (3 * (loadings + interactions + columns) + 30) + 5 * design.samples.nbytes
    # Each fit is dropped once it has been tested.
    return Outline(
        held=results + designs,
        reserved=max(fits + fits // tests - results, 0),
        between=max(fits - results, 0) + testing,
    )


def gather_evidence(
    data: Prepared, design: Design, rows: Array, riders: Sequence[Reduction[Any]], published: bool = False
) -> tuple[Evidence, list[Any]]:
    """`rows` are the probe's. `riders` share the pass, and their results come back beside the evidence."""
    copies = _COPIES_WITH_GAPS if data.survey.gaps.any() else _COPIES
    if design.risk is not None:
        kernel = stacked(partial(_cox_tile, design.overall, design.risk))
        found, *others = data.observed.reduce(kernel, *riders, title="Tests", copies=copies)
        return _cox_evidence(found), others

    limit = probe.undetected_value(rows[:, design.used])
    rates = None if limit is None else data.survey.gaps / data.survey.gaps[design.used].mean()
    fitter = partial(Fitter, zeros=data.zeros, limit=limit, gap_rates=rates)
    rows = probe.thinned(rows)
    count = min(_direction_count(design, data.observed.features, published), len(rows) // 2)
    fitters = [fitter(each, *probe.residual_patterns(each, rows, count)) for each in _comparisons(design)]
    further = {"interaction": design.within and design.within.interaction, "trend": design.trend}
    plain = {
        name: fitter(each, *probe.residual_patterns(each, rows, 0)) for name, each in further.items() if each
    }
    reductions = [each.reduction for each in (*fitters, *plain.values())]
    results = data.observed.reduce(*reductions, *riders, title="Tests", copies=copies)

    first: Fit = results[0]
    sketch = (
        first.loadings / np.sqrt(np.maximum(first.squares, 1e-70), dtype=float).astype(np.float32)[:, None]
    )
    hidden, censored = int(np.isinf(first.inflation).sum()), int(np.isfinite(first.gap_p).sum())
    del first
    overall, *levels = (linear_test(results.pop(0), each.model) for each in fitters)
    sphericity = {"interaction": _sphericity(levels)} if design.within and design.within.repeated else {}
    tests = {
        name: linear_test(results.pop(0), each.model, sphericity.get(name, 1.0))
        for name, each in plain.items()
    }
    p = overall.p
    if levels:
        weights = np.array([_OVERALL_WEIGHT, *[(1 - _OVERALL_WEIGHT) / len(levels)] * len(levels)])
        p = simes(np.column_stack([p, *(level.p for level in levels)]), weights)
    by_level = dict(zip(design.within.comparisons, levels, strict=True)) if design.within else {}
    notes = _gap_notes(hidden, censored, design.by, limit)
    return Evidence(
        overall, p, by_level, **tests, sketch=sketch, notes=notes, hidden=hidden, censored=censored
    ), results


def _sphericity(levels: list[Test]) -> Array:
    """Greenhouse and Geisser's factor, if the levels' noises differ in size but are independent."""
    variances = np.nan_to_num(np.column_stack([level.variance for level in levels]))
    count, total, squares = len(levels), variances.sum(axis=1), (variances**2).sum(axis=1)
    denominator = np.maximum(count * (count - 2) * squares + total**2, 1e-300)
    return np.asarray(np.clip((count - 1) * total**2 / denominator, 1 / max(count - 1, 1), 1))


def _gap_notes(hidden: int, censored: int, by: str, limit: float | None) -> list[str]:
    notes = []
    if censored:
        notes.append(
            f"Gaps are commonest in low features, so they were taken to lie below detection. In {censored:,} "
            f"features they follow {by}: their test is of the gaps, and their effect puts {limit:.3g} in "
            "each gap. To treat gaps otherwise, fill them beforehand."
        )
    if hidden:
        notes.append(
            f"{hidden:,} features have no test, because their gaps leave nothing to compare by {by}."
        )
    return notes


def _cox_tile(comparison: Comparison, risk: RiskSets, tile: Array) -> Array:
    values = comparison.per_unit(tile.T)
    missing = np.isnan(values)
    values = comparison.model.adjust(gaps.completed(comparison.model.adjust, values, missing))
    return np.column_stack([*risk.test(values, ~missing), risk.martingale @ values])


def _cox_evidence(rows: Array) -> Evidence:
    from scipy.special import erfc

    effect, se, z = np.where(np.isfinite(rows[:, :3]), rows[:, :3], np.nan).T
    p = erfc(np.abs(z) / np.sqrt(2))
    return Evidence(Test(effect[:, None], se, p, z, rows[:, 3:], se**2, np.full(len(p), _NORMAL_DOF)), p)
