from collections import Counter
from itertools import combinations, product

import numpy as np
import pytest
from scipy.stats import chisquare

from waxglm.pairs.rewiring import Candidates


@pytest.mark.parametrize(
    ("pairs", "links"),
    [
        (list(combinations(range(6), 2)), [(0, 1), (0, 2), (0, 3), (1, 2), (4, 5)]),
        # Only a turn of the whole triangle keeps the degrees of these senders and receivers.
        ([(a, 3 + b) for a, b in product(range(3), repeat=2) if a != b], [(0, 4), (1, 5), (2, 3)]),
    ],
)
def test_rewired_graphs_have_the_law_that_enumeration_gives(pairs, links):
    rng, ends = np.random.default_rng(0), np.array(pairs)
    weight, start = rng.lognormal(0, 0.7, len(pairs)), np.array([pair in links for pair in pairs])

    def degrees(chosen):
        return np.bincount(ends[chosen].ravel(), minlength=6).tolist()

    graphs = [
        chosen
        for chosen in combinations(range(len(pairs)), len(links))
        if degrees(list(chosen)) == degrees(start)
    ]
    exact = np.array([weight[list(chosen)].prod() for chosen in graphs])
    move, seen = Candidates.of(*ends.T, weight).chain(start, rng), Counter()
    for _ in range(3000):
        start = move(move(start, rng), rng)
        seen[tuple(np.flatnonzero(start).tolist())] += 1
    assert len(graphs) > 1 and set(seen) <= set(graphs)
    assert chisquare([seen[each] for each in graphs], 3000 * exact / exact.sum()).pvalue > 0.001
