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
from waxglm.model.active_set import constrained_step
from waxglm.model.estimate import Coefficients, Estimate
from waxglm.model.families import Family
from waxglm.model.jackknife import NodeScores
from waxglm.model.likelihood import Likelihood
from waxglm.model.maximum import coefficients_at
from waxglm.model.scoring import Variation
from waxglm.observed.base import Observed
from waxglm.pairs.blocks import Block
from waxglm.pairs.connected import Chain, correlation_time, count_components, require_few_pairs

# The independent graphs that a step rests on: while the estimate is far off, and at the end.
_ROUGH, _FINE = 50, 500
_MOST_STEPS = 40
# Likelier pairs are seldom unlinked in a chain, and count towards the information as observed.
_LIKELY = 0.8


def check_pairs(observed: Observed, family: Family) -> None:
    """Raise unless the pairs are those of one graph, with links that are there or not."""
    meta = observed.meta
    if not family.is_binary:
        raise DataError(
            'connected=True is about whether pairs are linked. Use "edge" as the response.'
        )
    if meta.ids is None or meta.cluster is not None or getattr(observed, "has_copies", False):
        raise DataError(
            "connected=True needs the pairs of one network, each once and with its two nodes. Pass "
            "the Network, or name a frame's columns with source= and target=."
        )


def check_connected(observed: Observed, family: Family, node_effects: object) -> None:
    """Raise unless there can be an estimate given that the graph is connected."""
    check_pairs(observed, family)
    if node_effects or getattr(getattr(observed, "budget", None), "sample", None):
        raise DataError(
            "connected=True cannot go with sample=, or with node effects, which for a node with "
            "one link would have no estimate. Leave out one or the other."
        )
    meta, links = observed.meta, observed.pairs.links
    require_few_pairs(meta.n_pairs)
    n = meta.n_nodes or 0
    if (parts := count_components(n, *links.ends)) > 1:
        alone = meta.nodes.ids[np.bincount(np.concatenate(links.ends), minlength=n) == 0]
        also = f", with no link at {listing(alone, 3)}" if len(alone) else ""
        also += f" (left out: {'; '.join(meta.left_out)})" if meta.left_out else ""
        raise DataError(
            f"connected=True needs a connected network, but the links leave the {n:,} fitted nodes "
            f"in {parts:,} parts{also}. Fit the main part, which subset keeps with largest=True."
        )
    if len(links) < n:
        raise EstimationError(
            f"The network is a tree: {len(links):,} links are the fewest that can connect it, so "
            "given that it is connected, q would be 0. Leave out connected=True."
        )


def given_connected(
    likelihood_of: Callable[[Coefficients], Likelihood],
    realised: Callable[[Coefficients], Coefficients],
    start: Coefficients,
    dyadic: bool,
    seed: int,
) -> Estimate:
    """Return the estimate, from that with no condition; `realised` follows a step along a curve."""
    rng, likelihood = np.random.default_rng(seed), likelihood_of(start)
    pairs = likelihood.route.observed.pairs.plain
    chunk = pairs.chunk(block := pairs.listed()[0])
    chain = Chain.of(chunk.n_nodes, *block.ends, np.zeros(len(block)))
    states, at, span, wanted = [np.flatnonzero(block.linked)] * 2, start, 2.0, _ROUGH
    for _ in range(_MOST_STEPS):
        likelihood = likelihood_of(at)
        predictor, family, limits = likelihood.predictor, likelihood.family, likelihood.limits
        theta, eta = predictor.vector(at.params), at.eta(chunk)
        x, p = at.design.bend(chunk).x.times(predictor.coding), family.mean(eta)
        with np.errstate(all="ignore"):
            linked, unlinked = family.terms(eta, True)[1], family.terms(eta, False)[1]
            _, slope, curvature = family.terms(eta, block.linked)
            lever = np.where(p > _LIKELY, 0.0, linked - unlinked)[:, None] * x
        sweeps = int(wanted * span / 2)
        runs = replace(chain, p=p).both(states, int(5 + 3 * span), sweeps, rng, True)
        states, scores = [run.last for run in runs], np.array([run.linked @ lever for run in runs])
        bridging = np.mean([run.bridges.mean(axis=0) for run in runs], axis=0)
        span, likely = min(correlation_time(scores), 50), p > _LIKELY
        information = (
            np.atleast_2d(np.cov(scores.reshape(-1, len(theta)).T))
            + x[likely].T * curvature[likely] @ x[likely]
        )
        information += 1e-6 * np.eye(len(theta))

        room = np.maximum(limits.room(theta), 0)
        nearest = np.sort(np.argsort(room)[:50])
        step = constrained_step(
            (slope - bridging * linked) @ x, information, limits.rows(nearest), room[nearest]
        )
        length, rise = step @ information @ step, x @ step
        # No link's predictor moves far, and no unlinked pair's more than halfway to p = 1.
        size = 1 / max(1, np.abs(rise[block.linked]).max() / 1.5)
        if family.capped:
            size = min(size, 1 / max((rise / np.maximum(-eta, 1e-9) * (2 - block.linked)).max(), 1))
        theta = theta + (size if size < 0.999 else 1) * step
        at_boundary = predictor.is_on_boundary(limits, theta)
        at = realised(coefficients_at(likelihood, theta, at_boundary))
        if wanted == _FINE and length < 0.25:
            break
        wanted = _FINE if length < 0.5 + 0.1 * len(theta) else _ROUGH
    else:
        raise EstimationError(
            "Given that the network is connected, the fit did not converge. It may have too few "
            "links beyond a tree, or they are the shortest possible. Leave out connected=True."
        )
    nodes = None
    if dyadic:
        graphs = sparse.vstack([run.linked[:: sweeps // 100 + 1] for run in runs], "csr")
        nodes = _node_scores(
            block, chunk.n_nodes, lever, p + (1 - p) * bridging, graphs, information
        )
    variation = Variation(information, information, 0.0, nodes)
    return Estimate(at, predictor.basis, lambda: variation, at_boundary)


def _node_scores(
    block: Block,
    n: int,
    lever: np.ndarray,
    mean: np.ndarray,
    graphs: sparse.csr_array,
    information: np.ndarray,
) -> NodeScores:
    """Return the nodes' scores, which count as far as they exceed those of simulated `graphs`.

    Being connected makes all pairs dependent, so the usual dyadic meat would not hold.
    """
    rows = np.tile(np.arange(len(block)), 2)
    ends = sparse.csr_array(
        (np.ones(len(rows)), (rows, np.concatenate(block.ends))), (len(block), n)
    )
    expected = ends.T @ (mean[:, None] * lever)
    scores = ends.T @ (block.linked[:, None] * lever) - expected
    drawn = (
        np.stack([(graphs.multiply(column).tocsr() @ ends).toarray() for column in lever.T], -1)
        - expected
    )
    usual = np.einsum("gnj,gnk->jk", drawn, drawn) / len(drawn)
    return NodeScores(scores, expected, usual - information)
