import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from support import TILES, assert_same_fit, refit, statsmodels_glm, waxman

import waxglm as wg

from_matrix = wg.Network.from_matrix
NET = waxman(40)
POINTS = NET.nodes[["x", "y"]].to_numpy()
DISTANCES = cdist(POINTS, POINTS)
UPPER = np.zeros((40, 40))
UPPER[NET.edges["source"], NET.edges["target"]] = 2.5
ADJACENCY = UPPER + UPPER.T
LABELS = [f"n{k}" for k in range(40)]


def changed(matrix, value):
    matrix = matrix.copy()
    matrix[1, 2] = value
    return matrix


@pytest.mark.parametrize(
    "kind", [np.array, sparse.coo_matrix, sparse.csr_array, pd.DataFrame, list]
)
@pytest.mark.parametrize("where", [{"positions": POINTS}, {"distances": DISTANCES}])
def test_matrices_give_the_same_fit_as_tables(kind, where):
    fit = wg.mle(from_matrix(kind(ADJACENCY), **where))
    assert_same_fit(fit, wg.mle(NET), 1e-9)
    assert fit.left_out == ()


def test_labelled_matrices_are_aligned_by_label():
    adjacency = pd.DataFrame(ADJACENCY, LABELS, LABELS).sample(frac=1, axis=1, random_state=0)
    distances = pd.DataFrame(DISTANCES, LABELS, LABELS).sample(frac=1, random_state=1)
    positions = pd.DataFrame(POINTS, LABELS).iloc[::-1]
    for where in (
        {"distances": distances},
        {"positions": positions},
        {"positions": positions.apply(tuple, axis=1)},
        {"positions": positions.set_axis(["x", "y"], axis=1).reset_index(names="city")},
        {
            "positions": positions.set_axis(["x", "y"], axis=1).reset_index(names="city"),
            "id": "city",
        },
        {"positions": positions.reset_index(names="id")},
    ):
        assert_same_fit(wg.mle(from_matrix(adjacency, **where)), wg.mle(NET), 1e-9)
    with pytest.raises(wg.DataError, match=r"lack 1 of 40 node ids \(first: 'n3'"):
        from_matrix(adjacency, distances=distances.rename(index={"n3": "N3"}))


def test_whole_number_labels_are_labels_too():
    order = np.random.default_rng(0).permutation(40)
    shuffled, expected = pd.DataFrame(ADJACENCY).iloc[order, order], wg.mle(NET)
    for adjacency, where in [
        (shuffled, {"positions": NET.nodes}),
        (shuffled, {"positions": NET.nodes.rename(columns={"id": "Node"}).sort_values("x")}),
        (shuffled, {"positions": dict(enumerate(POINTS))}),
        (shuffled, {"distances": pd.DataFrame(DISTANCES).rename_axis("id")}),
        (pd.DataFrame(ADJACENCY).iloc[:, order], {"positions": POINTS}),
        (pd.DataFrame(ADJACENCY).iloc[order], {"positions": POINTS[order]}),
        (
            pd.DataFrame(ADJACENCY, columns=LABELS),
            {"positions": pd.DataFrame(POINTS, LABELS)[::-1]},
        ),
    ]:
        assert_same_fit(wg.mle(from_matrix(adjacency, **where)), expected, 1e-9)
    with pytest.raises(wg.DataError, match=r"rename_axis.*to_numpy"):
        from_matrix(shuffled, positions=pd.DataFrame(POINTS))


def test_labels_of_several_levels_become_tuples():
    labels = pd.MultiIndex.from_product([range(8), range(5)])
    net = from_matrix(
        pd.DataFrame(ADJACENCY, labels, labels), positions=pd.DataFrame(POINTS, labels)[::-1]
    )
    assert net.nodes["id"][6] == (1, 1)
    assert_same_fit(wg.mle(net), wg.mle(NET), 1e-9)


def test_direction_follows_symmetry_and_a_triangle_is_ambiguous():
    assert not from_matrix(ADJACENCY).directed
    assert from_matrix(changed(ADJACENCY, not ADJACENCY[1, 2])).directed
    assert from_matrix(UPPER.T, directed=False).n_edges == NET.n_edges
    assert from_matrix(ADJACENCY, directed=True).n_edges == 2 * NET.n_edges
    with pytest.raises(wg.DataError, match="directed=False or directed=True"):
        from_matrix(UPPER)


def test_one_way_distances_are_used_as_given():
    uphill = DISTANCES * (1 + np.tri(40))
    fit = wg.glm("edge ~ distance", from_matrix(ADJACENCY, distances=uphill, directed=True))
    off = ~np.eye(40, dtype=bool)
    pairs = pd.DataFrame({"edge": 1 * (ADJACENCY[off] > 0), "distance": uphill[off]})
    for each in (fit, refit(fit, TILES)):
        np.testing.assert_allclose(
            each.params, statsmodels_glm("edge ~ distance", pairs).params, 1e-6
        )


def test_a_node_with_no_distances_is_unlocated():
    distances = DISTANCES.copy()
    distances[5] = distances[:, 5] = np.nan
    with pytest.warns(wg.WaxglmWarning):
        assert wg.mle(from_matrix(ADJACENCY, distances=distances)).n_nodes == 39


@pytest.mark.parametrize(
    ("adjacency", "options", "message"),
    [
        (ADJACENCY, {"distances": changed(DISTANCES, -1)}, "negative.*-1 from 1 to 2"),
        (ADJACENCY, {"distances": changed(DISTANCES, np.inf)}, "infinite"),
        (ADJACENCY, {"distances": np.where(ADJACENCY, DISTANCES, np.nan)}, "links' lengths"),
        (ADJACENCY, {"distances": DISTANCES * (DISTANCES < 0.8)}, "cannot be distances.*0 apart"),
        (ADJACENCY, {"distances": np.triu(DISTANCES)}, "not symmetric"),
        (ADJACENCY, {"distances": DISTANCES[1:, 1:]}, "40 nodes"),
        (ADJACENCY, {"positions": POINTS.T}, "one row per node"),
        (ADJACENCY, {"positions": POINTS, "distances": DISTANCES}, "not both"),
        (ADJACENCY, {"ids": ["a"] * 40}, "repeat an id"),
        (changed(ADJACENCY, -1), {}, "negative entries"),
        (ADJACENCY, {"distances": DISTANCES * ADJACENCY}, "only the links' lengths"),
        (pd.DataFrame(np.eye(3), columns=["1", "2", "0"]), {}, "follow the header"),
        (ADJACENCY, {"ids": set(LABELS)}, "order of the rows"),
        (ADJACENCY, {"directed": "no"}, "directed='no'"),
        ([[0, 1], [1]], {}, "same length"),
        (ADJACENCY[1:], {"positions": POINTS}, "not square"),
        (pd.DataFrame(ADJACENCY).reset_index(), {}, "make that the index"),
    ],
)
def test_bad_matrices(adjacency, options, message):
    with pytest.raises(wg.DataError, match=message):
        from_matrix(adjacency, **options)
