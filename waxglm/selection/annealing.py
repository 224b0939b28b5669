"""Annealed importance sampling, forwards and in reverse."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import logsumexp

from waxglm.parallel import through_joblib
from waxglm.seeds import streams
from waxglm.selection.model import Score

MAX_NODES, MAX_EDGES = 100_000, 500_000
LANES = 16

_CANDIDATES = 10


class Chain(ABC):
    """A hidden arrangement of the nodes, which moves towards a high energy S.

    The probability of the graph is the mean of ``exp(S + remainder)`` over all arrangements.
    A chain is one run, or `LANES` runs side by side. Then its state has a row for each, and its
    energies and remainders a last axis.
    """

    _energy: np.ndarray

    @property
    @abstractmethod
    def state(self) -> np.ndarray:
        """A copy of the arrangement, as a permutation."""

    def run(self, schedule: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Make a Metropolis sweep on ``exp(beta * S)`` for each inverse temperature beta.

        Returns S before the first sweep and after each.
        """
        gains = self._sweeps(np.ascontiguousarray(schedule), rng)
        energies = np.cumsum(np.concatenate([[self._energy], gains]), axis=0)
        self._energy = energies[-1]
        return energies

    @abstractmethod
    def remainder(self) -> np.ndarray | float:
        """Return the log-probability of the graph in this arrangement, less S."""

    @abstractmethod
    def _sweeps(self, schedule: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Make the sweeps, and return the energy that each gained."""


# Makes a chain in the arrangement that a permutation stands for.
Start = Callable[[np.ndarray], Chain]
# Returns the log of an estimate of the probability that errs low, and a likely arrangement.
Run = Callable[[np.random.Generator], tuple[np.ndarray | float, np.ndarray]]


def bracket(
    start: Start,
    shape: tuple[int, ...],
    schedule: np.ndarray,
    n_edges: int,
    rng: np.random.Generator,
    n_jobs: int | None,
    label: str,
    drawn: np.ndarray | None = None,
    shortcut: Callable[[np.ndarray, float], Run | None] | None = None,
) -> Score:
    """Estimate a log-probability from runs along `schedule`, from 0 to 1, and back.

    A chain's state has this `shape`. The reverse runs start where the best forward run ended, or at
    an arrangement that is known to be `drawn` from the posterior.

    `shortcut` is shown that best end and the runs' standard deviation, and may offer another kind
    of forward run. Both kinds err low, so the higher estimate stands.
    """
    chains = 1 if len(shape) > 1 else 4 if shape[0] <= 4000 else 2

    def each(run: Run, way: str) -> tuple[np.ndarray, np.ndarray]:
        ends = through_joblib(run, streams(rng, chains), n_jobs, f"{label}, {way}", True)
        weights, states = zip(*ends, strict=True)
        return np.hstack(weights), np.vstack(states)

    weights, states = each(partial(_forward, start, shape, schedule), "forward")
    best, spread = states[np.argmax(weights)], float(np.std(weights, ddof=1))
    if shortcut is not None and (other := shortcut(best, spread)) is not None:
        others = each(other, "from its shape")
        weights, states = max((weights, states), others, key=lambda kind: _log_mean(kind[0]))
    origin = np.broadcast_to(states[np.argmax(weights)] if drawn is None else drawn, shape)
    back = each(partial(_reverse, start, origin, drawn is None, schedule), "reverse")[0]
    forward, reverse = _log_mean(weights), -_log_mean(-back)
    errors = [np.std(runs, ddof=1) / np.sqrt(len(runs)) for runs in (weights, back)]
    ends = np.array([forward, reverse]) + np.outer([-2, 2], errors)
    low, high, sd = float(ends.min()), min(float(ends.max()), 0.0), float(np.std(weights, ddof=1))
    return Score(min(float(forward), 0.0), n_edges, low, high, float(reverse), sd, "annealing")


def _log_mean(logs: np.ndarray) -> np.ndarray:
    return logsumexp(logs, axis=0) - np.log(len(logs))


def _forward(
    start: Start, shape: tuple[int, ...], schedule: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the log of an unbiased estimate of the probability, and the last arrangement."""
    chain = start(rng.permuted(np.broadcast_to(np.arange(shape[-1]), shape), axis=-1))
    work = (np.diff(schedule) * chain.run(schedule[1:], rng)[:-1].T).sum(axis=-1)
    return work + _linger(chain, len(schedule), rng)[0], chain.state


def _reverse(
    start: Start, origin: np.ndarray, settle: bool, schedule: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return minus the log of an estimate of 1 / probability, unbiased for an exact `origin`."""
    chain = start(origin)
    if settle:
        chain.run(np.ones(len(schedule) // 10), rng)
        remainder, origin = _linger(chain, len(schedule), rng)
        chain = start(origin)
    else:
        remainder = np.asarray(chain.remainder())
    work = (np.diff(schedule)[::-1] * chain.run(schedule[:0:-1], rng)[1:].T).sum(axis=-1)
    return remainder + work, chain.state


def _linger(chain: Chain, length: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Stay at beta = 1 for a twentieth of a run, to allow for what S leaves out.

    Returns the log of the mean of exp(remainder), and an arrangement picked in proportion to it.
    """
    states, found = [], []
    for _ in range(_CANDIDATES):
        chain.run(np.ones(length // (20 * _CANDIDATES) + 1), rng)
        states.append(chain.state)
        found.append(chain.remainder())
    remainders = np.array(found)
    picked = np.argmax(remainders + rng.gumbel(size=remainders.shape), axis=0, keepdims=True)
    return _log_mean(remainders), np.take_along_axis(np.array(states), picked[..., None], 0)[0]
