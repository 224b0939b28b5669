"""Scoring several fits on one set of pairs."""

from dataclasses import replace

from waxglm.inference.fit import Fit
from waxglm.model.search import Search
from waxglm.observed.base import Route
from waxglm.observed.network import NetworkPairs
from waxglm.observed.routes import Budget
from waxglm.results.identity import is_thinned


def on_the_same_pairs(fits: list[Fit]) -> list[Fit]:
    """Move fits of the same data onto the same pairs, if some have thinned those.

    Thinning puts noise into a log-likelihood, which cancels between fits that share it.
    """
    if len(fits) < 2 or not any(is_thinned(fit) or fit.route.n_sampled for fit in fits):
        return fits
    # If one fit has visited all the pairs, the others can afford to.
    shared = max(
        (fit.pair_route for fit in fits),
        key=lambda route: (route.is_exact, len(_pair_data(route)), route.sums.cost),
    )

    def moved(fit: Fit) -> Fit:
        route = fit.pair_route
        if route is not shared and is_thinned(fit):
            own, other = route.observed, shared.observed
            assert isinstance(own, NetworkPairs)
            if shared.is_exact:
                pairs = own.under(Budget.of(exact=True))
                route = Search(pairs, fit.model.family, False, fit.coefficients).final_route()
            elif own.meta.ids.equals(other.meta.ids) and _pair_data(route) <= _pair_data(shared):  # type: ignore[union-attr]
                route = own.following(shared).bent(fit.design.tangent)
        elif not fit.route.n_sampled:
            return fit
        cov = fit.covariance
        cov = cov._replace(matrix=cov.matrix - cov.noise, noise=0 * cov.noise)
        model = fit.model.with_data(route.observed)
        return replace(fit, model=model, route=route, covariance=cov, llf=None)

    return [moved(fit) for fit in fits]


def _pair_data(route: Route) -> set[str]:
    """Name the pair data whose pairs a route lists; its other pairs have only the defaults."""
    own = route.observed
    known = own.network.pair_data if isinstance(own, NetworkPairs) else ()
    return set(own.formula.variables).intersection(known)
