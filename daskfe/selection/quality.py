"""The samples: which are unlike the rest, which sit with another group, and what else drives the list."""

import numpy as np

from daskfe.design import Design, Model, annotations, cross, group_means
from daskfe.design.model import is_constant_within
from daskfe.design.names import is_status
from daskfe.engine import Array, Labels
from daskfe.errors import some
from daskfe.stats.moderation import trend

_FEWEST_FEATURES, _FEWEST_SAMPLES = 100, 6
_FEWEST_FOR_A_MEDIAN = 5
_OUTLYING_Z, _OUTLYING_RATIO = 3.5, 2.0  # in robust standard deviations of the log, and over the median
_MARKERS = 50
_WELL_SEPARATED = 0.9  # the share of samples that lie nearest to their own group
_STRONGEST = 100
_FEWEST_DRIVEN = 5


def outliers(design: Design, rows: Array) -> Array:
    """For each sample: whether its residuals are far larger than those of the others in its group."""
    flagged = np.zeros(design.size, bool)
    # In a pair, an outlier would pass half of its residual to its partner.
    factors = [codes for codes in design.samples.factors if len(codes) >= 4 * (codes.max() + 1)]
    factors += [cross(design.group_of, design.within.level_of)] if design.within else []
    model = design.samples
    model = (
        model
        if len(factors) == len(model.factors) and not design.within
        else Model(model.columns, factors, model.covariates)
    )
    if len(rows) < _FEWEST_FEATURES or len(model) < _FEWEST_SAMPLES or model.residual_dof < 3:
        return flagged
    values, free = rows[:, design.used], 1 - model.leverage
    squares = model.residuals(values.T)
    squares **= 2
    own, means = squares.mean(axis=0), values.mean(axis=1)
    if not (varies := own > 1e-20 * means**2).any():
        return flagged
    # Beside features of the same level, because an outlier inflates a feature's own variance.
    typical = np.exp(trend(means[varies], np.log(own[varies]), means))
    judged = np.flatnonzero(free > 0.1)
    noise = np.log((squares @ (1 / typical))[judged] / free[judged] + 1e-300)
    cells = cross(design.group_of, *([design.within.level_of] if design.within else []))[judged]
    centre = np.full(len(noise), np.median(noise))
    for cell in np.flatnonzero(np.bincount(cells) >= _FEWEST_FOR_A_MEDIAN):
        centre[cells == cell] = np.median(noise[cells == cell])
    spread = 1.4826 * np.median(np.abs(noise - centre))
    flagged[design.used[judged]] = noise - centre > max(_OUTLYING_Z * spread, np.log(_OUTLYING_RATIO))
    return flagged


def outlier_notes(labels: Labels, flagged: Array) -> list[str]:
    if not (samples := np.flatnonzero(flagged)).size:
        return []
    which = some(map(labels.sample_name, samples))
    if len(samples) == 1:
        return [f"The sample {which} is an outlier. It was kept; check its quality."]
    return [f"{len(samples):,} samples are outliers: {which}. They were kept; check their quality."]


def misplaced_notes(labels: Labels, design: Design, leaders: Array) -> list[str]:
    """Where the leading features separate the groups well: samples that they put clearly in another one."""
    group_of, counts = design.group_of, np.bincount(design.group_of)
    if not design.groups or counts.min() < 3 or design.within:
        return []
    values = leaders[:_MARKERS, design.used].T
    # A gap that follows the groups has no value to place a sample by.
    if not (values := values[:, ~np.isnan(values).any(axis=0)]).shape[1] > min(len(leaders), _MARKERS) / 2:
        return []
    model = design.samples
    values = model.residuals(values) + model.columns @ (model.coefficients.T @ values)
    values /= np.maximum(values.std(axis=0), 1e-9 * np.abs(values).max() + 1e-100)
    centres = group_means(values, group_of)
    distances = (values**2).sum(axis=1)[:, None] - 2 * values @ centres.T + (centres**2).sum(axis=1)
    samples = np.arange(len(values))
    distances[samples, group_of] *= (counts / (counts - 1))[group_of] ** 2  # from the centre of the others
    nearest = distances.argmin(axis=1)
    if np.count_nonzero(nearest != group_of) > max((1 - _WELL_SEPARATED) * len(values), 2):
        return []
    apart = ((centres[group_of] - centres[nearest]) ** 2).sum(axis=1)
    # At least three quarters of the way from its own centre to the other.
    clear = np.flatnonzero(distances[samples, group_of] - distances[samples, nearest] > apart / 2 + 1e-9)
    names = [f"{labels.sample_name(design.used[each])} with {design.groups[nearest[each]]}" for each in clear]
    return (
        [f"On the leading features, these samples sit with another group than their label's: {some(names)}."]
        if names
        else []
    )


def confounder_notes(labels: Labels, design: Design, leaders: Array) -> list[str]:
    """Annotations that go with `by`, and that explain some of the leading features better."""
    notes, values = [], leaders[:_STRONGEST, design.used].T
    accounted = {design.by, design.event, design.unit_name, *design.adjusted_for}
    for name, each in annotations(labels).items():
        rows = np.flatnonzero(each.known[design.used])
        if name in accounted or is_status(name) or 2 * len(rows) < len(design.used):
            continue
        model = design.samples if len(rows) == len(design.used) else design.samples.rows(rows)
        own = each.rows(design.used[rows])
        if (
            len(own.counts) < 2
            or not model.basis.size
            or (own.kind != "trait" and 3 * len(own.counts) > len(rows))
        ):
            continue
        other = model.with_columns(own.columns())
        labels_left = other.residuals(model.basis)
        if np.abs(labels_left).max() < 1e-8 or (
            own.kind != "trait" and is_constant_within(model.columns, own.codes)
        ):
            if each.technical:
                notes.append(f"{name} coincides with {design.by}, so nothing can tell their effects apart.")
            continue
        if other.f_test(other.shares(model.basis)).min() * model.basis.shape[1] > 0.05:
            continue
        halved = model.with_columns(labels_left).explained(values[rows]) < model.explained(values[rows]) / 4
        given = model.with_columns(model.residuals(other.basis))
        driven = np.count_nonzero(
            halved & (given.f_test(given.shares(model.residuals(values[rows]))) < 0.001)
        )
        if driven >= min(_FEWEST_DRIVEN, values.shape[1]):
            notes.append(
                f"{name} goes with {design.by}, and {driven} of the {values.shape[1]} leading features "
                f"follow it rather than {design.by}. Unless it is part of what you study, add it to block."
            )
    return notes
