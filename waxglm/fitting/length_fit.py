"""The path from link lengths to a finished fit."""

from waxglm.fitting.covariance import covariance
from waxglm.fitting.design import Design
from waxglm.fitting.estimate import Estimate
from waxglm.fitting.fit import Fit, Scores, choose_cov_type, coefficients
from waxglm.fitting.length_likelihood import LengthLikelihood, Terms


def finish(
    estimator: str,
    likelihood: LengthLikelihood,
    estimate: Estimate[Terms],
    cov_type: str | None,
    nonpositive: bool = False,
) -> Fit:
    """Add the covariance and the likelihood to an estimate."""
    data, basis, bread = likelihood.data, likelihood.basis, estimate.bread
    about = data.about
    cov_type = choose_cov_type(cov_type, data)
    cov, shifts = likelihood.sandwich(estimate.score, bread, estimate.meat, cov_type == "dyadic")
    scores = None
    if data.network is None:
        flat = likelihood.coordinates(likelihood.matching(0))
        llf, llnull = (likelihood.evaluate(theta)[0] for theta in (estimate.theta, flat))
        # With no node count, this is the likelihood of the lengths relative to the region's own.
        shift = 0 if likelihood.counted else llnull
        scores = Scores(
            llf - shift, llnull - shift, about.n_pairs if likelihood.counted else data.tally.count
        )
    outside = data.tally.read - data.tally.count
    truncated = f"{outside:,} of {data.tally.read:,} lengths by truncation"
    return Fit(
        estimator=estimator,
        observed=data,
        design=Design(data.formula, data.lesson),
        row_by_row=True,
        link="log",
        params=coefficients(
            basis, estimate.theta, estimate.at_boundary, nonpositive and likelihood.counted
        ),
        cov=cov,
        model_cov=covariance(basis, bread, estimate.meat, None),
        cov_type=cov_type,
        known_scores=scores,
        n_links=round(data.n_links),
        left_out=about.left_out + (truncated,) * bool(outside),
        at_boundary=estimate.at_boundary,
        nonpositive=nonpositive,
        details=estimate.details,
        shifts=shifts,
    )
