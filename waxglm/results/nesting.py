"""Whether one fit is nested in another, and how its gain in deviance varies under the smaller."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import gammaln, xlogy

from waxglm.curves import SPECIAL_CASES
from waxglm.errors import EstimationError
from waxglm.fit.hessian import conjugate_gradients
from waxglm.inference.decay import has_decay
from waxglm.inference.intervals import Inference
from waxglm.model.fit import Fit
from waxglm.observed.data import PairData
from waxglm.pairs import Columns, Covariates, Groups, Pairs, Rows
from waxglm.results.hypotheses import NullDistribution

# From this expected count on, a Poisson deviance is as good as chi-square.
_MANY = 50.0
_ROWS = 1 << 15


class NotNested(Exception):
    """The larger fit cannot make all the predictors of the smaller, or can make no others."""


def lr_test(small: Inference, large: Inference, gain: float, df: int) -> tuple[float, float, float]:
    """Test a `gain` in deviance, as `NullDistribution.test` does."""
    effects, own = large.coefficients.effects, small.coefficients.effects
    ends = small.model.node_effects, large.model.node_effects
    if df <= 0 or (ends[0] not in (False, ends[1]) and ends[1] is not True):
        raise NotNested
    constraints = _beyond_curve if small.model.curve or large.model.curve else _extra
    rows, absorbed = constraints(small, large)
    null, profile = NullDistribution(0.0, 0.0), large.likelihood_profile
    if all(each.test_profile is not each.likelihood_profile for each in (small, large)):
        profile = large.profile
        gain = 2 * (large.profile.optimum.value - small.profile.optimum.value)
    if len(rows):
        null = NullDistribution.of(profile.inflations(rows), rows, large.covariance)
    if effects is not None and ends[0] != ends[1]:
        new, count = ~effects.unseen, effects.n_params + 1 - absorbed
        if own is not None:  # It has those of one end.
            is_source = np.arange(effects.size) < (small.meta.first or own.size)
            new, count = new & (is_source != (own.ends == "source")), count - own.n_params
        df_denom = np.inf
        if small.family.dispersion:
            groups = small.data.pairs.groups(ends[1] if isinstance(ends[1], str) else "role")
            moments = _deviance_moments(small.add_up(small.mean, groups)[new]).mean(axis=1)
        else:  # As in an F test, values vary as much as the larger fit shows.
            df_denom = np.inf if small.cov_type == "model" else large.nobs - large.n_params
            moments = _inflation_moments(large, effects.groups, new)
        mean, spread = null[:2] + count * moments
        null = NullDistribution(mean, spread, df_denom)
    if not null.mean > 0:
        raise NotNested
    return null.test(gain, df)


def _inflation_moments(fit: Fit, groups: Groups, new: np.ndarray) -> np.ndarray:
    """Return the mean, and half the variance, of the gain from a `new` effect that is needless."""

    def information(pairs: Pairs) -> np.ndarray:
        return fit.family.unbounded.expected(pairs, fit.coefficients.eta(pairs))

    variance = fit.add_up(lambda pairs: information(pairs) * fit.inflation(pairs), groups)
    inflations = (variance / np.maximum(fit.add_up(information, groups), 1e-300))[new]
    return np.array([inflations.mean(), np.mean(inflations**2)])


def _beyond_curve(small: Fit, fit: Inference) -> tuple[np.ndarray, int]:
    """Do as `_extra` if `small` has the same decay curve as `fit`, or that at one shape."""
    design, term = fit.design, fit.coefficients.curve
    if term is None or not (small.model.curve or has_decay(small)):
        raise NotNested
    curve, has_shape = term.curve, small.model.curve != fit.model.curve
    name = getattr(small.model.curve, "name", "exponential")
    if has_shape and (name, curve.name) not in SPECIAL_CASES:
        raise NotNested
    linear, absorbed = _extra(small.exponential, fit.exponential)
    # The constraints are on the other terms, or they set the classes' slopes equal.
    errors = np.sqrt(fit.exponential.covariance.model.diagonal())
    basis = np.linalg.qr((linear * errors).T)[0].T
    others, slopes = (
        _rows_of(basis[:, k]) / errors[k] for k in (~design.is_slope, design.is_slope)
    )
    contrasts = slopes @ np.linalg.pinv(design.lines[1][:, design.is_slope])
    if fit.held and (len(contrasts) or has_shape):
        raise EstimationError(
            f"The data do not identify the {curve.name} curve, so a test "
            "of its shape would not hold. Use compare, or its interval in decay_params()."
        )
    if len(contrasts) and curve.end:
        raise NotNested
    own = np.kron(contrasts, np.eye(len(term.free)))
    if has_shape:
        own = np.vstack([np.kron(contrasts, [1, 0]), np.kron(np.eye(len(design.classes)), [0, 1])])
    rows = np.zeros((len(others) + len(own), len(fit.params)))
    rows[: len(others), ~fit.of_curve] = others
    rows[len(others) :, fit.of_curve] = own[:, : term.size]
    return rows, absorbed


def _rows_of(matrix: np.ndarray) -> np.ndarray:
    """Return orthonormal rows that span those of a part of an orthonormal matrix."""
    _, sizes, rows = np.linalg.svd(matrix, full_matrices=False)
    return rows[sizes > 1e-6]


def _extra(small: Fit, large: Inference) -> tuple[np.ndarray, int]:
    """Return the combinations of `large`'s coefficients that `small` holds fixed.

    With them comes the number of `small`'s coefficients that node effects absorb.
    """
    data, at = large.data.pairs, large.coefficients
    # The node effects include the intercept.
    first = int(at.effects is not None)
    chunk, coding = data.rows(data.overview(bool(first))), at.predictor.linear.coding[:, first:]
    own, size = _covariates_at(small, data, chunk), coding.shape[1]

    def columns(rows: slice) -> np.ndarray:
        mine, other = own.take(rows), chunk.take(rows)
        gap = np.broadcast_to(mine.offset - other.offset, other.cost)
        return np.column_stack([other.x.times(coding), mine.x.times(small.design.coding), gap])

    parts = [slice(start, start + _ROWS) for start in range(0, chunk.cost, _ROWS)]
    norms = np.sqrt(sum((columns(rows) ** 2).sum(axis=0) for rows in parts)) + 1e-300
    matrices = (
        _demeaned(chunk, columns, parts, at.effects.groups) if at.effects else map(columns, parts)
    )
    triangle = np.zeros((len(norms),) * 2)
    for matrix in matrices:
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, matrix / norms]), mode="r"))
    if not (np.linalg.norm(triangle[size:, size:], axis=0) <= 1e-7).all():
        raise NotNested
    larger, smaller = np.hsplit(triangle[:size] * norms, [size])
    # The same names may hold other values, in another frame or unit.
    theta = np.linalg.solve(larger, smaller @ np.append(small.params, 1))
    likelihood = large.likelihood_profile.likelihood
    if not first and not np.isclose(likelihood.value(theta), small.value, 1e-6, 1e-4):
        raise NotNested
    left, sizes, _ = np.linalg.svd(triangle[:size, size:-1])
    rank = int((sizes > 1e-7).sum()) if first else len(small.params)
    rows = left[:, rank:].T @ larger
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows @ np.linalg.inv(at.predictor.linear.basis)[first:], len(small.params) - rank


def _covariates_at(small: Fit, data: PairData, rows: Rows) -> Covariates:
    """Return the covariates of `small` at some `rows` of other `data`, from whichever has them."""
    formula, own = small.design.formula, small.data.pairs
    if set(formula.variables) <= set(data.source.columns):
        return small.design.covariates(data.source.variables(formula).table(rows.block))
    if data.meta.ids is None or own.meta.ids is None or not own.meta.ids.is_unique:
        raise NotNested
    places = own.meta.ids.map(str).get_indexer(data.meta.ids.map(str))
    ends = places[np.array(rows.codes(data.groups("node")))]
    if (places < 0).any() or (found := own.find(*ends)) is None:
        raise NotNested
    return own.covariates(found)


def _demeaned(chunk: Rows, columns: Callable, parts: list[slice], groups: Groups) -> Iterator:
    """Yield the `columns` of each part, less their regression on an effect for each group."""
    right = sum(chunk.take(rows).sum(1.0, Columns(columns(rows).T), groups) for rows in parts)
    counts = np.maximum(chunk.sum(1.0, by=groups), 1e-300)

    def times(rows: np.ndarray) -> np.ndarray:
        return np.array([chunk.sum(chunk.at(groups, row), by=groups) for row in rows])

    effects, _ = conjugate_gradients(
        times, lambda rows: rows / counts, np.transpose(right), 1e-20, 2000
    )
    for rows in parts:
        yield columns(rows) - sum(effects.T[code] for code in chunk.take(rows).codes(groups))


def _deviance_moments(expected: np.ndarray) -> np.ndarray:
    """Return the means, and halves of the variances, of the deviances of Poisson counts."""
    mean = np.clip(expected, 1e-12, _MANY)[:, None]
    counts = np.arange(3 * _MANY)
    probability = np.exp(xlogy(counts, mean) - mean - gammaln(counts + 1))
    deviance = 2 * (xlogy(counts, counts / mean) - counts + mean)
    first, second = ((probability * deviance**power).sum(axis=1) for power in (1, 2))
    return np.array([first, (second - first**2) / 2])
