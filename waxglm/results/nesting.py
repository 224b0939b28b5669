"""Whether one fit is nested in another, and how its gain in deviance varies by chance."""

import numpy as np
from scipy.linalg import null_space
from scipy.special import gammaln, xlogy

from waxglm.diagnostics.residuals import node_residuals
from waxglm.fitting.design import Design
from waxglm.fitting.effects import at_both, places
from waxglm.fitting.fit import Fit
from waxglm.fitting.from_frame import formula_table
from waxglm.fitting.inference import Inference
from waxglm.fitting.likelihood import Likelihood
from waxglm.fitting.rows import Rows, stacked
from waxglm.pairs.blocks import Block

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
        each = _deviance_moments(_expected_degrees(fit, effects.shift, len(effects.values)))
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
    design, likelihood = small.design, large.likelihood_profile.likelihood
    assert isinstance(likelihood, Likelihood)
    observed, size, count = likelihood.observed, len(large.fit.params), int(columns.sum())
    with_effects = large.fit.effects is not None
    # The smaller formula may read variables that node effects absorb, and the larger has not.
    own = observed.for_formula(design.formula)
    if own is None:
        return None

    def triangle_of(rows: Rows) -> tuple:
        matrix, offset = design.predictors(
            formula_table(own.table(rows.block), design.formula, False)
        )
        gap = offset - rows.predictors.offset
        joined = np.column_stack([rows.predictors.matrix, matrix[:, columns], gap])
        return ([stacked([joined * np.sqrt(rows.block.weight)[:, None]], size + count + 1)],)

    triangle = stacked(likelihood.total(triangle_of)[0], size + count + 1)
    left_over = np.linalg.norm(triangle[size:, size:], axis=0)
    if not (left_over <= 1e-7 * np.linalg.norm(triangle[:, size:], axis=0)).all():
        return None
    mix, gap = np.hsplit(np.linalg.solve(triangle[:size, :size], triangle[:size, size:]), [count])
    # The same names may hold other values, in another frame or unit.
    if not with_effects and not np.isclose(
        likelihood.value(mix @ small.params + gap[:, 0]), small.scores.llf, 1e-6, 1e-4
    ):
        return None
    return null_space((mix / np.linalg.norm(mix, axis=0)).T).T @ np.linalg.inv(likelihood.basis)


def _expected_degrees(fit: Fit, shift: int, size: int) -> np.ndarray:
    if fit.pairs.route != "exact":  # A summary knows no direction, and is the same both ways.
        expected = node_residuals(fit)["expected"].to_numpy()
        return np.tile(expected / 2, 2) if shift else expected
    pairs = fit.pairs

    def sums(block: Block) -> tuple:
        return (at_both(places(block, shift), fit.chances(pairs.table(block), block), size),)

    return pairs.total(sums)[0]


def _deviance_moments(expected: np.ndarray) -> np.ndarray:
    """Return the means, and halves of the variances, of the deviances of Poisson counts."""
    mean = np.clip(expected, 1e-12, _MANY)[:, None]
    counts = np.arange(3 * _MANY)
    chance = np.exp(xlogy(counts, mean) - mean - gammaln(counts + 1))
    deviance = 2 * (xlogy(counts, counts / mean) - counts + mean)
    first, second = ((chance * deviance**power).sum(axis=1) for power in (1, 2))
    return np.array([first, (second - first**2) / 2])
