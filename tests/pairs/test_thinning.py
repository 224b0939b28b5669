"""The tree's thinned list of pairs, against all the pairs."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from waxglm.geometry.metrics import coordinate_space
from waxglm.pairs.blocks import PairSet
from waxglm.pairs.summary import DistanceSummary
from waxglm.pairs.thinning import Thinning, Tree

N = 700
RNG = np.random.default_rng(0)
POINTS = {
    "plane": RNG.random((N, 2)),
    "line": RNG.random((N, 1)) ** 4,
    "space": RNG.normal(size=(N, 3)),
    "few places": RNG.random((6, 2))[RNG.integers(6, size=N)],
}
LINKS = np.argwhere(np.triu(RNG.random((N, N)) < 0.01, 1)).T


def unlinked_distances(points, metric):
    matrix = squareform(pdist(points, {"manhattan": "cityblock"}.get(metric, metric)))
    matrix[LINKS[0], LINKS[1]] = matrix[LINKS[1], LINKS[0]] = np.nan
    np.fill_diagonal(matrix, np.nan)
    return matrix


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("name", POINTS)
def test_with_enough_effort_every_unlinked_pair_comes_once(name, metric):
    space = coordinate_space(POINTS[name], metric, None)
    matrix, tree = unlinked_distances(POINTS[name], metric), Tree(space)
    thinning = Thinning(tree, 1e9, np.array([0, 2 * space.bound]), np.array([1.0, 0]))
    summary = DistanceSummary.of(PairSet(space, *LINKS, False), (), thinning)
    rule = summary.lobatto
    for power in (0, 1, 2):
        expected = np.nansum(matrix**power + 0 * matrix) / 2
        assert rule.weight @ rule.distance**power == pytest.approx(expected, rel=1e-9)
    everything = pdist(POINTS[name], {"manhattan": "cityblock"}.get(metric, metric))
    assert tree.span == pytest.approx((everything.min(), everything.max()))


def test_the_estimated_noise_is_the_real_noise():
    errors = []
    for seed in range(40):
        points = np.random.default_rng(seed).random((N, 2))
        space = coordinate_space(points, "euclidean", None)
        summary = DistanceSummary.of(PairSet(space, *LINKS, False), [0.3], Thinning(Tree(space), 3))
        matrix, rule = unlinked_distances(points, "euclidean"), summary.lobatto
        values = np.column_stack([np.exp(-5 * rule.distance), rule.distance < 0.3])
        exact = np.array([np.nansum(np.exp(-5 * matrix)), (matrix < 0.3).sum()]) / 2
        errors.append((rule.weight @ values - exact) / np.sqrt(summary.noise(values).diagonal()))
    assert np.abs(np.mean(errors, axis=0)).max() < 0.6
    assert np.std(errors, axis=0) == pytest.approx([1, 1], abs=0.5)


def test_the_farthest_pair_on_the_globe():
    degrees = RNG.random((N, 2)) * [360, 180] - [180, 90]
    space = coordinate_space(degrees, "great_circle", None)
    distances = PairSet.unlinked(space).block().distance
    assert Tree(space).span == (distances.min(), distances.max())
