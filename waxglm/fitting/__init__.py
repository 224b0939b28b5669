"""Formulas, likelihoods, the solver and covariances."""
