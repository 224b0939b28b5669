"""The user's own graph statistics, for goodness of fit."""

from collections.abc import Callable, Mapping
from numbers import Real

import numpy as np

from waxglm.errors import DataError, UndefinedError, listing, quote
from waxglm.model.draws import named
from waxglm.model.fit import Fit
from waxglm.network.network import Network
from waxglm.pairs import Block

BUILT_IN = (
    "degree length clustering components largest_component dispersion decay strength reciprocity"
)


def check_statistics(fit: Fit, functions: object) -> Mapping:
    """Return the argument ``statistics=``, which names some functions of a network."""
    functions = {} if functions is None else functions
    if not isinstance(functions, Mapping) or not all(map(callable, functions.values())):
        raise DataError(
            "statistics= must be a dict of functions by name, as in "
            '{"links": lambda net: net.n_edges}.'
        )
    if taken := set(functions) & set(BUILT_IN.split()):
        raise DataError(f"gof has a feature {listing(taken)} of its own. Give yours another name.")
    if functions and fit.meta.ids is None:
        raise UndefinedError(
            "statistics= needs the links' nodes. Fit a Network, or name a frame's columns with "
            "source= and target=."
        )
    return functions


def own_statistics(fit: Fit, functions: Mapping, graph: Block | Network) -> dict:
    """Measure a network, or the fit's with these edges; several by the mean over them."""
    if not functions:
        return {}
    if isinstance(graph, Network):
        networks = [graph]
    else:
        networks = fit.data.pairs.source.as_networks(*named(fit, graph))
    return {
        name: np.mean([_checked(name, function, network) for network in networks])
        for name, function in functions.items()
    }


def _checked(name: str, function: Callable, network: Network) -> float:
    try:
        value = function(network)
    except Exception as error:
        error.add_note(
            f"The statistic {quote(name)} must also work on simulated graphs, such as {network}."
        )
        raise
    if not isinstance(value, Real | np.bool_) or not np.isfinite(float(value)):
        raise DataError(
            f"The statistic {quote(name)} gave {value!r:.40} for {network}, but must give "
            "one finite number for every graph, even one that is not connected."
        )
    return float(value)
