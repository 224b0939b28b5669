"""Whether one fit is nested in another, and how its gain in deviance varies by chance."""

import numpy as np
from scipy.linalg import null_space
from scipy.special import gammaln, xlogy

from waxglm.formula.design import Design
from waxglm.formula.tables import formula_table
from waxglm.inference.fit import Fit
from waxglm.inference.intervals import Inference

# From this expected count on, a Poisson deviance is as good as chi-square.
_MANY = 50.0


def null_moments(small: Inference, large: Inference) -> tuple[float, float] | None:
    """Return the mean, and half the variance of the gain if `small` is true, and is nested."""
    fit, effects = small.fit, large.fit.effects
    if fit.effects is not None and effects is None:
        return None
    absorbed = _of_one_node(fit.design) & (effects is not None)
    extra = _extra_directions(fit, large, ~absorbed)
    freed = effects is not None and fit.effects is None
    if extra is None or not (len(extra) or freed):
        return None
    inflations = large.likelihood_profile.inflations(extra) if len(extra) else np.zeros(0)
    moments = np.array([inflations.sum(), inflations @ inflations])
    if effects is not None and freed:
        each = _deviance_moments(_expected_degrees(fit, effects.shift))
        moments += each.mean(axis=1) * (effects.n_params - absorbed.sum())
    return float(moments[0]), float(moments[1])


def _of_one_node(design: Design) -> np.ndarray:
    """Mark the coefficients of terms that add up a part from each node, as node effects do."""
    marks = np.zeros(len(design.names), bool)
    for term in design.formula.terms:
        ends = {name.rsplit("_", 1)[-1] for factor in term for name in factor.variables}
        summed = len(term) == 1 and term[0].outermost == "total"
        if summed or ends in ({"source"}, {"target"}):
            marks |= design.columns_of(term)
    return marks


def _extra_directions(small: Fit, large: Inference, columns: np.ndarray) -> np.ndarray | None:
    """Return the combinations of `large`'s coefficients that `columns` of `small` hold fixed."""
    design, pairs, predictor = (
        small.design,
        large.fit.observed.pairs,
        large.likelihood_profile.likelihood.predictor,
    )
    size, count = len(large.fit.params), int(columns.sum())
    # The smaller formula may read variables that node effects absorb, and the larger has not.
    if (own := pairs.with_formula(design.formula)) is None:
        return None
    triangle, block = np.zeros((size + count + 1,) * 2), pairs.overview()
    table, chunk = formula_table(own.table(block), design.formula), pairs.chunk(block)
    predictors = design.predictors(table)
    for start in range(0, len(block), 1 << 15):
        (x, offset), (larger, other) = (
            each.take(slice(start, start + (1 << 15))) for each in (predictors, chunk.predictors)
        )
        matrix = larger.times(predictor.coding)
        rows = np.column_stack(
            [
                matrix,
                x.times(design.coding[:, columns]),
                np.broadcast_to(offset - other, len(matrix)),
            ]
        )
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, rows]), mode="r"))
    left_over = np.linalg.norm(triangle[size:, size:], axis=0)
    if not (left_over <= 1e-7 * np.linalg.norm(triangle[:, size:], axis=0)).all():
        return None
    mix, gap = np.hsplit(np.linalg.solve(triangle[:size, :size], triangle[:size, size:]), [count])
    # The same names may hold other values, in another frame or unit.
    if large.fit.effects is None and not np.isclose(
        large.likelihood_profile.likelihood.value(mix @ small.params + gap[:, 0]),
        small.scores.llf,
        1e-6,
        1e-4,
    ):
        return None
    return null_space((mix / np.linalg.norm(mix, axis=0)).T).T @ np.linalg.inv(predictor.basis)


def _expected_degrees(fit: Fit, shift: int) -> np.ndarray:
    return fit.total(lambda pairs: (pairs.node_sums(fit.mean(pairs), shift=shift),))[0]


def _deviance_moments(expected: np.ndarray) -> np.ndarray:
    """Return the means, and halves of the variances, of the deviances of Poisson counts."""
    mean = np.clip(expected, 1e-12, _MANY)[:, None]
    counts = np.arange(3 * _MANY)
    probability = np.exp(xlogy(counts, mean) - mean - gammaln(counts + 1))
    deviance = 2 * (xlogy(counts, counts / mean) - counts + mean)
    first, second = ((probability * deviance**power).sum(axis=1) for power in (1, 2))
    return np.array([first, (second - first**2) / 2])
