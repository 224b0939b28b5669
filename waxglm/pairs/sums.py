"""Sums over pairs: the interface that all fitting is written against.

An *integrand* is a function that takes some `Pairs`, works out values from their fields as if
those were arrays, and returns a tuple, perhaps nested, of sums of them. `PairSums.total` adds up
its results over all the pairs. `Rows` calls it on real arrays. `Tiles` calls it once, on
expressions, and runs the record through a compiled loop.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from waxglm.pairs.blocks import Block
from waxglm.pairs.columns import Columns, Predictors
from waxglm.parallel import added

# A thinned set of pairs has this many parts, each drawn in two independent halves. Pairs that
# are not thinned have the replicate `WHOLE`.
REPLICATES = 32
WHOLE = 2 * REPLICATES

Groups = tuple[Any, int]


class Pairs(ABC):
    """Some pairs, as an integrand sees them. Each sum allows for the pairs' weights.

    Attributes
    ----------
    x, offset
        The predictors.
    distance
    response
        Each pair's value, or whether it is linked; or True or False for all.
    replicate
        The half of a thinned part that each pair is in, or `WHOLE`.
    excess
        In a random sample, each pair's weight less 1; otherwise 0.
    trials
        If the response is a share of some trials, their number; otherwise 1.
    """

    x: Columns
    offset: Any
    distance: Any
    response: Any
    replicate: Any
    excess: Any = 0.0
    trials: Any = 1.0

    @abstractmethod
    def at_ends(self, values: np.ndarray, shift: int = 0) -> Any:
        """Return ``values[source] + values[shift + target]``."""

    @abstractmethod
    def sum(self, values: Any, x: Columns | None = None, by: Groups | None = None) -> Any:
        """Sum `values`, or their products with each column of `x`.

        With `by`, a code for each pair and the number of codes, there is a row for each code.
        """

    @abstractmethod
    def node_sums(self, values: Any, x: Columns | None = None, shift: int = 0) -> Any:
        """Do as `sum`, with each pair counted in the rows ``source`` and ``shift + target``."""

    @abstractmethod
    def gram(self, values: Any, x: Columns) -> Any:
        """Return the sum of ``values * x x'``."""

    @abstractmethod
    def dyad_gram(self, values: Any, x: Columns) -> Any:
        """Return the sum of u u', where u adds ``values * x`` over the pairs of the same nodes."""

    @abstractmethod
    def maxima(self, values: Any, by: Groups | None = None) -> Any:
        """Return a list whose greatest entry is the greatest of `values`, or that of each code."""

    @abstractmethod
    def sample(self, probability: Any, expected: float, seed: int = 0) -> Any:
        """Keep each pair with its `probability`, and return a list of weighted blocks.

        About `expected` pairs are kept in all. A probability above 1 counts as 1.
        """


Integrand = Callable[[Pairs], tuple]
Evaluator = Callable[[Block], Predictors]


class PairSums(ABC):
    """Weighted pairs with their predictors, which together stand for a set of pairs."""

    @property
    @abstractmethod
    def cost(self) -> float:
        """How many pairs a pass visits."""

    @abstractmethod
    def total(self, integrand: Integrand) -> tuple:
        """Add up, place by place, the tuples that `integrand` makes of the pairs."""

    @abstractmethod
    def chunks(self) -> Iterator[Any]:
        """Yield all the pairs as arrays, a `Chunk` at a time; far slower than `total`."""

    @abstractmethod
    def with_predictors(self, predictors: Evaluator) -> "PairSums":
        """Return the same pairs, with the predictors of another formula."""

    def gaps(self) -> "PairSums":
        """Return sums whose squares estimate the variance that thinning gives these."""
        return Joined([])

    def finer(self) -> "PairSums":
        """Return the same sums with less thinning."""
        return self


@dataclass(frozen=True, eq=False)
class Joined(PairSums):
    """Several sets of pairs, no two of which hold pairs of the same two nodes."""

    parts: Sequence[PairSums]

    @property
    def cost(self) -> float:  # noqa: D102
        return sum(part.cost for part in self.parts)

    def total(self, integrand: Integrand) -> tuple:  # noqa: D102
        return added(part.total(integrand) for part in self.parts)

    def chunks(self) -> Iterator[Any]:  # noqa: D102
        return (chunk for part in self.parts for chunk in part.chunks())

    def with_predictors(self, predictors: Evaluator) -> "Joined":  # noqa: D102
        return Joined([part.with_predictors(predictors) for part in self.parts])

    def gaps(self) -> "Joined":  # noqa: D102
        return Joined([part.gaps() for part in self.parts])

    def finer(self) -> "Joined":  # noqa: D102
        return Joined([part.finer() for part in self.parts])


@dataclass(frozen=True, eq=False)
class Mapped(PairSums):
    """The pairs of `plain`, as a `change` gives them."""

    plain: PairSums
    change: Callable[[Any], Any]

    @property
    def cost(self) -> float:  # noqa: D102
        return self.plain.cost

    def total(self, integrand: Integrand) -> tuple:  # noqa: D102
        return self.plain.total(lambda pairs: integrand(self.change(pairs)))

    def chunks(self) -> Iterator[Any]:  # noqa: D102
        return map(self.change, self.plain.chunks())

    def with_predictors(self, predictors: Evaluator) -> PairSums:  # noqa: D102
        return self.plain.with_predictors(predictors)

    def gaps(self) -> "Mapped":  # noqa: D102
        return Mapped(self.plain.gaps(), self.change)

    def finer(self) -> "Mapped":  # noqa: D102
        return Mapped(self.plain.finer(), self.change)
