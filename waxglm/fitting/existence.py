"""Linear programs that say whether a finite optimum exists, and where to start looking."""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
from scipy.optimize import linprog

from waxglm.errors import EstimationError, listing
from waxglm.fitting.likelihood import Likelihood

_SLACK = 1e-9
_NEW_ROWS = 20


def require_optimum(likelihood: Likelihood, bounds: np.ndarray) -> None:
    """Raise if the likelihood keeps rising along some direction with ``bounds @ theta <= 0``.

    Such a direction lowers no linked pair's predictor and raises no unlinked pair's.
    Under the log link it may not raise a linked pair's either, since p <= 1.
    """
    capped = likelihood.link.capped
    if capped and likelihood.links_span:
        return

    def rows() -> Iterator[np.ndarray]:
        yield _unit(-likelihood.links)
        if capped:
            yield _unit(likelihood.links)
        for matrix, _ in likelihood.unlinked():
            yield _unit(matrix)

    gain = -np.sum([chunk.sum(axis=0) for chunk in rows()], axis=0)
    direction = _best_direction(gain, rows, bounds)
    if min((chunk @ direction).min() for chunk in rows()) > -100 * _SLACK:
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
    """Return a `theta` with a finite likelihood: one chance for all pairs, where possible."""
    names, link = likelihood.design.names, likelihood.link
    if "Intercept" in names:
        return likelihood.start()
    if not link.capped:
        return np.zeros(len(names))

    # The extra unknown is the margin by which every unlinked pair stays below p = 1.
    def rows() -> Iterator[np.ndarray]:
        yield np.pad(_unit(likelihood.links), [(0, 0), (0, 1)])
        for matrix, _ in likelihood.unlinked():
            yield np.pad(_unit(matrix), [(0, 0), (0, 1)], constant_values=1)

    unknowns = np.eye(len(names) + 1)
    *direction, margin = _best_direction(unknowns[-1], rows, unknowns[:0])
    if margin < 10 * _SLACK:
        raise EstimationError(
            "Without an intercept, no coefficients keep p below 1 at every unlinked pair (as "
            "when two unlinked nodes are at the same place). Keep the intercept."
        )
    level = link.predictor(likelihood.n_links / likelihood.n_pairs)
    total = sum(weight @ (matrix @ direction) for matrix, weight in likelihood.everything())
    return np.array(direction) * level * likelihood.n_pairs / total


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-300)[:, None]


def _best_direction(
    gain: np.ndarray, rows: Callable[[], Iterator[np.ndarray]], active: np.ndarray
) -> np.ndarray:
    """Maximise ``gain @ v`` in the unit box, subject to ``row @ v <= 0`` for all rows.

    There may be too many rows to hold, so only those that a trial solution breaks worst
    are added to the `active` ones.
    """
    direction = np.sign(gain)
    while True:
        broken = [_worst(chunk, direction) for chunk in chain([active], rows())]
        new = _worst(np.concatenate(broken), direction)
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
