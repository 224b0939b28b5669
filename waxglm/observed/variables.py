"""The variables of a formula, and its covariates, at any pairs of the data."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from waxglm.formula.design import Design
from waxglm.formula.tracing import NodeColumns, at_pairs, trace
from waxglm.pairs import Block, Covariates
from waxglm.pairs.values import PairValues


@dataclass(frozen=True, eq=False)
class Variables:
    """Where the variables of a formula come from.

    Attributes
    ----------
    columns : dict
        By name, some values and the field of a `Block` that says which a pair has: its "source",
        its "target" or its "row".
    pair_data : dict
        By name, the values of some pairs and a default for all the others.
    distance : hashable
        The name of the one that is the pairs' distance, if the formula reads it.
    """

    columns: NodeColumns
    pair_data: dict[str, PairValues]
    distance: Hashable = None

    def table(self, block: Block) -> pd.DataFrame:
        """Return the variables of the pairs of `block`."""
        table: dict = {
            name: pd.Series(values.array.take(getattr(block, end)), dtype=values.dtype, copy=False)
            for name, (values, end) in self.columns.items()
        }
        table |= {name: data.at(*block.ends) for name, data in self.pair_data.items()}
        table |= {} if self.distance is None else {self.distance: block.distance}
        return pd.DataFrame(table, index=pd.RangeIndex(len(block)), copy=False)


@dataclass(frozen=True, eq=False)
class Evaluator:
    """Gives any pairs their covariates: from those of the `held` rows, by `traced`, or by patsy.

    `trials` is a number, or the name of a variable.
    """

    design: Design
    variables: Variables
    trials: Any
    held: Covariates | None = None
    traced: Covariates | None = None

    def __call__(self, block: Block) -> Covariates:
        """Return the covariates of the pairs of `block`."""
        if self.held is not None and block.row is not None:
            return self.held.take(block.row)
        if self.traced is not None and not self.variables.pair_data:
            return at_pairs(self.traced, block)
        return self.of_table(self.variables.table(block))

    def compiled(self, block: Block) -> "Evaluator":
        """Return the same, `traced` at the default pair data if that is right on a `block`."""
        usual: dict = {name: data.default for name, data in self.variables.pair_data.items()}
        table = self.variables.table(block).assign(**usual)
        traced = trace(self.design, self.variables.columns, usual, block, table)
        trials = float(usual.get(self.trials, self.trials))
        return replace(self, traced=traced and traced._replace(trials=trials))

    def of_table(self, table: pd.DataFrame) -> Covariates:
        """Return the covariates of pairs whose variables are `table`."""
        trials = self.trials
        trials = trials if isinstance(trials, float) else np.asarray(table[trials], float)
        return self.design.covariates(table)._replace(trials=trials)
