"""Annealed importance sampling, forwards and in reverse."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import logsumexp, softmax

from waxglm.parallel import through_joblib
from waxglm.seeds import streams
from waxglm.selection.model import Score

MAX_NODES, MAX_LINKS = 100_000, 500_000

_CANDIDATES = 20


class Chain(ABC):
    """A hidden arrangement of the nodes, which moves towards a high energy S.

    The probability of the graph is the mean of ``exp(S + remainder)`` over all arrangements.
    """

    state: np.ndarray

    @abstractmethod
    def run(self, schedule: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Make a Metropolis sweep on ``exp(beta * S)`` for each inverse temperature beta.

        Returns S before the first sweep and after each.
        """

    @abstractmethod
    def remainder(self) -> float:
        """Return the log-probability of the graph in this arrangement, less S."""


# Makes a chain in the arrangement that a permutation stands for.
Start = Callable[[np.ndarray], Chain]
# Returns the log of an estimate of the probability that errs low, and a likely arrangement.
Run = Callable[[np.random.Generator], tuple[float, np.ndarray]]


def bracket(
    start: Start,
    size: int,
    schedule: np.ndarray,
    n_edges: int,
    rng: np.random.Generator,
    n_jobs: int | None,
    label: str,
    drawn: np.ndarray | None = None,
    shortcut: Callable[[np.ndarray, float], Run | None] | None = None,
) -> Score:
    """Estimate a log-probability from runs along `schedule`, from 0 to 1, and back.

    The arrangements are the permutations of `size` things. The reverse runs start where the best
    forward run ended, or at an arrangement that is known to be `drawn` from the posterior.

    `shortcut` is shown that best end and the runs' standard deviation, and may offer another kind
    of forward run. Both kinds err low, so the higher estimate stands.
    """
    runs = 8 if size <= 300 else 4 if size <= 4000 else 2

    def each(function: Callable, way: str) -> list:
        return list(through_joblib(function, streams(rng, runs), n_jobs, f"{label}, {way}", True))

    weights, states = zip(*each(partial(_forward, start, size, schedule), "forward"), strict=True)
    best, spread = states[np.argmax(weights)], float(np.std(weights, ddof=1))
    if shortcut is not None and (other := shortcut(best, spread)) is not None:
        others = tuple(zip(*each(other, "from its shape"), strict=True))
        weights, states = max((weights, states), others, key=lambda kind: logsumexp(kind[0]))
    origin = states[np.argmax(weights)] if drawn is None else drawn
    back = np.array(each(partial(_reverse, start, origin, drawn is None, schedule), "reverse"))
    forward, reverse = logsumexp(weights) - np.log(runs), np.log(runs) - logsumexp(-back)
    sd = np.array([weights, back]).std(axis=1, ddof=1)
    ends = np.array([forward, reverse]) + np.outer([-2, 2], sd) / np.sqrt(runs)
    low, high = float(ends.min()), min(float(ends.max()), 0.0)
    return Score(
        min(float(forward), 0.0), n_edges, low, high, float(reverse), float(sd[0]), "annealing"
    )


def _forward(
    start: Start, size: int, schedule: np.ndarray, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """Return the log of an unbiased estimate of the probability, and the last arrangement."""
    chain = start(rng.permutation(size))
    energies = chain.run(schedule[1:], rng)
    return (np.diff(schedule) * energies[:-1]).sum() + _linger(chain, len(schedule), rng)[
        0
    ], chain.state


def _reverse(
    start: Start, origin: np.ndarray, settle: bool, schedule: np.ndarray, rng: np.random.Generator
) -> float:
    """Return minus the log of an estimate of 1 / probability, unbiased for an exact `origin`."""
    chain = start(origin)
    if settle:
        chain.run(np.ones(len(schedule) // 10), rng)
        remainder, origin = _linger(chain, len(schedule), rng)
        chain = start(origin)
    else:
        remainder = chain.remainder()
    return remainder + (np.diff(schedule)[::-1] * chain.run(schedule[:0:-1], rng)[1:]).sum()


def _linger(chain: Chain, length: int, rng: np.random.Generator) -> tuple[float, np.ndarray]:
    """Stay at beta = 1 for a twentieth of a run, to allow for what S leaves out.

    Returns the log of the mean of exp(remainder), and an arrangement picked in proportion to it.
    """
    states, remainders = [], []
    for _ in range(_CANDIDATES):
        chain.run(np.ones(length // (20 * _CANDIDATES) + 1), rng)
        states.append(chain.state.copy())
        remainders.append(chain.remainder())
    picked = states[rng.choice(_CANDIDATES, p=softmax(remainders))]
    return logsumexp(remainders) - np.log(_CANDIDATES), picked
