"""Checks of parameters, whose errors say what is allowed."""

from collections.abc import Collection
from math import inf
from numbers import Integral, Real
from sys import float_info

from .exceptions import InputError


def check_option(value: object, name: str, options: Collection[object]) -> None:
    """Raise unless the parameter `name` is one of `options`."""
    if not isinstance(value, str | None) or value not in options:
        raise InputError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def check_number(
    value: object, name: str, *, allow_zero: bool = False, most: float = float_info.max
) -> None:
    """Raise unless the parameter `name` is a positive number; `check_scalar` passes NaN."""
    if not isinstance(value, Real) or not 0 <= float(value) <= most or not (value or allow_zero):
        bound = "of 0 or more" if allow_zero else "above 0"
        bound += f", up to {most:g}" if most < float_info.max else ""
        raise InputError(f"{name} must be a number {bound}; got {value!r}.")


def check_count(value: object, name: str, *, least: int = 1, most: float = inf) -> None:
    """Raise unless the parameter `name` is a whole number from `least` to `most`."""
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        bound = f"of {least} or more" if most == inf else f"from {least} to {most}"
        raise InputError(f"{name} must be a whole number {bound}; got {value!r}.")
