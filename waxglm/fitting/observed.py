"""The pairs that a fit sees, behind one interface: blocks of rows, and their columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from waxglm.errors import DataError, quote
from waxglm.fitting.formula import Formula
from waxglm.geometry.lengths import FUZZ
from waxglm.pairs.blocks import Block
from waxglm.pairs.workers import added

MIRRORED = (
    "Every link appears in both directions. If the network is undirected, each pair has been "
    "counted twice; list it once, or pass directed=False."
)

Truncation = tuple[float | None, float | None] | None


@dataclass(frozen=True)
class Window:
    """The closed range of distances that takes part in a fit."""

    low: float = 0.0
    high: float = np.inf

    @classmethod
    def of(cls, truncate: Truncation) -> "Window":
        """Check the `truncate` argument of an estimator."""
        try:
            low, high = (None, None) if truncate is None else truncate
            window = cls(float(low or 0), np.inf if high is None else float(high))
        except (TypeError, ValueError):
            window = cls(np.nan)
        if not 0 <= window.low < window.high:
            raise DataError(
                f"truncate={truncate!r} must be two distances, (low, high), with "
                "0 <= low < high. Leave an end open with None or infinity, as in (20, inf)."
            )
        return window

    @property
    def cuts(self) -> tuple[float, float]:
        """The same range as a half-open one, with room for rounding."""
        return self.low * (1 - FUZZ), self.high * (1 + FUZZ)

    @property
    def is_open(self) -> bool:
        """Whether every distance is inside."""
        return self == Window()

    def contains(self, distance: np.ndarray) -> np.ndarray:
        """Mark the distances that are inside."""
        low, high = self.cuts
        return (distance >= low) & (distance < high)

    def apply(self, block: Block) -> Block:
        """Keep the rows that are inside."""
        return block if self.is_open else block[self.contains(block.distance)]


@dataclass(frozen=True, eq=False)
class About:
    """What the pairs are, for summaries, plots and messages.

    Attributes
    ----------
    name : str or None
        The network's title.
    distance : hashable
        The column that holds distance, or None.
    label : str
        The metric and the unit of distance, in words.
    unit : str or None
        The unit alone.
    n_nodes : int or None
        The number of nodes, if known.
    ids : Index or None
        The nodes, if the pairs name them.
    directed : bool
        Whether some pair of nodes appears in both orders.
    n_pairs, n_links : int
        The counts before truncation.
    window : Window
        The truncation.
    left_out : tuple of str
        What was removed before truncation.
    axes : tuple of str
        The coordinates that distance was measured in, if known.
    remarks : tuple of str
        Signs that the data are not what the user meant.
    ends : tuple
        The columns that hold a pair's nodes.
    """

    name: str | None
    distance: Hashable
    label: str
    unit: str | None
    n_nodes: int | None
    ids: pd.Index | None
    directed: bool
    n_pairs: int
    n_links: int
    window: Window
    left_out: tuple[str, ...]
    axes: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    ends: tuple[Hashable, Hashable] = ("source", "target")

    @property
    def per_unit(self) -> str:
        """The unit of s, in words."""
        return f"per {'mile' if self.unit == 'miles' else self.unit or 'unit of distance'}"


class Data(ABC):
    """What a fit was made from: pairs, or only the lengths of the links."""

    about: About
    formula: Formula

    @property
    @abstractmethod
    def route(self) -> str:
        """What the fit reads; see `Results.route`."""

    @abstractmethod
    def lengths(self) -> np.ndarray:
        """Return the distances of the linked pairs in the window."""

    @abstractmethod
    def span(self) -> tuple[float, float]:
        """Return the least and the greatest distance in the window."""

    @abstractmethod
    def diameter(self) -> float:
        """Return the largest distance, inside the window or not."""

    @abstractmethod
    def lesson(self) -> Iterator[pd.DataFrame]:
        """Yield the tables from which the formula learns its levels, centres and knots."""


class Observed(Data):
    """The pairs inside a window, with the columns that `formula` reads."""

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """Yield rows that together stand for every pair once."""

    def total(self, function: Callable[[Block], tuple]) -> tuple:
        """Add up, place by place, the tuples that `function` makes of the blocks.

        The function may be sent to other processes, with everything that it refers to.
        """
        return added(map(function, self.blocks()))

    @property
    def n_rows(self) -> int:
        """At most how many rows the blocks have, if they are not kept in memory anyway."""
        return 0

    @property
    def is_thinned(self) -> bool:
        """Whether the blocks hold only some of the unlinked pairs, with weights."""
        return self.route in ("tree", "sample")

    @abstractmethod
    def table(self, block: Block) -> pd.DataFrame:
        """Return the formula's variables for one of `blocks`."""

    @abstractmethod
    def links(self) -> tuple[Block, pd.DataFrame]:
        """Return the linked rows, and the formula's variables for them."""

    @abstractmethod
    def listed(self) -> tuple[pd.DataFrame, pd.Index, Block]:
        """Return, with one row per pair: the formula's variables, labels, and a block."""

    def for_formula(self, formula: Formula) -> "Observed | None":
        """Return the same blocks with the variables of another formula, if they are at hand."""
        return self if set(formula.variables) <= set(self.formula.variables) else None

    def mirror(self, block: Block) -> pd.DataFrame | None:
        """Return the variables with each pair's nodes swapped, if their order must not matter."""
        return None

    def span(self) -> tuple[float, float]:  # noqa: D102
        (ends,) = self.total(lambda block: ([block.distance.min(), block.distance.max()],))
        return float(min(ends)), float(max(ends))

    def lesson(self) -> Iterator[pd.DataFrame]:  # noqa: D102
        return (self.table(block) for block in self.blocks())

    def cut(self, distances: Iterable[float]) -> "Observed":
        """Return the same pairs, with no row that stands for both sides of any of `distances`."""
        return self

    def in_one_block(self) -> "Observed":
        """Return the same pairs, as a single block with a row for each."""
        return self

    @property
    def route(self) -> str:  # noqa: D102
        return "exact"

    def instance(self, block: Block, row: int) -> str:
        """Describe one row for an error message."""
        table = self.table(block)
        facts = [f"{name} = {quote(table[name].iloc[row])}" for name in table.columns]
        if block.source is not None and block.target is not None and self.about.ids is not None:
            ends = self.about.ids[[block.source[row], block.target[row]]]
            facts.insert(0, f"nodes {quote(ends[0])} and {quote(ends[1])}")
        return ", ".join(facts)
