"""A network's pairs for a fit: exactly, a block at a time, or through their summary."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from waxglm.errors import DataError, quote
from waxglm.fitting.design import plain
from waxglm.fitting.formula import Formula
from waxglm.fitting.observed import MIRRORED, About, Data, Observed, Window
from waxglm.network.columns import first_row
from waxglm.network.located import MAX_PAIR_ROWS, Located
from waxglm.network.network import Network
from waxglm.pairs.blocks import BLOCK_PAIRS, COMPILE_FROM_PAIRS, Block
from waxglm.pairs.summary import MAX_SUMMARY_NODES, DistanceSummary
from waxglm.pairs.sweep import progress

SUMMARY_FROM_PAIRS = COMPILE_FROM_PAIRS
MAX_EXACT_PAIRS = 500_000_000
MAX_LESSON_PAIRS = 5_000_000


def observe_network(network: Network, text: str, window: Window) -> "NetworkPairs":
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
        remarks=(MIRRORED,) * (pairs.directed and bool(pairs.dyads[2].all())),
        axes=located.axes,
        n_pairs=pairs.n_pairs,
        n_links=len(pairs.source),
        window=window,
        left_out=located.left_out,
    )
    return NetworkPairs(about, formula, network, located)


@dataclass(frozen=True, eq=False)
class NetworkPairs(Observed):
    """Every pair of a network, made afresh in blocks whenever it is needed."""

    about: About
    formula: Formula
    network: Network
    located: Located
    block_pairs: int = BLOCK_PAIRS

    def quickest(self, cuts: Iterable[float]) -> Observed:
        """Return the summary of these pairs where it can serve, and else the pairs themselves."""
        pairs = self.located.pairs
        fits = self.formula.is_curve_of("distance") and pairs.space.symmetric
        if not fits or pairs.n_pairs < SUMMARY_FROM_PAIRS:
            return self.exactly()
        if pairs.n_nodes > MAX_SUMMARY_NODES:
            raise DataError(
                f"The network has {pairs.n_nodes:,} located nodes, and a fit can take at most "
                f"{MAX_SUMMARY_NODES:,} when it uses every pair. Fit a random sample of the "
                "nodes, or estimate from the links alone with mle(net, region=...)."
            )
        steps = np.array(self.formula.steps)
        return SummarisedPairs.of(self, [*cuts, *steps, *np.nextafter(steps, np.inf)])

    def exactly(self) -> Observed:
        """Return these pairs, unless they are too many to visit one by one."""
        self._require_at_most(MAX_PAIR_ROWS if self.formula.has_splines else MAX_EXACT_PAIRS)
        return self

    def blocks(self) -> Iterator[Block]:  # noqa: D102
        pairs = self.located.pairs
        count = pairs.n_pairs // (self.block_pairs * pairs.multiplicity) + 1
        for block in progress(pairs.blocks(self.block_pairs), count, "pairs"):
            if len(block := self.about.window.apply(block)):
                yield block

    def table(self, block: Block) -> pd.DataFrame:  # noqa: D102
        columns = {
            name: pd.Series(values.take(getattr(block, end)), dtype=dtype, copy=False)
            for name, (values, dtype, end) in self._node_columns.items()
        }
        if "distance" in self.formula.variables:
            columns["distance"] = block.distance
        return pd.DataFrame(columns, index=pd.RangeIndex(len(block)), copy=False)

    @cached_property
    def linked_block(self) -> Block:
        """The pairs inside the window that have a link in either direction."""
        return self.about.window.apply(self.located.pairs.linked_block())

    def links(self) -> tuple[Block, pd.DataFrame]:  # noqa: D102
        links = self.linked_block[self.linked_block.linked]
        return links, self.table(links)

    def lengths(self) -> np.ndarray:  # noqa: D102
        return self.linked_block.distance[self.linked_block.linked]

    def diameter(self) -> float:  # noqa: D102
        return self.network.diameter

    def in_one_block(self) -> "NetworkPairs":  # noqa: D102
        self._require_at_most(MAX_PAIR_ROWS)
        return replace(self, block_pairs=self.about.n_pairs)

    def listed(self) -> tuple[pd.DataFrame, pd.Index, np.ndarray]:  # noqa: D102
        if self.about.n_pairs > MAX_PAIR_ROWS:
            raise DataError(
                f"The network has {self.about.n_pairs:,} pairs, and at most {MAX_PAIR_ROWS:,} "
                "can be listed. Pass predict() the distances that you need, or ask for the "
                '"binned" or "node" residuals.'
            )
        block = next(self.located.pairs.blocks(self.about.n_pairs))
        inside = self.about.window.contains(block.distance)
        return self.table(block[inside]), pd.RangeIndex(len(block))[inside], block.linked[inside]

    def _require_at_most(self, limit: int) -> None:
        if self.about.n_pairs > limit:
            raise DataError(
                f"The formula {self.formula.text!r} needs every pair, which it can have for at "
                f"most {limit:,} pairs; the network has {self.about.n_pairs:,}. Use smooth "
                "functions of distance alone, or fit a part of the network."
            )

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


class SummarisedPairs(Observed):
    """The linked pairs one by one, and a `DistanceSummary` for all the others."""

    def __init__(self, exact: NetworkPairs, whole: DistanceSummary) -> None:
        self.about, self.formula = exact.about, exact.formula
        self.exact, self._whole = exact, whole
        self.summary = whole.between(*exact.about.window.cuts)

    @classmethod
    def of(cls, exact: NetworkPairs, cuts: Iterable[float]) -> "SummarisedPairs":
        """Summarise in one pass, with bin edges at `cuts`."""
        # With edges around the links' range, no bin can hide an overlap with unlinked pairs.
        lengths = exact.lengths()
        around = [np.nextafter(lengths.min(), np.inf), lengths.max()] if len(lengths) else []
        cuts = [*cuts, *around, *exact.about.window.cuts]
        return cls(exact, DistanceSummary.of(exact.located.pairs, cuts))

    def cut(self, distances: Iterable[float]) -> "SummarisedPairs":  # noqa: D102
        return self.of(self.exact, [*distances, *self._whole.edges])

    def blocks(self) -> Iterator[Block]:  # noqa: D102
        return (block for block in (self.exact.linked_block, self.summary.lobatto) if len(block))

    def table(self, block: Block) -> pd.DataFrame:  # noqa: D102
        return self.exact.table(block)

    def links(self) -> tuple[Block, pd.DataFrame]:  # noqa: D102
        return self.exact.links()

    def lengths(self) -> np.ndarray:  # noqa: D102
        return self.exact.lengths()

    def diameter(self) -> float:  # noqa: D102
        linked = self._whole.pairs.linked_block().distance
        return float(np.concatenate([linked, self._whole.greatest]).max())

    def listed(self) -> tuple[pd.DataFrame, pd.Index, np.ndarray]:  # noqa: D102
        return self.exact.listed()

    def lesson(self) -> Iterator[pd.DataFrame]:  # noqa: D102
        if not self.formula.learns:
            return super().lesson()
        if self.about.n_pairs <= MAX_LESSON_PAIRS:
            return self.exact.lesson()
        return iter([pd.DataFrame({"distance": self._quantiles(BLOCK_PAIRS)})])

    @property
    def route(self) -> str:  # noqa: D102
        return "summary"

    def _quantiles(self, count: int) -> np.ndarray:
        """Return evenly spaced quantiles of all the distances, from the least to the greatest."""
        summary, listed = self.summary, np.sort(self.exact.linked_block.distance)
        totals = np.cumsum(summary.count) * summary.pairs.multiplicity
        before = np.concatenate([[0], totals[:-1]])
        knots = np.column_stack([summary.least, summary.greatest]).ravel()
        below = np.column_stack([before, totals]).ravel() + np.searchsorted(listed, knots)
        size = totals[-1] + len(listed)
        knots = np.concatenate([[min(knots[0], listed[0])], knots, [max(knots[-1], listed[-1])]])
        sample = np.interp((np.arange(count) + 0.5) * size / count, [0, *below, size], knots)
        sample[[0, -1]] = knots[[0, -1]]
        return sample


def network_pairs(data: Data) -> NetworkPairs | None:
    """Return the network's own pairs behind `data`, if it has any."""
    exact = data.exact if isinstance(data, SummarisedPairs) else data
    return exact if isinstance(exact, NetworkPairs) else None
