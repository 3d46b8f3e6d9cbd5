"""Check, transform, fill and scale, all as steps that ride inside later passes."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from daskfe.engine import Array, Labels, Matrix, Outline, Plan, Reduction, SampleMoments, Stage
from daskfe.engine.labels import Variable
from daskfe.errors import InputError, some, unknown
from daskfe.prepare.filling import with_filling
from daskfe.prepare.libraries import LogNormalised
from daskfe.prepare.steps import Keep, LogShare, Multiply, ScaleSamples, Step, store
from daskfe.prepare.survey import Survey, sampled_features, survey
from daskfe.prepare.transforms import TRANSFORMS
from daskfe.version import __version__

# Powers of ten. Joint analyses reach the eighth power of the values, and float32 Krylov the second.
_WIDEST_RANGE, _WIDEST_SINGLE_RANGE = 30, 12


@dataclass(frozen=True)
class Prepared:
    labels: Labels
    matrix: Matrix  # transformed, complete, and scaled if that was asked for
    observed: Matrix  # transformed, but neither filled nor scaled
    survey: Survey
    steps: tuple[Step, ...]
    moments: SampleMoments | None  # after the transform and before scaling
    scaled: bool
    record: dict[str, Any]
    unit: float = 1.0  # what 1 in `matrix` stands for; see `prepare`
    last_notes: tuple[str, ...] = ()

    @property
    def kept(self) -> Array:
        """For each feature: whether it is in `matrix`."""
        return self.matrix.kept

    @property
    def present(self) -> Array:
        return self.survey.present

    @property
    def counts(self) -> bool:
        """Whether the values, before any transform, are counts."""
        return self.survey.counts

    @property
    def library_sizes(self) -> Array | None:
        """For each sample, what its counts or abundances were divided by."""
        for step in self.steps:
            if isinstance(step, LogNormalised | LogShare):
                return np.where(
                    self.present, step.sizes if isinstance(step, LogNormalised) else step.totals, np.nan
                )
        return None

    @property
    def zeros(self) -> Array | None:
        """What a count of zero has become in each sample of `observed`, where that depends on the depth."""
        if not any(isinstance(step, LogNormalised) for step in self.steps):
            return None
        return self.observed.transformed(
            np.flatnonzero(self.kept)[:1], np.zeros((1, self.matrix.samples))
        ).ravel()

    def then(self, *steps: Step) -> Prepared:
        """With further steps, which the method has fitted."""
        matrix = self.matrix
        for step in steps:
            matrix = step.apply(matrix)
        return replace(self, matrix=matrix, steps=self.steps + steps, moments=None)

    def gram(self) -> Array | None:
        """The Gram matrix of `matrix`'s samples, if it was asked for."""
        return self.moments.gram(self.scaled) if self.moments else None

    def expand(self, values: Array, blank: float = np.nan) -> Array:
        """From a row for each kept feature to a row for every feature."""
        if len(values) == self.labels.features:
            return values
        expanded = np.full((self.labels.features, *values.shape[1:]), blank, values.dtype)
        expanded[self.kept] = values
        return expanded

    def variables(self) -> dict[str, Variable]:
        """The steps' per-feature state, which every result with sample scores includes."""
        return store(self.steps, self.labels.feature_dim)[0]

    def attrs(self, notes: list[str] | None = None, **more: Any) -> dict[str, Any]:
        """What every result records. Call it after the last pass."""
        return {
            **more,
            **self.record,
            "features_set_aside": self.labels.features - self.matrix.features,
            "steps": store(self.steps, self.labels.feature_dim)[1],
            "notes": [*self.record["notes"], *(notes or []), *self.last_notes],
            "passes": self.matrix.passes,
            "reads": self.matrix.reads,
            "planned_memory": self.matrix.budget.peak,
            "version": __version__,
        }


def preparation_outline(labels: Labels, transform: str, gram: bool = False) -> Outline:
    if transform not in TRANSFORMS:
        raise unknown("transform", transform, TRANSFORMS)
    least = int(transform != "auto" and not TRANSFORMS[transform].known)
    stages = (
        Stage("survey" + " and Gram matrix" * gram),
        Stage("again for counts, once library sizes are known, and for missing values", least, 2),
    )
    square = 8 * labels.samples**2 * gram
    sampled = 8 * labels.samples * sampled_features(labels, TRANSFORMS[transform].sampled_values)
    return Outline(stages, partial=square, held=2 * square + sampled + 16 * labels.features, reserved=sampled)


def prepare(
    labels: Labels,
    plan: Plan,
    *,
    transform: str,
    scale: bool = False,
    gram: bool = False,
    any_size: bool = False,
    rider: Reduction[Any] | None = None,
    fill: bool = True,
) -> Prepared:
    """One pass, and one more for the moments of counts or of data with gaps.

    `scale` gives each sample mean 0 and standard deviation 1. `gram` computes the Gram matrix on the way.
    Values whose squares would overflow or vanish are refused or, with `any_size`, divided by `unit`.
    A `rider` shares the first pass, so it sees the values as they are; its result is `survey.ridden`.
    Without `fill`, gaps stay in the matrix, which then has no moments.
    """
    raw, chosen, wanted = Matrix.of(labels, plan), TRANSFORMS[transform], scale or gram
    rides = wanted and (chosen.known is not None or transform == "auto")
    found = survey(
        labels,
        raw,
        known=chosen.known,
        gram=gram if rides else None,
        values=chosen.sampled_values,
        rider=rider,
    )
    if not (present := found.present).any():
        raise InputError("Every value is missing.")
    fitted, valued = chosen.fit(found), ~np.isnan(found.feature_totals)
    gaps, filled = int(found.gaps[present].sum()) if fill else 0, present | (not fill)
    record = {
        "transform": fitted.name,
        **({"transform_sentence": fitted.sentence} if fitted.sentence else {}),
        "scale": scale,
        "feature_dim": labels.feature_dim,
        "sample_dims": list(labels.sample_dims),
        "filled_values": gaps,
        "filled_samples": int(np.count_nonzero(~filled)),
        "notes": [
            *map(str, labels.array.attrs.get("notes", [])),
            *fitted.notes,
            *_missing_notes(labels, valued, filled, gaps),
        ],
    }
    data = Prepared(labels, raw, raw, found, (), None, scale, record, last_notes=fitted.last_notes)
    data = data.then(*(() if valued.all() else (Keep(valued),)), *fitted.steps)
    if not data.matrix.is_transformed:
        data = _within_range(data, found, any_size)
    data = replace(data, observed=data.matrix)
    if gaps or not filled.all():
        data = replace(data, matrix=with_filling(data.matrix, found))
    if not wanted:
        return data

    foreseen = data.unit == 1 and (chosen.known is not None or not fitted.steps)
    moments = (found.moments if foreseen else None) or data.matrix.sample_moments(gram)
    if scale:
        _check_spread(labels, moments)
        data = replace(data.then(ScaleSamples(moments.mean, moments.spread)), unit=1.0)
    return replace(data, moments=moments)


def _within_range(data: Prepared, found: Survey, any_size: bool) -> Prepared:
    power = math.log10(min(found.magnitude, np.finfo(float).max) or 1)
    if abs(power) > _WIDEST_SINGLE_RANGE:
        data = replace(data, matrix=data.matrix.in_double())
    if abs(power) <= _WIDEST_RANGE:
        return data
    if not any_size:
        raise InputError(
            f"The values are too {'large' if power > 0 else 'small'} to analyse: a sample's sum is about "
            f"1e{power:.0f}. Multiply them by 1e{-power:.0f}, or take their logarithm."
        )
    unit = 2.0 ** min(max(int(power * math.log2(10)), -1022), 1022)
    return replace(data.then(Multiply(1 / unit)), unit=unit)


def _check_spread(labels: Labels, moments: SampleMoments) -> None:
    if len(constant := np.flatnonzero(moments.spread == 0)):
        raise InputError(
            f"The samples {some(map(labels.sample_name, constant))} are constant over the features, "
            "so they cannot be scaled. Leave them out."
        )


def _missing_notes(labels: Labels, kept: Array, present: Array, gaps: int) -> list[str]:
    notes = []
    if not kept.all():
        notes.append(f"Set aside {np.count_nonzero(~kept):,} features that have no values.")
    if gaps:
        share = gaps / (np.count_nonzero(kept) * np.count_nonzero(present))
        notes.append(f"Filled {gaps:,} missing values ({share:.2%}) from the factors that features share.")
    if len(absent := np.flatnonzero(~present)):
        notes.append(
            f"Filled {len(absent):,} of {len(present):,} samples that have no values "
            f"({some(map(labels.sample_name, absent[:3]))}{', ...' * (len(absent) > 3)}) from the design."
        )
    return notes
