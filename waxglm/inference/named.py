"""The uncertainty in the predictor of two named nodes, whose effects were estimated too."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from waxglm.errors import DataError
from waxglm.fit.absorbed import AbsorbedLikelihood
from waxglm.fit.hessian import Hessian, SparseInformation
from waxglm.model.fit import Fit
from waxglm.pairs import Block, Pairs, Rows

# Up to this many effects, their information is inverted whole. Beyond, each node takes a solve.
_MOST_DENSE, MAX_NAMED = 4_000, 200


def partial_out(fit: Fit, pairs: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Return how the predictor of `pairs` moves with the coefficients, and its further variance.

    The effects follow the coefficients, and vary about that with the noise in their own pairs.
    """
    assert isinstance(fit.objective, AbsorbedLikelihood)
    likelihood, at, family = replace(fit.objective), fit.coefficients, fit.family.unbounded
    groups, size = likelihood.effects.groups, likelihood.effects.size
    used, places = np.unique(pairs.codes(groups), return_inverse=True)
    if size > _MOST_DENSE and len(used) > MAX_NAMED:
        raise DataError(
            f"With {size:,} node effects, intervals can be had for {MAX_NAMED} of them at a time, "
            f"and these pairs have {len(used):,}. Ask for fewer."
        )

    def variance(each: Pairs, eta: np.ndarray) -> np.ndarray:
        return family.expected(each, eta) * fit.inflation(each)

    blocks, noise = (_summed(likelihood, at.vector, weigh) for weigh in (family.expected, variance))
    picks = 1.0 * (used[:, None] == np.arange(size))
    # The ridge settles the constant that effects can trade, which no pair's predictor has.
    ridge = 1e-9 * blocks.diagonal + 1e-12
    if size <= _MOST_DENSE:
        solved = np.linalg.solve(_among(blocks).toarray() + np.diag(ridge), picks.T).T
    else:
        solved = Hessian(blocks.among_effects(), 1e3 * ridge).solve(picks, 1e-6)
    places, follow = places.reshape(len(groups.codes), -1), solved @ blocks.mixed
    rows = at.linearize(pairs)[1].times(at.predictor.coding) - follow[places].sum(axis=0)
    # Without that constant, the variances below lose no digits.
    if len(places) > 1 and (first := fit.meta.first or size // 2 * fit.meta.directed):
        sign = np.where(np.arange(size) < first, 1.0, -1.0) * (blocks.diagonal > 0)
        solved -= np.outer(solved @ (sign * blocks.diagonal) / blocks.diagonal.sum(), sign)
    matrix = _among(noise)
    cov = solved @ ((matrix.toarray() if size <= _MOST_DENSE else matrix) @ solved.T)
    return rows @ np.linalg.inv(at.basis), cov[places[:, None], places].sum(axis=(0, 1)).clip(0)


def _summed(
    likelihood: AbsorbedLikelihood, vector: np.ndarray, weigh: Callable
) -> SparseInformation:
    predictor, route, groups = likelihood.predictor, likelihood.route, likelihood.effects.groups
    if groups.size > _MOST_DENSE or route.sums.cost > _MOST_DENSE**2:
        diagonal = route.sums.add_up(lambda each: weigh(each, predictor.eta(each, vector)), groups)
        return likelihood.sampled(weigh, diagonal, vector)
    rows = route.data.pairs.rows(Block.joined([each.block for each in route.sums.chunks()]))
    eta, x = predictor.linearize(rows, vector)
    return SparseInformation.of(groups, predictor.coding, rows, x, weigh(rows, eta))


def _among(blocks: SparseInformation) -> sparse.csr_array:
    return sparse.csr_array(sum(blocks.between, sparse.diags_array(blocks.diagonal)))
