"""What an estimator hands back: its coefficients, and how their equations vary."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from waxglm.formula.design import Design
from waxglm.model.effects import NodeEffects
from waxglm.observed.base import Route
from waxglm.pairs.columns import Columns
from waxglm.pairs.sums import Pairs, noise, noise_sums


class Coefficients(NamedTuple):
    """The coefficients of a design, and the node effects if there are any."""

    design: Design
    params: np.ndarray
    effects: NodeEffects | None = None

    def eta(self, pairs: Pairs, typical: bool = False) -> Any:
        """Return the linear predictor of `pairs`, or of `typical` nodes in their place."""
        eta = pairs.x @ (self.design.coding @ self.params) + pairs.offset
        if self.effects is None or typical:
            return eta
        return eta + pairs.at_ends(self.effects.values, self.effects.shift)


class Variation(NamedTuple):
    """What a covariance needs to know of estimating equations ``sum u = 0`` for `theta`.

    Attributes
    ----------
    bread : ndarray
        Minus the derivative of the equations.
    meat : ndarray
        Their variance if pairs are independent.
    noise : ndarray or float
        The variance that thinning or sampling the pairs adds.
    at_nodes, own : ndarray or None
        The sum of u at each node, and that of u u' over the dyads.
    """

    bread: np.ndarray
    meat: np.ndarray
    noise: np.ndarray | float = 0.0
    at_nodes: np.ndarray | None = None
    own: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Scoring:
    """Sums the scores ``residual * x`` of a `route`; at the nodes too, if `dyadic`."""

    route: Route
    dyadic: bool

    def sums(self, pairs: Pairs, x: Columns, residual: Any, variance: Any = 0.0) -> tuple:
        """Return the sums, for residuals with that `variance`."""
        thinned = () if self.route.is_exact else noise_sums(pairs, residual, x)
        by_node = (
            (pairs.node_sums(residual, x), pairs.dyad_gram(residual, x)) if self.dyadic else ()
        )
        return pairs.gram(variance, x), *thinned, *by_node

    def variation(
        self, sums: tuple, coding: np.ndarray, bread: Any = None, meat: Any = None
    ) -> Variation:
        """Finish the `sums`, where ``u = residual * x @ coding``.

        By default the meat comes from the residuals' variance, and is the bread too.
        """
        meat = coding.T @ sums[0] @ coding if meat is None else meat
        added = 0.0 if self.route.is_exact else coding.T @ noise(*sums[1:3]) @ coding
        by_node = (sums[-2] @ coding, coding.T @ sums[-1] @ coding) if self.dyadic else ()
        return Variation(meat if bread is None else bread, meat, added, *by_node)


@dataclass(frozen=True, eq=False)
class Estimate:
    """The root of estimating equations that are sums over pairs, or over links.

    Attributes
    ----------
    coefficients : Coefficients
    basis : ndarray
        The coefficients are ``basis @ theta``.
    vary : callable
        Works out the `variation`, which only the last route needs.
    at_boundary : bool
        Whether a constraint binds.
    llf : float or None
        The model's log-likelihood, if finding the estimate gave it.
    details : dict
        Figures for the summary that only this estimator has.
    """

    coefficients: Coefficients
    basis: np.ndarray
    vary: Callable[[], Variation]
    at_boundary: bool = False
    llf: float | None = None
    details: dict = field(default_factory=dict)

    @cached_property
    def variation(self) -> Variation:
        """How the equations vary."""
        return self.vary()
