"""Maximum likelihood given that the graph is connected.

The log-likelihood is the usual one less the log of the probability of being connected. The gradient
of that is the mean, over connected graphs, of the scores of their bridges; and the information is
the covariance of the score. A Markov chain gives both, for Newton's method.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from waxglm.errors import DataError, EstimationError, listing
from waxglm.fit.equations import Equations, NodeScores, SandwichComponents, Score
from waxglm.fit.likelihood import Likelihood
from waxglm.fit.solver import Point
from waxglm.observed.data import PairData
from waxglm.pairs import Columns, Covariates, Pairs, Rows
from waxglm.pairs.blocks import pair_keys
from waxglm.pairs.connected import Chain, correlation_time, count_components, require_few_pairs
from waxglm.predictor.predictor import Coefficients
from waxglm.refusals import refusal

# The independent graphs that a step rests on: while the estimate is far off, and at the end.
_ROUGH, _FINE = 50, 500
_MOST_STEPS = 40
# Likelier pairs are seldom unlinked in a chain, and count towards the information as observed.
_LIKELY = 0.8


def chain_of(data: PairData, mean: Callable | None = None) -> Chain:
    """Return the chain on the connected graphs of each network, with probabilities by `mean`."""
    require_few_pairs(data.meta.n_pairs)
    rows, vertices = data.everything, data.source.vertices
    source, target = rows.codes(vertices)
    keys = pair_keys(source, target, vertices.size, data.meta.directed)
    if data.graph is None and len(np.unique(keys)) < rows.cost:
        raise refusal("connected=True with repeated pairs")
    p = np.zeros(rows.cost) if mean is None else mean(rows)
    return Chain.of(vertices.size, source, target, p, data.source.clusters.size)


def check_connected(data: PairData) -> None:
    """Raise unless there can be an estimate given that each network is connected."""
    require_few_pairs(data.meta.n_pairs)
    meta, edges = data.meta, data.edges
    n, count = data.source.vertices.size, data.source.clusters.size
    if (parts := count_components(n, *edges.codes(data.source.vertices))) > count:
        alone = meta.nodes.ids[edges.sum(1.0, by=data.groups("node")) == 0]
        also = f", with no link at {listing(alone, 3)}" if len(alone) else ""
        also += f" (left out: {'; '.join(meta.left_out)})" if meta.left_out else ""
        raise DataError(
            f"connected=True needs a connected network, but the links leave the {n:,} fitted nodes "
            f"in {parts:,} parts{also}. Fit the main part, which subset keeps with largest=True."
        )
    if edges.cost <= n - count:
        raise EstimationError(
            f"The network is a tree: {edges.cost:,} links are the fewest that can connect it, so "
            "given that it is connected, q would be 0. Leave out connected=True."
        )


def given_connected(
    likelihood: Likelihood, vector: np.ndarray, seed: int
) -> tuple[Coefficients, Equations]:
    """Return the estimate and its equations, from the `vector` that has no condition."""
    predictor, family, stepper = likelihood.predictor, likelihood.family, likelihood.stepper()
    data = likelihood.route.data.pairs
    rng, chain, rows = np.random.default_rng(seed), chain_of(data), data.everything
    linked = rows.block.linked
    states, span, wanted = [np.flatnonzero(linked)] * 2, 2.0, _ROUGH
    for _ in range(_MOST_STEPS):
        eta, columns = predictor.linearize(rows, vector)
        x, p = columns.times(predictor.coding), family.link.inverse(eta)
        with np.errstate(all="ignore"):
            success, failure = (family.of_one_trial(y, eta).score for y in (True, False))
            _, score, weight = family.derivatives(rows, eta)
            lever = np.where(p > _LIKELY, 0.0, success - failure)[:, None] * x
        sweeps = int(wanted * span / 2)
        runs = replace(chain, p=p).both(states, int(5 + 3 * span), sweeps, rng, True)
        states, scores = [run.last for run in runs], np.array([run.linked @ lever for run in runs])
        bridging = np.mean([run.bridges.mean(axis=0) for run in runs], axis=0)
        span, likely = min(correlation_time(scores), 50), p > _LIKELY
        information = np.atleast_2d(np.cov(scores.reshape(-1, len(vector)).T))
        information += x[likely].T * weight[likely] @ x[likely] + 1e-6 * np.eye(len(vector))
        point = Point(vector, 0.0, (score - bridging * success) @ x, information)
        step = stepper.propose(point, point.gradient, information[:0]).change
        length, rise = step @ information @ step, x @ step
        # No edge's predictor or curve's place moves far, and no other pair halfway to p = 1.
        gaps = np.maximum(family.link.ceiling - eta, 1e-9) / (2 - linked)
        moves = np.abs(rise[linked]).max() / 1.5, (rise / gaps).max()
        size = 1 / max(1, *moves, *abs(step[predictor.is_curved]))
        vector = stepper.move(vector, (size if size < 0.999 else 1) * step)
        if wanted == _FINE and length < 0.25:
            break
        wanted = _FINE if length < 0.5 + 0.1 * len(vector) else _ROUGH
    else:
        raise EstimationError(
            "Given that the network is connected, the fit did not converge. It may have too few "
            "links beyond a tree, or they are the shortest possible. Leave out connected=True."
        )
    at, mean = likelihood.coefficients(vector), p + (1 - p) * bridging
    known = SandwichComponents.of(information, information)

    def pair_scores(pairs: Pairs) -> Score:
        return Score(pairs.x, pairs.response - pairs.offset, pairs.offset * (1 - pairs.offset))

    def node_scores(sums: np.ndarray, own: np.ndarray) -> NodeScores:
        """Let the nodes' scores count as far as they exceed those of simulated graphs.

        Being connected makes all pairs dependent, so the usual dyadic meat would not hold.
        """
        places = np.tile(np.arange(rows.cost), 2), np.concatenate(rows.codes(data.groups("node")))
        ends = sparse.csr_array((np.ones(2 * rows.cost), places), (rows.cost, len(sums)))
        expected = ends.T @ (mean[:, None] * lever)
        graphs = sparse.vstack([run.linked[:: sweeps // 100 + 1] for run in runs], "csr")
        drawn = [(graphs.multiply(each).tocsr() @ ends).toarray() for each in lever.T]
        gaps = np.stack(drawn, -1) - expected
        own = np.einsum("gnj,gnk->jk", gaps, gaps) / len(gaps) - information
        return NodeScores(sums, expected, own)

    sums, unit = Rows(rows.block, Covariates(Columns(lever.T), mean)), np.eye(len(vector))
    route, by = likelihood.route, likelihood.cov_type
    return at, Equations(
        route, by, sums, pair_scores, unit, at.basis, lambda *_: known, node_scores
    )
