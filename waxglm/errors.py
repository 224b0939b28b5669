"""The errors and the warning that waxglm raises."""

import inspect
import os
import warnings
from collections.abc import Collection


class WaxglmError(Exception):
    """Base class of every error that waxglm raises on purpose."""


class DataError(WaxglmError, ValueError):
    """The data, the formula or an argument cannot be used as given."""


class EstimationError(WaxglmError):
    """The data are valid, but the model has no single finite estimate for them."""


class UndefinedError(WaxglmError, AttributeError):
    """A result was asked for a quantity that its model does not define."""


class WaxglmWarning(UserWarning):
    """Part of the data was left out of a computation."""


def warn(message: str) -> None:
    """Issue a `WaxglmWarning` that points at the first caller outside the package."""
    package = os.path.dirname(__file__) + os.sep
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, WaxglmWarning, stacklevel=level)


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Raise a `DataError` that lists the choices unless `value` is one of them."""
    if value not in list(choices):
        raise DataError(f"{name}={value!r} is not known. Use one of {listing(choices)}.")


def listing(values: Collection[object], most: int = 12) -> str:
    """Quote the first few values for a message."""
    shown = ", ".join(quote(value) for value in list(values)[:most])
    return shown + (", ..." if len(values) > most else "")


def quote(value: object) -> str:
    """Show a value as a user would type it: text in quotes, numbers bare."""
    return repr(str(value)) if isinstance(value, str) else str(value).removesuffix(".0")


def plural(count: int, noun: str) -> str:
    """Write a count with its noun, as in "1 link" and "1,200 links"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
