"""Parameter checks that scikit-learn's public `check_scalar` does not cover."""

from collections.abc import Collection

from .exceptions import InputError


def check_option(value: object, name: str, options: Collection[object]) -> None:
    """Raise unless the parameter `name` is one of `options`."""
    if not isinstance(value, str | None) or value not in options:
        raise InputError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")
