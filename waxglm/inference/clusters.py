"""A covariance for pairs that come in independent clusters, such as the networks of subjects.

It is Bell and McCaffrey's: each cluster's score is raised by as much as the fit has bent towards
it, and the degrees of freedom count the clusters that a coefficient rests on.
"""

from typing import NamedTuple

import numpy as np

from waxglm.errors import DataError
from waxglm.inference.covariance import Covariance
from waxglm.model.scoring import Variation
from waxglm.observed.base import MAX_ENTRIES, Route
from waxglm.pairs.rows import Chunk

# A cluster with all but this much of the information in some direction shows no variance there.
_ALONE = 1e-6


class Shares(NamedTuple):
    """Each cluster's part of the coefficients' covariance, if pairs were independent."""

    parts: np.ndarray

    def concentration(self, rows: np.ndarray, jointly: bool = False) -> np.ndarray:
        """Return one over the degrees of freedom of each row, or of them all."""
        shares = np.array([((rows @ part) * rows).sum(axis=1) for part in self.parts])
        shares = shares.sum(axis=1, keepdims=True) if jointly else shares
        count = shares.sum(axis=0) ** 2 / np.maximum((shares**2).sum(axis=0), 1e-300)
        return 1 / np.maximum(count - 2, 1)


def clustered(
    basis: np.ndarray, variation: Variation, route: Route, plain: Covariance
) -> Covariance:
    """Turn the `plain` covariance of ``basis @ theta`` into one for the route's clusters."""
    codes, (score, coding) = route.observed.pairs.clusters, variation.equations
    count, size = codes.max() + 1, len(coding)
    if count * size**2 > MAX_ENTRIES / 10:
        raise DataError(
            f"{count:,} clusters and {size:,} terms would not fit in memory. Use fewer."
        )

    def integrand(pairs: Chunk) -> tuple:
        (x, residual, information), by = score(pairs), (codes[pairs.block.row], count)
        columns = x.times(coding).T
        squares = np.array([pairs.sum(information * column, x, by) @ coding for column in columns])
        return pairs.sum(residual, x, by) @ coding, squares

    scores, parts = route.sums.total(integrand)  # type: ignore[arg-type]
    parts, whole = parts.swapaxes(0, 1), parts.sum(axis=1)
    root = np.linalg.cholesky(whole)
    white = np.linalg.inv(root)
    leverage, directions = np.linalg.eigh(white @ parts @ white.T)
    alone = leverage > 1 - _ALONE
    along = np.einsum("cij,ci->cj", directions, (scores - scores.mean(axis=0)) @ white.T)
    raised = along * ~alone / np.sqrt(np.maximum(1 - leverage, _ALONE))
    scores = np.einsum("cij,cj->ci", directions, raised) @ root.T
    # Where one cluster decides alone, only the variance of its pairs is known.
    lone = np.einsum("cij,cj,ckj->ik", directions, alone, directions)
    known = root @ lone @ white @ variation.meat @ white.T @ lone @ root.T
    change = basis @ np.linalg.pinv(variation.bread, 1e-14)
    return plain._replace(
        # With fewer clusters than terms, a sliver keeps it from being singular.
        matrix=change @ (scores.T @ scores + known) @ change.T + 1e-9 * plain.model,
        dfbeta=scores @ -change.T,
        loads=Shares(change @ parts @ change.T),
        is_clustered=True,
    )
