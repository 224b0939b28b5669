"""Scoring several fits on one set of pairs."""

from dataclasses import replace

from waxglm.inference.fit import Fit
from waxglm.model.search import Search
from waxglm.observed.network import NetworkPairs
from waxglm.observed.routes import Budget
from waxglm.results.identity import is_thinned


def on_the_same_pairs(fits: list[Fit]) -> list[Fit]:
    """Move fits of the same data onto the same pairs, if some have thinned those.

    Thinning puts noise into a log-likelihood, which cancels between fits that share it.
    """
    if len(fits) < 2 or not any(map(is_thinned, fits)):
        return fits
    # If one fit has visited all the pairs, the others can afford to.
    shared = max(
        (fit.pair_route for fit in fits), key=lambda route: (route.is_exact, route.sums.cost)
    )

    def moved(fit: Fit) -> Fit:
        if fit.pair_route is shared or not is_thinned(fit):
            return fit
        own, other = fit.observed.pairs, shared.observed
        assert isinstance(own, NetworkPairs)
        if shared.is_exact:
            pairs = replace(own, budget=Budget.of(exact=True))
            route = Search(pairs, fit.model.family, False, fit.coefficients).final_route()
        else:
            route = own.following(shared) if own.meta.ids.equals(other.meta.ids) else fit.pair_route  # type: ignore[union-attr]
        return replace(fit, model=fit.model.with_data(route.observed), route=route, llf=None)

    return [moved(fit) for fit in fits]
