"""The one table of what does not go together, with the reasons. The manual shows it too."""

from waxglm.errors import DataError, UndefinedError, WaxglmError

# Options that no fit can have together.
OPTIONS = {
    "connected=True with values": "connected=True is about whether pairs are linked, and a model "
    'of values has no such condition. Use "edge" as the response.',
    "connected=True with no nodes": "connected=True needs the two nodes of each pair. Pass the "
    "Network, or name a frame's columns with source= and target=.",
    "connected=True with repeated pairs": "connected=True needs the pairs of one network, each "
    "once. For several networks, pass a dict of them or name a frame's column with cluster=.",
    "connected=True with node effects or sample=": "connected=True cannot go with sample=, or "
    "with node effects, which for a node with one link would have no estimate. Leave out one or "
    "the other.",
    "connected=True with region=": "Whether a graph is connected depends on where its nodes are, "
    "which a region does not say. Pass the Network with no region=, or leave out connected=True.",
    "node effects with no nodes": "node_effects=True needs to know the two nodes of each pair. "
    "Name their columns with source= and target=.",
    "node effects with sample=": "node_effects=True needs every pair of each node. Leave out "
    "sample=.",
    "effects at one end with no direction": "Effects for the sources or the targets alone need "
    "pairs whose ends differ, but the network is undirected. Use node_effects=True, or build it "
    "with directed=True.",
    "sample= with no implicit pairs": "sample= draws from the unlinked pairs of a Network; a "
    "frame is fitted whole, and gamma and gaussian fit the links alone. Leave it out.",
    "a curve that ends with gamma or gaussian": "The threshold and cutoff curves say where links "
    'end, but this family sees only the links. Use another curve, or family="poisson".',
    "a curve with mean_length=": "Only the exponential curve is settled by the mean length. Pass "
    "the lengths.",
    "anova with connected=True": "Fits with connected=True know their likelihood only by "
    "simulation. Test the added terms with wald_test.",
    "anova with region=": "anova needs fits to pairs, without region=. For lengths, use "
    "test_distance.",
}
# What some fits cannot tell.
RESULTS = {
    "the likelihood with connected=True": "A fit with connected=True knows its likelihood only by "
    "simulation, so it has no profile, loglike or likelihood-ratio tests. Use llf, conf_int(), "
    "t_test or wald_test.",
    "a profile of loglinear": "loglinear does not maximise a likelihood, so it has no profile. "
    "Use glm or mle.",
    "missing links with gamma or gaussian": "The gamma and gaussian families say nothing of the "
    'pairs with no link. Use family="poisson".',
    'the panel "fitted" with no values': 'The panel "fitted" is for links with values. See '
    '"binned".',
    "a map with no positions": "A map needs the nodes' positions. Fit a Network that has them.",
    "nodes' results with no nodes": "This needs the two nodes of every pair. Fit a Network "
    "without sample=, or name a frame's columns with source= and target=.",
    "pairs' results from lengths": "This needs the pairs, and a fit to link lengths does not know "
    "them. Fit a Network; or give predict() distances, and ask for the binned residuals.",
    "probabilities from lengths alone": "With no count of the nodes, q and the intercept are "
    "unknown. Fit again with n_nodes=.",
    "node_effects with none fitted": "The fit has no node effects. Use glm with node_effects=True.",
}


def refusal(combination: str) -> WaxglmError:
    """Return the error for a row of the table."""
    if combination in OPTIONS:
        return DataError(OPTIONS[combination])
    return UndefinedError(RESULTS[combination])
