"""Scoring several fits on one set of pairs."""

from dataclasses import replace

import numpy as np

from waxglm.fitting.fit import Fit
from waxglm.fitting.from_network import Budget, Condensed
from waxglm.fitting.from_summary import SummarisedPairs
from waxglm.fitting.observed import Observed
from waxglm.fitting.routes import quickest
from waxglm.results.identity import is_thinned


def on_the_same_rows(fits: list[Fit]) -> list[Fit]:
    """Move fits of the same pairs onto the same rows, if some have thinned those pairs.

    Thinning puts noise into a log-likelihood, which cancels between fits that share it.
    """
    if len(fits) < 2 or not any(map(is_thinned, fits)):
        return fits
    routes = [fit.pairs for fit in fits]

    def moved(fit: Fit, rows: Observed | None) -> Fit:
        assert rows is not None
        return replace(fit, observed=rows, known_scores=None)

    if any(pairs.route == "exact" for pairs in routes):  # Then a pass over all pairs is affordable.
        return [
            moved(fit, quickest(replace(pairs.exact, budget=Budget(exact=True))))
            if isinstance(pairs, Condensed) and pairs.is_thinned
            else fit
            for fit, pairs in zip(fits, routes, strict=True)
        ]
    shared = max(routes, key=lambda pairs: (pairs.n_rows, pairs.is_thinned))
    edges = [pairs.summary.edges for pairs in routes if isinstance(pairs, SummarisedPairs)]
    shared = shared.cut(np.concatenate([[], *edges]))
    return [moved(fit, shared.for_formula(fit.design.formula)) for fit in fits]
