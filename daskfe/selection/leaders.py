"""The features at the top of the table, read once more: to be shown, and to score the samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from daskfe.design import Design
from daskfe.engine import Array, Labels, Outline, Stage
from daskfe.prepare import Prepared
from daskfe.prepare.survey import evenly_spaced
from daskfe.selection import probe

_MOST, _FEWEST, _VALUES = 500, 40, 2**21
_SHOWN_SAMPLES = 600
_UNLISTED = 50  # the size of the signature when nothing is selected and nothing differs


def _count(labels: Labels) -> int:
    return min(labels.features, _MOST, max(_VALUES // labels.samples, _FEWEST))


def leaders_outline(labels: Labels) -> Outline:
    stage = Stage("the blocks that hold the leading features", 0, 1)
    return Outline((stage,), reserved=8 * 4 * _count(labels) * labels.samples)


def table_order(score: Array, selected: Array, differs: Array) -> Array:
    """The selected features, then those that differ, then the rest; each by the size of the score."""
    return np.lexsort((-np.abs(score), ~differs, ~selected))


@dataclass(frozen=True)
class Leaders:
    features: Array  # among the kept ones, in the table's order
    values: Array  # prepared, with their gaps

    @classmethod
    def of(cls, data: Prepared, rows: Array, order: Array) -> Leaders:
        """`rows` are the probe's, which in a small study are all there are."""
        features = order[: _count(data.labels)]
        return cls(features, rows[features] if len(rows) == len(order) else data.observed.take(features))

    def excerpt(self, data: Prepared, design: Design | None) -> tuple[dict[str, Any], dict[str, Any]]:
        """A variable and its coordinates: evenly spaced samples, in the order of their groups or trait."""
        samples = np.flatnonzero(data.present)
        if design:
            key = design.group_of if design.groups else data.labels.per_sample(design.by)[design.used]
            samples = design.used[np.argsort(key, kind="stable")]
        shown = samples[evenly_spaced(min(len(samples), _SHOWN_SAMPLES), len(samples))]
        coords = {"excerpt_feature": np.flatnonzero(data.kept)[self.features], "excerpt_sample": shown}
        return {"excerpt": (("excerpt_feature", "excerpt_sample"), self.values[:, shown])}, coords

    def signature(self, directions: Array, mean: Array, *lists: Array) -> tuple[Array, Array]:
        """Weights for all kept features, and each sample's score: its best multiple of `directions`.

        The signature is the leaders in the first list that has any.
        """
        listed = next(
            (each[self.features] for each in lists if each.any()), np.arange(len(self.features)) < _UNLISTED
        )
        features = self.features[listed]
        own = np.nan_to_num(directions[features])
        weights = np.zeros(directions.shape)
        weights[features] = own / np.maximum((own**2).sum(axis=0), 1e-300)
        centred = self.values[listed] - mean[features, None]
        with np.errstate(invalid="ignore", divide="ignore"):
            return weights, np.nan_to_num(centred).T @ own / (~np.isnan(centred).T @ own**2)

    @property
    def filled(self) -> Array:
        return probe.filled(self.values)
