"""Random generators from a ``seed=`` argument."""

import numpy as np

from waxglm.errors import DataError

Seed = int | np.random.Generator | np.random.SeedSequence | None


def generator(seed: Seed) -> np.random.Generator:
    """Return the random generator for a ``seed=`` argument."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise DataError(f"seed={seed!r} must be a whole number of at least 0, or None.") from None


def streams(rng: np.random.Generator, count: int) -> list[np.random.Generator]:
    """Return independent generators that depend only on the present state of `rng`."""
    return np.random.default_rng(rng.integers(2**63, size=2)).spawn(count)
