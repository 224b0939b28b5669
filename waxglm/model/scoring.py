"""The sums of the pairs' scores that a covariance needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from waxglm.model.families import BINOMIAL, Family
from waxglm.model.jackknife import NodeScores
from waxglm.observed.base import Route
from waxglm.pairs.columns import Columns
from waxglm.pairs.sums import REPLICATES, WHOLE, Pairs, PairSums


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
    nodes : NodeScores or None
        What a dyadic covariance needs.
    bias : ndarray or float
        About how far thinning the pairs moves the equations on average.
    implied : ndarray, optional
        The covariance of `theta` that the likelihood implies, if that is not the true law's.
    equations : (callable, ndarray), optional
        What gives each pair's x, residual and information, and the `coding` of x.
    """

    bread: np.ndarray
    meat: np.ndarray
    noise: np.ndarray | float = 0.0
    nodes: NodeScores | None = None
    bias: np.ndarray | float = 0.0
    implied: np.ndarray | None = None
    equations: Any = None


@dataclass(frozen=True, eq=False)
class Scoring:
    """Sums the scores ``residual * x`` on a `route`; at the nodes too, if `dyadic`.

    `score` gives the pairs' x and residual, and may add its variance. `variance` gives that from
    the predictor. Unless the `family` is binary, a dyadic meat takes no variance from the model.
    """

    route: Route
    dyadic: bool
    score: Callable[[Pairs], tuple]
    variance: Callable[[Any], Any] = np.zeros_like
    family: Family = BINOMIAL["log"]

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

    def both_sums(self, pairs: Pairs, x: Columns, residual: Any, variance: Any = 0.0) -> tuple:
        """Return both kinds of sum."""
        return self.noise_sums(pairs, x, residual), self.sums(pairs, x, residual, variance)

    def total(self) -> tuple:
        """Make both kinds of sum in a pass of their own."""
        return self.route.sums.total(lambda pairs: self.both_sums(pairs, *self.score(pairs)))

    def variation(
        self,
        totals: tuple,
        coding: np.ndarray,
        bread: Any = None,
        meat: Any = None,
        gaps: tuple | None = None,
        jackknife: bool = True,
    ) -> Variation:
        """Finish both kinds of sum, where ``u = residual * x @ coding``.

        By default the meat comes from the residuals' variance, and is the bread too. `gaps` is the
        result of `node_gaps`, by default on the route's own pairs. Residuals that allow for
        leverage already need no `jackknife`.
        """
        (thinned, (gram, *by_node)), noise = totals, 0.0
        if thinned:
            halves = thinned[0][:REPLICATES] - thinned[0][REPLICATES:WHOLE]
            noise = coding.T @ (halves.T @ halves + thinned[1]) @ coding
        if by_node:
            # Thinning adds noise to each node's sum, which would pass for dependence.
            gaps = self.node_gaps(self.route.sums) if gaps is None else gaps
            own = by_node[1] + sum(each.T @ each for each in gaps)
            sums, own = by_node[0] @ coding, coding.T @ own @ coding
            by_node = [
                self._jackknife(sums, own, coding) if jackknife else NodeScores(sums, sums, own)
            ]
        meat = coding.T @ gram @ coding if meat is None else meat
        bread = meat if bread is None else bread
        if by_node and not self.family.is_binary:
            meat = by_node[0].own - sum(coding.T @ each.T @ each @ coding for each in gaps or ())
        return Variation(bread, meat, noise, *by_node)

    def _jackknife(self, sums: np.ndarray, own: np.ndarray, coding: np.ndarray) -> NodeScores:
        links = self.route.observed.pairs.link_chunk
        with np.errstate(all="ignore"):
            terms = self.score(links)
        return NodeScores.of(sums, own, links, terms, coding, self.family)

    def node_gaps(self, sums: PairSums) -> tuple:
        """Return the difference between the halves of thinned `sums` in each node's score."""

        def integrand(pairs: Pairs) -> tuple:
            x, residual, *_ = self.score(pairs)
            return (pairs.node_sums(residual, x),)

        return sums.gaps().total(integrand) if self.dyadic else ()
