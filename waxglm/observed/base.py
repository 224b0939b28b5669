"""The interface between a fit and its data."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from waxglm.errors import DataError, UndefinedError, plural, quote
from waxglm.formula.bent import BentDesign, Tangent
from waxglm.formula.design import Design
from waxglm.formula.parsing import Formula
from waxglm.network.network import Network
from waxglm.observed.metadata import Metadata
from waxglm.pairs.blocks import Block
from waxglm.pairs.columns import Predictors
from waxglm.pairs.rows import Chunk
from waxglm.pairs.sums import Mapped, PairSums

# The most entries in a table with a row for each link or node, and a column for each coefficient.
MAX_ENTRIES = 250_000_000


@dataclass(frozen=True, eq=False)
class Route:
    """One way over the pairs of a fit.

    Attributes
    ----------
    name : str
        See `Results.route`.
    sums : PairSums
        The links, and what stands for the other pairs.
    observed : Observed
        The data that they belong to.
    is_final : bool
        Whether a fit may end here. Otherwise it only gives the start for the next route.
    is_pilot : bool
        Whether it is only a first look, which leaves out any node effects.
    is_gauged : bool
        Whether its error decides the next route, though it is not final.
    rough : PairSums, optional
        Fewer pairs, which are enough for second derivatives and standard errors.
    n_sampled : int
        How many unlinked pairs a sample holds.
    blind : PairSums, optional
        The same pairs as if none were linked, where those are quicker to sum.
    """

    name: str
    sums: PairSums
    observed: "Observed"
    is_final: bool = True
    is_pilot: bool = False
    is_gauged: bool = False
    rough: PairSums | None = None
    n_sampled: int = 0
    blind: PairSums | None = None

    @property
    def is_exact(self) -> bool:
        """Whether the sums are those of all the pairs, and not estimates."""
        return self.name not in ("tree", "sample")

    @property
    def for_curvature(self) -> PairSums:
        """The quickest sums that will do for second derivatives."""
        return self.rough or self.blind or self.sums

    @property
    def accuracy(self) -> float:
        """By how many standard errors a solver may miss this route's optimum, to save a pass."""
        if self.is_exact and not self.is_pilot:
            return 2e-5 if self.is_long or not self.is_final else 3e-8
        return 2e-3 if self.is_final and self.is_long else 1e-5 if self.is_final else 2e-2

    @property
    def is_long(self) -> bool:
        """Whether a pass takes long enough to be worth saving."""
        return self.sums.cost > 200_000

    @property
    def needs_scores(self) -> bool:
        """Whether a covariance, or an estimate of the error, will be asked of the fit."""
        return self.is_final or self.is_gauged

    @cached_property
    def n_pairs(self) -> int:
        """The number of pairs in the window; unless the route is exact, that takes an estimate."""
        if self.observed.meta.window.is_open:
            return self.observed.meta.n_pairs
        return round(self.sums.total(lambda pairs: (pairs.sum(1.0),))[0])

    @property
    def plain(self) -> "Route":
        """The same pairs with no decay curve."""
        return vars(self).get("_plain", self)

    def bent(self, tangent: Tangent | None) -> "Route":
        """Return the same pairs with a decay curve, or with none."""
        if tangent is None:
            return self.plain
        observed, parts = self.observed.bent(tangent), vars(self.plain)
        sums: dict = {
            k: Mapped(v, observed.design.bend) for k, v in parts.items() if isinstance(v, PairSums)
        }
        other = replace(self, observed=observed, **sums)
        vars(other).update(_plain=self.plain, n_pairs=self.plain.n_pairs)
        return other

    def check(self) -> None:
        """Raise if a predictor is infinite or undefined at some pair."""
        for chunk in self.sums.chunks():
            self.observed.pairs.checked(chunk)


class Progress(Protocol):
    """What a fit knows so far, which decides the route that it needs next."""

    @property
    def by_node(self) -> bool:
        """Whether the model has node effects."""

    def importance(self, pairs: Any) -> Any:
        """Return how much each pair, if unlinked, moves the estimate; 1 for a typical link."""

    def activity(self, alone: Chunk) -> np.ndarray:
        """Return each node's factor in the importance of its pairs, from its pair with itself."""

    def excess_error(self) -> float:
        """Return the error that the last route gave the estimate, as a multiple of what may be."""

    def cap(self) -> Callable[[Any], Any] | None:
        """Return what gives the pairs' predictor as it is now, if that must stay below 0."""


class Fitted(Protocol):
    """Fitted probabilities, to draw new data from."""

    @property
    def conditioned(self) -> bool:
        """Whether a draw must be connected; then `draw` takes all the pairs at once."""

    @property
    def is_curve(self) -> bool:
        """Whether they are a smooth function of distance alone."""

    @property
    def ceiling(self) -> tuple[np.ndarray, np.ndarray]:
        """The upper ends of ranges of distance, and the highest probability in each or beyond."""

    def probability(self, block: Block) -> np.ndarray:
        """Return the probability of each of the fit's own pairs in `block`."""

    def curve(self, distance: np.ndarray) -> np.ndarray:
        """Return the probability at each distance, which is 0 outside the window."""

    def draw(self, block: Block, rng: np.random.Generator, linked: bool = False) -> Block:
        """Return some of the fit's own pairs with new responses; all may be `linked`."""


class Observed(ABC):
    """What a fit is made from: pairs, or only the lengths of the links."""

    meta: Metadata
    formula: Formula

    @property
    @abstractmethod
    def design(self) -> Design:
        """The formula, with what it has learned from these data."""

    @property
    @abstractmethod
    def pairs(self) -> "ObservedPairs":
        """The pairs, if they are known."""

    @property
    @abstractmethod
    def n_links(self) -> float:
        """The number of links in the window."""

    @property
    @abstractmethod
    def span(self) -> tuple[float, float]:
        """The least and the greatest distance in the window."""

    @property
    def knows_q(self) -> bool:
        """Whether the intercept has a meaning; from lengths with no node count it has none."""
        return True

    @property
    def scored(self) -> "Observed":
        """The data whose likelihood a fit reports: all the pairs, wherever those are known."""
        return self

    @property
    def held(self) -> "Observed":
        """The same data as rows, if they are held so anyway, which are quickest to draw from."""
        return self

    @property
    def jumps(self) -> list[float]:
        """The distances at which a curve of the formula may jump."""
        ends = self.design.tangent.ends if self.design.tangent else []
        return [*self.span, *self.meta.window.cuts, *self.formula.steps, *ends]

    @property
    def plain(self) -> Self:
        """The same data with no decay curve."""
        return vars(self).get("_plain", self)

    def bent(self, tangent: Tangent | None) -> Self:
        """Return the same data, whose `design` has a decay curve in place of distance, or none."""
        if tangent is None:
            return self.plain
        other = copy.copy(self.plain)
        for name in ("link_chunk", "_bent_network"):
            vars(other).pop(name, None)
        design = BentDesign(self.plain.design, self.meta.distance, tangent)
        vars(other).update(_plain=self.plain, design=design)
        return other

    @abstractmethod
    def routes(self, progress: Progress) -> Iterator[Route]:
        """Yield ever better routes; the caller fits each before it asks for the next."""

    @abstractmethod
    def nobs(self, route: Route) -> int:
        """Return the number of observations on a route."""

    @abstractmethod
    def truncated(self, route: Route) -> tuple[str, ...]:
        """Say what the window leaves out, if anything."""

    @abstractmethod
    def lengths(self) -> np.ndarray:
        """Return the distances of the linked pairs in the window."""

    @abstractmethod
    def diameter(self) -> float:
        """Return the largest distance, inside the window or not."""

    @abstractmethod
    def simulate(self, fitted: Fitted, rng: np.random.Generator) -> Any:
        """Draw new data, as users hold them."""

    @abstractmethod
    def resample(self, fitted: Fitted, rng: np.random.Generator) -> "Observed":
        """Draw new data of this kind, ready to be fitted."""

    def link_sampler(self, fitted: Fitted) -> Callable[[np.random.Generator], Block]:
        """Return what draws just the linked rows."""

        def draw(rng: np.random.Generator) -> Block:
            block = self.simulate(fitted, rng).located(quiet=True).pairs.listed_block()
            return block[block.linked]

        return draw


class ObservedPairs(Observed):
    """The pairs inside a window, with the variables that `formula` reads."""

    @property
    def pairs(self) -> "ObservedPairs":  # noqa: D102
        return self

    @property
    def network(self) -> Network:
        """The network that the pairs belong to."""
        raise UndefinedError("This needs the nodes' positions. Fit one Network that has them.")

    @property
    @abstractmethod
    def links(self) -> Block:
        """The linked rows."""

    @abstractmethod
    def table(self, block: Block) -> pd.DataFrame:
        """Return the formula's variables for some of these pairs."""

    @abstractmethod
    def listed(self) -> tuple[Block, pd.Index]:
        """Return a row for every pair, and their labels."""

    @abstractmethod
    def overview(self, by_node: bool) -> Block:
        """Return enough pairs to show how two formulas differ, if need be beside node effects."""

    @abstractmethod
    def find(self, block: Block) -> Block | None:
        """Return the rows for the nodes of each pair of `block`, if there is one for each."""

    @property
    @abstractmethod
    def unseen(self) -> np.ndarray:
        """Marks the nodes that are in no pair; if directed, as senders and then as receivers."""

    @abstractmethod
    def pair_hash(self, codes: np.ndarray, whole: bool) -> np.ndarray | None:
        """Return the sum over the pairs of the product of their nodes' `codes`, if it is known.

        With `whole`, the pairs outside the window may count too.
        """

    @abstractmethod
    def with_formula(self, formula: Formula) -> "ObservedPairs | None":
        """Return the same pairs with the variables of another formula, if they are at hand."""

    @abstractmethod
    def without(self, node: int) -> "ObservedPairs":
        """Return the pairs that `node` is not in."""

    @property
    def clusters(self) -> np.ndarray:
        """The number of the cluster of each `Block.row`; only a frame can have them."""
        raise UndefinedError("The pairs are not in clusters.")

    def unsampled(self) -> "ObservedPairs":
        """Return the same pairs, to be read without drawing a sample."""
        return self

    def predictors(self, block: Block) -> Predictors:
        """Return the predictors of some of these pairs."""
        return self.design.predictors(self.table(block))

    def chunk(self, block: Block) -> Chunk:
        """Return some of these pairs with their predictors."""
        return self.design.bend(Chunk(block, self.plain.predictors(block), self.meta.n_nodes or 0))

    @cached_property
    def link_chunk(self) -> Chunk:
        """The `links` with their predictors."""
        if self.plain is not self:
            return self.design.bend(self.plain.link_chunk)
        links, nodes, size = len(self.links), self.meta.n_nodes or 0, len(self.design.names)
        dense = size - int(self.design.is_coded.sum())
        if max(links * dense, nodes * size) > MAX_ENTRIES:
            raise DataError(
                f"{self.formula.text!r} has {size:,} coefficients, which for {nodes:,} nodes and "
                f"{links:,} links would not fit in memory: the limit is {MAX_ENTRIES:,} numbers. "
                "Group the levels of its terms, or drop some."
            )
        return self.checked(self.chunk(self.links))

    @property
    def n_links(self) -> float:  # noqa: D102
        return len(self.links)

    def nobs(self, route: Route) -> int:  # noqa: D102
        return route.n_pairs

    def truncated(self, route: Route) -> tuple[str, ...]:  # noqa: D102
        meta, amount = self.meta, "" if route.is_exact else "about "
        if route.n_pairs == meta.n_pairs:
            return ()
        pairs, links = meta.n_pairs - route.n_pairs, meta.n_links - len(self.links)
        return (
            f"{amount}{pairs:,} of {meta.n_pairs:,} pairs by truncation ({links:,} of them linked)",
        )

    def lengths(self) -> np.ndarray:  # noqa: D102
        return self.links.distance

    def checked(self, chunk: Chunk) -> Chunk:
        """Return `chunk`, if its predictors are finite."""
        if (fault := self.design.first_not_finite(chunk.predictors)) is None:
            return chunk
        (name, bad), block = fault, chunk.block
        row, amount = int(np.argmax(bad)), "" if len(block) == self.meta.n_pairs else "at least "
        remedy = "Change the term so that it is finite for every pair."
        if block.distance[row] == 0:
            remedy = (
                "Nodes at the same place are at zero distance, which only says that they are "
                "closer than their positions can tell. Leave out the pairs below that resolution "
                "r, with truncate=(r, None), and check that the fit holds for a larger r. Adding a "
                "constant to the distance instead gives a fit that depends on the constant."
            )
        raise DataError(
            f"{name} is infinite or undefined for {amount}{plural(int(bad.sum()), 'pair')} "
            f"(first: {self.instance(block[row : row + 1])}). {remedy}"
        )

    def instance(self, pair: Block) -> str:
        """Describe a block of one row for an error message."""
        facts = [f"{name} = {quote(values.iloc[0])}" for name, values in self.table(pair).items()]
        if self.meta.ids is not None:
            source, target = (quote(self.meta.ids[end[0]]) for end in pair.ends)
            facts.insert(0, f"nodes {source} and {target}")
        return ", ".join(facts)

    def _learn(self, block: Block, mirror: pd.DataFrame | None) -> Design:
        """Learn from `block`, whose predictors must be the same in its `mirror`, if any."""
        table, links = self.table(block), self.links[:: len(self.links) // 1000 + 1]
        spread = self.links.response.std() if self.meta.response.kind == "gaussian" else 1.0
        design = Design(self.formula, table, self.table(links), float(spread) or 1.0)
        if not design.row_by_row:
            self.formula.refuse_whole_node_columns()
        if mirror is not None and (found := design.first_difference(table, mirror)):
            instance = self.instance(block[found[1] :][:1])
            raise no_order(
                f"{found[0]} changes when the two nodes of a pair swap places (first: {instance})"
            )
        return design


def no_order(fault: str) -> DataError:
    """Return the error for a term that depends on which of two undirected nodes comes first."""
    return DataError(
        f"{fault}, and an undirected network gives them no order. Treat both ends alike with "
        "same(a), absdiff(a) or total(a), which read a_source and a_target, or build the network "
        "with directed=True. If the ends of a frame do have roles, name its columns after those."
    )
