"""Whether one fit is nested in another, and how its gain in deviance varies by chance."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln, xlogy

from waxglm.curves import SPECIAL_CASES
from waxglm.errors import EstimationError
from waxglm.formula.tables import formula_table
from waxglm.inference.fit import Fit
from waxglm.inference.intervals import Inference
from waxglm.model.effects import NodeEffects
from waxglm.model.hessian import conjugate_gradients
from waxglm.pairs.blocks import Block
from waxglm.pairs.columns import Columns, Predictors
from waxglm.pairs.rows import Chunk
from waxglm.pairs.sums import Pairs
from waxglm.results.hypotheses import NullLaw

# From this expected count on, a Poisson deviance is as good as chi-square.
_MANY = 50.0
_ROWS = 1 << 15


def judge_gain(small: Inference, large: Inference, gain: float, df: int) -> tuple | None:
    """Test a `gain` in deviance, as `NullLaw.test` does; None unless `small` is nested."""
    fit, effects = small.fit, large.fit.effects
    ends = fit.model.node_effects, large.fit.model.node_effects
    if ends[0] not in (False, ends[1]) and ends[1] is not True:
        return None
    curved = fit.model.curve or large.fit.model.curve
    if (found := (_beyond_curve if curved else _extra)(fit, large)) is None:
        return None
    (rows, absorbed), law, profile = found, NullLaw(0.0, 0.0), large.likelihood_profile
    if fit.model.by_counts and large.fit.model.by_counts:
        profile, gain = large.profile, 2 * (large.profile.top - small.profile.top)
    if len(rows):
        law = NullLaw.of(profile.inflations(rows), rows, large.fit.covariance)
    if effects is not None and ends[0] != ends[1]:
        new = ~effects.unseen & (True if effects.active is None else effects.active)
        count = effects.n_params + 1 - absorbed
        if fit.effects is not None and fit.effects.active is not None:
            new, count = new & ~fit.effects.active, count - fit.effects.n_params
        # As in an F test, values vary as much as the larger fit shows.
        each = _gain_by_effect(fit if fit.family.is_binary else large.fit, effects.shift, new)
        law = NullLaw(*(law[:2] + each * count))
        if not fit.family.is_binary and fit.cov_type != "model":
            law = law._replace(degrees=large.fit.scores.nobs - large.fit.n_params)
    return law.test(gain, df) if law.mean > 0 and df > 0 else None


def _gain_by_effect(fit: Fit, shift: int, new: np.ndarray) -> np.ndarray:
    """Return the mean, and half the variance, of what one of some `new` effects gains by chance."""

    def sums(pairs: Pairs) -> tuple:
        if fit.family.is_binary:
            return (pairs.node_sums(fit.mean(pairs), None, shift),)
        information = fit.family.away_from_cap().information(fit.coefficients.eta(pairs))
        return tuple(
            pairs.node_sums(information * by, None, shift) for by in (1.0, fit.inflation(pairs))
        )

    expected, *variance = (each[new] for each in fit.total(sums))
    if not variance:
        return _deviance_moments(expected).mean(axis=1)
    inflations = variance[0] / np.maximum(expected, 1e-300)
    return np.array([inflations.mean(), np.mean(inflations**2)])


def _beyond_curve(small: Fit, large: Inference) -> tuple[np.ndarray, int] | None:
    """Do as `_extra` if `small` has the same decay curve as `large`, or that at one shape."""
    fit, curves = large.fit, (small.model.curve, large.fit.model.curve)
    if (
        curves[0] != curves[1]
        and tuple(getattr(c, "name", "exponential") for c in curves) not in SPECIAL_CASES
    ):
        return None
    if (
        small.exponential.slope_name is None
        or (found := _extra(small.exponential, Inference(fit.exponential))) is None
    ):
        return None
    rows = [fit.design.carried(row) for row in found[0]]  # type: ignore[attr-defined]
    if curves[0] != curves[1]:
        if fit.design.tangent.held:
            raise EstimationError(
                f"The data do not identify the {fit.design.tangent.curve.name} curve, so a test "
                "of its shape would not hold. Use compare, or its interval in decay_params()."
            )
        rows.append(1.0 * (np.array(fit.design.names) == "log(shape)"))
    return np.reshape(rows, (-1, len(fit.params))), found[1]


def _extra(small: Fit, large: Inference) -> tuple[np.ndarray, int] | None:
    """Return the combinations of `large`'s coefficients that `small` holds fixed, if it is nested.

    With them comes the number of `small`'s coefficients that node effects absorb.
    """
    fit, predictor = large.fit, large.likelihood_profile.likelihood.predictor
    chunk = fit.observed.pairs.chunk(fit.observed.pairs.overview(fit.effects is not None))
    if (own := _predictors_at(small, fit, chunk.block)) is None:
        return None
    # The node effects include the intercept.
    first = int(fit.effects is not None)
    size, coding = len(fit.params) - first, predictor.coding[:, first:]

    def columns(rows: slice) -> np.ndarray:
        (x, offset), (larger, other) = own.take(rows), chunk.predictors.take(rows)
        gap = np.broadcast_to(offset - other, x.dense.shape[1])
        return np.column_stack([larger.times(coding), x.times(small.design.coding), gap])

    parts = [slice(start, start + _ROWS) for start in range(0, len(chunk.block), _ROWS)]
    norms = np.sqrt(sum((columns(rows) ** 2).sum(axis=0) for rows in parts)) + 1e-300
    by_node = None if fit.effects is None else _node_parts(chunk, columns, parts, fit.effects)
    triangle = np.zeros((len(norms),) * 2)
    for rows in parts:
        matrix = columns(rows)
        if by_node is not None and fit.effects is not None:
            source, target = chunk.block[rows].ends
            matrix -= by_node[source] + by_node[fit.effects.shift + target]
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, matrix / norms]), mode="r"))
    if not (np.linalg.norm(triangle[size:, size:], axis=0) <= 1e-7).all():
        return None
    mix = np.linalg.solve(triangle[:size, :size], triangle[:size, size:]) / norms[:size, None]
    # The same names may hold other values, in another frame or unit.
    theta = mix @ (norms[size:] * np.append(small.params, 1))
    likelihood = large.likelihood_profile.likelihood
    if not first and not np.isclose(likelihood.value(theta), small.scores.llf, 1e-6, 1e-4):
        return None
    left, sizes, _ = np.linalg.svd(triangle[:size, size:-1])
    rank = int((sizes > 1e-7).sum()) if first else len(small.params)
    rows = left[:, rank:].T @ triangle[:size, :size] * norms[:size]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows @ np.linalg.inv(predictor.basis)[first:], len(small.params) - rank


def _predictors_at(small: Fit, large: Fit, block: Block) -> Predictors | None:
    """Return the predictors of `small` at some pairs of `large`, from whichever has its columns."""
    formula, ids, others = small.design.formula, large.meta.ids, small.meta.ids
    if (pairs := large.observed.pairs.with_formula(formula)) is None:
        if ids is None or others is None or not others.is_unique:
            return None
        places = pd.Index(others.map(str)).get_indexer(ids.map(str))
        if (places < 0).any():
            return None
        source, target = (places[end] for end in block.ends)
        pairs = small.observed.pairs
        if (found := pairs.find(replace(block, source=source, target=target))) is None:
            return None
        block = found
    return small.design.predictors(formula_table(pairs.table(block), formula))


def _node_parts(
    chunk: Chunk, columns: Callable, parts: list[slice], effects: NodeEffects
) -> np.ndarray:
    """Return the values for each node (rows) whose sums at a pair's ends best fit each column."""
    shift, active = effects.shift, 1.0 if effects.active is None else effects.active
    right: Any = sum(
        chunk.take(rows).node_sums(1.0, Columns(columns(rows).T), shift) for rows in parts
    )
    counts = np.maximum(chunk.node_sums(1.0, shift=shift), 1e-300)

    def times(rows: np.ndarray) -> np.ndarray:
        return np.array([chunk.node_sums(chunk.at_ends(row, shift), shift=shift) for row in rows])

    return conjugate_gradients(times, lambda rows: rows * active / counts, right.T, 1e-20, 2000)[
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
