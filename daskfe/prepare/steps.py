"""Fitted preparation: steps that are kept in a result, and applied to new samples by the same code."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import ClassVar, Self

import numpy as np
import xarray as xr

from daskfe.engine import Array, Matrix
from daskfe.engine.labels import Variable
from daskfe.engine.moments import spread_of
from daskfe.errors import InputError

# Mark a field with `field(metadata=...)`. Every other field is a number or text.
PER_FEATURE = {"state": "feature"}  # a row for each feature of the input; it becomes a variable of the result
PER_SAMPLE = {"state": "sample"}  # has a default and is not kept, because `measured` fits it to new samples

_KINDS: dict[str, type[Step]] = {}


@dataclass(frozen=True)
class Step:
    """A frozen dataclass. Results keep the names of its class and its fields, so those must not change."""

    uses_all_features: ClassVar[bool] = False  # whether `measured` needs every feature that reaches the step

    def __init_subclass__(cls) -> None:
        _KINDS[cls.__name__] = cls

    @property
    def measured_by(self) -> Array | bool:
        """The features of the fit that `measured` needs, unless it needs all."""
        return False

    def measured(self, matrix: Matrix) -> Self:
        """This step with its per-sample state fitted to the samples of `matrix`, which may have gaps."""
        return self

    def apply(self, matrix: Matrix) -> Matrix:
        """`state[matrix.kept]` lines per-feature state up with the view."""
        raise NotImplementedError


@dataclass(frozen=True)
class Keep(Step):
    feature_kept: Array = field(metadata=PER_FEATURE)

    def apply(self, matrix: Matrix) -> Matrix:
        return matrix.keep(self.feature_kept[matrix.kept])


@dataclass(frozen=True)
class Multiply(Step):
    factor: float

    def apply(self, matrix: Matrix) -> Matrix:
        return matrix.scale_samples(factor=self.factor)


@dataclass(frozen=True)
class Log2(Step):
    def apply(self, matrix: Matrix) -> Matrix:
        return matrix.log1p()


@dataclass(frozen=True)
class LogShare(Step):
    """log(1 + per x / total), where `total` is the sum of the sample's values."""

    uses_all_features = True
    per: float
    base: float
    totals: Array = field(default_factory=lambda: np.ones(()), metadata=PER_SAMPLE)

    def measured(self, matrix: Matrix) -> Self:
        return replace(self, totals=observed_sums(matrix)[1])

    def apply(self, matrix: Matrix) -> Matrix:
        return matrix.log1p(self.per / np.where(self.totals > 0, self.totals, np.nan), base=self.base)


@dataclass(frozen=True)
class ScaleSamples(Step):
    """Give each sample mean 0 and standard deviation 1 over the features."""

    uses_all_features = True
    mean: Array = field(default_factory=lambda: np.zeros(()), metadata=PER_SAMPLE)
    spread: Array = field(default_factory=lambda: np.ones(()), metadata=PER_SAMPLE)

    def measured(self, matrix: Matrix) -> Self:
        count, total = observed_sums(matrix)
        mean = total / np.maximum(count, 1)
        scatter = matrix.scale_samples(mean).sum(_observed_squares, title="Sample spreads")
        spread = spread_of(mean, scatter, count)
        return replace(self, mean=mean, spread=np.where(spread > 0, spread, np.nan))

    def apply(self, matrix: Matrix) -> Matrix:
        return matrix.scale_samples(self.mean, 1 / self.spread)


@dataclass(frozen=True)
class ScaleFeatures(Step):
    """Subtract each feature's centre, if `centre`, and divide by its spread, if `scale`."""

    feature_centre: Array = field(metadata=PER_FEATURE)
    feature_spread: Array = field(metadata=PER_FEATURE)
    centre: bool = True
    scale: bool = True

    def apply(self, matrix: Matrix) -> Matrix:
        centre, spread = self.feature_centre[matrix.kept], self.feature_spread[matrix.kept]
        if self.scale:
            return matrix.scale_features(centre * self.centre, 1 / spread)
        return matrix.scale_features(centre) if self.centre else matrix


@dataclass(frozen=True)
class CentreFeatures(Step):
    feature_centre: Array = field(metadata=PER_FEATURE)

    def apply(self, matrix: Matrix) -> Matrix:
        return matrix.scale_features(self.feature_centre[matrix.kept])


def observed_sums(matrix: Matrix) -> tuple[Array, Array]:
    """For each sample: how many values it has, and their sum."""
    if matrix.is_sparse and np.isfinite(totals := matrix.rmatmul(np.ones((matrix.features, 1)))[:, 0]).all():
        return np.full(matrix.samples, matrix.features), totals
    return matrix.sum(_observed_sums, title="Sample totals")


def _observed_sums(tile: Array) -> tuple[Array, Array]:
    return np.count_nonzero(~np.isnan(tile), axis=0), np.nansum(tile, axis=0)


def _observed_squares(tile: Array) -> Array:
    return np.asarray(np.nansum(tile * tile, axis=0))


def store(steps: Iterable[Step], feature_dim: str) -> tuple[dict[str, Variable], str]:
    """The variables that hold the steps' per-feature state, and the text for `attrs["steps"]`."""
    variables: dict[str, Variable] = {}
    records: list[dict[str, str]] = []
    for step in steps:
        record = {"step": type(step).__name__}
        for each in fields(step):
            name, value = each.name, getattr(step, each.name)
            if each.metadata == PER_FEATURE:
                record[name] = name if name not in variables else f"{name}_{len(records) + 1}"
                variables[record[name]] = xr.Variable(feature_dim, value)
            elif each.metadata != PER_SAMPLE:
                record[name] = value
        records.append(record)
    return variables, json.dumps(records)


def restore(result: xr.Dataset) -> list[Step]:
    if "steps" not in result.attrs:
        return _of_format_1(result)
    steps = []
    for record in json.loads(result.attrs["steps"]):
        kind = _KINDS[record.pop("step")]
        state = {f.name: result[record[f.name]].values for f in fields(kind) if f.metadata == PER_FEATURE}
        steps.append(kind(**record | state))
    return steps


def _of_format_1(result: xr.Dataset) -> list[Step]:
    """The first release recorded no steps, and only its biplots placed new samples."""
    if result.attrs.get("analysis") != "biplot":
        raise InputError("This result is from a release that did not keep its preparation. Run it again.")
    how, centre, spread = result.attrs["standardise"], result["feature_centre"], result["feature_spread"]
    logs: dict[str, list[Step]] = {
        "log2": [Log2()],
        "log-cpm": [Keep(centre.notnull().values), LogShare(1e6, 2)],
    }
    scaling = ScaleFeatures(centre.values, spread.values, centre=how != "none", scale=how == "scale")
    return [*logs.get(result.attrs["transform"], []), Keep(spread.values > 0), scaling]


def required_features(steps: Sequence[Step], features: int) -> Array:
    """The features of the fit that new samples must have, for their own state to be measured."""
    kept, needed = np.ones(features, bool), np.zeros(features, bool)
    for step in steps:
        needed |= kept if step.uses_all_features else step.measured_by
        if isinstance(step, Keep):
            kept &= step.feature_kept
    return needed


def replay(steps: Iterable[Step], matrix: Matrix, rows: Array) -> Matrix:
    """Prepare new samples. `rows` has, for each feature of their array, its row in the fit, or -1.

    Missing values stay missing, because the models that fill them belong to the samples of the fit.
    """
    matrix = matrix.keep(rows[matrix.kept] >= 0)
    for step in steps:
        state = {f.name: getattr(step, f.name)[rows] for f in fields(step) if f.metadata == PER_FEATURE}
        matrix = replace(step, **state).measured(matrix).apply(matrix)
    return matrix
