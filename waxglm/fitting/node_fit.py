"""The estimate with node effects, and each pair's influence on its other terms."""

import numpy as np

from waxglm.errors import DataError, EstimationError
from waxglm.fitting.design import Predictors
from waxglm.fitting.effects import places
from waxglm.fitting.estimate import Estimate
from waxglm.fitting.existence import require_optimum
from waxglm.fitting.from_network import MAX_EXACT_PAIRS, NetworkPairs
from waxglm.fitting.likelihood import Likelihood
from waxglm.fitting.links import POISSON
from waxglm.fitting.node_likelihood import NodeLikelihood, along
from waxglm.fitting.observed import Observed
from waxglm.pairs.blocks import Block

# A slope with this variance, per standard deviation of its term over the links, is unknown.
_LOST = 1e5


def check_node_effects(observed: Observed) -> None:
    """Raise unless every pair, with its two nodes, can be visited."""
    if observed.about.ids is None:
        raise DataError(
            "node_effects=True needs to know the two nodes of each pair. Name their columns with "
            "source= and target=."
        )
    if isinstance(observed, NetworkPairs) and observed.budget.sample is not None:
        raise DataError("node_effects=True needs every pair of each node. Leave out sample=.")
    if isinstance(observed, NetworkPairs) and not observed.is_affordable:
        raise DataError(
            f"node_effects=True needs every pair, and by default visits at most "
            f"{MAX_EXACT_PAIRS:,}; the network has {observed.about.n_pairs:,}. Describe the hubs "
            "by an attribute, as in total(log(population)), or pass exact=True and wait."
        )


def maximum_with_effects(likelihood: Likelihood) -> Estimate:
    """Maximise the likelihood over the formula's terms and an effect for each node."""
    if not likelihood.links_span:
        require_optimum(likelihood, likelihood.bounds(False))
    model = NodeLikelihood(likelihood)
    best = model.maximize(model.start())
    at_boundary, shift, vector = model.is_on_boundary(best), model.shift, best.vector
    # At p = 1 the information is infinite. That of a Poisson count is never above the true one.
    link = POISSON if at_boundary else likelihood.link
    influence, covariance = model.influence(best, np.exp if at_boundary else link.information)
    if covariance.diagonal()[1:].max(initial=0) > _LOST:
        raise EstimationError(
            "No finite estimate exists, because of separation: together with the node effects, "
            "the terms can mark out the links. Drop a term or the node effects, or fit more data."
        )
    columns = np.ascontiguousarray(influence.T)

    def score(block: Block, x: Predictors) -> np.ndarray:
        matrix, ends = x.matrix[:, 1:], places(block, shift)
        slope = link.terms(along(vector, matrix, ends) + x.offset, block.linked)[1]
        return np.array([slope * along(column, matrix, ends) for column in columns]).T

    theta, effects = model.to_theta @ vector, model.effects(vector)
    details = {"unbounded": bool(covariance[0, 0] > 100)}
    bread = np.eye(len(theta))
    return Estimate(theta, score, bread, covariance, at_boundary, details, best.value, effects)
