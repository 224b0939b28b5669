"""An effect for each of some groups of pairs, such as those at a node."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from waxglm.errors import DataError, EstimationError
from waxglm.observed.data import PairData, Route
from waxglm.pairs import Groups, Pairs, Values
from waxglm.pairs.connected import count_components
from waxglm.predictor.term import Term

# This stands for infinity. Multiples of it say which of two infinite effects prevails.
_HUGE = 1e6
_ROLES = {"source": "sender", "target": "receiver"}


def is_finite(values: np.ndarray) -> np.ndarray:
    """Mark the effects, or the predictors, that do not stand for infinity."""
    return abs(values) < _HUGE / 2


def with_infinities(values: np.ndarray) -> np.ndarray:
    """Return effects or predictors, with infinity in place of what stands for it."""
    return np.where(abs(values) >= _HUGE / 2, np.copysign(np.inf, values), values)


@dataclass(frozen=True, eq=False)
class Effects(Term):
    """The sum of the effects of a pair's `groups`.

    The effects and the intercept can trade a constant. That does Newton's method no harm, and
    `report` settles it: the effects average 0 over the edges.

    Attributes
    ----------
    ends : bool or str
        The argument ``node_effects=``.
    infinite : ndarray
        What stands for minus infinity in a group with no edge, and for infinity in one with all.
        The other groups have 0.
    degree : ndarray
        Each group's edges whose effects are all finite, with their trials.
    """

    data: PairData
    ends: bool | str
    groups: Groups
    infinite: np.ndarray
    degree: np.ndarray
    count: int
    coding, names = np.empty((0, 0)), ()

    @classmethod
    def of(cls, route: Route, ends: bool | str, count: int) -> "Effects":
        """Find the infinite effects, beside `count` coefficients of the formula.

        Setting such groups aside can leave more with none or all of the remaining edges, so this
        repeats. A thinned route cannot show that a group has all.
        """
        data = route.data.pairs
        if not data.design.has_intercept:
            raise DataError("Node effects include an intercept. Leave out the formula's '- 1'.")
        groups = data.groups(ends if isinstance(ends, str) else "role")
        rounds = np.zeros(groups.size)

        def counted(successes: bool, pairs: Pairs) -> tuple:
            free = pairs.at(groups, 1.0 * (rounds != 0)) == 0 if rounds.any() else 1.0
            share = 1.0 if successes else 1.0 - pairs.response
            return (pairs.sum(pairs.trials * free * share, by=groups),)

        for step in range(1, 2 * groups.size, 2):
            (degree,) = data.edges.total(partial(counted, True))
            rounds[(rounds == 0) & (degree == 0)] = -step
            if not (data.family.saturates and route.is_exact):
                break
            (failures,) = route.sums.total(partial(counted, False))
            if not (full := (rounds == 0) & (failures == 0)).any():
                break
            rounds[full] = step + 1
        if not degree.any():
            raise EstimationError(
                "The nodes' degrees alone determine every link, as in a star, so node effects "
                "leave nothing to estimate. Fit without them."
            )
        infinite = _HUGE * np.sign(rounds) * (step + 2 - abs(rounds))
        return cls(data, ends, groups, infinite, degree * (rounds == 0), count)

    @cached_property
    def size(self) -> int:  # noqa: D102
        return self.groups.size

    @cached_property
    def unseen(self) -> np.ndarray:
        """Marks the groups that have no pair. Their effects mean nothing."""
        return self.data.counts(self.groups) == 0 if self.infinite.any() else self.infinite != 0

    @cached_property
    def n_params(self) -> int:
        """How many parameters the effects add to a model with an intercept."""
        data, count = self.data, int(np.count_nonzero(~self.unseen))
        if len(self.groups.codes) == 1:
            return count - 1
        # Where each pair joins two sets of groups, those can trade a constant.
        if data.family.has_zeros:
            sources, targets = (data.counts(Groups(self.size, code)) for code in self.groups.codes)
            return count - 1 - (not (sources * targets).any())
        (one, other), n = data.edges.codes(self.groups), self.size  # They may fall into parts.
        twice = count_components(2 * n, np.append(one, one + n), np.append(other + n, other))
        return n - 1 - twice + count_components(n, one, other)

    def eta(self, pairs: Pairs, coef: np.ndarray) -> Values:  # noqa: D102
        return pairs.at(self.groups, coef)

    jvp = eta  # type: ignore[assignment]

    def vjp(self, pairs: Pairs, values: Values) -> tuple:  # noqa: D102
        return (pairs.sum(values, by=self.groups),)

    def report(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:  # noqa: D102
        jacobian = np.zeros((self.count, self.size))
        jacobian[0] = len(self.groups.codes) * self.degree / self.degree.sum()
        jacobian *= self.data.design.stretch
        return jacobian @ coef, jacobian

    def start(self, known: np.ndarray | None = None) -> np.ndarray:
        """Return effects that are about right for the totals, but for the finite `known` ones."""
        edges, family, values = self.data.edges, self.data.family, np.zeros(self.size)
        if family.has_zeros:
            totals = edges.sum(family.edge_information(edges, 1.0), by=self.groups)
            values = np.log(np.maximum(totals, 1e-300) / totals[totals > 0].mean())
        values = values if known is None else np.where(is_finite(known), known, values)
        return np.where(self.infinite == 0, values, self.infinite)

    def centred(self, coef: np.ndarray) -> np.ndarray:
        """Return the effects less their mean over the edges, with a row for each role."""
        values, degree = np.reshape([coef, self.degree], (2, -1, len(self.data.meta.nodes.ids)))
        return values - np.average(values, 1, degree, keepdims=True)

    def at_points(self, coef: np.ndarray) -> np.ndarray:
        """Return the most that each point's finite effects add to a predictor; else far below 0."""
        values = np.where(is_finite(coef), self.centred(coef).ravel(), -700.0)
        parts = [values.take(codes) for _, codes in self.groups.tables]
        return np.maximum(parts[0], parts[1] if len(parts) > 1 else 0.0)

    def table(self, coef: np.ndarray) -> pd.DataFrame:
        """Return a row for each node that has an effect."""
        meta = self.data.meta
        values = self.data.design.stretch * with_infinities(self.centred(coef))
        values = np.where(self.unseen.reshape(values.shape), np.nan, values)
        roles = [role for end, role in _ROLES.items() if self.ends in (end, True)]
        table = pd.DataFrame(values.T, meta.nodes.labels, roles if meta.directed else ["effect"])
        own = {"source": slice(meta.first or None), "target": slice(meta.first, None)}
        return table.iloc[own.get(str(self.ends), slice(None))]
