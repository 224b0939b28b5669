"""One effect for each node: the record of them, and the predictor that has them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from waxglm.errors import DataError, EstimationError
from waxglm.model.active_set import Limits
from waxglm.model.families import Family
from waxglm.model.interior_point import ON_BOUNDARY, InteriorPoint
from waxglm.model.predictor import Predictor
from waxglm.model.solver import Penalty, Stepper
from waxglm.observed.base import Route
from waxglm.pairs.rows import Rows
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
    active : ndarray or None
        If only the sources or the targets have effects, marks those; the other `values` are 0.
    """

    values: np.ndarray
    shift: int
    n_params: int
    unseen: np.ndarray
    active: np.ndarray | None = None

    def table(self, labels: pd.Index, stretch: float) -> pd.DataFrame:
        """Return a row for each node that has an effect."""
        values = np.where(self.unseen, np.nan, stretch * with_infinities(self.values))
        columns = ["sender", "receiver"] if self.shift else ["effect"]
        table = pd.DataFrame(values.reshape(len(columns), -1).T, labels, columns)
        if self.active is None:
            return table
        active = self.active.reshape(len(columns), -1)
        return table.loc[active.any(axis=0), active.any(axis=1)]


def with_infinities(values: np.ndarray) -> np.ndarray:
    """Return effects or predictors, with infinity where a multiple of `HUGE` stands for it."""
    return np.where(abs(values) < HUGE / 2, values, np.copysign(np.inf, values))


def effects_for(degree: np.ndarray, active: np.ndarray | float = 1.0) -> np.ndarray:
    """Return `active` effects that give about these degrees, if distance does not matter."""
    mean = np.average(degree, weights=np.broadcast_to(active, len(degree)))
    return active * np.log(np.where(degree > 0, degree, 0.5) / mean)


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
    active : ndarray
        1 for each effect, or 0 for those of the other end if `ends` is "source" or "target".
    """

    by_node = True

    def __init__(self, terms: Predictor, route: Route, family: Family, ends: bool | str) -> None:
        super().__init__(terms.design, terms.links, terms.basis, terms.links_span)
        if not self.design.has_intercept:
            raise DataError("Node effects include an intercept. Leave out the formula's '- 1'.")
        meta, self._sums, self._family = route.observed.meta, route.rough or route.sums, family
        self.shift, self.is_one_sided = self.links.n_nodes * meta.directed, isinstance(ends, str)
        sources = np.arange(self.links.n_nodes + self.shift) < (self.shift or meta.first)
        self.active = 1.0 * ((sources == (ends == "source")) | (not self.is_one_sided))
        self._unseen = route.observed.pairs.unseen & (self.active > 0)
        self._infinite, self.degree = self._infinite_effects(
            not family.saturates or not route.is_exact
        )
        if not self.degree.any():
            raise EstimationError(
                "The nodes' degrees alone determine every link, as in a star, so node effects "
                "leave nothing to estimate. Fit without them."
            )

    @cached_property
    def to_theta(self) -> np.ndarray:  # noqa: D102
        matrix = np.eye(len(self.basis), len(self.basis) + len(self.degree))
        matrix[0, len(self.basis) :] = (
            (2 - self.is_one_sided) * self.degree / self.degree.sum() / self.coding[0, 0]
        )
        return matrix

    def vector(self, params: np.ndarray, effects: NodeEffects | None = None) -> np.ndarray:
        """Return the parameters; unless given, the effects are about right for the degrees."""
        known = (
            np.zeros(len(self.degree), bool) if effects is None else abs(effects.values) < HUGE / 2
        )
        values = np.where(known, 0.0 if effects is None else effects.values, 0.0)
        if (~known & (self._infinite == 0)).any() and self._family.kind in ("binomial", "poisson"):
            totals = self.degree
            if self._family.kind == "poisson":
                totals = (
                    self._over_links(
                        lambda links: links.node_sums(links.response, None, self.shift)
                    )
                    / self._family.unit
                )
            values = np.where(known, values, effects_for(totals, self.active))
        return np.append(
            super().vector(params), np.where(self._infinite == 0, values, self._infinite)
        )

    def effects(self, vector: np.ndarray) -> NodeEffects:
        """Return the effects less the intercept; senders' and receivers' are centred apart."""
        values = vector[len(self.basis) :].reshape(1 + bool(self.shift), -1)
        degree = self.degree.reshape(values.shape)
        means = (values * degree).sum(axis=1) / np.maximum(degree.sum(axis=1), 1e-300)
        values = (values - means[:, None]).ravel() * self.active
        count = int(self.active[~self._unseen].sum()) - 1 - self._trades
        active = self.active > 0 if self.is_one_sided else None
        return NodeEffects(values, self.shift, count, self._unseen, active)

    def change(self, pairs: Pairs, step: np.ndarray) -> Any:  # noqa: D102
        theta, effects = np.split(step, [len(self.basis)])
        effects = effects * self.active if self.is_one_sided else effects
        return super().change(pairs, theta) + pairs.at_ends(effects, self.shift)

    def gradient_sums(self, pairs: Pairs, values: Any) -> tuple:  # noqa: D102
        return pairs.sum(values, pairs.x), pairs.node_sums(values, shift=self.shift)

    def gradient(self, *sums: np.ndarray) -> np.ndarray:  # noqa: D102
        return np.append(super().gradient(sums[0]), sums[1] * self.active)

    def curvature_sum(self, pairs: Pairs, values: Any) -> Any:  # noqa: D102
        return pairs.node_sums(values, shift=self.shift)

    def curvature(self, total: np.ndarray) -> np.ndarray:  # noqa: D102
        return total * self.active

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
        if likelihood.family.kind != "binomial":
            return (
                self._balanced(guess, likelihood) if likelihood.family.kind == "poisson" else guess
            )

        def integrand(pairs: Pairs) -> tuple:
            excess = np.minimum(self.eta(pairs, guess) - (-1e-12 if capped else 3.0), 600.0)
            counted = (excess > 0) * (1.0 if capped else 1.0 - pairs.response)
            return (pairs.node_sums(counted * np.exp(excess + 0.2), shift=self.shift),)

        route = likelihood.route
        (sums,) = (route.sums if capped else route.rough or route.sums).total(integrand)
        return guess - np.append(
            np.zeros(len(self.basis)), np.log(np.maximum(sums, 1)) * self._share
        )

    def flat(self, level: float, capped: bool) -> np.ndarray:  # noqa: D102
        vector = super().flat(level, capped)
        effects = vector[len(self.basis) :]
        if capped:
            np.minimum(effects, 0 if self.design.has_offset else -level / 4, out=effects)
        return vector

    @property
    def _share(self) -> np.ndarray:
        """The part of a change in a pair's predictor that each of its effects should make."""
        return self.active / (2 - self.is_one_sided)

    def _balanced(self, guess: np.ndarray, likelihood: Any) -> np.ndarray:
        """Move the effects towards matching each node's total, as proportional fitting does."""
        point, count = likelihood.evaluate(guess), len(self.basis)
        if not np.isfinite(point.value):
            return guess
        ratio = 1 + point.gradient[count:] / np.maximum(point.curvature, 1e-300)
        change = np.log(np.clip(ratio, 1e-10, 1e100))
        # What all the nodes lack alike, each of a pair's effects makes up only its share of.
        level = np.average(change, weights=self.degree)
        change = (change - level) * self.active + level * self._share
        return guess + np.append(np.zeros(count), change) if abs(change).max() > 0.3 else guess

    @cached_property
    def _trades(self) -> int:
        """The number of constants that a set of effects can trade with another."""
        n = self.links.n_nodes
        if self.is_one_sided:
            return 0
        if self._family.has_dispersion:  # The links are all the pairs, and may fall into parts.
            (source, target), size = self.links.block.ends, n + self.shift
            graph = sparse.coo_array(
                (np.ones(len(source)), (source, target + self.shift)), (size, size)
            )
            twice = sparse.block_array([[None, graph], [graph, None]])
            parts = [connected_components(each, False)[0] for each in (twice, graph)]
            return parts[0] - parts[1] - int(self._unseen.sum())
        if self.shift:
            return 1
        sources, targets = np.split(self.links.node_sums(1.0, shift=n), 2)
        if not (sources * targets).any():
            sources, targets = np.split(
                self._sums.total(lambda pairs: (pairs.node_sums(1.0, shift=n),))[0], 2
            )
        return int(not (sources * targets).any())

    def _over_links(self, function: Callable[[Pairs], Any]) -> Any:
        return Rows(self.links).total(lambda links: (function(links),))[0]

    def _free_pairs(self, free: np.ndarray, pairs: Pairs, counted: Any = 1.0) -> Any:
        both = True if free.all() else pairs.at_ends(1.0 * free, self.shift) == 2
        return pairs.node_sums(counted * both, shift=self.shift)

    def _unlinked(self, free: np.ndarray, pairs: Pairs) -> tuple:
        return (self._free_pairs(free, pairs, 1.0 - pairs.response),)

    def _infinite_effects(self, only_empty: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return minus a multiple of `HUGE` for nodes with no link, plus one for those with all.

        The others get 0, and with them comes their `degree`. Setting such nodes aside can leave
        more with none or all of the remaining links, so this repeats. It looks for `only_empty`
        nodes unless the family saturates, and on a thinned route, which cannot show that a node
        has all.
        """
        rounds, active = np.zeros(len(self.active)), self.active > 0
        for count in range(1, 2 * len(rounds), 2):
            degree = self._over_links(partial(self._free_pairs, rounds == 0))
            rounds[(rounds == 0) & (degree == 0) & active] = -count
            free = rounds == 0
            if only_empty:
                break
            (unlinked,) = self._sums.total(partial(self._unlinked, free))
            if not (full := free & (unlinked == 0) & active).any():
                break
            rounds[full] = count + 1
        return HUGE * np.sign(rounds) * (count + 2 - abs(rounds)), degree * free * active
