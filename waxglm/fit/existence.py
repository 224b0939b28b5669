"""Linear programs that show whether a likelihood has a finite maximum, and a finite start."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linprog

from waxglm.errors import EstimationError, listing
from waxglm.families.family import Family
from waxglm.observed.data import Route
from waxglm.pairs import Rows
from waxglm.predictor.term import Linear

Constraints = Callable[[Rows], np.ndarray]

_SLACK = 1e-9
_NEW_ROWS = 20


def require_optimum(route: Route, linear: Linear, family: Family, is_bounded: bool) -> None:
    """Raise if the likelihood keeps rising along some direction within the bounds.

    Such a direction lowers no linked pair's predictor and raises no unlinked pair's. Unless the
    family saturates, it may not raise a linked pair's either.
    """
    if linear.from_edges and not family.saturates:
        return

    def constraints(chunk: Rows) -> np.ndarray:
        matrix, linked = _unit(chunk.x.times(linear.coding)), chunk.block.linked
        may_rise = linked & (chunk.block.response == 1) & family.saturates
        return np.vstack([matrix[~may_rise], -matrix[linked]])

    gain = -np.sum([rows.sum(axis=0) for rows in map(constraints, route.sums.chunks())], axis=0)
    bounds = _unit(linear.basis if is_bounded else linear.basis[:0])
    direction = _best_direction(gain, route, constraints, bounds)
    if all(
        (rows @ direction > -100 * _SLACK).all() for rows in map(constraints, route.sums.chunks())
    ):
        return
    names = listing(linear.along(direction, 1e-6))
    raise EstimationError(
        f"No finite estimate exists, because of separation: {names} can mark out pairs "
        f"that are all unlinked{', or all linked' if family.saturates else ''}, so the likelihood "
        "keeps rising as the coefficients grow. A clean distance cutoff does this, as does a "
        "group with no links. Drop or merge the term, or fit more data"
        + ('; link="log" copes with a cutoff.' if family.saturates else ".")
    )


def inner_point(route: Route, linear: Linear, is_feasible: Callable) -> np.ndarray:
    """Return a vector that keeps p below 1 under the log link, when there is no intercept."""

    # The extra unknown is the margin by which every unlinked pair stays below p = 1.
    def constraints(chunk: Rows) -> np.ndarray:
        margin = (chunk.block.response < 1) | (chunk.offset > 0)
        return np.column_stack([_unit(chunk.x.times(linear.coding)), margin])

    unknowns = np.eye(linear.size + 1)
    *found, margin = _best_direction(unknowns[-1], route, constraints, unknowns[:0])
    if margin > 10 * _SLACK:
        direction = np.array(found)
        total = route.sums.add_up(lambda pairs: pairs.x @ (linear.coding @ direction))
        mean = total / route.n_pairs
        vector = direction * np.log(min(route.edges.cost / route.n_pairs, 0.9)) / mean
        # An offset may lift p above 1, and going further in the same direction lowers it.
        for start in filter(is_feasible, (vector * 4**k for k in range(20))):
            return start
    raise EstimationError(
        "Without an intercept, no coefficients keep p below 1 at every unlinked pair (as "
        "when two unlinked nodes are at the same place). Keep the intercept."
    )


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-300)[:, None]


def _best_direction(
    gain: np.ndarray, route: Route, constraints: Constraints, active: np.ndarray
) -> np.ndarray:
    """Maximise ``gain @ v`` in the unit box, subject to ``row @ v <= 0`` for all rows.

    There may be too many rows to hold, so only those that a trial solution breaks worst
    are added to the `active` ones.
    """
    direction = np.sign(gain)
    while True:
        broken = [_worst(rows, direction) for rows in map(constraints, route.sums.chunks())]
        new = _worst(np.concatenate([active, *broken]), direction)
        if not len(new):
            return direction
        active = np.concatenate([active, new])
        options = {"primal_feasibility_tolerance": _SLACK / 10}
        result = linprog(-gain, active, np.zeros(len(active)), bounds=(-1, 1), options=options)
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
