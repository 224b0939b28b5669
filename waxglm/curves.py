"""The decay curves, each defined once for fitting, theory and simulation.

A curve f is the probability of an edge over that at distance 0. Its function returns log f, and
then the derivatives of that by the log of the scale r and of the shape k. It runs on arrays and on
expressions, and stays finite.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from waxglm.errors import DataError, check_choice
from waxglm.geometry.lengths import FUZZ
from waxglm.pairs.expressions import Expression, NotTraceable, Values

Decay = str | Callable[..., np.ndarray]
# This stands for the log of 0.
NEVER = -1e9


@dataclass(frozen=True)
class Curve:
    """A family of decay curves.

    Attributes
    ----------
    name, text : str
        What it is called, and its formula.
    function : callable
        Takes distances, and the logs of the `smooth` parameters.
    smooth : tuple of str
        The parameters that the curve is differentiable in.
    end : str or None
        The parameter beyond which the curve drops to 0, if any.
    form : {"plain", "powered", "bounded"}
        "powered" if it is a function of (d/r)^k, and "bounded" if it falls to 0 at r.
    """

    name: str
    text: str
    function: Callable[..., tuple]
    smooth: tuple[str, ...] = ("scale",)
    end: str | None = None
    form: str = "plain"

    @property
    def params(self) -> tuple[str, ...]:
        """The names of all its parameters."""
        return self.smooth if self.end is None else (*self.smooth, self.end)

    def __call__(self, distance: np.ndarray, logs: Sequence[Values] | np.ndarray) -> tuple:
        """Return log f and its derivatives, for the `logs` of all its parameters."""
        with np.errstate(all="ignore"):
            value, *slopes = self.function(distance, *logs[: len(self.smooth)])
            if self.end is not None:
                value = np.where(distance <= np.exp(logs[-1]) * (1 + FUZZ), value, NEVER)
        return value, *slopes

    def log_reach(self, logs: np.ndarray, fall: float) -> float:
        """Return the log of the first distance at which log f has fallen by `fall`."""
        level, low, high = self(np.zeros(1), logs)[0][0] - fall, -700.0, 700.0
        for _ in range(5):
            grid = np.linspace(low, high, 129)
            values = self(np.exp(grid), logs)[0]
            if not (k := int(np.argmax(values <= level))):
                return -np.inf if values[0] <= level else np.inf
            low, high = grid[k - 1 : k + 1]
        return float(np.interp(level, values[[k, k - 1]], [high, low]))


def _exponential(d: np.ndarray, log_r: Values) -> tuple:
    z = d * np.exp(-log_r)
    return -z, z


def _gaussian(d: np.ndarray, log_r: Values) -> tuple:
    square = _square(d, log_r)
    return square * -0.5, square


def _stretched(d: np.ndarray, log_r: Values, log_k: Values) -> tuple:
    power, exponent = _power_of(d, log_r, log_k)
    return -power, np.exp(log_k) * power, -exponent * power


def _power(d: np.ndarray, log_r: Values, log_k: Values) -> tuple:
    z, k = d * np.exp(-log_r), np.exp(log_k)
    value = -k * np.log1p(z)
    return value, k * (z / (1 + z)), value


def _cauchy(d: np.ndarray, log_r: Values) -> tuple:
    square = _square(d, log_r)
    return -np.log1p(square), 2 * (square / (1 + square))


def _hill(d: np.ndarray, log_r: Values, log_k: Values) -> tuple:
    power, exponent = _power_of(d, log_r, log_k)
    share = power / (1 + power)
    return -np.log1p(power), np.exp(log_k) * share, -exponent * share


def _zegura(d: np.ndarray, log_r: Values) -> tuple:
    z = d * np.exp(-log_r)
    ratio = z / np.maximum(1 - z, 1e-9)
    return -ratio, ratio * (1 + ratio)


def _flat(d: np.ndarray) -> tuple:
    return (0.0 * d,)


def _square(d: np.ndarray, log_r: Values) -> np.ndarray:
    z = np.minimum(d * np.exp(-log_r), 1e100)
    return z * z


def _power_of(d: np.ndarray, log_r: Values, log_k: Values) -> tuple:
    """Return (d/r)^k and its log."""
    exponent = np.minimum(np.maximum(np.exp(log_k) * (np.log(d) - log_r), -700.0), 300.0)
    return np.exp(exponent), exponent


CURVES = {
    curve.name: curve
    for curve in [
        Curve("exponential", "exp(-d/r)", _exponential),
        Curve("gaussian", "exp(-(d/r)^2 / 2)", _gaussian),
        Curve("stretched", "exp(-(d/r)^k)", _stretched, ("scale", "shape"), form="powered"),
        Curve("power", "(1 + d/r)^-k", _power, ("scale", "shape")),
        Curve("cauchy", "1 / (1 + (d/r)^2)", _cauchy),
        Curve("hill", "1 / (1 + (d/r)^k)", _hill, ("scale", "shape"), form="powered"),
        Curve("zegura", "exp(-d / (r - d)) below r, and 0 beyond", _zegura, form="bounded"),
        Curve("threshold", "1 up to r, and 0 beyond", _flat, (), "scale"),
        Curve("cutoff", "exp(-d/r) up to the end, and 0 beyond", _exponential, ("scale",), "end"),
    ]
}
# The curves that are others at one shape.
SPECIAL_CASES = {("exponential", "stretched"), ("gaussian", "stretched"), ("cauchy", "hill")}


def choose_curve(decay: Decay) -> Curve:
    """Return the curve for a ``decay=`` argument: a name, or the user's own function."""
    if not callable(decay):
        name = decay.lower() if isinstance(decay, str) else decay
        check_choice("decay", name, CURVES)
        return CURVES[name]
    try:
        given = inspect.signature(decay).parameters.values()
        count = sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in given) - 1
    except ValueError:
        count = 0
    if count not in (1, 2):
        raise DataError(
            "A decay function takes an array of distances, a scale and perhaps a shape, as in "
            "lambda d, scale, shape: np.exp(-(d / scale) ** shape). Give any other argument a "
            "default."
        )
    name = getattr(decay, "__name__", "<").replace("<lambda>", "<").replace("<", "custom")
    smooth = ("scale", "shape")[:count]
    return Curve(name, f"{name}(d, {', '.join('rk'[:count])})", _Own(decay), smooth)


@dataclass(frozen=True)
class _Own:
    """A user's function, with derivatives by central differences."""

    function: Callable[..., np.ndarray]

    def __call__(self, d: np.ndarray, *logs: Values) -> tuple:
        def at(moves: np.ndarray) -> np.ndarray:
            return self._log(d, [np.exp(log + move) for log, move in zip(logs, moves, strict=True)])

        slopes = [(at(h) - at(-h)) * (0.5 / 1e-5) for h in 1e-5 * np.eye(len(logs))]
        return at(np.zeros(len(logs))), *slopes

    def _log(self, d: np.ndarray, params: list) -> np.ndarray:
        try:
            value = self.function(d, *params)
        except Exception as error:
            if isinstance(d, Expression):  # Any Python has countless ways to need real arrays.
                raise NotTraceable(str(error)) from None
            raise DataError(
                f"The decay function failed on an array of distances: {error!r}. Write it with "
                "numpy's functions, such as np.exp and np.where."
            ) from error
        if not isinstance(d, Expression):
            value = np.asarray(value, float)
            if value.shape != d.shape or (value < 0).any():
                raise DataError(
                    "The decay function must return a number of at least 0 for each distance: "
                    "the chance of a link there, relative to that at distance 0."
                )
        return np.where(value > 0, np.log(np.minimum(value, 1e300)), NEVER)
