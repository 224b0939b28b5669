"""Sums over pairs: the interface that all fitting is written against.

An *integrand* is a function that takes some `Pairs`, works out values from their fields as if
those were arrays, and returns a tuple, perhaps nested, of sums of them. `PairSums.total` adds up
its results over all the pairs. `Rows` calls it on real arrays. `Tiles` calls it once, on
expressions, and runs the record through a compiled loop.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from waxglm.pairs.columns import Columns
from waxglm.pairs.expressions import Expression, Values, is_node_value, look_up
from waxglm.parallel import added

# A thinned set of pairs has this many parts, each drawn in two independent halves. Pairs that
# are not thinned have the replicate `WHOLE`.
REPLICATES = 32
WHOLE = 2 * REPLICATES


class Groups:
    """`size` groups, with each pair in one for each of the `codes`.

    A code is the pairs' own array, or an `Expression` that gives it for any pairs. The nodes are
    groups with two codes, one for each end of a pair.
    """

    def __init__(self, size: int, *codes: Values) -> None:
        self.size, self.codes = size, codes

    def __add__(self, other: "Groups") -> "Groups":
        """Return the groups of both, with those of `other`, which belong to nodes, after these."""
        later = (Expression(end, self.size + table) for end, table in other.tables)
        return Groups(self.size + other.size, *self.codes, *later)

    @property
    def tables(self) -> list[tuple[str, np.ndarray]]:
        """For the codes that belong to a pair's node, its end and the code of every node."""
        return [(str(code.function), code.args[0]) for code in self.codes if is_node_value(code)]


class Pairs(ABC):
    """Some pairs, as an integrand sees them. Each sum allows for how many a pair stands for.

    Attributes
    ----------
    x, offset, classes, trials
        See `Covariates`.
    distance
    response
        Each pair's value, or whether it is an edge; or True or False for all.
    replicate
        The half of a thinned part that each pair is in, or `WHOLE`.
    """

    x: Columns
    offset: Values
    classes: Values
    trials: Values
    distance: np.ndarray
    response: Values
    replicate: Values

    @abstractmethod
    def value(self, expression: Values) -> np.ndarray:
        """Return an expression in the nodes' values as a field of these pairs."""

    def at(self, groups: Groups, values: np.ndarray) -> np.ndarray:
        """Return the sum of the `values` of each pair's groups."""
        return reduce(np.add, (self.value(look_up(values, code)) for code in groups.codes))

    @abstractmethod
    def sum(self, values: Values, x: Columns | None = None, by: Groups | None = None) -> Any:
        """Sum `values`, or their products with each column of `x`; a row for each group `by`."""

    @abstractmethod
    def gram(self, values: Values, x: Columns) -> Any:
        """Return the sum of ``values * x x'``."""

    @abstractmethod
    def dyad_gram(self, values: Values, x: Columns) -> Any:
        """Return the sum of u u', where u adds ``values * x`` over the pairs of the same nodes."""

    @abstractmethod
    def maxima(self, values: Values, by: Groups | None = None) -> Any:
        """Return a list whose greatest entry is the greatest of `values`, or that of each group."""

    @abstractmethod
    def sample(self, probability: Values, expected: float) -> Any:
        """Keep each pair with its `probability`, and return a list of weighted blocks.

        About `expected` pairs are kept in all. A probability above 1 counts as 1.
        """


Integrand = Callable[[Pairs], tuple]


class PairSums(ABC):
    """Weighted pairs with their covariates, which together stand for a set of pairs."""

    @property
    @abstractmethod
    def cost(self) -> float:
        """How many pairs a pass visits."""

    @abstractmethod
    def total(self, integrand: Integrand) -> tuple:
        """Add up, place by place, the tuples that `integrand` makes of the pairs."""

    def add_up(self, values: Callable[[Pairs], Values], by: Groups | None = None) -> Any:
        """Return the sum of some `values` of the pairs, or that in each group."""
        return self.total(lambda pairs: (pairs.sum(values(pairs), by=by),))[0]

    def greatest(self, values: Callable[[Pairs], Values], by: Groups | None = None) -> Any:
        """Do the same for their maximum."""
        return np.max(self.total(lambda pairs: (pairs.maxima(values(pairs), by),))[0], axis=0)

    @abstractmethod
    def chunks(self) -> Iterator[Any]:
        """Yield all the pairs as `Rows`, some at a time; far slower than `total`."""

    @abstractmethod
    def with_covariates(self, covariates: Callable) -> "PairSums":
        """Return the same pairs, with the covariates that another formula gives a block."""

    def half_differences(self) -> "PairSums":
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

    def chunks(self) -> Iterator:  # noqa: D102
        return (chunk for part in self.parts for chunk in part.chunks())

    def with_covariates(self, covariates: Callable) -> "Joined":  # noqa: D102
        return Joined([part.with_covariates(covariates) for part in self.parts])

    def half_differences(self) -> "Joined":  # noqa: D102
        return Joined([part.half_differences() for part in self.parts])

    def finer(self) -> "Joined":  # noqa: D102
        return Joined([part.finer() for part in self.parts])
