"""What the data of a fit are, which distances take part, and how many pairs it may visit."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from waxglm.errors import DataError, check_count, check_flag
from waxglm.geometry.lengths import FUZZ
from waxglm.geometry.metrics import Given
from waxglm.network.modes import NodeIds
from waxglm.pairs.blocks import COMPILE_FROM_PAIRS, Block, PairSet
from waxglm.seeds import Seed, generator

MAX_EXACT_PAIRS, MAX_SAMPLE = 500_000_000, 40_000_000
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

    def numbered(self, block: Block) -> tuple[Block, pd.Index]:
        """Keep the rows that are inside and number them; with them come their former places."""
        inside = slice(None) if self.is_open else self.contains(block.distance)
        places = pd.RangeIndex(len(block))[inside]
        return replace(block[inside], row=np.arange(len(places))), places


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
    n_pairs, n_edges : int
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
    cluster : hashable
        The column that says which independent cluster each pair is in, or None.
    """

    label: str
    unit: str | None
    n_nodes: int | None
    directed: bool
    n_pairs: int
    n_edges: int
    window: Window
    name: str | None = None
    distance: Hashable = "distance"
    ids: pd.Index | None = None
    left_out: tuple[str, ...] = ()
    axes: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    ends: tuple[Hashable, Hashable] = ("source", "target")
    first: int = 0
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


@dataclass(frozen=True)
class Budget:
    """How many pairs a fit may visit.

    Attributes
    ----------
    most_exact : float
        Up to this many, it visits them all.
    most_listed : float
        Below this many, it lists them, which is quicker than loading compiled code.
    most_thinned : float
        If thinning would keep more than this share of them, it visits them all.
    sample : int or None
        About how many to visit instead, as chosen by `seed`.
    """

    most_exact: float = MAX_EXACT_PAIRS
    most_listed: float = COMPILE_FROM_PAIRS
    most_thinned: float = 0.5
    sample: int | None = None
    seed: int = 0

    @classmethod
    def of(cls, exact: bool = False, sample: int | None = None, seed: Seed = 0) -> "Budget":
        """Check an estimator's arguments."""
        if check_flag("exact", exact) and sample is not None:
            raise DataError("Pass either exact=True or sample=, but not both.")
        if sample is None:
            return cls(np.inf) if exact else cls()
        sample = check_count("sample", sample, 1000, MAX_SAMPLE)
        return cls(sample=sample, seed=int(generator(seed).integers(2**62)))

    def visits_all(self, pairs: PairSet) -> bool:
        """Whether to visit all of `pairs`. A matrix of distances gives a tree nothing to go by."""
        return pairs.n_pairs <= self.most_exact or isinstance(pairs.space, Given)

    def samples(self, pairs: PairSet) -> bool:
        """Whether to fit a sample of `pairs`."""
        return (self.sample or np.inf) < pairs.n_pairs and not isinstance(pairs.space, Given)
