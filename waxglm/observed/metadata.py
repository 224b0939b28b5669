"""What the data of a fit are, and which distances take part."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from waxglm.errors import DataError
from waxglm.geometry.lengths import FUZZ
from waxglm.network.modes import NodeIds
from waxglm.observed.response import Response
from waxglm.pairs.blocks import Block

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

    def contains(self, distance: Any) -> Any:
        """Mark the distances that are inside."""
        low, high = self.cuts
        return (distance >= low) & (distance < high)

    def apply(self, block: Block) -> Block:
        """Keep the rows that are inside."""
        return block if self.is_open else block[self.contains(block.distance)]


@dataclass(frozen=True, eq=False)
class Metadata:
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
    first : int
        If the nodes are known to be of two modes, how many of the `ids` are the sources'.
    response : Response
    cluster : hashable
        The column that says which independent cluster each pair is in, or None.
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
    first: int = 0
    response: Response = field(default_factory=Response)
    cluster: Hashable = None

    @property
    def nodes(self) -> NodeIds:
        """The nodes, which must be known."""
        assert self.ids is not None
        return NodeIds(self.ids, self.first)

    @property
    def per_unit(self) -> str:
        """The unit of s, in words."""
        return f"per {'mile' if self.unit == 'miles' else self.unit or 'unit of distance'}"
