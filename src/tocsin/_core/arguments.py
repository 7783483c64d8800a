"""Checking a Python caller's arguments against their annotations, as Typer and FastAPI check their own."""

import functools
import inspect
import reprlib
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar, Unpack, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from tocsin.errors import InputError

P = ParamSpec("P")
R = TypeVar("R")


def checked(function: Callable[P, R]) -> Callable[P, R]:
    """Make a function raise `InputError` for an argument of the wrong type, before it has done anything."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        bound = inspect.signature(function).bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            parameter = bound.signature.parameters[name]
            if parameter.kind is parameter.VAR_POSITIONAL:
                bound.arguments[name] = [_check(f"each of {name}", parameter.annotation, v) for v in value]
            elif get_origin(parameter.annotation) is Unpack:
                hints = get_type_hints(*get_args(parameter.annotation))
                bound.arguments[name] = {key: _check(key, hints.get(key, Any), value[key]) for key in value}
            elif parameter.annotation is not parameter.empty:
                bound.arguments[name] = _check(name, parameter.annotation, value)
        try:
            return function(*bound.args, **bound.kwargs)
        except UnicodeEncodeError:
            raise InputError("a text has half of a character (a lone surrogate); remove it") from None

    return call


def _check(name: str, annotation: Any, value: object) -> object:
    try:
        valid = TypeAdapter(annotation, config=ConfigDict(strict=True)).validate_python(value)
        return list(valid) if isinstance(valid, Iterator) else value  # items are checked as they are read
    except ValidationError:
        wanted, given = inspect.formatannotation(annotation), " ".join(reprlib.repr(value).split())
        raise InputError(f"{name} must be {wanted.replace('collections.abc.', '')}, not {given}") from None
