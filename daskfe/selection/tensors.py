"""Choose components on a tensor: a vector in each sample dimension, and then the largest core entry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from daskfe.design import Design
from daskfe.engine import Array, Labels
from daskfe.errors import InputError, unknown
from daskfe.linalg import Axes, Components, Covariance, mode_factors
from daskfe.selection.association import LEVEL, Check, associated, component_p
from daskfe.selection.choice import Choice, search
from daskfe.selection.options import Options

WIDEST_SEARCH = 160
_MEAN_LEVEL = 0.9  # of a sample vector's variance that is constant
_MOSTLY = 0.25  # of a component's variance, for it to stand for a pattern that differs between tissues
_RIVAL = 0.7  # of the largest core entry: half its variance

Pattern = dict[str, int]  # a vector of each sample dimension, from 0


def on_tensor(
    layers: Sequence[Covariance], labels: Labels, design: Design | None, rank: int, options: Options
) -> tuple[Components, Choice]:
    tensor = _Tensor.of(layers, labels, design, max([rank, *options.vectors.values()]))
    chooser = (
        _Given(tensor, options.vectors)
        if options.vectors or not design
        else _ByLabels(tensor, design, options.seed, options.published)
    )
    widest = min(WIDEST_SEARCH, labels.samples, *(layer.matrix.features for layer in layers))
    while True:
        found, choice = search(layers, rank, chooser)
        # A dozen tissues fill the first ten components. Look further while a later one could fit better.
        hidden = abs(choice.record["core_entries"][0]) < tensor.sizes(found.s)[-1] / 2
        promising = choice.check is None or choice.check.passed or (design and design.is_dim)
        if options.rank is not None or rank >= widest or not (hidden and promising):
            return found, choice
        rank = min(2 * rank, widest)


def among(axes: Axes, layer: Covariance, labels: Labels, design: Design) -> Choice:
    """The choice among components that are already known, without permutations."""
    return _ByLabels(_Tensor.of([layer], labels, design, len(axes.s)), design, None, published=False)(axes)


@dataclass(frozen=True)
class _Tensor:
    factors: dict[str, Array]
    joint: bool

    @classmethod
    def of(cls, layers: Sequence[Covariance], labels: Labels, design: Design | None, rank: int) -> _Tensor:
        wanted = max(design.samples.columns.shape[1] + 1 if design else 0, rank)
        largest = max(layers, key=lambda layer: layer.matrix.features)
        modes = mode_factors(
            largest, labels.sample_shape, [min(size, wanted) for size in labels.sample_shape]
        )
        return cls(
            {dim: mode.v for dim, mode in zip(labels.sample_dims, modes, strict=True)}, len(layers) > 1
        )

    @property
    def steady(self) -> Pattern:
        """The most nearly constant vector of each dimension."""
        return {dim: int(np.argmax(np.abs(factor.sum(axis=0)))) for dim, factor in self.factors.items()}

    def sizes(self, s: Array) -> Array:
        """Joint singular values are products of two, which would let the largest component win anywhere."""
        return np.sqrt(s) if self.joint else s

    def spread(self, dim: str, vectors: Array) -> Array:
        """Unit vectors of one dimension as unit vectors of all samples."""
        shape = [len(factor) for factor in self.factors.values()]
        level_of = np.indices(shape)[list(self.factors).index(dim)].ravel()
        return np.asarray(vectors[level_of] * np.sqrt(len(vectors) / len(level_of)))

    def core(self, axes: Axes, pattern: Pattern) -> Array:
        """Each component's entry."""
        vector = reduce(np.kron, (factor[:, pattern[dim]] for dim, factor in self.factors.items()))
        return np.asarray(self.sizes(axes.s) * (vector @ axes.v))

    def match(self, axes: Axes, patterns: Sequence[Pattern], taken: Sequence[int] = ()) -> dict[int, Pattern]:
        """For each pattern in turn, the free component with the largest entry."""
        matched: dict[int, Pattern] = {}
        mean_level = axes.v.sum(axis=0) ** 2 > _MEAN_LEVEL * len(axes.v)
        for pattern in patterns:
            order = np.lexsort((-np.abs(self.core(axes, pattern)), mean_level & (pattern != self.steady)))
            if free := [number for number in order.tolist() if number not in (*matched, *taken)]:
                matched[free[0]] = pattern
        return matched

    def choice(
        self, axes: Axes, chosen: dict[int, Pattern], check: Check | None, variables: dict[str, Any]
    ) -> Choice:
        best = self.core(axes, next(iter(chosen.values())))
        variables |= {
            f"factor_{dim}": ((dim, f"{dim}_component"), each) for dim, each in self.factors.items()
        }
        record: dict[str, Any] = {
            "sample_components": {
                dim: list(dict.fromkeys(pattern[dim] + 1 for pattern in chosen.values()))
                for dim in self.factors
            },
            "core_entries": [float(self.core(axes, pattern)[number]) for number, pattern in chosen.items()],
        }
        if others := [int(number) for number in np.argsort(-np.abs(best)) if number not in chosen]:
            record["runner_up"] = others[0] + 1
        return Choice(list(chosen), check, {**variables, "core": ("component", best)}, record)


@dataclass(frozen=True)
class _Given:
    tensor: _Tensor
    vectors: Mapping[str, int]

    def __call__(self, axes: Axes) -> Choice:
        factors = self.tensor.factors
        for dim, number in self.vectors.items():
            if dim not in factors:
                raise unknown("sample dimension", dim, factors)
            if number > factors[dim].shape[1]:
                raise InputError(f"{dim} has no vector {number}: they go from 1 to {factors[dim].shape[1]}.")
        pattern = self.tensor.steady | {dim: int(number) - 1 for dim, number in self.vectors.items()}
        return replace(self.tensor.choice(axes, self.tensor.match(axes, [pattern]), None, {}), signed=False)


class _ByLabels:
    """The vectors of the dimension that carries `by`, with the constant and then any tissue vector."""

    def __init__(self, tensor: _Tensor, design: Design, seed: int | None, published: bool) -> None:
        assert design.dim is not None
        self.tensor, self.design, self.seed, dim = tensor, design, seed, design.dim
        self.published = published
        vectors, wanted = tensor.spread(dim, tensor.factors[dim]), design.samples.columns.shape[1]
        explained = design.samples.explained(vectors[design.used])
        order = np.argsort(-explained, kind="stable").tolist()
        self.check: Check | None = None  # of those vectors, where the dimension's levels are the units
        self.variables: dict[str, Any] = {"factor_association": (f"{dim}_component", explained)}
        if not design.is_dim:
            p, test = component_p(design, vectors, seed)
            order = associated(design, vectors, order[:wanted], p)
            self.check = Check(test, float(p[order[0]]))
            self.variables["factor_association_p"] = (f"{dim}_component", p)
        elif design.groups:
            order = [number for number in range(len(order)) if number != tensor.steady[dim]]
        self.patterns = [tensor.steady | {dim: number} for number in order[:wanted]]

    def __call__(self, axes: Axes) -> Choice:
        design, chosen, check = self.design, self.tensor.match(axes, self.patterns), self.check
        variables = {
            **self.variables,
            "association": ("component", design.samples.explained(axes.v[design.used])),
        }
        # The search was for the largest core entry, so the permutations weigh components likewise.
        weighted = axes.v * self.tensor.sizes(axes.s / axes.s[0])
        if check is None:
            p, test = component_p(design, weighted, self.seed)
            chosen = {number: chosen[number] for number in associated(design, axes.v, list(chosen), p)}
            check = Check(test, float(p[next(iter(chosen))]))
            variables["association_p"] = ("component", p)
        steady = self._with_rivals(axes, chosen, ()) if check.passed else {}
        varying, second = self._varying(axes, weighted, list(steady))
        if not second:
            return self.tensor.choice(axes, chosen if self.published else chosen | steady, check, variables)
        check = check if check.passed else second
        return replace(self.tensor.choice(axes, steady | varying, check, variables), signed=False)

    def _with_rivals(
        self, axes: Axes, chosen: dict[int, Pattern], taken: Sequence[int]
    ) -> dict[int, Pattern]:
        """Those that stand for their pattern. Components mix, so a pattern that two share needs both."""
        found: dict[int, Pattern] = {}
        for number, pattern in chosen.items():
            core = np.abs(self.tensor.core(axes, pattern))
            second = self.tensor.match(axes, [pattern], [*taken, *chosen, *found])
            numbers = [number, *(each for each in second if core[each] >= _RIVAL * core[number])]
            if any(self._stands_for(axes, each, pattern) for each in numbers):
                found |= dict.fromkeys(numbers, pattern)
        return found

    def _stands_for(self, axes: Axes, number: int, pattern: Pattern) -> bool:
        return bool((self.tensor.core(axes, pattern) / self.tensor.sizes(axes.s))[number] ** 2 >= _MOSTLY)

    def _varying(
        self, axes: Axes, weighted: Array, taken: list[int]
    ) -> tuple[dict[int, Pattern], Check | None]:
        """Components in which the effect differs between tissues, and their check."""
        tensor, within = self.tensor, self.design.within
        tissues = [
            (dim, number)
            for dim in (within.labels if within else ())
            for number in range(tensor.factors[dim].shape[1] if dim in tensor.factors else 0)
            if number != tensor.steady[dim]
        ]
        found: dict[int, Pattern] = {}
        check = None
        for dim, number in tissues:
            matched = tensor.match(axes, [each | {dim: number} for each in self.patterns], [*taken, *found])
            if not (matched := self._with_rivals(axes, matched, [*taken, *found])):
                continue
            # Turned by the tissue vector, such a component goes with the labels as a constant one would.
            turned = weighted * tensor.spread(dim, tensor.factors[dim][:, [number]]) * np.sqrt(len(weighted))
            p, test = component_p(self.design, turned, self.seed)
            p = np.minimum(p * (len(tissues) + 1), 1)
            found |= {n: each for n, each in matched.items() if p[n] <= LEVEL}
            if found and check is None:
                check = Check(f"{test}, times {len(tissues) + 1} patterns", float(p[next(iter(found))]))
        return found, check
