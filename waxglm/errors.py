"""The errors and the warning that waxglm raises."""

import inspect
import math
import os
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real
from typing import Any


class WaxglmError(Exception):
    """Base class of every error that waxglm raises on purpose."""


class DataError(WaxglmError, ValueError):
    """The data, the formula or an argument cannot be used as given."""

    _names_its_file = False  # Readers call each other, and only the innermost puts its name first.


class EstimationError(WaxglmError):
    """The data are valid, but the model has no single finite estimate for them."""


class UndefinedError(WaxglmError, AttributeError):
    """A result was asked for something that its model or its data lack."""


class WaxglmWarning(UserWarning):
    """Part of the data was left out of a computation, or does not look as it should."""


_COLLECTED: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gather the messages that this thread passes to `warn`, in place of issuing them."""
    messages: list[str] = []
    token = _COLLECTED.set(messages)
    try:
        yield messages
    finally:
        _COLLECTED.reset(token)


def warn(message: str) -> None:
    """Issue a `WaxglmWarning` that points at the first caller outside the package."""
    if (messages := _COLLECTED.get()) is not None:
        return messages.append(message)
    package = os.path.dirname(__file__) + os.sep
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, WaxglmWarning, stacklevel=level)


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Raise a `DataError` that lists the choices unless `value` is one of them."""
    if value not in list(choices):
        raise DataError(f"{name}={value!r} is not known. Use one of {listing(choices)}.")


def check_flag(name: str, value: object) -> bool:
    """Return `value` as a bool, if it is True, False or None; text such as "no" is not."""
    if value is not None:
        check_choice(name, value, [True, False])
    return bool(value)


def check_number(name: str, value: object, positive: bool = False) -> float:
    """Return `value` as a float, if it is a finite number of at least 0, or above 0."""
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf or (positive and value == 0):
        bound = "above 0" if positive else "of at least 0"
        raise DataError(f"{name}={quote(value)} must be a finite number {bound}.")
    return float(value)


def check_count(name: str, value: Any, least: int, most: float = math.inf) -> int:
    """Return `value` as an int, if it is a whole number in the range; 1e6 is one."""
    whole = isinstance(value, Real) and not isinstance(value, bool) and float(value).is_integer()
    if not whole or not least <= value <= most:
        bounds = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise DataError(f"{name}={quote(value)} must be a whole number {bounds}.")
    return int(value)


def listing(values: Collection[object], most: int = 12) -> str:
    """Quote the first few values for a message."""
    shown = ", ".join(quote(value) for value in list(values)[:most])
    return shown + (", ..." if len(values) > most else "")


def quote(value: object) -> str:
    """Show a value as a user would type it: text in quotes, numbers bare."""
    if isinstance(value, tuple):
        return f"({', '.join(map(quote, value))})"
    return repr(str(value)) if isinstance(value, str) else str(value).removesuffix(".0")


def plural(count: int, noun: str) -> str:
    """Write a count with its noun, as in "1 link" and "1,200 links"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
