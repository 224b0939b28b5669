"""The data as a user gave them. A new kind of data is a `Source`, and a function that reads it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from numbers import Real

import numpy as np
import pandas as pd

from waxglm.errors import DataError, plural, quote
from waxglm.formula.factors import Factor
from waxglm.formula.parsing import Formula
from waxglm.network.columns import refuse_rows
from waxglm.network.located import Located
from waxglm.network.network import Network
from waxglm.observed.variables import Variables
from waxglm.pairs import Block, Groups, Rows
from waxglm.refusals import refusal

_UNDO: dict[str, Callable] = {"log": np.exp, "log1p": np.expm1, "log2": np.exp2}
_UNDO["log10"] = lambda x: 10**x


class Source(ABC):
    """What the pairs of a fit came from, which knows their other columns and how to make more.

    A pair's two ends are *points*: a node has one in each network that it is in.

    Attributes
    ----------
    columns : list of str
        The names that a formula can read.
    node_of : ndarray
        Each point's place among `Metadata.ids`.
    repeats : bool
        Whether two points may have more than one row.
    clusters : Groups
        Each pair's network or cluster, if there are several, which have the `cluster_names`.
    vertices : Groups
        Each pair's two nodes, numbered apart in each cluster.
    dyads : Groups or None
        Each pair's two nodes as one, if several points share a node.
    """

    columns: list[str]
    node_of: np.ndarray
    repeats: bool
    clusters: Groups
    cluster_names: pd.Index
    vertices: Groups
    dyads: Groups | None

    @abstractmethod
    def variables(self, formula: Formula, trials: Hashable = None) -> Variables:
        """Return the variables that a formula reads, and any column of `trials`."""

    @abstractmethod
    def mirror(self, formula: Formula, variables: Variables, block: Block) -> pd.DataFrame | None:
        """Return the variables with each pair's ends exchanged, if their order must not matter."""

    @abstractmethod
    def diameter(self) -> float:
        """Return the largest distance."""

    @abstractmethod
    def simulated(self, edges: Rows, values: dict) -> Network | pd.DataFrame | dict:
        """Return the data as users hold them, with other `edges` and their named `values`."""

    @abstractmethod
    def as_networks(self, edges: Rows, values: dict) -> list[Network]:
        """Do as `simulated`, with a network for each cluster."""

    def on_a_map(self) -> Located:
        """Return the nodes with their positions."""
        raise refusal("a map with no positions")

    @abstractmethod
    def facts(self, pair: Block) -> list[str]:
        """Say which pair a block of one row is."""

    def instance(self, variables: Variables, pair: Block) -> str:
        """Describe a block of one row for an error message."""
        values = (f"{name} = {quote(each.iloc[0])}" for name, each in variables.table(pair).items())
        return ", ".join([*self.facts(pair), *values])

    @staticmethod
    def is_column(trials: Hashable) -> bool:
        """Whether a ``trials=`` argument names a column."""
        return trials is not None and not isinstance(trials, Real)


def read_trials(table: pd.DataFrame, name: Hashable) -> np.ndarray:
    """Check the numbers of trials that the argument `name` stands for: a column, a number or 1."""
    column = table[name] if Source.is_column(name) else pd.Series([1 if name is None else name])
    trials = pd.to_numeric(column, errors="coerce").to_numpy(float, copy=True, na_value=np.nan)
    refuse_rows(
        column,
        ~(np.isfinite(trials) & (trials >= 0) & (trials == trials.round())),
        "trials={given} must be whole numbers of at least 0, but {count:,} are not (first: "
        "{first}). Correct or drop those.",
        given=quote(name),
    )
    return trials


def response_column(edges: Rows, factor: Factor, has_trials: bool) -> dict[str, np.ndarray]:
    """Return, by its name, the column that gives `edges` their response; none for 0 or 1."""
    if (values := edges.block.value) is None:
        return {}
    values = (values * edges.trials).round().astype(np.int64) if has_trials else values
    name, function = factor.variables[0], str(factor.outermost).removeprefix("np.")
    if function in _UNDO and factor.code.endswith(f"{function}({name})"):
        return {name: _UNDO[function](values)}
    return {factor.bare or factor.code: values}


def number_nodes(ids: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return the place of each id among the distinct ones, and those."""
    numbers = ids.to_numpy() if ids.dtype == np.int64 and len(ids) else None
    if numbers is not None and numbers.view(np.uint64).max() < len(ids):
        present = np.zeros(len(ids), bool)  # Small whole numbers need no hashing.
        present[numbers] = True
        distinct = np.flatnonzero(present)
        is_range = distinct[-1] < len(distinct)
        return numbers if is_range else np.searchsorted(distinct, numbers), pd.Index(distinct)
    codes, distinct = pd.factorize(ids)
    if distinct.dtype != object:
        return codes, distinct
    # Some may have been read as numbers and others as text.
    same, distinct = pd.factorize(pd.Index([str(node) for node in distinct]))
    return same[codes], distinct


def no_order(fault: str) -> DataError:
    """Return the error for a term that depends on which of two undirected nodes comes first."""
    return DataError(
        f"{fault}, and an undirected network gives them no order. Treat both ends alike with "
        "same(a), absdiff(a) or total(a), which read a_source and a_target, or build the network "
        "with directed=True. If the ends of a frame do have roles, name its columns after those."
    )


def too_few_clusters(count: int, name: Hashable) -> DataError:
    """Return the error for clustering by a column with under three values."""
    return DataError(
        f"There are {plural(count, 'cluster')} in {quote(name)}, which is too few to show how they "
        "vary. Use at least 3, or fit each on its own with fit_many."
    )
