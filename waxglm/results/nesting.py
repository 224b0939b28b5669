"""Whether one fit is nested in another, and how its gain in deviance varies by chance."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import gammaln, xlogy

from waxglm.curves import SPECIAL_CASES
from waxglm.errors import EstimationError
from waxglm.families.family import Bernoulli
from waxglm.fit.hessian import conjugate_gradients
from waxglm.inference.decay import has_decay
from waxglm.inference.intervals import Inference
from waxglm.model.fit import Fit
from waxglm.pairs import Columns, Covariates, Groups, Pairs, Rows
from waxglm.results.hypotheses import NullDistribution

# From this expected count on, a Poisson deviance is as good as chi-square.
_MANY = 50.0
_ROWS = 1 << 15


def lr_test(small: Inference, large: Inference, gain: float, df: int) -> tuple | None:
    """Test a `gain` in deviance, as `NullDistribution.test` does; None unless `small` is nested."""
    fit, effects, own = small.fit, large.fit.coefficients.effects, small.fit.coefficients.effects
    ends = fit.model.node_effects, large.fit.model.node_effects
    if ends[0] not in (False, ends[1]) and ends[1] is not True:
        return None
    constraints = _beyond_curve if fit.model.curve or large.fit.model.curve else _extra
    if (found := constraints(fit, large)) is None:
        return None
    (rows, absorbed), null, profile = found, NullDistribution(0.0, 0.0), large.likelihood_profile
    if all(each.test_profile is not each.likelihood_profile for each in (small, large)):
        profile = large.profile
        gain = 2 * (large.profile.optimum.value - small.profile.optimum.value)
    if len(rows):
        null = NullDistribution.of(profile.inflations(rows), rows, large.fit.covariance)
    if effects is not None and ends[0] != ends[1]:
        new, count = ~effects.unseen, effects.n_params + 1 - absorbed
        if own is not None:  # It has those of one end.
            is_source = np.arange(effects.size) < (fit.meta.first or own.size)
            new, count = new & (is_source != (own.ends == "source")), count - own.n_params
        df_denom = np.inf
        if isinstance(fit.family, Bernoulli):
            groups = fit.data.pairs.groups(ends[1] if isinstance(ends[1], str) else "role")
            moments = _deviance_moments(fit.add_up(fit.mean, groups)[new]).mean(axis=1)
        else:  # As in an F test, values vary as much as the larger fit shows.
            df_denom = np.inf if fit.cov_type == "model" else large.fit.nobs - large.fit.n_params
            moments = _inflation_moments(large.fit, effects.groups, new)
        mean, spread = null[:2] + count * moments
        null = NullDistribution(mean, spread, df_denom)
    return null.test(gain, df) if null.mean > 0 and df > 0 else None


def _inflation_moments(fit: Fit, groups: Groups, new: np.ndarray) -> np.ndarray:
    """Return the mean, and half the variance, of what one of some `new` effects gains by chance."""

    def sums(pairs: Pairs) -> tuple:
        information = pairs.trials * fit.family.unbounded.information(fit.coefficients.eta(pairs))
        return pairs.sum(information, by=groups), pairs.sum(
            information * fit.inflation(pairs), by=groups
        )

    expected, variance = fit.total(sums)
    inflations = (variance / np.maximum(expected, 1e-300))[new]
    return np.array([inflations.mean(), np.mean(inflations**2)])


def _beyond_curve(small: Fit, large: Inference) -> tuple[np.ndarray, int] | None:
    """Do as `_extra` if `small` has the same decay curve as `large`, or that at one shape."""
    fit, curves, design = large.fit, (small.model.curve, large.fit.model.curve), large.fit.design
    names = tuple(getattr(curve, "name", "exponential") for curve in curves)
    if curves[0] != curves[1] and names not in SPECIAL_CASES:
        return None
    if not (has_decay(small) or curves[0]):
        return None
    if (found := _extra(small.exponential, Inference(fit.exponential))) is None:
        return None
    # The constraints are on the other terms, or they set the classes' slopes equal.
    errors = np.sqrt(fit.exponential.covariance.model.diagonal())
    count, term = len(design.classes), fit.coefficients.curve
    basis = np.linalg.qr((found[0] * errors).T)[0].T
    others, slopes = (
        _rows_of(basis[:, k]) / errors[k] for k in (~design.is_slope, design.is_slope)
    )
    contrasts = slopes @ np.linalg.pinv(design.lines[1][:, design.is_slope])
    assert term is not None and curves[1] is not None
    if fit.held and (len(contrasts) or curves[0] != curves[1]):
        raise EstimationError(
            f"The data do not identify the {curves[1].name} curve, so a test "
            "of its shape would not hold. Use compare, or its interval in decay_params()."
        )
    if len(contrasts) and curves[1].end:
        return None
    own = np.kron(contrasts, np.eye(len(term.free)))
    if curves[0] != curves[1]:
        own = np.vstack([np.kron(contrasts, [1, 0]), np.kron(np.eye(count), [0, 1])])
    rows = np.zeros((len(others) + len(own), len(fit.params)))
    rows[: len(others), ~fit.of_curve] = others
    rows[len(others) :, fit.of_curve] = own[:, : term.size]
    return rows, found[1]


def _rows_of(matrix: np.ndarray) -> np.ndarray:
    """Return orthonormal rows that span those of a part of an orthonormal matrix."""
    _, sizes, rows = np.linalg.svd(matrix, full_matrices=False)
    return rows[sizes > 1e-6]


def _extra(small: Fit, large: Inference) -> tuple[np.ndarray, int] | None:
    """Return the combinations of `large`'s coefficients that `small` holds fixed, if it is nested.

    With them comes the number of `small`'s coefficients that node effects absorb.
    """
    fit, effects = large.fit, large.fit.coefficients.effects
    linear = fit.coefficients.predictor.linear
    chunk = fit.data.pairs.rows(fit.data.pairs.overview(effects is not None))
    if (own := _covariates_at(small, fit, chunk)) is None:
        return None
    # The node effects include the intercept.
    first = int(effects is not None)
    size, coding = len(fit.params) - first, linear.coding[:, first:]

    def columns(rows: slice) -> np.ndarray:
        (x, offset, *_), (larger, other, *_) = own.take(rows), chunk.covariates.take(rows)
        gap = np.broadcast_to(offset - other, len(chunk.distance[rows]))
        return np.column_stack([larger.times(coding), x.times(small.design.coding), gap])

    parts = [slice(start, start + _ROWS) for start in range(0, len(chunk.block), _ROWS)]
    norms = np.sqrt(sum((columns(rows) ** 2).sum(axis=0) for rows in parts)) + 1e-300
    fitted = None if effects is None else _group_parts(chunk, columns, parts, effects.groups)
    triangle = np.zeros((len(norms),) * 2)
    for rows in parts:
        matrix = columns(rows)
        if fitted is not None and effects is not None:
            matrix -= fitted[np.array(chunk.take(rows).codes(effects.groups))].sum(axis=0)
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, matrix / norms]), mode="r"))
    if not (np.linalg.norm(triangle[size:, size:], axis=0) <= 1e-7).all():
        return None
    mix = np.linalg.solve(triangle[:size, :size], triangle[:size, size:]) / norms[:size, None]
    # The same names may hold other values, in another frame or unit.
    theta = mix @ (norms[size:] * np.append(small.params, 1))
    likelihood = large.likelihood_profile.likelihood
    if not first and not np.isclose(likelihood.value(theta), small.value, 1e-6, 1e-4):
        return None
    left, sizes, _ = np.linalg.svd(triangle[:size, size:-1])
    rank = int((sizes > 1e-7).sum()) if first else len(small.params)
    rows = left[:, rank:].T @ triangle[:size, :size] * norms[:size]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows @ np.linalg.inv(linear.basis)[first:], len(small.params) - rank


def _covariates_at(small: Fit, large: Fit, rows: Rows) -> Covariates | None:
    """Return the covariates of `small` at some pairs of `large`, from whichever has its columns."""
    formula, data, own = small.design.formula, large.data.pairs, small.data.pairs
    if set(formula.variables) <= set(data.source.columns):
        return small.design.covariates(data.source.variables(formula).table(rows.block))
    if data.meta.ids is None or own.meta.ids is None or not own.meta.ids.is_unique:
        return None
    places = pd.Index(own.meta.ids.map(str)).get_indexer(data.meta.ids.map(str))
    if (places < 0).any():
        return None
    found = own.find(*places[np.array(rows.codes(data.groups("node")))])
    return None if found is None else own.covariates(found)


def _group_parts(chunk: Rows, columns: Callable, parts: list[slice], groups: Groups) -> np.ndarray:
    """Return the values for each group (rows) whose sums at a pair best fit each column."""
    right = sum(chunk.take(rows).sum(1.0, Columns(columns(rows).T), groups) for rows in parts)
    counts = np.maximum(chunk.sum(1.0, by=groups), 1e-300)

    def times(rows: np.ndarray) -> np.ndarray:
        return np.array([chunk.sum(chunk.at(groups, row), by=groups) for row in rows])

    return conjugate_gradients(times, lambda rows: rows / counts, np.transpose(right), 1e-20, 2000)[
        0
    ].T


def _deviance_moments(expected: np.ndarray) -> np.ndarray:
    """Return the means, and halves of the variances, of the deviances of Poisson counts."""
    mean = np.clip(expected, 1e-12, _MANY)[:, None]
    counts = np.arange(3 * _MANY)
    probability = np.exp(xlogy(counts, mean) - mean - gammaln(counts + 1))
    deviance = 2 * (xlogy(counts, counts / mean) - counts + mean)
    first, second = ((probability * deviance**power).sum(axis=1) for power in (1, 2))
    return np.array([first, (second - first**2) / 2])
