"""One layer or cohort: its prepared values and its design."""

from dataclasses import dataclass

import numpy as np

from daskfe.design import Design, Question, read_design
from daskfe.engine import Array, Labels, Plan
from daskfe.errors import InputError, some
from daskfe.prepare import Prepared, prepare
from daskfe.selection import probe
from daskfe.selection.options import Options, names


@dataclass(frozen=True)
class Study:
    data: Prepared
    design: Design | None
    rows: Array  # evenly spaced features, prepared but with their gaps

    @classmethod
    def of(cls, labels: Labels, plan: Plan, options: Options, name: str) -> Study:
        data = prepare(
            labels,
            plan,
            transform=options.transform_of(name),
            scale=options.scaled,
            gram=plan.route == "gram",
            fill=needs_filling(options),
        )
        if data.matrix.features < 2:
            raise InputError("There is only one feature with values, so it cannot stand out from the rest.")
        rows = probe.observed_rows(data)
        return cls(data, design_of(labels, options, data.present, probe.thinned(rows)), rows)

    @property
    def complete(self) -> bool:
        return not self.data.survey.gaps.any()


def needs_filling(options: Options) -> bool:
    return not options.plain_projection or options.stability > 0


def design_of(
    labels: Labels, options: Options, present: Array | None = None, rows: Array | None = None
) -> Design | None:
    if options.by is None:
        if not options.by_hand:
            raise InputError(
                f"Say what to compare with `by`: one of {some(labels.sample_coords, 12)}. Or give a "
                "component, or use explore."
            )
        return None
    question = Question(
        by=options.by,
        reference=options.reference,
        as_groups=options.as_groups,
        blocks=names(options.block),
        covariates=names(options.covariate),
        factors=names(options.factor),
        unit=options.unit,
        within=None if options.within is None else names(options.within),
        event=options.event,
        literal=options.published,
    )
    design = read_design(labels, question, present, rows)
    if not design.overall.testable and not options.by_hand:
        nested = ""
        if design.unit_name != "sample":
            nested = (
                f" It is confounded with {design.unit_name}; if that names no subjects, give the right unit."
            )
        raise InputError(
            f"{options.by} has no replicates, so nothing can show that it matters.{nested} "
            "Give a component to rank the features without that check."
        )
    return design


def refuse_if_mostly_filled(study: Study) -> None:
    """For decomposition, which cannot do without the absent cells of a tensor."""
    labels, present, design = study.data.labels, study.data.present, study.design
    if design is None or present.all() or len(labels.sample_dims) == 1:
        return
    values = labels.per_sample(design.by) if design.groups else np.zeros(len(present))
    for level in dict.fromkeys(values[design.used].tolist()):
        cells = values == level
        if 2 * (absent := np.count_nonzero(cells & ~present)) > np.count_nonzero(cells):
            which = f" with {design.by} {level!r}" if design.groups else ""
            raise InputError(
                f"{absent:,} of the {np.count_nonzero(cells):,} design cells{which} have no sample, so "
                "filling them would drive a decomposition. Use projection, which takes the observed cells "
                "alone, or leave the samples unfolded (no dims) and name the pairing with block."
            )
