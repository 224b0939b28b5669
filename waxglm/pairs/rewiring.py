"""Moving a graph's edges among candidate pairs, while every node keeps its degree.

Swapping the ends of two random edges hardly ever succeeds when decay is steep. So an edge is cut,
and one loose end wanders: it takes over another edge's end and sets that edge's far end loose,
until it meets the first. This is the worm algorithm, whose steps are local and mostly succeed.

Importing this module imports numba.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from waxglm.compiled import jit
from waxglm.pairs.blocks import incidence

_STEPS_PER_LINK, _PILOTS, _PATIENCE = 10, 5, 3_000


class Candidates(NamedTuple):
    """Pairs that may be linked; a graph's probability goes as the product of its edges' `weight`.

    Pair k has the ends 2k and 2k + 1, at the nodes `node`. `ends` lists those node by node, from
    `starts`.
    """

    weight: np.ndarray
    node: np.ndarray
    ends: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, source: np.ndarray, target: np.ndarray, weight: np.ndarray) -> "Candidates":
        """Index the pairs by node."""
        node = np.column_stack([source, target]).ravel()
        return cls(weight / np.median(weight), node, *incidence(node))

    def chain(self, linked: np.ndarray, rng: np.random.Generator) -> Callable:
        """Return a reversible move from one graph to another, long enough for those like `linked`.

        It makes a fixed number of cuts, since stopping by the clock would favour some graphs.
        """
        cuts = self._run(linked.copy(), _PILOTS * _STEPS_PER_LINK, 0, rng) // _PILOTS + _PILOTS

        def move(linked: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            return moved if self._run(moved := linked.copy(), 0, cuts, rng) else linked

        return move

    def _run(self, linked: np.ndarray, steps: int, cuts: int, rng: np.random.Generator) -> int:
        held = self.ends[linked[self.ends // 2]]
        degree = np.bincount(self.node[held], minlength=len(self.starts) - 1)
        slots = np.append(0, np.cumsum(degree))
        return _wander(*self, slots, held, linked, steps * len(held) // 2, cuts, rng)


@jit()
def _wander(
    weight: np.ndarray,
    node: np.ndarray,
    ends: np.ndarray,
    starts: np.ndarray,
    first_slot: np.ndarray,
    held: np.ndarray,
    linked: np.ndarray,
    steps: int,
    cuts: int,
    rng: np.random.Generator,
) -> int:
    """Change `linked` by at least so many `steps` and `cuts`; return the cuts, or 0 if it stalls.

    A node has a slot for each of its edges, and `held` is the end in each slot.
    """
    slot = np.empty(len(node), np.int64)
    slot[held] = np.arange(len(held))
    made, waiting, loose, here = 0, -1, 0, 0
    for step in range(_PATIENCE * len(held)):
        if waiting < 0:
            if step >= steps and made >= cuts:
                return made
            made += 1
            cut = held[int(rng.random() * len(held))]
            if rng.random() * weight[cut // 2] < 1:
                linked[cut // 2] = False
                waiting, loose, here = slot[cut], slot[cut ^ 1], node[cut ^ 1]
            continue
        end = ends[starts[here] + int(rng.random() * (starts[here + 1] - starts[here]))]
        low, high = first_slot[node[end ^ 1]], first_slot[node[end ^ 1] + 1]
        if linked[end // 2] or low == high:
            continue
        taken = low + int(rng.random() * (high - low))
        old = held[taken]
        if rng.random() * (1.0 if taken == waiting else weight[old // 2]) >= weight[end // 2]:
            continue
        linked[end // 2] = True
        held[loose], held[taken], slot[end], slot[end ^ 1] = end, end ^ 1, loose, taken
        if taken == waiting:
            waiting = -1
        else:
            linked[old // 2] = False
            loose, here = slot[old ^ 1], node[old ^ 1]
    return 0
