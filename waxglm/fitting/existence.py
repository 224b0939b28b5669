"""Linear programs that say whether a finite optimum exists, and where to start looking."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy.optimize import linprog

from waxglm.errors import EstimationError, listing
from waxglm.fitting.likelihood import Likelihood
from waxglm.fitting.rows import Rows

Constraints = Callable[[Rows], np.ndarray]

_SLACK = 1e-9
_NEW_ROWS = 20


def require_optimum(likelihood: Likelihood, bounds: np.ndarray) -> None:
    """Raise if the likelihood keeps rising along some direction with ``bounds @ theta <= 0``.

    Such a direction lowers no linked pair's predictor and raises no unlinked pair's.
    Under the log link it may not raise a linked pair's either, since p <= 1.
    """
    capped = likelihood.link.capped
    if (capped and likelihood.links_span) or likelihood.guess is not None:
        return

    def constraints(rows: Rows) -> np.ndarray:
        matrix = _unit(rows.predictors.matrix)
        links = matrix[rows.block.linked]
        return np.vstack([matrix[rows.is_unlinked], -links, *[links] * capped])

    gain = -likelihood.total(lambda rows: (constraints(rows).sum(axis=0),))[0]
    direction = _best_direction(gain, likelihood, constraints, bounds)
    (lowest,) = likelihood.total(lambda rows: ([(constraints(rows) @ direction).min(initial=0)],))
    if min(lowest) > -100 * _SLACK:
        return
    effect = np.abs(likelihood.basis @ direction) / np.linalg.norm(likelihood.basis, axis=1)
    names = [n for n, size in zip(likelihood.design.names, effect, strict=True) if size > 1e-6]
    names = [name for name in names if name != "Intercept"] or names
    raise EstimationError(
        f"No finite estimate exists, because of separation: {listing(names)} can mark out pairs "
        "that are all unlinked" + ("" if capped else ", or all linked") + ", so the likelihood "
        "keeps rising as the coefficients grow. A clean distance cutoff does this, as does a "
        "group with no links. Drop or merge the term, or fit more data"
        + ("." if capped else '; link="log" copes with a cutoff.')
    )


def starting_point(likelihood: Likelihood) -> np.ndarray:
    """Return a `theta` with a finite likelihood: near the guess, or else one with no slopes."""
    if likelihood.guess is None:
        return _plain_start(likelihood)
    theta = likelihood.coordinates(likelihood.guess)
    if _is_feasible(likelihood, theta):
        return theta
    plain = _plain_start(likelihood)
    # The guess has not seen all the pairs, and gives one of the others p > 1.
    mixes = (theta + share * (plain - theta) for share in (0.02, 0.2))
    return next((mix for mix in mixes if _is_feasible(likelihood, mix)), plain)


def _is_feasible(likelihood: Likelihood, theta: np.ndarray) -> bool:
    inside = likelihood.limits(False).room(theta).min(initial=0) > -1e-12
    return inside and likelihood.evaluate(theta)[0] > -np.inf


def _plain_start(likelihood: Likelihood) -> np.ndarray:
    names, link = likelihood.design.names, likelihood.link
    if "Intercept" in names:
        return likelihood.start()
    if not link.capped:
        return np.zeros(len(names))
    offsets = bool(likelihood.design.offsets)

    # The extra unknown is the margin by which every unlinked pair stays below p = 1.
    def constraints(rows: Rows) -> np.ndarray:
        margin = rows.is_unlinked | (offsets & (rows.predictors.offset > 0))
        return np.column_stack([_unit(rows.predictors.matrix), margin])

    unknowns = np.eye(len(names) + 1)
    *found, margin = _best_direction(unknowns[-1], likelihood, constraints, unknowns[:0])
    if margin > 10 * _SLACK:
        direction, level = np.array(found), link.predictor(likelihood.n_links / likelihood.n_pairs)
        (total,) = likelihood.total(
            lambda rows: ((rows.block.weight * (rows.predictors.matrix @ direction)).sum(),)
        )
        theta = direction * level * likelihood.n_pairs / total
        # An offset may lift p above 1, and going further in the same direction lowers it.
        with suppress(StopIteration):
            return next(theta * 4**k for k in range(20) if _is_feasible(likelihood, theta * 4**k))
    raise EstimationError(
        "Without an intercept, no coefficients keep p below 1 at every unlinked pair (as "
        "when two unlinked nodes are at the same place). Keep the intercept."
    )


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
        (broken,) = likelihood.total(lambda rows, v=direction: ([_worst(constraints(rows), v)],))  # type: ignore[misc]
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
    excess = rows @ direction
    broken = np.flatnonzero(excess > _SLACK)
    if len(broken) > _NEW_ROWS:
        broken = broken[np.argpartition(excess[broken], -_NEW_ROWS)[-_NEW_ROWS:]]
    return rows[broken]
