"""Pair terms and offsets, against statsmodels on columns that are built by hand."""

import pickle

import numpy as np
import pandas as pd
import pytest
from support import assert_same_fit, statsmodels_glm, waxman, waxman_tables

import waxglm as wg

NET, ARCS = waxman(150), waxman(90, directed=True)


def by_hand(network):
    pairs = network.pairs()
    a, b = pairs["size_source"], pairs["size_target"]
    return pairs.assign(
        alike=1.0 * (pairs["group_source"] == pairs["group_target"]),
        gap=abs(a - b),
        logs=np.log(a * b),
        in_a=1.0 * (pairs["group_source"] == "a") + 1.0 * (pairs["group_target"] == "a"),
        both_big=1.0 * ((a > 1) == (b > 1)),
        centred=a + b - 2 * network.nodes["size"].mean(),
        scaled=(a + b - 2 * network.nodes["size"].mean()) / network.nodes["size"].std(ddof=0),
    )


@pytest.mark.parametrize("link", ["log", "cloglog"])
@pytest.mark.parametrize("network", [NET, ARCS], ids=["undirected", "directed"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("distance + same(group) + absdiff(size)", "distance + alike + gap"),
        ("distance * same(group) + total(log(size))", "distance * alike + logs"),
        ("distance + total(group == 'a') + same(size > 1)", "distance + in_a + both_big"),
        ("distance + total(center(size))", "distance + centred"),
        ("distance + total(standardize(size))", "distance + scaled"),
        ("distance:C(same(group))", "distance:C(alike)"),
        ("bs(distance, df=4) + bs(absdiff(size), df=3)", "bs(distance, df=4) + bs(gap, df=3)"),
    ],
)
def test_pair_terms_match_statsmodels(ours, theirs, network, link):
    fit = wg.glm(f"edge ~ {ours}", network, link=link, cov_type="model")
    expected = statsmodels_glm(f"edge ~ {theirs}", by_hand(network), link)
    np.testing.assert_allclose(fit.params, expected.params, atol=1e-5)
    np.testing.assert_allclose(fit.bse, expected.bse, rtol=1e-5)
    np.testing.assert_allclose(fit.predict(), expected.fittedvalues, atol=1e-6)
    np.testing.assert_allclose(fit.residuals(), expected.resid_deviance, atol=1e-5)
    assert fit.llf == pytest.approx(expected.llf, abs=1e-7)
    frame = wg.glm(f"edge ~ {ours}", network.pairs(), link=link)
    assert_same_fit(wg.glm(f"edge ~ {ours}", network, link=link), frame, 1e-7)


def test_terms_keep_the_names_that_were_written():
    fit = wg.glm("edge ~ distance * same(group) + total(log(size))", NET)
    names = ["Intercept", "distance", "same(group)", "distance:same(group)", "total(log(size))"]
    assert list(fit.params.index) == names


def test_each_end_has_its_own_terms_in_a_directed_network():
    formula = "edge ~ distance + np.log(size_source) + group_target"
    fit, expected = wg.glm(formula, ARCS), statsmodels_glm(formula, ARCS.pairs())
    np.testing.assert_allclose(fit.params, expected.params, atol=1e-6)


@pytest.mark.parametrize("data", [NET, NET.pairs()], ids=["network", "frame"])
@pytest.mark.parametrize(
    "term",
    ["size_source", "I(size_source - size_target)", "offset(size_target / 50)", "group_source"],
)
def test_a_term_that_depends_on_row_order_is_refused(data, term):
    with pytest.raises(wg.DataError, match=r"swap places.*same\(a\)"):
        wg.glm(f"edge ~ distance + {term}", data)


def test_node_order_and_labels_change_nothing():
    nodes, edges = waxman_tables(150)
    formula = "edge ~ distance * same(group) + absdiff(log(size)) + total(bs(size, df=3))"
    renamed = nodes.assign(group=nodes["group"].map({"a": 7, "b": 3, "c": 5}))
    shuffled = wg.Network(renamed.sample(frac=1, random_state=1), edges[::-1])
    assert_same_fit(wg.glm(formula, shuffled), wg.glm(formula, NET), 1e-7)


def test_an_attribute_with_a_space_in_its_name():
    nodes, edges = waxman_tables(150)
    net = wg.Network(nodes.rename(columns={"group": "my group"}), edges)
    expected = wg.glm("edge ~ same(group)", NET).params.to_numpy()
    np.testing.assert_allclose(wg.glm("edge ~ same(Q('my group'))", net).params, expected)


@pytest.mark.parametrize("link", ["log", "cloglog", "logit"])
@pytest.mark.parametrize(
    ("terms", "offset", "values"),
    [
        ("distance", "total(log(size)) / 10", "logs / 10"),
        ("distance", "distance**2", "distance**2"),
        ("distance - 1", "total(log(size)) / 10 - 1", "logs / 10 - 1"),
        ("1", "-4 * distance", "-4 * distance"),
    ],
)
def test_offsets_match_statsmodels(terms, offset, values, link):
    pairs = by_hand(waxman(210))
    fit = wg.glm(f"edge ~ {terms} + offset({offset})", waxman(210), link=link, cov_type="model")
    expected = statsmodels_glm(f"edge ~ {terms}", pairs, link, offset=pairs.eval(values))
    np.testing.assert_allclose(fit.params, expected.params, atol=1e-6)
    np.testing.assert_allclose(fit.bse, expected.bse, rtol=1e-5)
    np.testing.assert_allclose(fit.predict(pairs), expected.fittedvalues, atol=1e-7)
    assert fit.llf == pytest.approx(expected.llf, abs=1e-6)
    assert not hasattr(fit, "q")


def test_an_offset_moves_the_boundary_with_it():
    # The reference optimum of this table is (0.267426, -0.267426), where p = 1 at distance 1.
    pairs = pd.DataFrame({"distance": np.arange(1.0, 9), "edge": [1, 1, 1, 0, 1, 0, 0, 0]})
    fit = wg.glm("edge ~ distance + offset(3 + 2 * distance)", pairs)
    assert fit.at_boundary
    assert fit.params.tolist() == pytest.approx([0.267426 - 3, -0.267426 - 2], abs=1e-6)


def test_anova_tests_a_coefficient_that_an_offset_fixes():
    small = wg.glm("edge ~ distance + offset(total(log(size)) / 10)", NET, cov_type="model")
    large = wg.glm("edge ~ distance + total(log(size))", NET, cov_type="model")
    row = wg.anova(small, large).iloc[1]
    assert (row["df"], row["statistic"]) == (1, pytest.approx(2 * (large.llf - small.llf)))
    with pytest.raises(wg.DataError, match="not nested"):
        wg.anova(small, wg.glm("edge ~ distance + same(group)", NET, cov_type="model"))


def test_the_distance_test_keeps_the_offset():
    terms = "offset(total(log(size)) / 10)"
    fit, null = (wg.glm(f"edge ~ {t} + {terms}", NET, cov_type="model") for t in ("distance", "1"))
    assert fit.test_distance().statistic == pytest.approx(2 * (fit.llf - null.llf))


def test_a_fit_predicts_new_pairs_in_another_process():
    fit = wg.glm("edge ~ bs(distance, df=4) + same(group) + total(center(size))", NET)
    new = {"distance": 0.2, "group_source": "new", "group_target": ["new", "a"]}
    new |= {"size_source": 1, "size_target": 2}
    eta = pickle.loads(pickle.dumps(fit)).predict(new, which="linear")
    assert eta[0] - eta[1] == pytest.approx(fit.params["same(group)"])
    assert eta.equals(fit.predict(new, which="linear"))


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ("size", r"belongs to a node.*same\(size\)"),
        ("same(colour)", "'colour' is not one. The attributes are 'size', 'group'"),
        ("total(distance)", "'distance' is not one"),
        ("total(size_source)", "'size_source' is not one"),
        ("total(group)", r"needs numbers.*same\(a\)"),
        ("same(group, size)", "one value for each node"),
        ("total(same(group))", "one value for each node"),
        ("total(log(size - 1))", "undefined for .* pairs .*nodes"),
        ("total(size.rank())", "column of the node table"),
        ("distance - offset(total(size))", "sign inside"),
        ("distance:offset(total(size))", "term of its own"),
        ("I(2 * offset(distance))", "term of its own"),
        ("offset(distance) - 1", "nothing is left"),
        ("offset(log(total(size) * 0))", r"offset\(log.*infinite"),
    ],
)
def test_bad_terms(terms, cause):
    with pytest.raises(wg.DataError, match=cause):
        wg.glm(f"edge ~ {terms}", NET)
