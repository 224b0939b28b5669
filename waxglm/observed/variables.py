"""The variables and the predictors of a formula, at any pairs of a network."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from waxglm.errors import DataError, quote
from waxglm.formula.design import Design
from waxglm.formula.parsing import Formula
from waxglm.formula.tables import plain
from waxglm.formula.tracing import NodeColumns, at_pairs
from waxglm.network.columns import first_row
from waxglm.network.located import Located
from waxglm.pairs.blocks import Block
from waxglm.pairs.columns import Predictors
from waxglm.pairs.values import PairValues


@dataclass(frozen=True, eq=False)
class NetworkPredictors:
    """Gives any pairs of a network their predictors: from `traced`, or else by patsy.

    What is `traced` holds only for pairs that have the defaults of the `pair_data`.
    """

    design: Design
    nodes: NodeColumns
    pair_data: dict[str, PairValues]
    traced: Predictors | None

    def __call__(self, block: Block) -> Predictors:
        """Return the predictors of the pairs of `block`."""
        if self.traced is not None and not self.pair_data:
            return at_pairs(self.traced, block)
        return self.design.predictors(
            pair_table(self.nodes, self.pair_data, self.design.formula, block)
        )


def node_columns(located: Located, formula: Formula) -> NodeColumns:
    """Return the variables that come from the nodes, in the dtypes that the formula needs."""
    columns, converted, first = {}, {}, located.pairs.first
    for variable in formula.variables:
        if variable == "distance" or variable in located.pair_data:
            continue
        name, end = located.pair_columns.get(variable, (None, variable))
        readers = [f for f in formula.factors if variable in f.variables]
        side = end if first and all(variable in f.loose for f in readers) else None
        if (key := (name, formula.use_of(variable), side)) not in converted:
            values = located.ids.to_series() if name is None else located.attributes[name]
            if side is not None:  # The other mode is never at this end, and may lack a value.
                rows = np.arange(len(values))
                values = values.take(
                    np.minimum(rows, first - 1) if side == "source" else np.maximum(rows, first)
                )
            if (missing := values.isna().to_numpy()).any():
                raise DataError(
                    f"The node attribute {quote(name)} is missing for {missing.sum():,} of "
                    f"{len(values):,} nodes (first: {first_row(values, missing)}). "
                    "Fill it in, or build the network without those nodes."
                )
            converted[key] = plain(values, key[1])
        columns[variable] = converted[key], end
    return columns


def pair_table(
    nodes: NodeColumns, pair_data: dict[str, PairValues], formula: Formula, block: Block
) -> pd.DataFrame:
    """Return the variables of the pairs of `block`."""
    columns = {
        name: pd.Series(values.array.take(getattr(block, end)), dtype=values.dtype, copy=False)
        for name, (values, end) in nodes.items()
    }
    columns |= {name: data.at(*block.ends) for name, data in pair_data.items()}
    if "distance" in formula.variables:
        columns["distance"] = block.distance
    return pd.DataFrame(columns, index=pd.RangeIndex(len(block)), copy=False)
