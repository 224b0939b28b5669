"""Finding the maximum, or showing by a linear program that none is finite."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
from scipy.optimize import linprog

from waxglm.errors import EstimationError, listing
from waxglm.model.likelihood import Likelihood
from waxglm.model.solver import Point
from waxglm.pairs.rows import Chunk

Constraints = Callable[[Chunk], np.ndarray]

_SLACK = 1e-9
_NEW_ROWS = 20
# Separation leaves a direction with far less curvature than this, where a link has about 1.
_FIRM = 1e-2


def maximum(likelihood: Likelihood, guess: np.ndarray | None) -> Point:
    """Return the likelihood's maximum, starting near a `guess`; raise unless it is single."""
    predictor = likelihood.predictor
    if not predictor.links_span:
        require_optimum(likelihood)
    try:
        best = likelihood.maximize(starting_point(likelihood, guess))
    except EstimationError:
        if not predictor.by_node:
            require_optimum(likelihood)
        raise
    if (
        not predictor.by_node
        and np.linalg.eigvalsh(best.curvature)[0] < _FIRM + 30 * likelihood.route.accuracy
    ):
        require_optimum(likelihood)
        binding = likelihood.limits.binding(best.vector)
        firmness = np.linalg.eigvalsh(best.curvature + predictor.n_links * binding.T @ binding)
        if likelihood.family.capped and firmness[0] < 1e-13 * firmness[-1]:
            raise EstimationError(
                "Many estimates fit equally well, because there are too few distinct unlinked "
                "pairs to pin down the terms. Use fewer terms, or more data."
            )
    return best


def require_optimum(likelihood: Likelihood) -> None:
    """Raise if the likelihood keeps rising along some direction within the bounds.

    Such a direction lowers no linked pair's predictor and raises no unlinked pair's. Unless the
    family saturates, it may not raise a linked pair's either.
    """
    predictor, saturates = likelihood.predictor, likelihood.family.saturates
    if predictor.links_span and not saturates:
        return

    def constraints(chunk: Chunk) -> np.ndarray:
        matrix, linked = _unit(chunk.x.times(predictor.coding)), chunk.block.linked
        may_rise = linked & (chunk.block.response == 1) & saturates
        return np.vstack([matrix[~may_rise], -matrix[linked]])

    gain = -np.sum([rows.sum(axis=0) for rows in _all_rows(likelihood, constraints)], axis=0)
    direction = _best_direction(gain, likelihood, constraints, likelihood.limits.unit_bounds)
    if (
        min((rows @ direction).min(initial=0) for rows in _all_rows(likelihood, constraints))
        > -100 * _SLACK
    ):
        return
    names = listing(predictor.terms_along(direction, 1e-6))
    raise EstimationError(
        f"No finite estimate exists, because of separation: {names} can mark out pairs "
        f"that are all unlinked{', or all linked' if saturates else ''}, so the likelihood "
        "keeps rising as the coefficients grow. A clean distance cutoff does this, as does a "
        "group with no links. Drop or merge the term, or fit more data"
        + ('; link="log" copes with a cutoff.' if saturates else ".")
    )


def starting_point(likelihood: Likelihood, guess: np.ndarray | None) -> np.ndarray:
    """Return parameters with a finite likelihood: near the `guess`, or else with no slopes."""
    if guess is not None and likelihood.is_feasible(
        guess := likelihood.predictor.tamed(guess, likelihood)
    ):
        return guess
    flat = _flat_start(likelihood)
    # A guess from other pairs may give one of these p > 1.
    mixes = (
        () if guess is None else (guess + share * (flat - guess) for share in (0.003, 0.03, 0.3))
    )
    start = next(filter(likelihood.is_feasible, mixes), flat)
    if likelihood.evaluate(start).value == -np.inf:
        likelihood.route.check()
    return start


def _flat_start(likelihood: Likelihood) -> np.ndarray:
    predictor = likelihood.predictor
    if predictor.design.has_intercept:
        return likelihood.flat()
    size = len(predictor.basis)
    if not likelihood.family.capped:
        return np.zeros(size)

    # The extra unknown is the margin by which every unlinked pair stays below p = 1.
    def constraints(chunk: Chunk) -> np.ndarray:
        margin = (chunk.block.response < 1) | (chunk.offset > 0)
        return np.column_stack([_unit(chunk.x.times(predictor.coding)), margin])

    unknowns = np.eye(size + 1)
    *found, margin = _best_direction(unknowns[-1], likelihood, constraints, unknowns[:0])
    if margin > 10 * _SLACK:
        direction = np.array(found)
        total, count = likelihood.route.sums.total(
            lambda pairs: (pairs.sum(predictor.change(pairs, direction)), pairs.sum(1.0))
        )
        theta = direction * np.log(min(predictor.n_links / count, 0.9)) * count / total
        # An offset may lift p above 1, and going further in the same direction lowers it.
        with suppress(StopIteration):
            return next(filter(likelihood.is_feasible, (theta * 4**k for k in range(20))))
    raise EstimationError(
        "Without an intercept, no coefficients keep p below 1 at every unlinked pair (as "
        "when two unlinked nodes are at the same place). Keep the intercept."
    )


def _all_rows(likelihood: Likelihood, constraints: Constraints) -> Iterator[np.ndarray]:
    return map(constraints, likelihood.route.sums.chunks())


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-300)[:, None]


def _best_direction(
    gain: np.ndarray, likelihood: Likelihood, constraints: Constraints, active: np.ndarray
) -> np.ndarray:
    """Maximise ``gain @ v`` in the unit box, subject to ``row @ v <= 0`` for all rows.

    There may be too many rows to hold, so only those that a trial solution breaks worst
    are added to the `active` ones.
    """
    direction = np.sign(gain)
    while True:
        broken = [_worst(rows, direction) for rows in _all_rows(likelihood, constraints)]
        new = _worst(np.concatenate([active, *broken]), direction)
        if not len(new):
            return direction
        active = np.concatenate([active, new])
        result = linprog(
            -gain,
            A_ub=active,
            b_ub=np.zeros(len(active)),
            bounds=(-1, 1),
            options={"primal_feasibility_tolerance": _SLACK / 10},
        )
        if not result.success or (active @ result.x).max() > _SLACK:
            raise EstimationError(
                f"Could not tell whether a finite estimate exists ({result.message}). "
                "The terms are close to collinear or to separating the links; use fewer."
            )
        direction = result.x


def _worst(rows: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Return the few rows that `direction` breaks most."""
    excess, count = rows @ direction, _NEW_ROWS + 4 * len(direction)
    broken = np.flatnonzero(excess > _SLACK)
    if len(broken) > count:
        broken = broken[np.argpartition(excess[broken], -count)[-count:]]
    return rows[broken]
