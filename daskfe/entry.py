"""What every method does with its arguments before its own work begins."""

import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from functools import wraps
from typing import Any, Concatenate, get_args, get_origin

import numpy as np
import xarray as xr

from daskfe.errors import InputError, unknown
from daskfe.options import BaseOptions, declared, renamed
from daskfe.prepare.steps import PER_FEATURE, Step


def method[**P, Options: BaseOptions, Data, Result: xr.Dataset | xr.DataTree](
    declaration: Callable[P, Options], makes: Iterable[str]
) -> Callable[[Callable[[Data, Options], Result]], Callable[Concatenate[Data, P], Result]]:
    """Turn ``f(x, options)`` into a function with an argument for each option. `x` may map names to arrays.

    `makes` lists the variables, coordinates and dimensions that results may have, for :func:`make_room`.
    The options that were given are recorded in ``attrs["options"]``, so that a report can repeat the call.
    """

    def decorate(function: Callable[[Data, Options], Result]) -> Callable[Concatenate[Data, P], Result]:
        own, types = (
            inspect.signature(function),
            {each.name: each.annotation for each in declared(declaration)},
        )
        first = next(iter(own.parameters.values()))
        several = any(get_origin(each) is Mapping for each in (first.annotation, *get_args(first.annotation)))
        others = inspect.signature(declaration).parameters.values()
        signature = own.replace(
            parameters=[first, *(each.replace(annotation=types[each.name]) for each in others)]
        )

        @wraps(function)
        def run(*args: Any, **kwargs: Any) -> Result:
            arguments = signature.bind(*args, **kwargs).arguments
            data = labelled(arguments.pop(first.name), several)
            options = declaration(**arguments)  # type: ignore[call-arg]
            _check_layers(options, data)
            data, names = make_room(data, makes)
            result = function(data, renamed(options, names))
            result.attrs["options"] = _plain(options.given())
            return result

        run.__signature__ = signature  # type: ignore[attr-defined]
        run.__doc__ = _documented(function, declaration)
        return run

    return decorate


def labelled(data: Any, several: bool) -> Any:
    """An AnnData as an array. Where `several` inputs are welcome, a MuData as its modalities by name."""
    if isinstance(data, Mapping) and not isinstance(data, xr.Dataset | xr.DataTree):
        return {name: labelled(each, several=False) for name, each in data.items()}
    if isinstance(data, xr.DataArray) or not hasattr(data, "obs_names"):
        return data
    from daskfe.io import read

    if several and hasattr(data, "mod"):
        return {name: read(data, column=name) for name in data.mod}
    return read(data)


def make_room(data: Any, makes: Iterable[str]) -> tuple[Any, dict[str, str]]:
    """The one rule for a name that a result needs: the input's gets the suffix ``_input``, and a note.

    In `makes`, ``{dim}`` stands for each dimension. The second value maps the old names to the new.
    """
    if isinstance(data, Mapping):
        each = {name: make_room(x, makes) for name, x in data.items()}
        changes = {old: new for _, names in each.values() for old, new in names.items()}
        return {name: x for name, (x, _) in each.items()}, changes
    if not isinstance(data, xr.DataArray):
        return data, {}
    own = list(dict.fromkeys(map(str, [*data.dims, *data.coords])))
    needed = {name.format(dim=dim) for name in makes for dim in data.dims}
    needed |= {
        each.name for step in Step.__subclasses__() for each in fields(step) if each.metadata == PER_FEATURE
    }
    needed |= {name.format(dim=f"{dim}_input") for name in makes for dim in needed & set(data.dims)}
    names = {}
    for name in (name for name in own if name in needed):
        names[name] = f"{name}_input"
        while names[name] in own or names[name] in needed:
            names[name] += "_input"
    notes = [str(note) for note in np.ravel(np.array(data.attrs.get("notes", []), object)) if note]
    notes += [
        f"The result has its own {old!r}, so the input's is called {new!r}." for old, new in names.items()
    ]
    return (data.rename(names) if names else data).assign_attrs(notes=notes), names


def _check_layers(options: BaseOptions, data: Any) -> None:
    for each in declared(options):
        if each.option.by_layer and isinstance(given := getattr(options, each.name), Mapping):
            if not isinstance(data, Mapping):
                raise InputError(f"{each.name} names layers, but there is only one input.")
            for name in given.keys() - data.keys():
                raise unknown("layer", name, data)


def _plain(value: Any) -> Any:
    """As JSON would give it back, so that a saved result is identical to the one in memory."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if value is None or isinstance(value, str | int | float):
        return value
    return [_plain(each) for each in value] if isinstance(value, Iterable) else str(value)


def _documented(function: Callable[..., Any], declaration: Any) -> str:
    lines = ["Parameters", "----------"]
    for each in declared(declaration):
        choices = f" One of {', '.join(each.option.choices)}." if each.option.choices else ""
        lines += [each.name, textwrap.indent(textwrap.fill(each.option.help + choices, 100), "    ")]
    before, returns, after = (inspect.getdoc(function) or "").partition("Returns\n-------")
    return "\n\n".join([before.strip(), "\n".join(lines), returns + after]).strip()
