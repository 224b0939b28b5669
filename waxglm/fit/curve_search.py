"""The global maximum of a likelihood that has a decay curve.

The likelihood of a curve can have several peaks. Those of each class are looked for on a grid, with
the other terms held as an offset. Pairs that are alike in that and in distance are merged, so the
search costs the same for any network. Newton's method then moves all the terms together.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.ndimage import maximum_filter
from scipy.special import logsumexp

from waxglm.errors import EstimationError
from waxglm.families.family import Family
from waxglm.fit.lengths import LengthLikelihood
from waxglm.fit.likelihood import Likelihood
from waxglm.fit.solver import Point
from waxglm.observed.data import Route
from waxglm.pairs import Block, Columns, Covariates, Groups, Pairs, PairSums, Rows
from waxglm.predictor.curve import CurveTerm
from waxglm.predictor.effects import is_finite
from waxglm.predictor.predictor import Predictor
from waxglm.predictor.term import Linear

# Up to so many rows are kept as they are, and beyond there are so many cells to each doubling of
# distance: for Newton's method, and for the grid.
_FINE, _COARSE = (2_500, 48), (400, 12)
_OCTAVES, _DEPTH, _MOST_ROUNDS = 20, 24, 8
# The data do not bound a parameter whose coordinate has a standard error above this.
_UNBOUNDED = 20.0


def curve_maximum(
    likelihood: Likelihood, guess: np.ndarray, is_near: bool
) -> tuple[Likelihood, Point]:
    """Return the maximum, and the likelihood that holds the parameters the data leave open."""
    curve = _curve(likelihood)
    # With so many pairs, a curve stays where a smaller route left it.
    if is_near and likelihood.route.is_long and curve.free.all():
        return _held(likelihood, likelihood.maximum(guess))
    likelihood, vector = _with_free(likelihood, guess, np.isfinite(curve.held))
    best, is_alone = None, len(vector) == 1 + curve.free.size
    for _ in range(1 if is_alone or likelihood.is_start else _MOST_ROUNDS):
        if (start := _searched(likelihood, vector, is_near, best is not None)) is None:
            break
        found = likelihood.maximum(start)
        if best is not None and found.value < best.value + 1e-6:
            break
        best, vector, is_near = found, found.vector, True
    assert best is not None
    return _held(likelihood, best)


def binned(
    likelihood: Likelihood, vector: np.ndarray, classes: slice
) -> tuple[Likelihood, np.ndarray]:
    """Return the likelihood of an intercept and one curve for some `classes`, and their vector.

    The rest of the predictor is held as it is at `vector`.
    """
    predictor, route, curve = likelihood.predictor, likelihood.route, _curve(likelihood)
    others, part, stretch = predictor.replaced(curve, None), predictor.part(curve), curve.stretch
    level = _intercepts(likelihood)[classes.start] @ vector[: predictor.linear.size] / stretch
    rest = others.raised(np.delete(vector, part), -level)

    def offset(pairs: Pairs) -> tuple:
        eta = others.eta(pairs, rest)
        own = (pairs.classes >= classes.start) * (pairs.classes < classes.stop)
        return eta, pairs.trials * own * is_finite(eta)

    intercept = Linear(["Intercept"], np.array([[stretch]]), np.eye(2, 1))
    own = Predictor(intercept, (curve.of_class(classes),), 1)
    if isinstance(likelihood, LengthLikelihood):
        route = replace(route, edges=_merged(route.edges, offset, route.edges, *_FINE))
        few: Likelihood = replace(likelihood, route=route, predictor=own)
    else:
        route = Route.of_rows("exact", route.data, _merged(route.sums, offset, route.edges, *_FINE))
        few = Likelihood(route, own, likelihood.family, likelihood.is_bounded)
    few.accuracy = 3e-3
    start = np.append(level, curve.place(vector[part])[:, classes.start])
    shift = _curve(few).at(start[1:])[2][0, 0] - curve.at(vector[part])[2][0, classes.start]
    return few, own.raised(start, shift / stretch)


def _searched(
    likelihood: Likelihood, vector: np.ndarray, is_near: bool, only_better: bool
) -> np.ndarray | None:
    """Return `vector` with the best curve of each class; with `only_better`, None if no gain."""
    predictor, curve, vector = likelihood.predictor, _curve(likelihood), vector.copy()
    count, part, improved = len(curve.classes), predictor.part(curve), False
    linear, rows = slice(predictor.linear.size), _intercepts(likelihood)
    # Classes that share their intercept start from one curve.
    each = 1 if curve.intercepts.any() else count
    for classes in (slice(k, k + each) for k in range(0, count, each)):
        few, own = binned(likelihood, vector, classes)
        known, maxima = _maxima(few, [own] if is_near else []), _maxima(few, _peaks(few))
        if (best := max([*known, *maxima], key=lambda point: point.value, default=None)) is None:
            raise EstimationError(
                f"No scale or shape lets the {curve.curve.name} curve give each link a chance "
                "above 0. Check the function."
            )
        if only_better and (not known or best.value < known[0].value + 1e-3):
            continue
        place, logs = curve.place(vector[part]), _curve(few).at(best.vector[1:])[0]
        place[:, classes] = (
            curve.place_of(logs + np.zeros(count)) if each > 1 else best.vector[1:, None]
        )
        vector[part], improved = curve.coordinates(place), True
        levels = few.predictor.report(best.vector)[0][0] + curve.at(vector[part])[2][0] - 1e-11
        gaps = np.zeros(count)
        gaps[classes] = (levels - rows @ vector[linear])[classes]
        vector[linear] += np.linalg.lstsq(rows, gaps, rcond=None)[0]
    return vector if improved else None


def _maxima(few: Likelihood, starts: list[np.ndarray]) -> list[Point]:
    maxima = []
    for start in starts:
        with suppress(EstimationError):
            maxima.append(few.maximize(few.start(start)))
    return maxima


def _peaks(few: Likelihood) -> list[np.ndarray]:
    """Return the vectors at the highest peaks of a grid of places."""
    curve, route = _curve(few), few.route
    lengths, longest = route.edges.distance, curve.longest[0]
    grid = curve.grid(max(lengths[lengths > 0].min(), longest * 1e-6))
    places = grid.reshape(grid[..., :1].size or 1, -1)
    logs = curve.logs(places.T)[0].T

    def heights(distance: np.ndarray) -> np.ndarray:
        values = [curve.curve(distance, each)[0] for each in logs]
        return np.maximum(values, -1e50) / curve.stretch

    sums = route.edges if isinstance(few, LengthLikelihood) else route.sums
    rows = _merged(sums, lambda pairs: (pairs.offset, 1.0), route.edges, *_COARSE)
    centres = heights(curve.lengths.ravel()).mean(axis=1, keepdims=True)
    eta = heights(rows.distance) - centres + rows.offset
    if isinstance(few, LengthLikelihood):  # Given their number, the lengths have a density.
        masses = logsumexp(heights(few.data.rule.t) - centres + few.data.rule.log_weight, axis=1)
        levels = np.log(few.data.n_edges / few.data.n_candidates) - masses
        values = (eta + levels[:, None]) @ rows.block.weight
    else:
        most = (centres - heights(np.zeros(1)))[:, 0] if few.is_bounded else np.inf
        levels, values = _levelled(few.family, rows, eta, most)
    around = maximum_filter(values.reshape(grid.shape[:-1] or 1), 3).ravel()
    peaks = np.flatnonzero((values >= around) & (values > values.max() - 25))
    return [np.append(levels[k], places[k]) for k in peaks[np.argsort(-values[peaks])[:4]]]


def _levelled(
    family: Family, rows: Rows, eta: np.ndarray, most: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """Return about the best intercept up to `most` for each row of predictors, and the values."""
    weight, y = rows.block.weight, rows.block.response

    def totals(level: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            terms = family.of_one_trial(np.tile(y, len(eta)), (eta + level[:, None]).ravel())
            sums = np.reshape(terms, (3, *eta.shape)) @ weight
        return np.nan_to_num(sums, nan=-1e300, neginf=-1e300)

    if family.has_zeros:
        level = np.log(weight @ y) - logsumexp(eta, axis=1, b=weight)
    else:
        level = np.full(len(eta), np.average(family.link(y) - rows.offset, weights=weight))
    most = np.minimum(most, family.link.ceiling - eta[:, y == 1].max(axis=1, initial=-np.inf))
    wall = family.link.ceiling - eta[:, y < 1].max(axis=1, initial=-np.inf)
    level = np.minimum(np.minimum(level, most), wall - 0.1)
    for _ in range(3):
        _, score, information = totals(level)
        information = information.clip(1e-9, 1e300)
        step = np.clip(score, -3 * information, 3 * information) / information
        level = np.minimum(level + np.minimum(step, 0.8 * (wall - level)), most)
    return level, totals(level)[0]


def _merged(sums: PairSums, offset: Callable, edges: Rows, most: int, per_octave: int) -> Rows:
    """Return rows with an intercept; `offset` gives that of each pair, and its weight.

    Beyond the `most`, there is one at the means of the edges, and one at those of the other pairs,
    in each cell of distance and offset.
    """
    eta, weight = np.broadcast_arrays(*offset(edges), edges.distance)[:2]
    eta, longest = eta[weight > 0], edges.distance[weight > 0].max()
    steps = per_octave / 24 if np.ptp(eta) > 1e-9 else 0
    per_octave //= 2 if steps else 1
    count, levels = 2 * _OCTAVES * per_octave, int(_DEPTH * steps) + 1

    def integrand(pairs: Pairs) -> tuple:
        (own, weight), octaves = offset(pairs), np.log(pairs.distance * (1 / longest)) / np.log(2)
        x = Columns.of([1.0, pairs.distance, 1.0 * pairs.response, own])
        if sums.cost <= most:
            return (pairs.sum(weight, x, Groups(len(octaves), np.arange(len(octaves)))),)
        # A cell ends just beyond the longest edge, as a threshold would.
        cell = np.floor(np.clip((octaves - 1e-11 + _OCTAVES) * per_octave, 0.0, count - 1.0))
        if steps:
            depth = np.floor(np.clip((eta.max() + 3 - own) * steps, 0.0, levels - 1.0))
            cell = cell * levels + depth
        return (pairs.sum(weight, x, Groups(2 * count * levels, 2 * cell + (pairs.response != 0))),)

    parts = sums.chunks() if sums.cost <= most else [sums]
    totals = np.vstack([part.total(integrand)[0] for part in parts]).T
    weight, *others = totals[:, totals[0] > 0]
    distance, value, mean = others / weight
    distance = np.minimum(distance, np.where(value != 0, longest, np.inf))
    block = Block(distance, (value != 0) | (sums.cost == edges.cost), weight, value=value)
    return Rows(block, Covariates(Columns.of([1.0, distance]), mean))


def _held(likelihood: Likelihood, best: Point) -> tuple[Likelihood, Point]:
    """Hold the parameters that the data do not bound; if either of two would do, the shape."""
    predictor, curve = likelihood.predictor, _curve(likelihood)
    if not curve.size:
        return likelihood, best
    count, binding = predictor.linear.size, likelihood.limits.binding(best.vector)
    whole = likelihood.information(best) + 1e3 * binding.T @ binding
    mixed, corner = whole[:count, count:], whole[:count, :count] + 1e-6 * np.eye(count)
    rest = whole[count:, count:] - mixed.T @ np.linalg.solve(corner, mixed)
    coef, free = best.vector[predictor.part(curve)], np.zeros_like(curve.free)
    inside = (np.abs(curve.box - coef) > 1e-6).all(axis=0).reshape(free.T.shape)
    for k in range(free.shape[1]):
        for chosen in ([0, 1], [0], [1]) if len(free) > 1 else ([0],):
            own = rest[np.ix_(*[k * len(free) + np.array(chosen)] * 2)]
            is_bounded = np.linalg.eigvalsh(own)[0] > _UNBOUNDED**-2 + 1e-10 * own.trace()
            if is_bounded and inside[k, chosen].all():
                free[chosen, k] = True
                break
    if free.all():
        return likelihood, best
    likelihood, vector = _with_free(likelihood, best.vector, free)
    return likelihood, likelihood.maximum(vector)


def _with_free(
    likelihood: Likelihood, vector: np.ndarray, free: np.ndarray
) -> tuple[Likelihood, np.ndarray]:
    """Return the likelihood in which the curve has those `free` parameters, and `vector` in it."""
    old, part = _curve(likelihood), likelihood.predictor.part(_curve(likelihood))
    new = replace(old, held=old.place(vector[part]), free=free)
    vector = np.concatenate([vector[: part.start], new.coordinates(new.held), vector[part.stop :]])
    return replace(likelihood, predictor=likelihood.predictor.replaced(old, new)), vector


def _intercepts(likelihood: Likelihood) -> np.ndarray:
    """Return the intercept of each class (rows) as weights on the formula's coordinates."""
    design = likelihood.route.data.design
    return design.lines[0][:, ~design.is_slope] @ likelihood.predictor.linear.basis


def _curve(likelihood: Likelihood) -> CurveTerm:
    curve = likelihood.predictor.find(CurveTerm)
    assert curve is not None
    return curve
