"""Sandwich covariances: for independent pairs, and for pairs that share nodes."""

from typing import NamedTuple

import numpy as np

from waxglm.model.scoring import Variation


class Covariance(NamedTuple):
    """The covariance of the coefficients, and what goes with it.

    Attributes
    ----------
    matrix : ndarray
        Dyadic, if the sums at the nodes were made.
    model : ndarray
        For independent pairs, all of which are visited.
    noise_share : float
        The most that thinning or sampling the pairs adds to a coefficient's variance, as a share.
    dfbeta : ndarray or None
        The one-step change in the coefficients if each node were dropped.
    """

    matrix: np.ndarray
    model: np.ndarray
    noise_share: float
    dfbeta: np.ndarray | None


def covariance(basis: np.ndarray, variation: Variation) -> Covariance:
    """Return the covariance of ``basis @ theta``.

    The dyadic meat, sum U U' - sum u u', estimates the variance of the summed scores when pairs
    that share a node may be dependent. A sample's weights put its noise into that meat.
    """
    bread, meat, noise, at_nodes, own, _ = variation
    matrix = model = noisy = sandwich(basis, bread, meat, None)
    if np.ndim(noise):
        matrix = noisy = sandwich(basis, bread, meat + noise, None)
    dfbeta = None
    if at_nodes is not None:
        # On a boundary the scores do not sum to zero, and their mean is no part of their variance.
        at_nodes = at_nodes - np.ones(len(at_nodes)) @ at_nodes / len(at_nodes)
        matrix = sandwich(basis, bread, meat + noise, at_nodes.T @ at_nodes - own)
        dfbeta = at_nodes @ -(basis @ np.linalg.pinv(bread, 1e-14)).T
    with np.errstate(invalid="ignore", divide="ignore"):
        share = np.nan_to_num((noisy - model).diagonal() / matrix.diagonal()).max()
    return Covariance(matrix, model, float(share), dfbeta)


def sandwich(
    basis: np.ndarray, bread: np.ndarray, meat: np.ndarray, dyadic: np.ndarray | None
) -> np.ndarray:
    """Return the covariance of the coefficients; NaN for those on which there is no curvature.

    On a small graph the `dyadic` meat is too small, even negative, so in each direction it
    is raised to at least the model's `meat`.
    """
    scale = np.sqrt(np.maximum(meat.diagonal(), 1e-12 * meat.max()))
    values, vectors = np.linalg.eigh(meat / np.outer(scale, scale))
    informed = values > 1e-12 * values[-1]
    root = scale[:, None] * vectors[:, informed] * np.sqrt(values[informed])
    if dyadic is not None:
        inverse = vectors[:, informed] / np.sqrt(values[informed]) / scale[:, None]
        ratios, directions = np.linalg.eigh(inverse.T @ dyadic @ inverse)
        root = root @ directions * np.sqrt(np.maximum(ratios, 1))
    if informed.all():
        spread = basis @ np.linalg.solve(bread, root)
    else:
        spread = basis @ np.linalg.pinv(bread, 1e-12) @ root
        flat = basis / scale
        spread[np.abs(flat @ vectors[:, ~informed]).max(axis=1) > 1e-6 * abs(flat).max(axis=1)] = (
            np.nan
        )
    return spread @ spread.T
