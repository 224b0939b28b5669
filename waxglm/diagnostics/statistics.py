"""The user's own graph statistics, for goodness of fit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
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


@dataclass(frozen=True, eq=False)
class Statistics:
    """Named `functions` of a network, for the graphs of a `fit`."""

    fit: Fit
    functions: Mapping[str, Callable[[Network], float]]

    @classmethod
    def of(cls, fit: Fit, functions: object) -> "Statistics":
        """Check the argument ``statistics=``."""
        functions = {} if functions is None else functions
        if not isinstance(functions, Mapping) or not all(map(callable, functions.values())):
            raise DataError(
                "statistics= must be a dict of functions by name, as in "
                '{"links": lambda net: net.n_edges}.'
            )
        if taken := set(functions) & set(BUILT_IN.split()):
            raise DataError(
                f"gof has a feature {listing(taken)} of its own. Give yours another name."
            )
        if functions and fit.meta.ids is None:
            raise UndefinedError(
                "statistics= needs the links' nodes. Fit a Network, or name a frame's columns with "
                "source= and target=."
            )
        return cls(fit, functions)

    def measure(self, graph: Block | Network) -> dict[str, float]:
        """Measure a network, or the fit's with these edges; several by the mean over them."""
        if not self.functions:
            return {}
        if isinstance(graph, Network):
            return self._of(graph)
        networks = self.fit.data.pairs.source.as_networks(*named(self.fit, graph))
        each = [self._of(network) for network in networks]
        return {name: np.mean([values[name] for values in each]) for name in self.functions}

    def _of(self, network: Network) -> dict[str, float]:
        values = {}
        for name, function in self.functions.items():
            try:
                values[name] = value = function(network)
            except Exception as error:
                error.add_note(
                    f"The statistic {quote(name)} must also work on simulated graphs, such as "
                    f"{network}."
                )
                raise
            if not isinstance(value, Real | np.bool_) or not np.isfinite(float(value)):
                raise DataError(
                    f"The statistic {quote(name)} gave {value!r:.40} for {network}, but must give "
                    "one finite number for every graph, even one that is not connected."
                )
        return values
