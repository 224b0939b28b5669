"""Metrics: how far apart two nodes are."""
