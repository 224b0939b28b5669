"""Checking, at the estimate, that a summary or a sample stands well enough for all the pairs."""

import numpy as np

from waxglm.errors import EstimationError
from waxglm.fitting.estimate import Estimate
from waxglm.fitting.from_sample import SampledPairs
from waxglm.fitting.from_summary import SummarisedPairs
from waxglm.fitting.likelihood import Likelihood, weighted_square

# The most that a summary's bins may err by: in standard errors, in log-likelihood per link, and in
# the share of the scores' variance that the per-node sums miss.
_SCORE_TOLERANCE = 1e-5
_LLF_TOLERANCE = 1e-9
_VARIANCE_TOLERANCE = 1e-7
# Thinning may add noise with this standard deviation, in standard errors. Beside it, the bins can
# be coarser.
_NOISE_TOLERANCE = 0.004
_COARSER = 30
_SECOND_EFFORT = 60.0
_MOST_SAMPLING_VARIANCE = 0.1


def refined(
    observed: SummarisedPairs, likelihood: Likelihood, estimate: Estimate
) -> SummarisedPairs | None:
    """Return a better summary, or None if this one is good enough."""
    summary, thinning = observed.summary, observed.summary.thinning
    if not len(summary.bins):
        return None
    llf = likelihood.value(estimate.theta)
    variance = np.maximum(estimate.meat.diagonal(), 1e-6)
    scores, values = [], []
    with np.errstate(invalid="ignore"):
        for rule in (summary.lobatto, summary.gauss):
            rows = likelihood.rows_of(rule)
            scores.append(estimate.score(rule, rows.predictors) / np.sqrt(variance))
            value = likelihood.link.unlinked(rows.predictors.eta(estimate.theta))[0][:, None]
            values.append(value if np.isfinite(llf) else np.zeros_like(value))
        shares = [
            summary.errors(*scores) / _SCORE_TOLERANCE,
            summary.errors(*values) / (_LLF_TOLERANCE * (likelihood.n_links + 100)),
            summary.bends(scores[0]) / _VARIANCE_TOLERANCE,
        ]
    errors = np.nan_to_num(np.abs(np.hstack(shares)), nan=2e2, posinf=2e2)
    errors /= 1 if thinning is None else _COARSER
    rough = (errors.max(axis=1) > 0.5 / len(errors)) & (errors.sum(axis=0).max() > 1)
    cuts = summary.finer_cuts(rough)
    if thinning is None:
        return observed.cut(cuts) if rough.any() else None

    # In these coordinates, the scores of all the pairs sum to independent standard normals.
    sizes, axes = np.linalg.eigh(estimate.meat / np.sqrt(np.outer(variance, variance)))
    standard = np.nan_to_num(scores[0]) @ (axes / np.sqrt(np.maximum(sizes, 1e-6)))
    excess = np.sqrt(np.linalg.eigvalsh(summary.noise(standard))[-1]) / _NOISE_TOLERANCE
    aimed = thinning.effort >= _SECOND_EFFORT
    if aimed and excess <= 1 and not rough.any():
        return None
    effort = thinning.effort * np.clip(1.5 * excess**1.3, 1, 10) if aimed else _SECOND_EFFORT
    # Outside the window, pairs count for nothing.
    low, high = observed.about.window.cuts
    outside = [np.nextafter(low, 0)] * bool(low) + [high] * bool(high < np.inf)
    distance = np.append(summary.lobatto.distance, outside)
    standard = np.pad(standard, [(0, len(outside)), (0, 0)])
    standard *= np.sqrt(likelihood.n_links) * summary.pairs.multiplicity
    return SummarisedPairs(observed.exact, cuts, thinning.aimed_at(distance, standard, effort))


def require_enough(observed: SampledPairs, likelihood: Likelihood, theta: np.ndarray) -> None:
    """Raise if some kind of pair links so readily that the sample holds too few of its kind.

    The sample cannot show what it lacks, so its variance is estimated again from the links.
    """
    block, _ = observed.links()
    matrix = likelihood.links.matrix
    chance = likelihood.link.probability(likelihood.links.eta(theta))
    shortage = chance * (1 / observed.chance(block.distance) - 1)
    inverse = np.linalg.pinv(matrix.T @ matrix, 1e-12)
    extra = inverse @ weighted_square(matrix, shortage) @ inverse
    added, own = (((matrix @ each) * matrix).sum(axis=1) for each in (extra, inverse))
    worst = int(np.argmax(np.where(added > own, added, 0)))
    if added[worst] > max(own[worst], _MOST_SAMPLING_VARIANCE):
        raise EstimationError(
            f"The sample of {observed.n_sampled:,} unlinked pairs holds too few like the link "
            f"between {observed.instance(block, worst)}. Such pairs are rare, and link far more "
            "readily than others at the same distance. Raise sample=, pass exact=True, or drop "
            "the term that singles them out."
        )
