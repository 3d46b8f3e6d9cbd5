"""From the co-clusters that a method found to a labelled result."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from daskfe.coclustering.boxes import Box, cells_of
from daskfe.coclustering.members import even_sample, gather, standing_for
from daskfe.coclustering.patterns import name_pattern
from daskfe.coclustering.scores import correlation_score
from daskfe.design import annotations, follows
from daskfe.engine import Array, Labels
from daskfe.linalg import leading_signs
from daskfe.prepare import Prepared

# For features and for samples: how many members an excerpt shows, and how many others.
_EXCERPT = ((60, 20), (120, 40))
_COMPONENTS = 2
_FDR = 0.05
_TIED = 0.9  # of the largest share
_MOST_COMPARED = 100  # the published method can find thousands
SCORING = {"scores": "activity", "weights": "weight", "offset": "activity_offset", "centre": "mean"}


@dataclass(frozen=True)
class Found:
    members: Box  # positions in each dimension, among the features that `prepare` kept
    weights: Array  # of the member features, up to a factor
    evidence: float = math.nan
    contrast: float = math.nan  # the log odds that its features stand out from the others
    under: Sequence[Box] = ()  # co-clusters that may own the cells that they share with it


@dataclass(frozen=True)
class Outcome:
    found: list[Found]  # best first
    coordinates: list[Array]  # each dimension's leading singular vectors
    notes: list[str]
    record: dict[str, Any] = field(default_factory=dict)


def memberships(result: xr.Dataset) -> list[dict[str, Array]]:
    """For each co-cluster of a result, a boolean mask for each dimension, as `matching_score` takes them."""
    dims = [result.attrs["feature_dim"], *result.attrs["sample_dims"]]
    masks = {dim: result[f"member_{dim}"].values for dim in dims}
    return [{dim: mask[index] for dim, mask in masks.items()} for index in range(result.sizes["cocluster"])]


def read_members(data: Prepared, groups: Sequence[Array]) -> Iterator[Array]:
    """For each group of features, the values of those that stand for it, shaped like the data."""
    for rows in gather(data.matrix, [standing_for(each, data.matrix.samples) for each in groups]):
        yield rows.reshape(-1, *data.labels.sample_shape)


def block_score(rows: Array, box: Box) -> float:
    return correlation_score(rows[np.ix_(np.arange(len(rows)), *map(even_sample, box))])


def assemble(
    data: Prepared, outcome: Outcome, mean: Array, spread: Array, most: int | None, **record: Any
) -> xr.Dataset:
    labels, found, notes = data.labels, outcome.found[:most], list(outcome.notes)
    dims = [labels.feature_dim, *labels.sample_dims]
    if len(outcome.found) > len(found):
        notes.append(f"Found {len(outcome.found)} co-clusters and kept the best {most}.")
    for number, each in enumerate(found, 1):
        read = standing_for(each.members[0], labels.samples), *map(even_sample, each.members[1:])
        if sum(map(len, read)) < sum(map(len, each.members)):
            notes.append(f"Co-cluster {number} is large, so it is scored on an even sample of its members.")

    variables: dict[str, Any] = {}
    for mode, dim in enumerate(dims):
        size = len(outcome.coordinates[mode])
        mask = np.zeros((size, len(found)), bool)
        for index, each in enumerate(found):
            mask[each.members[mode], index] = True
        leading, points = outcome.coordinates[mode][:, :_COMPONENTS], np.zeros((size, _COMPONENTS))
        points[:, : leading.shape[1]] = leading * leading_signs(np.nan_to_num(leading))
        variables[f"member_{dim}"] = (("cocluster", dim), (mask if mode else data.expand(mask, False)).T)
        variables[f"singular_{dim}"] = ((dim, "component"), points if mode else data.expand(points))
    # The P-values are adjusted over all that were found, so that keeping fewer changes nothing.
    weights, activity = _activities(data, outcome.found[: max(len(found), _MOST_COMPARED)], mean)
    offsets, followed = -mean @ weights, _followed(labels, activity)
    weights, activity = weights[:, : len(found)], activity[:, : len(found)]
    variables |= {
        "weight": (("cocluster", dims[0]), data.expand(weights, 0).T),
        "activity": (("cocluster", *dims[1:]), activity.T.reshape(len(found), *labels.sample_shape)),
        "activity_offset": ("cocluster", offsets[: len(found)]),
        "evidence": ("cocluster", np.array([each.evidence for each in found], float)),
        "mean": (dims[0], data.expand(mean)),
        **_from_values(data, found, activity, mean, spread),
        **{name: ("cocluster", values[: len(found)]) for name, values in followed.items()},
        **data.variables(),
    }
    numbers = {"cocluster": np.arange(1, len(found) + 1), "component": np.arange(1, _COMPONENTS + 1)}
    record |= {"max_coclusters": most, "scoring": SCORING, "counts": data.counts, **outcome.record}
    return xr.Dataset(
        variables, {**labels.coords(), **numbers}, data.attrs(notes, analysis="cocluster", **record)
    )


def _activities(data: Prepared, found: list[Found], mean: Array) -> tuple[Array, Array]:
    """The weights, whose sizes sum to 1, and in each sample the weighted mean of the members' deviations."""
    weights = np.zeros((len(mean), len(found)))
    for index, each in enumerate(found):
        weights[each.members[0], index] = each.weights / math.copysign(
            np.abs(each.weights).sum(), each.weights.sum()
        )
    return weights, np.where(data.present[:, None], data.matrix.rmatmul(weights) - mean @ weights, np.nan)


def _followed(labels: Labels, activity: Array) -> dict[str, Array]:
    """The annotations that each activity follows, most closely first, and whether that is only a batch."""
    count = activity.shape[1]
    names, shares, batch = np.full(count, "", object), np.full(count, np.nan), np.zeros(count, bool)
    if count:
        table = follows(labels, activity)
        levels = {name: each.columns().shape[1] for name, each in annotations(labels).items()}
        for index, rows in table[table["p_adj"] < _FDR].groupby("score"):
            # With many samples, the slightest share is significant.
            close = rows[rows["share"] >= rows["share"].max() / 2]
            # What follows a condition follows its samples' names as well, which says less.
            tied = close[close["share"] >= _TIED * close["share"].max()]
            first = min(tied.index, key=lambda row: levels[close.at[row, "annotation"]])
            close = close.loc[[first, *close.index.drop(first)]]
            names[index], shares[index] = ", ".join(close["annotation"]), close.at[first, "share"]
            batch[index] = close["technical"].all() and shares[index] >= 1 / 2
    return {"follows": names, "follows_share": shares, "only_batch": batch}


def _from_values(
    data: Prepared, found: list[Found], activity: Array, mean: Array, spread: Array
) -> dict[str, Any]:
    """The score and pattern of each co-cluster, and z-scores of a few members and then of a few others."""
    (height, width), count = map(sum, _EXCERPT), len(found)
    values = np.full((count, height, width), np.nan, np.float32)
    features, samples = np.full((count, height), -1), np.full((count, width), -1)
    scores, patterns, fibres = np.zeros(count), np.empty(count, object), np.empty(count, object)
    dims, shape = [data.labels.feature_dim, *data.labels.sample_dims], data.labels.sample_shape
    read = [standing_for(each.members[0], data.matrix.samples) for each in found]
    others = [even_sample(np.delete(np.arange(len(mean)), each.members[0]), _EXCERPT[0][1]) for each in found]
    groups = [np.concatenate(pair) for pair in zip(read, others, strict=True)]
    for index, rows in enumerate(gather(data.matrix, groups)):
        each, inside = found[index], rows[: len(read[index])].reshape(-1, *shape)
        scores[index] = block_score(inside, each.members[1:])
        patterns[index], fibre = _pattern(data, each, read[index], inside)
        fibres[index] = "" if patterns[index] == "constant" else dims[fibre]

        shown = np.append(
            even_sample(np.arange(len(inside)), _EXCERPT[0][0]), np.arange(len(inside), len(rows))
        )
        genes, cells = (
            groups[index][shown],
            _shown_cells(cells_of(each.members[1:], shape), activity[:, index]),
        )
        scale = np.where(spread[genes] > 0, spread[genes], 1)[:, None]
        values[index, : len(genes), : len(cells)] = (rows[np.ix_(shown, cells)] - mean[genes, None]) / scale
        features[index, : len(genes)], samples[index, : len(cells)] = np.flatnonzero(data.kept)[genes], cells
    return {
        "score": ("cocluster", scores),
        "pattern": ("cocluster", patterns),
        "fibre": ("cocluster", fibres),
        "excerpt": (("cocluster", "excerpt_row", "excerpt_column"), values),
        "excerpt_feature": (("cocluster", "excerpt_row"), features),
        "excerpt_sample": (("cocluster", "excerpt_column"), samples),
    }


def _pattern(data: Prepared, found: Found, features: Array, rows: Array) -> tuple[str, int]:
    box = [even_sample(each) for each in found.members[1:]]
    block = rows[np.ix_(np.arange(len(rows)), *box)]
    visible = np.broadcast_to(data.present.reshape(rows.shape[1:])[np.ix_(*box)], block.shape).copy()
    for other in found.under:
        visible[np.ix_(*map(np.isin, (features, *box), other, strict=True))] = False
    return name_pattern(block, visible if visible.any() else ~visible)


def _shown_cells(members: Array, activity: Array) -> Array:
    """Members and then others, each in order of activity, from the members' side."""
    sign = -1 if np.nansum(activity[members]) > 0 else 1
    order = np.argsort(sign * activity, kind="stable")[: np.count_nonzero(~np.isnan(activity))]
    inside = np.isin(order, members)
    return np.append(even_sample(order[inside], _EXCERPT[1][0]), even_sample(order[~inside], _EXCERPT[1][1]))
