"""The `Results` class, its summary and tests, and comparisons of fits."""
