"""A decay curve as a term of the predictor, with parameters of its own in each class of pair."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from itertools import product
from operator import add, mul, sub

import numpy as np

from waxglm.curves import Curve
from waxglm.errors import DataError, EstimationError, quote
from waxglm.observed.data import Data
from waxglm.pairs import Columns, Pairs, Values
from waxglm.pairs.columns import Coded
from waxglm.pairs.expressions import look_up
from waxglm.predictor.term import Term

_SHAPES = np.log([0.1, 0.4, 1, 2, 4, 8, 25, 200])
_QUANTILES = (np.arange(64) + 0.5) / 64


@dataclass(frozen=True, eq=False)
class Reparametrization:
    """Coordinates for a curve's smooth parameters, in which the ways to its limits are straight.

    A *place* has log(L / r), for the `longest` edge L and the scale r, then log k for the shape.
    If the curve is one of (d / r)^k, the first is multiplied by k. If r must exceed L, the first is
    the logit of L / r. A curve that drops to 0 does so at L. Each class is a column.
    """

    curve: Curve
    longest: np.ndarray

    def logs(self, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the parameters' logs, and the smooth ones' derivatives by the `place`."""
        top, count = np.log(self.longest), len(place)
        logs, slopes = place.copy(), np.eye(count)[..., None] * np.ones(place.shape[1])
        if self.curve.form == "powered":
            logs[0] *= (power := np.exp(-place[1]))
            slopes[0] = power, -logs[0]
        elif self.curve.form == "bounded":
            logs[0], slopes[0] = -np.log1p(np.exp(-place[0])), 1 / (1 + np.exp(place[0]))
        logs[:1], slopes[:1] = top - logs[:1], -slopes[:1]
        if self.curve.end is not None:
            logs = np.vstack([logs, np.full(place.shape[1], top)])
        return logs, slopes

    def place_of(self, logs: np.ndarray) -> np.ndarray:
        """Undo `logs`."""
        fall = np.log(self.longest) - logs[0]
        if self.curve.form == "bounded":
            fall = -np.log(np.expm1(np.maximum(-fall, 1e-12)))
        fall = fall * np.exp(logs[-1]) if self.curve.form == "powered" else fall
        return np.array([fall, *logs[1:]])[: len(self.curve.smooth)]

    @cached_property
    def bounds(self) -> np.ndarray:
        """The least and the greatest entries (rows) of a place."""
        if self.curve.form == "powered":
            return np.array([[-200, np.log(1e-4)], [200, np.log(1e4)]])
        box = np.array([[-60, -20], [15 if self.curve.form == "bounded" else 60, 60]])
        return box[:, : len(self.curve.smooth)]

    def grid(self, shortest: float) -> np.ndarray:
        """Return places to start from, as a table of them with an axis for each parameter."""
        falls = np.linspace(-2.5, np.log(self.longest[0] / shortest) + 1.5, 14)
        falls = np.sort([*falls, 0, 0.03, 0.1])
        if self.curve.form == "bounded":
            falls = np.linspace(-4, 4, 14)
        axes = [falls, _SHAPES][: len(self.curve.smooth)]
        places = np.reshape(list(product(*axes)), (*map(len, axes), len(axes)))
        if self.curve.form == "powered":
            places[..., 0] *= np.exp(places[..., 1])
        elif len(axes) > 1:  # A power law's first slope is its shape over its scale.
            places[..., 0] -= np.maximum(places[..., 1], 0)
        return np.clip(places, *self.bounds)


@dataclass(frozen=True, eq=False)
class CurveTerm(Reparametrization, Term):
    """log f(distance), less its mean over the edges, which goes into the class's intercept.

    That centring leaves the intercept all but still while the curve's parameters move.

    Attributes
    ----------
    lengths : ndarray
        Quantiles of the edges' lengths, with a column for each of the `classes`.
    intercepts : ndarray
        For each class (columns), the change in the formula's coefficients that raises it alone
        by 1. It is 0, and nothing is centred, if the classes share their intercept.
    held, free : ndarray
        A place, and which of its entries are coordinates. The data do not bound the others.
    floor : float
        Below this, the term stands for a probability of 0, and has no derivatives.
    """

    classes: list[str]
    lengths: np.ndarray
    intercepts: np.ndarray
    stretch: float
    held: np.ndarray
    free: np.ndarray
    floor: float = -1e4

    @classmethod
    def of(cls, curve: Curve, data: Data) -> "CurveTerm":
        """Return the term that takes the place of the design's slopes in distance."""
        design, edges, samples, longest = data.design, data.edges, [], []
        count, (levels, slopes) = len(design.classes), design.lines
        if data.meta.distance is None:
            raise DataError(
                "decay= needs to know the frame's column of distances. Name it with distance=."
            )
        if not design.has_intercept or np.linalg.matrix_rank(slopes) < count:
            raise DataError(
                "decay= takes the place of the term distance, so the formula needs an intercept "
                'and that plain term, as in "edge ~ distance + same(a)", or for a curve in each '
                f'class its full crossing, as in "distance * a * b"; {design.formula.text!r} does '
                "not have them."
            )
        classes = np.broadcast_to(edges.classes, edges.cost)
        weights = np.broadcast_to(data.family.edge_information(edges, 1.0), edges.cost)
        for k, name in enumerate(design.classes):
            lengths, weight = edges.distance[classes == k], weights[classes == k]
            if not lengths.any():
                raise EstimationError(
                    f"All the links{name and f' in the class {quote(name)}'} have length 0, or "
                    "there are none, so the curve would be infinitely steep. Check that the nodes' "
                    "positions differ, or merge the class with another."
                )
            order = np.argsort(lengths[:: (step := len(lengths) // 20_000 + 1)]) * step
            shares = weight[order].cumsum()
            samples.append(lengths[order][np.searchsorted(shares, _QUANTILES * shares[-1])])
            longest.append(lengths.max())
        levels, place = levels[:, ~design.is_slope], np.zeros((len(curve.smooth), count))
        intercepts = np.linalg.pinv(levels) * (np.linalg.matrix_rank(levels) == count)
        by_class = np.array(longest), design.classes, np.transpose(samples), intercepts
        return cls(curve, *by_class, design.stretch, place, place == 0)

    def of_class(self, classes: slice) -> "CurveTerm":
        """Return one free curve for some `classes`, beside an intercept and nothing else."""
        longest, place = self.longest[classes].max(keepdims=True), self.held[:, :1]
        by_class = longest, [""], self.lengths[:, classes].reshape(-1, 1), np.ones((1, 1))
        return CurveTerm(self.curve, *by_class, self.stretch, place, np.isfinite(place))

    @cached_property
    def size(self) -> int:  # noqa: D102
        return int(self.free.sum())

    @cached_property
    def coding(self) -> np.ndarray:  # noqa: D102
        params, classes = self.index
        return np.eye(self.free.size)[:, params * len(self.classes) + classes] / self.stretch

    @cached_property
    def names(self) -> list[str]:  # noqa: D102
        return [f"log({self.curve.smooth[j]}){self.suffix(k)}" for j, k in self.index.T]

    @property
    def box(self) -> np.ndarray:  # noqa: D102
        return self.bounds[:, self.index[0]]

    def suffix(self, group: int) -> str:
        """Return what tells the parameters of a class from those of the others."""
        return self.classes[group] and f"[{self.classes[group]}]"

    def coordinates(self, place: np.ndarray) -> np.ndarray:
        """Return the free entries of a `place`, class by class."""
        return place.T[self.free.T]

    def place(self, coef: np.ndarray) -> np.ndarray:
        """Undo `coordinates`."""
        place = self.held.copy()
        place.T[self.free.T] = coef
        return place

    def at(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return `Reparametrization.logs`, and what is taken off log f and off each column."""
        return self._at(self.place(coef).tobytes())

    def eta(self, pairs: Pairs, coef: np.ndarray) -> Values:  # noqa: D102
        logs, slopes, centres = self.at(coef)
        (value,) = self._centred(pairs.distance, pairs.classes, logs, slopes[:, :0], centres)
        return np.maximum(value, self.floor) * (1 / self.stretch)

    def linearize(self, pairs: Pairs, coef: np.ndarray) -> tuple[Values, Columns]:  # noqa: D102
        value, *columns = self._centred(pairs.distance, pairs.classes, *self.at(coef))
        inside = value > self.floor
        columns = [np.where(inside, column, 0.0) for column in columns]
        coded = tuple(Coded(column, pairs.classes, len(self.classes)) for column in columns)  # type: ignore[arg-type]
        x = Columns([], coded) if len(self.classes) > 1 else Columns.of(columns)
        return np.maximum(value, self.floor) * (1 / self.stretch), x

    def report(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:  # noqa: D102
        (logs, slopes, centres), count = self.at(coef), len(self.classes)
        own = self.stretch * np.einsum("ijk,kl->ikjl", slopes, np.eye(count))
        own = own.reshape(self.free.size, self.free.size)
        shifts = (self.intercepts[:, None] * centres[1:]).reshape(len(self.intercepts), -1)
        values = np.append(-self.intercepts @ centres[0], self.coordinates(logs[: len(slopes)]))
        return values, np.vstack([-shifts, self.coding.T @ own]) @ self.coding * self.stretch

    @cached_property
    def index(self) -> np.ndarray:
        """The parameter and the class (rows) of each coordinate."""
        return np.argwhere(self.free.T).T[::-1]

    def linearized(self, coef: np.ndarray) -> Term:  # noqa: D102
        # Where log f plunges, its tangent would soon make all but impossible pairs certain.
        return Linearized(replace(self, floor=-40 * self.stretch), coef)

    @lru_cache(32)  # noqa: B019
    def _at(self, place: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        logs, slopes = self.logs(np.frombuffer(place).reshape(self.held.shape))
        lengths, count = self.lengths.ravel(), len(self.classes)
        zeros = np.zeros((1 + len(slopes), count))
        values = self._centred(lengths, np.arange(len(lengths)) % count, logs, slopes, zeros)
        means = np.reshape(values, (-1, *self.lengths.shape)).mean(axis=1)
        return logs, slopes, means * self.intercepts.any()

    def _centred(
        self, d: np.ndarray, group: Values, logs: np.ndarray, slopes: np.ndarray, less: np.ndarray
    ) -> list[np.ndarray]:
        """Return log f(d) and its derivatives by a place, each `less` its entry for the class."""
        own, *weights, means = (
            table[:, 0].tolist() if table.shape[1] == 1 else [look_up(row, group) for row in table]
            for table in (logs, *slopes.swapaxes(0, 1), less)
        )
        value, *by_logs = self.curve(d, own)
        columns = [reduce(add, map(mul, each, by_logs)) for each in weights]
        return list(map(sub, [value, *columns], means))


class Linearized(Term):
    """The first-order expansion of a `term` about the coordinates `origin`."""

    def __init__(self, term: Term, origin: np.ndarray) -> None:
        self.term, self.origin = term, origin
        self.size, self.coding, self.names = term.size, term.coding, term.names

    def eta(self, pairs: Pairs, coef: np.ndarray) -> Values:  # noqa: D102
        return self.linearize(pairs, coef)[0]

    def linearize(self, pairs: Pairs, coef: np.ndarray) -> tuple[Values, Columns]:  # noqa: D102
        eta, x = self.term.linearize(pairs, self.origin)
        return eta + x @ (self.coding @ (coef - self.origin)), x

    def report(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:  # noqa: D102
        values, jacobian = self.term.report(self.origin)
        return values + jacobian @ (coef - self.origin), jacobian
