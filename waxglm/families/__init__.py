"""Families: link functions, log-likelihoods, and the distribution of a response."""
