"""The sums of the pairs' scores that a covariance needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from waxglm.observed.base import Route
from waxglm.pairs.columns import Columns
from waxglm.pairs.sums import REPLICATES, WHOLE, Pairs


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
    bias : ndarray or float
        About how far thinning the pairs moves the equations on average.
    """

    bread: np.ndarray
    meat: np.ndarray
    noise: np.ndarray | float = 0.0
    at_nodes: np.ndarray | None = None
    own: np.ndarray | None = None
    bias: np.ndarray | float = 0.0


@dataclass(frozen=True, eq=False)
class Scoring:
    """Sums the scores ``residual * x`` on a `route`; at the nodes too, if `dyadic`.

    `variance` gives that of a pair's residual, from its predictor.
    """

    route: Route
    dyadic: bool
    variance: Callable[[Any], Any] = np.zeros_like

    def noise_sums(self, pairs: Pairs, x: Columns, residual: Any) -> tuple:
        """Return the sums that show what thinning or sampling the pairs adds."""
        if self.route.is_exact:
            return ()
        sampled = pairs.excess * residual * residual if np.ndim(pairs.excess) else 0.0
        return pairs.sum(residual, x, by=(pairs.replicate, WHOLE + 1)), pairs.gram(sampled, x)

    def sums(self, pairs: Pairs, x: Columns, residual: Any, variance: Any = 0.0) -> tuple:
        """Return the other sums, for residuals with that `variance`."""
        by_node = (
            (pairs.node_sums(residual, x), pairs.dyad_gram(residual, x)) if self.dyadic else ()
        )
        return pairs.gram(variance, x), *by_node

    def total(self, score: Callable[[Pairs], tuple[Columns, Any]]) -> tuple:
        """Make both kinds of sum in a pass of their own; `score` gives x and the residual."""

        def integrand(pairs: Pairs) -> tuple:
            x, residual = score(pairs)
            return self.noise_sums(pairs, x, residual), self.sums(pairs, x, residual)

        return self.route.sums.total(integrand)

    def variation(
        self, totals: tuple, coding: np.ndarray, bread: Any = None, meat: Any = None
    ) -> Variation:
        """Finish both kinds of sum, where ``u = residual * x @ coding``.

        By default the meat comes from the residuals' variance, and is the bread too.
        """
        (thinned, (gram, *by_node)), noise = totals, 0.0
        if thinned:
            gaps = thinned[0][:REPLICATES] - thinned[0][REPLICATES:WHOLE]
            noise = coding.T @ (gaps.T @ gaps + thinned[1]) @ coding
        by_node = [by_node[0] @ coding, coding.T @ by_node[1] @ coding] if by_node else []
        meat = coding.T @ gram @ coding if meat is None else meat
        return Variation(meat if bread is None else bread, meat, noise, *by_node)
