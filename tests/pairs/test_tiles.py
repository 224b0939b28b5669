"""The compiled sums over unlinked pairs, against numpy on the table of those pairs."""

from dataclasses import replace

import mpmath
import numpy as np
import pytest
from support import waxman_tables

import waxglm as wg
from waxglm.geometry.metrics import coordinate_space
from waxglm.pairs import Columns, Groups, vector
from waxglm.pairs.blocks import PairSet
from waxglm.pairs.expressions import DISTANCE, Expression
from waxglm.pairs.extent import distance_quantiles, outer_span
from waxglm.pairs.thinning import Tree
from waxglm.pairs.tiles import NoCovariates, Plan, Tiles

N = 333


def network(metric, directed=False):
    nodes, edges = waxman_tables(N, q=0.1, directed=directed)
    if metric == "great_circle":
        nodes = nodes.assign(x=nodes.x * 360 - 180, y=nodes.y * 170 - 85)
    return wg.Network(nodes, edges, metric=metric, directed=directed)


def unlisted(net):
    """Return the ends and distances of the pairs that are linked in neither direction."""
    pairs = net.pairs()
    linked = np.zeros((N, N), bool)
    linked[pairs["source"], pairs["target"]] = pairs["edge"]
    pairs = pairs[~(linked | linked.T)[pairs["source"], pairs["target"]]]
    return (pairs[column].to_numpy() for column in ("source", "target", "distance"))


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "great_circle"])
def test_sums_match_brute_force(metric, directed, masked):
    net = network(metric, directed)
    source, target, d = unlisted(net)
    top, cut = 1.01 * d.max(), 1.001 * float(np.median(d))
    source, target, d = (each[(d < cut) | (not masked)] for each in (source, target, d))

    everyone = np.arange(N)

    def integrand(pairs):
        w, x = np.exp(-pairs.distance / top), Columns.of([1.0, np.log(pairs.distance)])
        bins = Groups(7, np.floor(7 * pairs.distance / top))
        nodes = Groups(N, *(Expression(end, everyone) for end in ("source", "target")))
        return pairs.sum(w, x), pairs.gram(w, x), pairs.sum(w, by=bins), pairs.sum(w, by=nodes)

    plan, mask = Plan.everything(net.located().pairs), np.less(DISTANCE, cut) if masked else None
    first, second, binned, at_nodes = Tiles(plan, NoCovariates(), mask).total(integrand)
    w, x = np.exp(-d / top), np.column_stack([np.ones(len(d)), np.log(d)])
    np.testing.assert_allclose(first, w @ x, rtol=1e-11)
    np.testing.assert_allclose(second, (x.T * w) @ x, rtol=1e-11)
    np.testing.assert_allclose(binned, np.bincount((7 * d / top).astype(int), w, 7), rtol=1e-11)
    np.testing.assert_allclose(
        at_nodes, np.bincount(source, w, N) + np.bincount(target, w, N), rtol=1e-11
    )


def test_thinning_errs_less_with_effort_and_ends_at_every_pair():
    net = wg.Network(*waxman_tables(1500, q=0.01))
    pairs, d = net.located().pairs, net.pairs().query("edge == 0")["distance"]
    tree = Tree(pairs)
    pilot = tree.pilot(2000)

    def error(plan):
        tiles = Tiles(plan, NoCovariates())
        (total,) = tiles.total(lambda each: (each.sum(np.exp(-4 * each.distance)),))
        return abs(total / np.exp(-4 * d).sum() - 1)

    thin, full = (
        tree.thinned(pilot, 0.01 * np.exp(-4 * pilot.distance), np.ones(1500), effort, 1000)
        for effort in (10, 1e11)
    )
    assert thin.work[-1] < len(d) / 4
    assert 0 < error(thin) < 0.02
    assert thin.finer().work[-1] > 2 * thin.work[-1]
    assert error(thin.finer()) < 0.005
    assert error(full) < 1e-12


def test_quantiles_of_distance():
    net = network("euclidean")
    d, found = net.pairs()["distance"], distance_quantiles(net.located().pairs, 1000)
    assert found.mean() == pytest.approx(d.mean(), rel=1e-12)
    np.testing.assert_allclose(
        found[99:900:100], d.quantile(np.arange(99.5, 900, 100) / 1000), atol=3e-4
    )


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("exp", np.linspace(-700, 700, 301)),
        ("expm1", np.geomspace(1e-20, 50, 150)[:, None] * [-1, 1]),
        ("log", np.append(np.geomspace(1e-300, 1e300, 200), np.linspace(0.5, 2, 100))),
        ("log1p", np.geomspace(1e-20, 0.999, 150)[:, None] * [-1, 1]),
        ("arc", np.linspace(0, 2, 300)),
    ],
)
def test_elementary_functions_are_good_to_the_last_places(name, values):
    exact = getattr(mpmath, name, lambda chord: 2 * mpmath.asin(chord / 2))
    with mpmath.workdps(50):
        expected = [float(exact(x)) for x in values.ravel()]
    found = [getattr(vector, name)(x) for x in values.ravel()]
    np.testing.assert_allclose(found, expected, rtol=2e-15)


@pytest.mark.parametrize("two_mode", [False, True])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "great_circle"])
def test_the_tree_finds_the_extreme_pairs(metric, two_mode):
    pairs = replace(PairSet.unlinked(network(metric).located().pairs.space), first=100 * two_mode)
    d = pairs.block().distance
    assert outer_span(pairs) == (d.min(), d.max())


@pytest.mark.parametrize("seed", range(5))
def test_the_pairs_of_a_far_node_count_about_once(seed):
    points = np.vstack([np.random.default_rng(0).random((4000, 2)), [[3, 3]]])
    tree = Tree(PairSet.unlinked(coordinate_space(points, "euclidean", None)))
    pilot, ones = tree.pilot(2000), np.ones(4001)
    plan = tree.thinned(pilot, 0.01 * np.exp(-pilot.distance), ones, 10, 1000, seed)
    far = Tiles(plan, NoCovariates()).add_up(lambda each: 1.0 * (each.distance > 2))
    assert far == pytest.approx(4000, rel=0.05)
