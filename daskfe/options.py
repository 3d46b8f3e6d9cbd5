"""Options are declared once, as the annotated fields of a frozen dataclass.

The fields give a function its signature and its docstring (`daskfe.entry`), and a command its options, which
are also a config's keys (`daskfe.cli`). This module and each method's options.py import no numerical library.
"""

import math
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from types import NoneType
from typing import Annotated, Any, get_args, get_origin

from daskfe.errors import InputError, unknown

TRANSFORMS = ("auto", "none", "log2", "log-counts", "log-abundance", "log-cells", "log-cpm", "log-cp10k")
_BOUNDS = {
    "least": ("of at least", operator.ge),
    "above": ("above", operator.gt),
    "most": ("at most", operator.le),
    "below": ("below", operator.lt),
}


@dataclass(frozen=True)
class Option:
    """The choices and the bounds hold for each value of a list or a mapping."""

    help: str
    choices: Sequence[str] = ()
    least: float | None = None
    above: float | None = None
    most: float | None = None
    below: float | None = None
    names: bool = False  # its text, or its keys if it is a mapping, name coordinates or dimensions
    by_layer: bool = False  # a mapping gives each named input its own value


@dataclass(frozen=True)
class Declared:
    """One field, with its type taken apart."""

    name: str
    default: Any
    option: Option
    annotation: Any
    kind: type  # of one value
    shapes: frozenset[Any]  # of Sequence and Mapping, and None for a single value

    def check(self, given: Any) -> None:
        option = self.option
        bounds = {key: bound for key in _BOUNDS if (bound := getattr(option, key)) is not None}
        for value in self._values(given):
            if option.choices and value not in option.choices:
                raise unknown(self.name, value, option.choices)
            if bounds and not (
                isinstance(value, Integral if self.kind is int else Real)
                and not isinstance(value, bool)
                and math.isfinite(value)
                and all(_BOUNDS[key][1](value, bound) for key, bound in bounds.items())
            ):
                limits = " and ".join(f"{_BOUNDS[key][0]} {bound:g}" for key, bound in bounds.items())
                if bounds.keys() == {"above", "below"}:
                    limits = f"between {option.above:g} and {option.below:g}"
                number = "a whole number" if self.kind is int else "a finite number"
                raise InputError(f"{self.name} must be {number} {limits}, not {value!r}.")

    def _values(self, given: Any) -> Iterator[Any]:
        if isinstance(given, Mapping) and Mapping in self.shapes:
            for value in given.values():
                yield from self._values(value)
        elif Sequence in self.shapes and isinstance(given, Iterable) and not isinstance(given, str):
            yield from given
        elif given is not None or NoneType not in get_args(self.annotation):
            yield given


def declared(options: Any) -> list[Declared]:
    """The fields of a class of options, or of an instance."""
    found = []
    for each in fields(options):
        annotation, option = get_args(each.type)
        parts = [part for part in get_args(annotation) or [annotation] if part is not NoneType]
        kind = parts[0]
        while get_args(kind):
            kind = get_args(kind)[-1 if get_origin(kind) is Mapping else 0]
        shapes = frozenset(map(get_origin, parts))
        found.append(Declared(each.name, each.default, option, annotation, kind, shapes))
    return found


@dataclass(frozen=True)
class BaseOptions:
    """Each field is checked against its `Option`. A subclass adds the checks between fields in `check`."""

    def __post_init__(self) -> None:
        for each in declared(self):
            each.check(getattr(self, each.name))
        self.check()

    def check(self) -> None:
        pass

    def given(self) -> dict[str, Any]:
        """The options that are not at their defaults."""
        values = {each.name: (getattr(self, each.name), each.default) for each in declared(self)}
        return {name: value for name, (value, default) in values.items() if repr(value) != repr(default)}

    def of_layer(self, name: str, layer: str) -> Any:
        """One layer's value of an option that may be given by layer."""
        value = getattr(self, name)
        return value.get(layer, getattr(type(self), name)) if isinstance(value, Mapping) else value


def renamed[Options: BaseOptions](options: Options, names: Mapping[str, str]) -> Options:
    """The options for data whose coordinates and dimensions were renamed."""

    def new(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {names.get(key, key): each for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [new(each) for each in value]
        return names.get(value, value) if isinstance(value, str) else value

    changes = {each.name: new(getattr(options, each.name)) for each in declared(options) if each.option.names}
    return replace(options, **changes)


_TRANSFORM = Option(
    "How the values are transformed; auto recognises counts and abundances, and leaves the rest alone.",
    TRANSFORMS,
)
Transform = Annotated[str, _TRANSFORM]
LayerTransform = Annotated[str | Mapping[str, str], replace(_TRANSFORM, by_layer=True)]
Scale = Annotated[bool, Option("Give each sample mean 0 and standard deviation 1 over the features.")]
Seed = Annotated[int, Option("For all that is random.", least=0)]
Solver = Annotated[str, Option("auto is the faster one that fits in memory.", ("auto", "gram", "krylov"))]
FeatureDim = Annotated[
    str | None, Option("The features' dimension. The default is gene, or else the first.", names=True)
]
