"""Metrics, and regions with the laws of their distances."""
