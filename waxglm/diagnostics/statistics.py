"""The user's own graph statistics, for goodness of fit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from waxglm.errors import DataError, UndefinedError, listing, quote
from waxglm.inference.fit import Fit
from waxglm.network.network import Network
from waxglm.observed.frame import FramePairs
from waxglm.pairs.blocks import Block

BUILT_IN = (
    "degree length clustering components largest_component dispersion decay strength reciprocity"
)


@dataclass(frozen=True, eq=False)
class Statistics:
    """Named `functions` of a network, for the graphs of a `fit`."""

    fit: Fit
    functions: Mapping[str, Callable[[Network], Any]]

    @classmethod
    def of(cls, fit: Fit, functions: Any) -> "Statistics":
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
        """Measure a network, or one with these links among the fit's nodes."""
        if not self.functions:
            return {}
        network = graph if isinstance(graph, Network) else self._network(graph)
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
        return {name: float(value) for name, value in values.items()}

    def _network(self, links: Block) -> Network:
        pairs, meta, value = self.fit.observed.pairs, self.fit.meta, {}
        if not meta.response.is_binary:
            name, values = meta.response.column(links, pairs.formula.response)
            value = {"weight" if name == "edge" else name: values}
        if not isinstance(pairs, FramePairs):
            return pairs.network.relinked(*links.ends, meta.directed, **value)
        ids = pd.Series(meta.nodes.labels.to_flat_index())
        edges = pd.DataFrame(
            {"source": ids.array[links.ends[0]], "target": ids.array[links.ends[1]]} | value
        )
        return Network(
            ids.to_frame("id"), edges, directed=meta.directed, weight=next(iter(value), False)
        )
