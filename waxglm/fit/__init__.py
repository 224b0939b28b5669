"""Likelihoods, the search for their maxima, and the estimating equations there."""
