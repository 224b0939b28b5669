"""One effect for each node: the record of them, and the predictor that has them."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from waxglm.errors import DataError, EstimationError
from waxglm.model.active_set import Limits
from waxglm.model.interior_point import ON_BOUNDARY, InteriorPoint
from waxglm.model.predictor import Predictor
from waxglm.model.solver import Penalty, Stepper
from waxglm.observed.base import Route
from waxglm.pairs.sums import Pairs

# This stands for infinity. Multiples of it say which of two infinite effects prevails.
HUGE = 1e6


@dataclass(frozen=True, eq=False)
class NodeEffects:
    """What each node adds to the predictor of its pairs.

    Attributes
    ----------
    values : ndarray
        One for each node; in a directed network, all the senders' and then all the receivers'.
    shift : int
        Where the receivers' start, which is 0 if there is no direction.
    n_params : int
        How many parameters they add to a model with an intercept.
    unseen : ndarray
        Marks the effects that no observed pair bears on. Their `values` mean nothing.
    """

    values: np.ndarray
    shift: int
    n_params: int
    unseen: np.ndarray

    def table(self, ids: pd.Index) -> pd.DataFrame:
        """Return a row for each node."""
        values = np.where(self.unseen, np.nan, with_infinities(self.values))
        columns = ["sender", "receiver"] if self.shift else ["effect"]
        return pd.DataFrame(values.reshape(len(columns), -1).T, ids.rename("node"), columns)


def with_infinities(values: np.ndarray) -> np.ndarray:
    """Return effects or predictors, with infinity where a multiple of `HUGE` stands for it."""
    return np.where(abs(values) < HUGE / 2, values, np.copysign(np.inf, values))


def effects_for(degree: np.ndarray) -> np.ndarray:
    """Return effects that give about these degrees, if distance does not matter."""
    return np.log(np.maximum(degree, 0.5) / degree.mean())


class NodePredictor(Predictor):
    """The terms, and an effect for each node; a vector holds `theta` and then the effects.

    The effects and the intercept can trade a constant. That does Newton's method no harm, and
    `to_theta` settles it: the effects average 0 over the ends of the links.

    Attributes
    ----------
    shift : int
        As for `NodeEffects`.
    degree : ndarray
        For each effect, its links between nodes with finite effects.
    """

    by_node = True

    def __init__(self, terms: Predictor, route: Route, capped: bool) -> None:
        super().__init__(terms.design, terms.links, terms.basis, terms.links_span)
        if not self.design.has_intercept:
            raise DataError("Node effects include an intercept. Leave out the formula's '- 1'.")
        meta, self._sums = route.observed.meta, route.rough or route.sums
        self.shift = self.links.n_nodes * meta.directed
        self._unseen = route.observed.pairs.unseen
        self._infinite = self._infinite_effects(capped or not route.is_exact)
        self.degree = self._free_pairs(self.links, self._infinite == 0)
        if not self.degree.any():
            raise EstimationError(
                "The nodes' degrees alone determine every link, as in a star, so node effects "
                "leave nothing to estimate. Fit without them."
            )

    @cached_property
    def to_theta(self) -> np.ndarray:  # noqa: D102
        matrix = np.eye(len(self.basis), len(self.basis) + len(self.degree))
        matrix[0, len(self.basis) :] = 2 * self.degree / self.degree.sum() / self.basis[0, 0]
        return matrix

    def vector(self, params: np.ndarray, effects: NodeEffects | None = None) -> np.ndarray:
        """Return the parameters; unless given, the effects are about right for the degrees."""
        values = effects_for(self.degree)
        if effects is not None:
            values = np.where(abs(effects.values) < HUGE / 2, effects.values, values)
        return np.append(
            super().vector(params), np.where(self._infinite == 0, values, self._infinite)
        )

    def effects(self, vector: np.ndarray) -> NodeEffects:
        """Return the effects less the intercept; senders' and receivers' are centred apart."""
        values = vector[len(self.basis) :].reshape(1 + bool(self.shift), -1)
        degree = self.degree.reshape(values.shape)
        values = values - (values * degree).sum(axis=1, keepdims=True) / degree.sum(axis=1)[:, None]
        count = int((~self._unseen).sum()) - 1 - self._is_two_sided
        return NodeEffects(values.ravel(), self.shift, count, self._unseen)

    def change(self, pairs: Pairs, step: np.ndarray) -> Any:  # noqa: D102
        theta, effects = np.split(step, [len(self.basis)])
        return super().change(pairs, theta) + pairs.at_ends(effects, self.shift)

    def gradient_sums(self, pairs: Pairs, values: Any) -> tuple:  # noqa: D102
        return pairs.sum(values, pairs.x), pairs.node_sums(values, shift=self.shift)

    def gradient(self, *sums: np.ndarray) -> np.ndarray:  # noqa: D102
        return np.append(super().gradient(sums[0]), sums[1])

    def curvature_sum(self, pairs: Pairs, values: Any) -> Any:  # noqa: D102
        return pairs.node_sums(values, shift=self.shift)

    def curvature(self, total: np.ndarray) -> np.ndarray:  # noqa: D102
        return total

    def is_inside(self, limits: Limits, vector: np.ndarray) -> bool:  # noqa: D102
        return limits.links is None or self.eta(self.links, vector).max() < 0

    def is_on_boundary(self, limits: Limits, vector: np.ndarray) -> bool:  # noqa: D102
        return limits.links is not None and bool(self.eta(self.links, vector).max() > -ON_BOUNDARY)

    def stepper(self, likelihood: Any, penalty: Penalty) -> Stepper:  # noqa: D102
        return InteriorPoint(likelihood, penalty)

    def tamed(self, guess: np.ndarray, likelihood: Any) -> np.ndarray:
        """Lower the effects at pairs whose predictors are far too high, or break p <= 1.

        Newton's method would lower them by only 1 a step.
        """
        capped = likelihood.family.capped

        def integrand(pairs: Pairs) -> tuple:
            excess = np.minimum(self.eta(pairs, guess) - (-1e-12 if capped else 3.0), 600.0)
            counted = (excess > 0) * (1.0 if capped else 1.0 - pairs.response)
            return (pairs.node_sums(counted * np.exp(excess + 0.2), shift=self.shift),)

        route = likelihood.route
        (sums,) = (route.sums if capped else route.rough or route.sums).total(integrand)
        return guess - np.append(np.zeros(len(self.basis)), np.log(np.maximum(sums, 1)) / 2)

    def flat(self, level: float, capped: bool) -> np.ndarray:  # noqa: D102
        vector = self.vector(level * np.eye(len(self.basis))[0])
        effects = vector[len(self.basis) :]
        if capped:
            np.minimum(effects, 0 if self.design.offsets else -level / 4, out=effects)
        return vector

    @cached_property
    def _is_two_sided(self) -> bool:
        """Whether no effect is both a source's and a target's, so the two sets can trade too."""
        if self.shift:
            return True
        n = self.links.n_nodes
        sources, targets = np.split(self.links.node_sums(1.0, shift=n), 2)
        if not (sources * targets).any():
            sources, targets = np.split(
                self._sums.total(lambda pairs: (pairs.node_sums(1.0, shift=n),))[0], 2
            )
        return not (sources * targets).any()

    def _free_pairs(self, pairs: Pairs, free: np.ndarray, counted: Any = 1.0) -> Any:
        return pairs.node_sums(
            counted * (pairs.at_ends(1.0 * free, self.shift) == 2), shift=self.shift
        )

    def _unlinked(self, free: np.ndarray, pairs: Pairs) -> tuple:
        return (self._free_pairs(pairs, free, 1.0 - pairs.response),)

    def _infinite_effects(self, only_empty: bool) -> np.ndarray:
        """Return minus a multiple of `HUGE` for nodes with no link, plus one for those with all.

        The others get 0. Setting such nodes aside can leave more with none or all of the remaining
        links, so this repeats. It looks for `only_empty` nodes under the log link, where a finite
        effect can reach p = 1, and on a thinned route, which cannot show that a node has all.
        """
        rounds = np.zeros(self.links.n_nodes + self.shift)
        for count in range(1, 2 * len(rounds), 2):
            rounds[(rounds == 0) & (self._free_pairs(self.links, rounds == 0) == 0)] = -count
            free = rounds == 0
            if only_empty:
                break
            (unlinked,) = self._sums.total(partial(self._unlinked, free))
            if not (full := free & (unlinked == 0)).any():
                break
            rounds[full] = count + 1
        return HUGE * np.sign(rounds) * (count + 2 - abs(rounds))
