"""The `Results` class and its summary."""
