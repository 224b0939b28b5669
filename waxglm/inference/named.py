"""The uncertainty in the predictor of two named nodes, whose effects were estimated too."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from waxglm.errors import DataError
from waxglm.inference.fit import Fit
from waxglm.model.effects import NodePredictor
from waxglm.model.hessian import Blocks, Hessian
from waxglm.pairs.blocks import Block
from waxglm.pairs.rows import Chunk
from waxglm.pairs.sums import Pairs

# Up to this many effects, their information is inverted whole. Beyond, each node takes a solve.
_MOST_DENSE, MAX_NAMED = 4_000, 200


def beside_effects(fit: Fit, pairs: Chunk) -> tuple[np.ndarray, np.ndarray]:
    """Return how the predictor of `pairs` moves with the coefficients, and its further variance.

    The effects follow the coefficients, and vary about that with the noise in their own pairs.
    """
    likelihood = fit.model.own_likelihood(fit.route, fit.details)
    predictor, family = likelihood.predictor, fit.model.family.away_from_cap()
    assert isinstance(predictor, NodePredictor)
    size, (source, target) = len(predictor.degree), pairs.block.ends
    used, places = np.unique([source, target + predictor.shift], return_inverse=True)
    if size > _MOST_DENSE and len(used) > MAX_NAMED:
        raise DataError(
            f"With {size:,} node effects, intervals can be had for {MAX_NAMED} of them at a time, "
            f"and these pairs have {len(used):,}. Ask for fewer."
        )

    def information(each: Pairs) -> Any:
        return family.information(fit.coefficients.eta(each))

    blocks = _blocks(likelihood, information)
    noise = _blocks(likelihood, lambda each: information(each) * fit.inflation(each))
    picks = sparse.csr_array(
        (predictor.active[used], (np.arange(len(used)), used)), (len(used), size)
    )
    # The ridge settles the constant that effects can trade, which no pair's predictor has.
    ridge = 1e-9 * blocks.diagonal + 1e-12
    if size <= _MOST_DENSE:
        solved = np.linalg.solve(_among(blocks).toarray() + np.diag(ridge), picks.toarray().T).T
    else:
        solved = Hessian(blocks.among_effects(), 1e3 * ridge).solve(picks.toarray(), 1e-6)
    first, second = places.reshape(2, -1)
    follow = solved @ blocks.mixed
    rows = pairs.x.times(predictor.coding) - follow[first] - follow[second]
    # Without that constant, the variances below lose no digits.
    sign = np.where(np.arange(size) < (predictor.shift or fit.meta.first), 1.0, -1.0)
    if predictor.active.all() and (predictor.shift or fit.meta.first):
        solved -= np.outer(
            solved @ (sign * blocks.diagonal) / blocks.diagonal.sum(), sign * (blocks.diagonal > 0)
        )
    matrix = _among(noise)
    cov = solved @ ((matrix.toarray() if size <= _MOST_DENSE else matrix) @ solved.T)
    variance = cov[first, first] + cov[second, second] + 2 * cov[first, second]
    return rows @ np.linalg.inv(predictor.basis), np.maximum(variance, 0)


def _blocks(likelihood: Any, weigh: Any) -> Blocks:
    predictor, route = likelihood.predictor, likelihood.route
    if len(predictor.degree) > _MOST_DENSE:
        (diagonal,) = route.sums.total(lambda each: (predictor.curvature_sum(each, weigh(each)),))
        return Blocks.sampled(likelihood, weigh, diagonal)
    blocks = [replace(chunk.block, replicate=None) for chunk in route.sums.chunks()]
    pairs = route.observed.chunk(Block.joined(blocks))
    return Blocks.of(predictor, pairs, weigh(pairs))


def _among(blocks: Blocks) -> sparse.csr_array:
    return sparse.csr_array(
        sparse.diags_array(blocks.diagonal) + blocks.between[0] + blocks.between[1]
    )
