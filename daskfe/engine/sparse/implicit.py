"""A prepared sparse matrix that is never formed: scaled logs of the entries, plus a few dense terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from daskfe.engine.arrays import Array
from daskfe.engine.operations import Logarithm, Operation, SampleScaling, scale_features


@dataclass(frozen=True)
class Side:
    """One axis of the matrix diag(a) L diag(b) + U V': its scale, a or b, and its terms, U or V."""

    scale: Array
    terms: Array

    def times(self, factor: Array) -> Side:
        return Side(self.scale * factor, self.terms * np.reshape(factor, (-1, 1)))

    def with_term(self, term: Array | float) -> Side:
        return Side(self.scale, np.column_stack([self.terms, np.broadcast_to(term, len(self.scale))]))


@dataclass(frozen=True)
class Implicit:
    """L is the stored matrix or, with `log_factors`, ln(1 + factor x) with a factor for each sample.

    The features that a view leaves out are there too, as zeros.
    """

    features: Side
    samples: Side
    log_factors: Array | None = None

    @classmethod
    def of(cls, operations: Sequence[Operation], kept: Array, samples: int) -> Implicit | None:
        """None if the operations need dense tiles."""
        left, right = (Side(np.ones(size), np.empty((size, 0))) for size in (int(kept.sum()), samples))
        form = cls(left, right)
        for operation in operations:
            step, left, right = operation.function, form.features, form.samples
            untouched = form.log_factors is None and not left.terms.size and (left.scale == 1).all()
            if isinstance(step, Logarithm) and untouched:
                logs = Side(np.full(samples, 1 / np.log(step.base)), right.terms)
                form = cls(left, logs, right.scale * step.factor).plus(1.0, step.shift)
            elif isinstance(step, SampleScaling):
                form = form.plus(1.0, -step.centre)
                form = replace(form, samples=form.samples.times(step.factor))
            elif step is scale_features:
                centre, factor = operation.per_feature
                form = form.plus(-centre, 1.0)
                form = replace(form, features=form.features.times(factor))
            else:
                return None
        return replace(
            form, features=Side(widened(form.features.scale, kept), widened(form.features.terms, kept))
        )

    def plus(self, left: Array | float, right: Array | float) -> Implicit:
        if not (np.any(left) and np.any(right)):
            return self
        return replace(self, features=self.features.with_term(left), samples=self.samples.with_term(right))


def widened(values: Array, kept: Array) -> Array:
    """With rows of zeros for what is not kept."""
    if len(values) == len(kept):
        return values
    wide = np.zeros((len(kept), *values.shape[1:]))
    wide[kept] = values
    return wide
