"""The first pass: what kind of values there are and, where they need no more work, their moments."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from daskfe.engine import GRAM_TILE_ROWS, Array, Labels, Matrix, Reduction, SampleMoments
from daskfe.engine.reduction import stacked_and_summed
from daskfe.engine.sparse.matrix import SparseMatrix
from daskfe.errors import InputError, some

_PROBED_SAMPLES = 8
_BEYOND_LOG_SCALE = 50
SAMPLED_VALUES = 2**20
_FEWEST_SAMPLED_FEATURES = 256  # unless they have more than this many values:
_MOST_SAMPLED_VALUES = 2**22


@dataclass(frozen=True)
class Survey:
    """What a transform is fitted from."""

    labels: Labels
    matrix: Matrix  # the values as they are, for a transform that needs another pass
    feature_totals: Array  # of the observed values; NaN for a feature that has none
    totals: Array  # for each sample
    gaps: Array  # for each sample, among the features that have any value
    lowest: float
    counts: bool
    sampled: Array  # evenly spaced features, by number
    gathered: Array | None  # see `rows`
    moments: SampleMoments | None = None
    ridden: Any = None  # the rider's result

    @cached_property
    def rows(self) -> Array:
        """The values of the sampled features, gaps included. For sparse data they take a pass."""
        return self.matrix.take(self.sampled) if self.gathered is None else self.gathered

    @cached_property
    def present(self) -> Array:
        """For each sample: whether it has any value of its own."""
        return np.asarray(self.gaps < np.count_nonzero(~np.isnan(self.feature_totals)))

    @property
    def magnitude(self) -> float:
        """The size of the largest value, within a factor of the number of features."""
        return float(max(abs(self.lowest), np.nan_to_num(np.abs(self.totals), nan=np.inf).max()))


@dataclass(frozen=True)
class _Part:
    totals: Array
    gaps: Array
    lowest: float
    probed: Array  # over a few samples: how many values are not zero, whole, and too large to be logs
    rows: list[Array]
    moments: SampleMoments | None = None

    @np.errstate(invalid="ignore", over="ignore")
    def __add__(self, other: _Part) -> _Part:
        return _Part(
            self.totals + other.totals,
            self.gaps + other.gaps,
            min(self.lowest, other.lowest),
            self.probed + other.probed,
            self.rows + other.rows,
            self.moments + other.moments if self.moments and other.moments else None,
        )

    @property
    def counts(self) -> bool:
        """Counts are whole numbers, though estimated ones (RSEM's, say) are so only for the most part."""
        nonzero, whole, large = self.probed
        return bool(self.lowest >= 0 and nonzero and (whole == nonzero or (2 * whole > nonzero and large)))


def sampled_features(labels: Labels, values: int) -> int:
    if labels.array.size > values:  # then they should be a small part of it
        values = min(values, max(labels.array.size // 8, SAMPLED_VALUES))
    fewest = min(_FEWEST_SAMPLED_FEATURES, _MOST_SAMPLED_VALUES // labels.samples)
    return min(labels.features, max(values // labels.samples, fewest, 1))


def evenly_spaced(count: int, size: int) -> Array:
    return np.linspace(0, size - 1, count).round().astype(int)


def survey(
    labels: Labels,
    matrix: Matrix,
    *,
    known: Callable[[Array], Array] | None = None,
    gram: bool | None = None,
    values: int = SAMPLED_VALUES,
    rider: Reduction[Any] | None = None,
) -> Survey:
    """Unless `gram` is None, it also takes the sample moments of `known(tile)` where there are no gaps.

    Without `known`, it takes those of the values themselves, unless they look like counts.
    """
    sampled = np.zeros(matrix.features, bool)
    sampled[evenly_spaced(min(sampled_features(labels, values), matrix.features), matrix.features)] = True
    known_counts = bool(labels.array.attrs.get("counts"))
    if isinstance(matrix, SparseMatrix) and matrix.kept.all():
        feature_totals, totals, found = matrix.entry_sums(_survey_entries)
        if np.isfinite(feature_totals).all():
            counts = found.counts or (known_counts and found.lowest >= 0)
            gaps = np.zeros(matrix.samples, np.int64)
            return Survey(
                labels,
                matrix,
                feature_totals,
                totals,
                gaps,
                found.lowest,
                counts,
                np.flatnonzero(sampled),
                None,
            )

    # Moments and library sizes need float64. A search for gaps does not.
    single = gram is None and known is np.asarray and matrix.dtype == np.float32
    (feature_totals, found), *ridden = matrix.reduce(
        stacked_and_summed(partial(_survey_tile, known, gram), sampled),
        *([rider] if rider else []),
        title="Survey and Gram matrix" if gram else "Survey",
        rows=GRAM_TILE_ROWS if gram or rider else None,
        dtype="f4" if single else "f8",
    )
    if len(infinite := np.flatnonzero(matrix.kept)[np.isinf(feature_totals)]):
        raise InputError(
            f"The features {some(map(labels.feature_name, infinite))} hold infinite values. "
            "If they came from the log of zero, give the values before the log."
        )
    counts = found.counts or (known_counts and found.lowest >= 0)
    return Survey(
        labels, matrix, feature_totals, found.totals, found.gaps, found.lowest, counts,
        np.flatnonzero(sampled), np.concatenate(found.rows), found.moments, *ridden,
    )  # fmt: skip


def _survey_entries(values: Array) -> _Part:
    nothing, probe = np.zeros(0), values[:: max(len(values) // 10_000, 1)]
    return _Part(nothing, nothing, float(values.min(initial=0)), _probed(probe), [])


def _probed(values: Array) -> Array:
    values = values[values != 0]
    whole = (values == np.rint(values)) & (values < 2**53)  # from there on, every float is whole
    return np.array([values.size, np.count_nonzero(whole), np.any(values > _BEYOND_LOG_SCALE)])


@np.errstate(invalid="ignore", over="ignore", divide="ignore")
def _survey_tile(
    known: Callable[[Array], Array] | None, gram: bool | None, tile: Array, sampled: Array
) -> tuple[Array, _Part]:
    rows, gaps = tile[sampled], np.zeros(tile.shape[1], np.int64)
    feature_totals = tile @ np.ones(tile.shape[1], tile.dtype)
    complete = bool(np.isfinite(feature_totals).all())
    if not complete:
        absent = np.flatnonzero(np.isnan(tile))
        features, samples = np.divmod(absent, tile.shape[1])
        empty = np.bincount(features, minlength=len(tile)) == tile.shape[1]
        gaps = np.bincount(samples, minlength=tile.shape[1]) - np.count_nonzero(empty)
        tile = np.array(tile, order="C")
        tile.reshape(-1)[absent] = 0
        feature_totals = tile @ np.ones(tile.shape[1], tile.dtype)
        odd = np.flatnonzero(~np.isfinite(feature_totals))  # an infinite value, or a sum that overflows
        feature_totals[odd] = np.where(
            np.isinf(tile[odd]).any(axis=1), np.inf, np.nan_to_num(feature_totals[odd])
        )
        feature_totals[empty] = np.nan

    lowest, probed = float(tile.min()), np.zeros(3, np.int64)
    if lowest >= 0:
        probed = _probed(tile[:, :: -(-tile.shape[1] // _PROBED_SAMPLES)])
    found = _Part(np.ones(len(tile), tile.dtype) @ tile, gaps, lowest, probed, [rows])

    # Counts wait for their library sizes, and gaps for their model. All else is ready, which saves a pass.
    if gram is None or not complete or (known is None and found.counts):
        return feature_totals, found
    return feature_totals, replace(found, moments=SampleMoments.of(known(tile) if known else tile, gram))
