"""Every pair of a network, a block at a time."""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from waxglm.errors import DataError, check_count, check_flag, quote
from waxglm.fitting.design import plain
from waxglm.fitting.formula import Formula
from waxglm.fitting.observed import MIRRORED, About, Data, Observed, Window
from waxglm.network.columns import first_row
from waxglm.network.located import MAX_PAIR_ROWS, Located
from waxglm.network.network import Network
from waxglm.pairs.blocks import BLOCK_PAIRS, Block, row_ranges
from waxglm.pairs.workers import added, progress, spread
from waxglm.seeds import Seed, generator

MAX_EXACT_PAIRS = 500_000_000
MAX_SAMPLE = 40_000_000

_MOST_TASKS = 64


@dataclass(frozen=True)
class Budget:
    """What the user has asked of the route: every pair, or a sample of a given size."""

    exact: bool = False
    sample: int | None = None
    seed: int = 0

    @classmethod
    def of(cls, exact: bool = False, sample: int | None = None, seed: Seed = 0) -> "Budget":
        """Check an estimator's arguments."""
        if check_flag("exact", exact) and sample is not None:
            raise DataError("Pass either exact=True or sample=, but not both.")
        sample = None if sample is None else check_count("sample", sample, 1000, MAX_SAMPLE)
        return cls(bool(exact), sample, int(generator(seed).integers(2**63)))


def observe_network(
    network: Network, text: str, window: Window, budget: Budget | None = None
) -> "NetworkPairs":
    """Check the formula `text` against a network, and return the pairs that it will see."""
    located = network.located()
    columns = ["source", "target", "distance", "edge", *located.pair_columns]
    formula = Formula.parse(text, columns)
    if formula.response.bare != "edge" or "edge" in formula.variables:
        raise DataError(
            f"On a network, the formula must have 'edge' as its response and nowhere else, as "
            f'in "edge ~ distance"; {text!r} does not. For another response, fit net.pairs().'
        )
    pairs = located.pairs
    about = About(
        name=network.name,
        distance="distance",
        label=located.label,
        unit=network.unit,
        n_nodes=pairs.n_nodes,
        ids=located.ids,
        directed=pairs.directed,
        remarks=(MIRRORED,)
        * (pairs.directed and bool((pairs.dyads.linked | pairs.dyads.hidden).all())),
        axes=located.axes,
        n_pairs=pairs.n_pairs,
        n_links=len(pairs.source),
        window=window,
        left_out=located.left_out,
    )
    return NetworkPairs(about, formula, network, located, budget or Budget.of(), BLOCK_PAIRS)


@dataclass(frozen=True, eq=False)
class NetworkPairs(Observed):
    """Every pair of a network, made afresh in blocks whenever it is needed."""

    about: About
    formula: Formula
    network: Network
    located: Located
    budget: Budget
    block_pairs: int

    @property
    def is_affordable(self) -> bool:
        """Whether to visit every pair."""
        return self.budget.exact or self.about.n_pairs <= MAX_EXACT_PAIRS

    @property
    def n_rows(self) -> int:  # noqa: D102
        return self.about.n_pairs if self.about.n_pairs > self.block_pairs else 0

    def blocks(self) -> Iterator[Block]:  # noqa: D102
        ranges = row_ranges(self.located.pairs.n_nodes, self.block_pairs)
        return self._blocks(progress(ranges, len(ranges), "pairs"))

    def total(self, function: Callable[[Block], tuple]) -> tuple:  # noqa: D102
        ranges = row_ranges(self.located.pairs.n_nodes, self.block_pairs)
        each = -(-len(ranges) // _MOST_TASKS)
        tasks = [ranges[start : start + each] for start in range(0, len(ranges), each)]
        return added(spread(partial(self._total, function), tasks, "pairs"))

    def for_formula(self, formula: Formula) -> "NetworkPairs | None":  # noqa: D102
        known = set(formula.variables) <= {
            "source",
            "target",
            "distance",
            *self.located.pair_columns,
        }
        return replace(self, formula=formula) if known else None

    def mirror(self, block: Block) -> pd.DataFrame | None:  # noqa: D102
        swapped = replace(block, source=block.target, target=block.source)
        return None if self.about.directed else self.table(swapped)

    def table(self, block: Block) -> pd.DataFrame:  # noqa: D102
        columns = {
            name: pd.Series(values.take(getattr(block, end)), dtype=dtype, copy=False)
            for name, (values, dtype, end) in self._node_columns.items()
        }
        if "distance" in self.formula.variables:
            columns["distance"] = block.distance
        return pd.DataFrame(columns, index=pd.RangeIndex(len(block)), copy=False)

    @cached_property
    def listed_block(self) -> Block:
        """The pairs inside the window that are linked, or whose reverse is linked or unobserved."""
        return self.about.window.apply(self.located.pairs.listed_block())

    def links(self) -> tuple[Block, pd.DataFrame]:  # noqa: D102
        links = self.listed_block[self.listed_block.linked]
        return links, self.table(links)

    def lengths(self) -> np.ndarray:  # noqa: D102
        return self.listed_block.distance[self.listed_block.linked]

    def diameter(self) -> float:  # noqa: D102
        return self.network.diameter

    def in_one_block(self) -> "NetworkPairs":  # noqa: D102
        if self.about.n_pairs > MAX_PAIR_ROWS:
            raise DataError(
                f"A term of {self.formula.text!r} is computed from whole columns, which it can "
                f"have for at most {MAX_PAIR_ROWS:,} pairs; the network has "
                f"{self.about.n_pairs:,}. Use center() or standardize(), or write the numbers in."
            )
        return replace(self, block_pairs=self.located.pairs.n_nodes**2)

    def listed(self) -> tuple[pd.DataFrame, pd.Index, Block]:  # noqa: D102
        if self.about.n_pairs > MAX_PAIR_ROWS:
            raise DataError(
                f"The network has {self.about.n_pairs:,} pairs, and at most {MAX_PAIR_ROWS:,} "
                "can be listed. Pass predict() the distances that you need, or ask for the "
                '"binned" or "node" residuals.'
            )
        block = self.located.pairs.block()
        inside = self.about.window.contains(block.distance)
        index, block = pd.RangeIndex(len(block))[inside], block[inside]
        return self.table(block), index, block

    def _blocks(self, ranges: Iterable[tuple[int, int]]) -> Iterator[Block]:
        blocks = (self.about.window.apply(self.located.pairs.block(*rows)) for rows in ranges)
        return filter(len, blocks)

    def _total(self, function: Callable[[Block], tuple], ranges: list[tuple[int, int]]) -> tuple:
        return added(map(function, self._blocks(ranges)))

    @cached_property
    def _node_columns(self) -> dict[str, tuple]:
        """Map each variable that comes from the nodes to (values, dtype, end of the pair)."""
        columns = {}
        for variable in self.formula.variables:
            if variable == "distance":
                continue
            name, end = self.located.pair_columns.get(variable, (None, variable))
            values = self.located.ids.to_series() if name is None else self.located.attributes[name]
            missing = values.isna().to_numpy()
            if missing.any():
                raise DataError(
                    f"The node attribute {quote(name)} is missing for {missing.sum():,} of "
                    f"{len(values):,} nodes (first: {first_row(values, missing)}). "
                    "Fill it in, or build the network without those nodes."
                )
            values = plain(values, self.formula.use_of(variable))
            columns[variable] = (values.array, values.dtype, end)
        return columns


class Condensed(Observed):
    """A network's listed pairs one by one, and fewer rows that stand for all the others."""

    def __init__(self, exact: NetworkPairs) -> None:
        self.about, self.formula, self.exact = exact.about, exact.formula, exact

    def for_formula(self, formula: Formula) -> Observed | None:  # noqa: D102
        if (exact := self.exact.for_formula(formula)) is None:
            return None
        other = copy.copy(self)
        Condensed.__init__(other, exact)
        return other

    def table(self, block: Block) -> pd.DataFrame:  # noqa: D102
        return self.exact.table(block)

    def mirror(self, block: Block) -> pd.DataFrame | None:  # noqa: D102
        return self.exact.mirror(block)

    def links(self) -> tuple[Block, pd.DataFrame]:  # noqa: D102
        return self.exact.links()

    def lengths(self) -> np.ndarray:  # noqa: D102
        return self.exact.lengths()

    def diameter(self) -> float:  # noqa: D102
        return self.exact.diameter()

    def listed(self) -> tuple[pd.DataFrame, pd.Index, Block]:  # noqa: D102
        return self.exact.listed()

    def in_one_block(self) -> NetworkPairs:  # noqa: D102
        return self.exact.in_one_block()


def network_pairs(data: Data) -> NetworkPairs | None:
    """Return the network's own pairs behind `data`, if it has any."""
    exact = data.exact if isinstance(data, Condensed) else data
    return exact if isinstance(exact, NetworkPairs) else None
