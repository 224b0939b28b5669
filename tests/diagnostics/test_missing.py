"""The likeliest unlinked pairs, against a table of all of them."""

import numpy as np
import pandas as pd
import pytest
from support import TREE, refit, waxman, waxman_tables

import waxglm as wg
from waxglm.diagnostics import missing


@pytest.mark.parametrize("searched", [False, True])
@pytest.mark.parametrize(
    ("formula", "options", "directed"),
    [
        ("edge ~ distance", {}, False),
        ("edge ~ distance", {"decay": "hill", "truncate": (0.02, None)}, True),
        ("edge ~ distance + same(group) + total(log(size))", {}, False),
        ("edge ~ distance + log(size_source)", {"link": "logit"}, True),
        ("edge ~ distance", {"link": "cloglog", "node_effects": True}, False),
        ("edge ~ I((distance - 0.5)**2)", {}, False),
    ],
)
def test_they_are_the_top_of_the_table(formula, options, directed, searched, monkeypatch):
    monkeypatch.setattr(missing, "_SEARCH_FROM_PAIRS", 0 if searched else np.inf)
    net = waxman(700, directed, s=12, q=0.3)
    fit = wg.glm(formula, net, **options)
    pairs = (
        net.pairs().assign(probability=fit.predict()).query("edge == 0").nlargest(40, "probability")
    )
    pd.testing.assert_frame_equal(
        fit.missing_links(40),
        pd.DataFrame(pairs[list(fit.missing_links(1))]).reset_index(drop=True),
    )


def test_a_thinned_fit_finds_pairs_that_it_never_visited():
    nodes, edges = waxman_tables(2000, s=4, q=0.01)
    net = wg.Network(nodes.rename(columns={"x": "lon", "y": "lat"}), edges)
    fit = refit(
        wg.glm("edge ~ distance + same(group)", net, node_effects=True, link="cloglog"), TREE
    )
    pairs = net.pairs().query("edge == 0")
    assert fit.route == "tree"
    np.testing.assert_allclose(
        fit.missing_links(25)["probability"], fit.predict(pairs).nlargest(25)
    )


def test_two_modes_give_only_pairs_across():
    nodes, edges = waxman_tables(2400, s=20, q=0.2)
    net = wg.Network.two_mode(nodes[:1200], nodes[1200:], edges.query("source < 1200 <= target"))
    fit = wg.glm("edge ~ distance", net)
    pd.testing.assert_frame_equal(
        fit.missing_links(30), wg.glm("edge ~ distance", net.pairs()).missing_links(30), rtol=1e-5
    )
    drawn = fit.simulate(1).edges
    assert (drawn["source"] < 1200).all() and (drawn["target"] >= 1200).all()
    assert abs(len(drawn) - net.n_edges) < 4 * np.sqrt(net.n_edges)


def test_frames_flows_and_short_lists():
    net = wg.datasets.load("abilene")
    whole, pairs = wg.glm("edge ~ distance", net).missing_links(100), net.pairs()
    assert len(whole) == 55 - 14 and whole["distance"].is_monotonic_increasing
    pd.testing.assert_frame_equal(
        wg.glm("edge ~ distance", pairs).missing_links(100), whole, rtol=1e-6
    )
    bare = wg.glm("edge ~ distance", pairs[["distance", "edge"]]).missing_links(3)
    assert pairs["distance"][bare["row"]].tolist() == whole["distance"][:3].tolist()
    flows = wg.glm(
        "flow ~ distance", pairs.assign(flow=3 * pairs["edge"]), family="poisson"
    ).missing_links(3)
    assert (
        flows["source"].equals(whole["source"][:3])
        and (flows["probability"] < flows["fitted"]).all()
    )
