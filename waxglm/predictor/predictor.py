"""The predictor as a function of one vector, which holds the coordinates of all its terms."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import TypeVar

import numpy as np
from scipy.linalg import block_diag

from waxglm.pairs import Columns, Pairs, Values
from waxglm.predictor.curve import CurveTerm
from waxglm.predictor.effects import Effects
from waxglm.predictor.term import Linear, Term

T = TypeVar("T", bound=Term)


@dataclass(frozen=True, eq=False)
class Predictor:
    """The sum of the `linear` term and the `others`, of which those with columns come first.

    The first `size` coordinates have columns, and as many coefficients are reported: those of the
    formula, with those of the other terms inserted `at` that place.
    """

    linear: Linear
    others: tuple[Term, ...] = ()
    at: int = 0

    def find(self, kind: type[T]) -> T | None:
        """Return the term of that kind, if there is one."""
        return next((term for term in self.others if isinstance(term, kind)), None)

    def part(self, term: Term) -> slice:
        """Return where a vector holds the coordinates of `term`."""
        return self._parts[term]

    def split(self, vector: np.ndarray) -> Iterator[tuple[Term, np.ndarray]]:
        """Yield each term with its part of `vector`."""
        return ((term, vector[part]) for term, part in self._parts.items())

    def replaced(self, old: Term | None, new: Term | None) -> "Predictor":
        """Return the same with the term `new` in place of `old`; either may be None."""
        terms = [new if term is old else term for term in (*self.others, None)]
        return Predictor(self.linear, tuple(term for term in terms if term is not None), self.at)

    def linearized(self, vector: np.ndarray) -> "Predictor":
        """Return the first-order expansion about `vector`."""
        others = [term.linearized(coef) for term, coef in self.split(vector)][1:]
        return Predictor(self.linear, tuple(others), self.at)

    @cached_property
    def size(self) -> int:
        """The number of coordinates that have columns."""
        return self.linear.size + sum(len(term.names) for term in self.others)

    @cached_property
    def names(self) -> list[str]:
        """The names of the coefficients."""
        return np.array([name for term in self._parts for name in term.names])[self.order].tolist()

    @cached_property
    def order(self) -> np.ndarray:
        """For each coefficient, the coordinate that it stands for."""
        return np.r_[: self.at, self.linear.size : self.size, self.at : self.linear.size]

    @cached_property
    def box(self) -> np.ndarray:
        """The least and the greatest (rows) of the coordinates that have columns."""
        return np.hstack([term.box for term in self._parts])

    @cached_property
    def is_curved(self) -> np.ndarray:
        """Marks those of them in which the predictor is not linear."""
        return np.isfinite(self.box[0])

    @cached_property
    def coding(self) -> np.ndarray:
        """The matrix whose product with the columns of `linearize` is the Jacobian."""
        return block_diag(*(term.coding for term in self._parts))

    def eta(self, pairs: Pairs, vector: np.ndarray) -> np.ndarray:
        """Return the predictor of each pair."""
        return reduce(np.add, (term.eta(pairs, coef) for term, coef in self.split(vector)))  # type: ignore[misc]

    def linearize(self, pairs: Pairs, vector: np.ndarray) -> tuple[np.ndarray, Columns]:
        """Return `eta`, and the columns of its Jacobian."""
        each = (term.linearize(pairs, coef) for term, coef in self.split(vector))
        etas, parts = zip(*each, strict=True)
        return reduce(np.add, etas), reduce(Columns.beside, parts)

    def jvp(self, pairs: Pairs, x: Columns, step: np.ndarray) -> np.ndarray:
        """Return ``J @ step``, for the Jacobian J whose columns are `x`."""
        rest = (term.jvp(pairs, step[self.part(term)]) for term in self.others)
        return sum(rest, x @ (self.coding @ step[: self.size]))  # type: ignore[arg-type,return-value]

    def vjp(self, pairs: Pairs, x: Columns, values: Values) -> tuple:
        """Return the sums that `gradient` turns into ``J' @ values``."""
        return sum((term.vjp(pairs, values) for term in self.others), (pairs.sum(values, x),))

    def gradient(self, sums: tuple) -> np.ndarray:
        """Finish `vjp`."""
        return np.concatenate([sums[0] @ self.coding, *sums[1:]])

    def report(self, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients, and their derivatives (rows) by the whole vector."""
        params, count = np.zeros(self.size), self.linear.size
        jacobian = np.zeros((self.size, len(vector)))
        for term, part in self._parts.items():
            values, slopes = term.report(vector[part])
            rows = np.r_[:count, part.start : part.start + len(values) - count]
            params[rows] += values
            jacobian[rows, part] = slopes
        return params[self.order], jacobian[self.order]

    def raised(self, vector: np.ndarray, amount: float) -> np.ndarray:
        """Return `vector` with the intercept moved, so that each predictor rises by `amount`."""
        return np.append(vector[0] + amount / self.linear.coding[0, 0], vector[1:])

    @cached_property
    def _parts(self) -> dict[Term, slice]:
        terms = (self.linear, *self.others)
        stops = np.cumsum([term.size for term in terms]).tolist()
        return dict(zip(terms, map(slice, [0, *stops], stops), strict=True))


@dataclass(frozen=True, eq=False)
class Coefficients:
    """A `predictor` at a `vector`. If `at_boundary`, those that a bound holds are exactly 0."""

    predictor: Predictor
    vector: np.ndarray
    at_boundary: bool = False

    @cached_property
    def params(self) -> np.ndarray:
        """The coefficients as users see them."""
        params, jacobian = self.predictor.report(self.vector)
        is_bound = self.at_boundary and np.abs(params) < 1e-11 * np.linalg.norm(jacobian, axis=1)
        return np.where(is_bound, 0.0, params)

    @cached_property
    def basis(self) -> np.ndarray:
        """The derivatives of `params` by the coordinates that have columns."""
        return self.predictor.report(self.vector)[1][:, : self.predictor.size]

    @cached_property
    def coding(self) -> np.ndarray:
        """The matrix whose product with the `columns` is the derivative of `eta` by `params`."""
        return self.predictor.coding @ np.linalg.inv(self.basis)

    @cached_property
    def curve(self) -> CurveTerm | None:
        """The decay curve, if any."""
        return self.predictor.find(CurveTerm)

    @cached_property
    def effects(self) -> Effects | None:
        """The effects, if any."""
        return self.predictor.find(Effects)

    @cached_property
    def typical(self) -> "Coefficients":
        """The same for pairs whose effects are at their mean."""
        if (effects := self.effects) is None:
            return self
        predictor = self.predictor.replaced(effects, None)
        level = effects.report(self[effects])[0][0] / effects.data.design.stretch
        return Coefficients(predictor, predictor.raised(self.vector[: predictor.size], level))

    def __getitem__(self, term: Term) -> np.ndarray:
        return self.vector[self.predictor.part(term)]

    def eta(self, pairs: Pairs) -> np.ndarray:
        """Return the predictor of each pair."""
        return self.predictor.eta(pairs, self.vector)

    def linearize(self, pairs: Pairs) -> tuple[np.ndarray, Columns]:
        """Return `eta`, and the columns of its Jacobian."""
        return self.predictor.linearize(pairs, self.vector)

    def with_params(self, params: np.ndarray) -> "Coefficients":
        """Return the same with other `params`, and with any effects as they are."""
        predictor, vector, count = self.predictor, self.vector.copy(), self.predictor.linear.size
        own = params[np.argsort(predictor.order)]
        if (curve := self.curve) is not None:
            logs = curve.at(self[curve])[0].copy()
            logs[: len(curve.free)].T[curve.free.T] = own[count:]
            vector[predictor.part(curve)] = curve.coordinates(curve.place_of(logs))
        gap = own - predictor.report(vector)[0][np.argsort(predictor.order)]
        vector[:count] += np.linalg.solve(predictor.linear.basis, gap[:count])
        return Coefficients(predictor, vector)
