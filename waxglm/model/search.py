"""Following the routes that the data offer, each from the estimate on the one before."""

from collections.abc import Callable
from typing import Any

import numpy as np

from waxglm.errors import EstimationError
from waxglm.model.effects import HUGE, NodeEffects, effects_for
from waxglm.model.estimate import Coefficients, Estimate
from waxglm.model.families import Family
from waxglm.model.predictor import leverage
from waxglm.observed.base import Observed, Route
from waxglm.pairs.rows import Chunk
from waxglm.pairs.sums import Pairs

# Thinning may add this much error, in standard errors: noise with that standard deviation, and
# with node effects a bias. Together they stay within the 0.02 that the manual states.
NOISE_TOLERANCE, BIAS_TOLERANCE = 0.0055, 0.007


# A route holds only while no node effect has risen by more than this since it was planned.
_RISE = 4.0


class Search:
    """What is known of the coefficients so far; it is the `Progress` that chooses each route."""

    def __init__(
        self, observed: Observed, family: Family, by_node: bool, known: Coefficients | None = None
    ) -> None:
        self.observed, self.family, self.by_node, self._known = observed, family, by_node, known
        self._last: Estimate | None = None
        self._planned: NodeEffects | None = None
        self._leverages: tuple = None, None

    def run(
        self, solve: Callable[[Route, Coefficients | None], Estimate]
    ) -> tuple[Route, Estimate]:
        """Return the last route, and the estimate that `solve` makes on it."""
        for route in self.observed.plain.routes(self):
            self._last = None
            try:
                estimate = solve(route, self._known)
            except EstimationError:
                # Whatever is wrong with the data, the next route describes it better.
                if route.is_final:
                    raise
                continue
            self._known = estimate.maximum or estimate.coefficients
            self._last = estimate if route.needs_scores else None
        return route.bent(estimate.coefficients.design.tangent), estimate

    def final_route(self) -> Route:
        """Return the first route that a fit could end on, for coefficients that are known."""
        route = next(route for route in self.observed.plain.routes(self) if route.is_final)
        return route.bent(self._current.design.tangent)

    def importance(self, pairs: Pairs) -> Any:
        """Return how much each pair, if unlinked, moves the estimate; 1 for a typical link."""
        top, pairs = np.log(self.family.unit) - 0.1, self._current.design.bend(pairs)
        slope = self.family.terms(np.minimum(self._current.eta(pairs), top), False)[1]
        return -slope * np.sqrt(pairs.x.squared() @ self._leverage)

    def activity(self, alone: Chunk) -> np.ndarray:
        """Return each node's factor in the importance of its pairs, from its pair with itself."""
        current, n = self._current, alone.n_nodes
        with np.errstate(invalid="ignore"):
            level = np.nan_to_num(current.eta(alone, typical=True) / 2, posinf=0, neginf=0)
        level = np.clip(level - np.median(level[:: len(level) // 1000 + 1]), -4, 20)
        if current.effects is not None:
            values = current.effects.values
            level = level + np.where(values < HUGE / 2, values, -HUGE).reshape(-1, n).max(axis=0)
        self._planned = current.effects
        return np.broadcast_to(np.exp(np.minimum(level, 100)), n)

    def cap(self) -> Callable[[Pairs], Any] | None:
        """Return what gives the pairs' predictor as it is now, if that must stay below 0."""
        return self._current.eta if self.family.capped else None

    def excess_error(self) -> float:
        """Return the error that the last route gave the estimate, as a multiple of what may be."""
        if self._last is None:
            # With node effects, this is about what the first thinned route leaves.
            return 10 * (self.observed.n_links / 150_000) ** 0.2 if self.by_node else 0.0
        bread, meat, noise, _, bias, *_ = self._last.variation
        spread = self._last.basis @ np.linalg.pinv(bread, 1e-14)
        variance, noise = (((spread @ matrix) * spread).sum(axis=1) for matrix in (meat, noise))
        errors = np.sqrt(np.maximum(variance, 1e-300))
        # As pairs are added, the bias falls more than twice as fast as the noise does.
        bias = (
            np.abs(spread @ np.broadcast_to(bias, len(errors))) / errors / BIAS_TOLERANCE
        ) ** 0.4
        excess = float(np.nanmax([0, *bias, *np.sqrt(noise) / errors / NOISE_TOLERANCE]))
        effects = self._last.coefficients.effects
        if (
            effects is not None
            and self._planned is not None
            and (effects.values - self._planned.values).max() > _RISE
        ):
            return max(excess, 1.01)
        return excess

    @property
    def _current(self) -> Coefficients:
        design, meta = self.observed.plain.design, self.observed.meta
        flat = np.log(self.family.unit * meta.n_links / meta.n_pairs) * (
            np.array(design.names) == "Intercept"
        )
        current = self._known or Coefficients(design, flat)
        if not self.by_node or current.effects is not None:
            return current
        shift = (meta.n_nodes or 0) * meta.directed
        links = self.observed.pairs.link_chunk
        degree = links.node_sums(links.response / self.family.unit, shift=shift)
        values = np.where(degree > 0, effects_for(degree), -HUGE)
        return current._replace(effects=NodeEffects(values, shift, 0, self.observed.pairs.unseen))

    @property
    def _leverage(self) -> np.ndarray:
        design = (self._known or self.observed).design
        if self._leverages[0] is not design:
            self._leverages = design, leverage(design.bend(self.observed.pairs.link_chunk))
        return self._leverages[1]
