"""A design whose term in distance is bent into a decay curve.

The curve is not linear in its parameters. Near one set of them it is its *tangent*: log f as an
offset, and its derivatives as columns, whose coefficients are changes in the parameters' logs. At
the estimate that linear model has the curve's own fitted values, scores and information, so all
else treats it as any other.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from waxglm.curves import Curve
from waxglm.formula.design import Design, Subterm
from waxglm.geometry.lengths import FUZZ
from waxglm.pairs.columns import Columns, Predictors
from waxglm.pairs.sums import Pairs

# Where log f is this far below that of every link, the probability is 0 and has no derivatives.
_DEPTH = 800.0


@dataclass(frozen=True, eq=False)
class Tangent:
    """A `curve` at the `logs` of its parameters.

    Attributes
    ----------
    free : tuple of int
        The parameters that get a column. The data do not bound the other smooth ones.
    floor : float
        The least value of log f.
    centres : ndarray
        About the mean over the links of log f, and of each column.
    """

    curve: Curve
    logs: np.ndarray
    free: tuple[int, ...]
    floor: float
    centres: np.ndarray

    @classmethod
    def of(cls, curve: Curve, logs: np.ndarray, free: tuple, lengths: np.ndarray) -> "Tangent":
        """Return the tangent for links of these `lengths`."""
        value, *slopes = curve(np.append(lengths[:: len(lengths) // 2000 + 1], lengths.max()), logs)
        centres = np.array([value, *(slopes[k] for k in free)])[:, :-1].mean(axis=1)
        return cls(curve, logs, free, value.min() - _DEPTH, centres)

    @property
    def names(self) -> list[str]:
        """The names of the columns' coefficients."""
        return [f"log({self.curve.smooth[k]})" for k in self.free]

    @property
    def held(self) -> list[str]:
        """The smooth parameters that are not `free`."""
        return [name for k, name in enumerate(self.curve.smooth) if k not in self.free]

    @property
    def ends(self) -> list[float]:
        """The distance at which the curve drops to 0, if it does."""
        return [] if self.curve.end is None else [float(np.exp(self.logs[-1])) * (1 + FUZZ)]

    def __call__(self, distance: Any) -> tuple[Any, list]:
        """Return log f, and the centred columns."""
        value, *slopes = self.curve(distance, self.logs)
        inside = value > self.floor
        columns = [inside * slopes[k] - c for k, c in zip(self.free, self.centres[1:], strict=True)]
        return np.maximum(value, self.floor), columns


class BentDesign(Design):
    """The `plain` design, with a `tangent` in place of the plain term in the column `variable`."""

    tangent: Tangent

    def __init__(self, plain: Design, variable: Any, tangent: Tangent) -> None:
        vars(self).update(vars(plain))
        self.plain, self.variable, self.tangent = plain, variable, tangent
        code, count = str(plain.formula.slope_of(variable)), len(tangent.free)
        self._column = column = plain.names.index(code)
        self._row = row = int(np.flatnonzero(plain.coding[:, column])[-1])
        own = Subterm({code: count}, tangent.names)
        self._terms = [own if code in term.factors else term for term in plain._terms]
        self.names = [name for term in self._terms for name in term.names]
        self._centres = dict.fromkeys(range(row, row + count), 0.0) | {
            k + (count - 1) * (k > row): centre for k, centre in plain._centres.items() if k != row
        }
        self.coding = self._coding() / self.stretch
        for k, centre in (self._centres | dict(enumerate(tangent.centres[1:], row))).items():
            self.coding[0] += centre * self.coding[k]

    @property
    def of_curve(self) -> np.ndarray:  # noqa: D102
        return self.columns_using(self.variable)

    @property
    def origin(self) -> np.ndarray:  # noqa: D102
        return self.carried(
            np.zeros(len(self.plain.names)), self.tangent.logs[[*self.tangent.free]]
        )

    def carried(self, others: np.ndarray, own: Any = 0.0) -> np.ndarray:
        """Return coefficients from those of the plain design, and the curve's `own`."""
        own = np.broadcast_to(own, len(self.tangent.free))
        return np.concatenate([others[: self._column], own, others[self._column + 1 :]])

    def without_distance(self, params: np.ndarray) -> np.ndarray:
        """Return the coefficients of the plain design that give the other terms alone."""
        return np.insert(params[~self.of_curve], self._column, 0.0)

    def predictors(self, table: pd.DataFrame) -> Predictors:  # noqa: D102
        return self._bent(self.plain.predictors(table), np.asarray(table[self.variable], float))

    def bend(self, pairs: Any) -> Any:  # noqa: D102
        if getattr(pairs, "tangent", None) is self.tangent:
            return pairs
        plain = getattr(pairs, "plain", pairs)
        predictors = self._bent(Predictors(plain.x, plain.offset), plain.distance)
        return BentPairs(plain, self.tangent, predictors)

    def _bent(self, predictors: Predictors, distance: Any) -> Predictors:
        (x, offset), (value, columns) = predictors, self.tangent(distance)
        dense = [*x.dense[: self._row], *columns, *x.dense[self._row + 1 :]]
        join: Any = np.array if isinstance(x.dense, np.ndarray) else list
        return Predictors(Columns(join(dense), x.coded), offset + value * (1 / self.stretch))


class BentPairs:
    """The `plain` pairs in all but their `predictors`, which are those of a `tangent`."""

    def __init__(self, plain: Pairs, tangent: Tangent, predictors: Predictors) -> None:
        self.plain, self.tangent, self.predictors = plain, tangent, predictors
        self.x, self.offset = predictors

    def take(self, rows: np.ndarray | slice) -> "BentPairs":
        """Return some of the rows of arrays."""
        return BentPairs(self.plain.take(rows), self.tangent, self.predictors.take(rows))  # type: ignore[attr-defined]

    def __getattr__(self, name: str) -> Any:
        if name == "plain" or name.startswith("__"):  # pickle asks before anything is set.
            raise AttributeError(name)
        return getattr(self.plain, name)
