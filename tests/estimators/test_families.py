"""Flows, strengths and trials, against statsmodels on the explicit table."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import sparse
from scipy.spatial.distance import cdist
from support import SHARED, TREE, assert_same_fit, needs_shared, refit

import waxglm as wg
from waxglm.cli import main

LAWS = {
    "poisson": ("flow", sm.families.Poisson()),
    "gamma": ("flow", sm.families.Gamma(sm.families.links.Log())),
    "gaussian": ("log(flow)", sm.families.Gaussian()),
}
DUMMIES = {
    False: "",
    True: "+ C(source) + C(target)",
    "source": "+ C(source)",
    "target": "+ C(target)",
}
KINDS = ["directed", "undirected", "two modes"]


def flows(kind="directed", n=24, seed=0, level=30.0):
    """Return a network of overdispersed counts, and its table of pairs, made without waxglm."""
    rng = np.random.default_rng(seed)
    nodes = pd.DataFrame(rng.random((n, 2)), columns=["x", "y"]).assign(id=range(n))
    nodes = nodes.assign(size=rng.lognormal(0, 0.5, n), group=rng.choice(list("abc"), n))
    targets = nodes[n // 3 :].assign(id=range(n - n // 3)) if kind == "two modes" else nodes
    sources = nodes[: n // 3] if kind == "two modes" else nodes
    pairs = sources.merge(targets, how="cross", suffixes=("_source", "_target"))
    pairs = pairs.rename(columns={"id_source": "source", "id_target": "target"})
    pairs["distance"] = cdist(sources[["x", "y"]], targets[["x", "y"]]).ravel()
    if kind != "two modes":
        pairs = pairs.query("source != target" if kind == "directed" else "source < target")
    mean = level * np.exp(-5 * pairs["distance"]) * pairs["size_source"] * pairs["size_target"]
    pairs = pairs.assign(flow=rng.poisson(mean * rng.gamma(2, 0.5, len(pairs))))
    pairs = pairs.assign(border=1 * (rng.random(len(pairs)) < 0.1)).reset_index(drop=True)
    edges, borders = pairs[["source", "target", "flow"]], pairs[["source", "target", "border"]]
    options = {"pair_data": {"border": (borders.query("border > 0 or source + target == 1"), 0)}}
    if kind == "two modes":
        return wg.Network.two_mode(sources, targets, edges, **options), pairs
    return wg.Network(nodes, edges, directed=kind == "directed", **options), pairs


def oracle(formula, pairs, family, ends=False, kind="directed", **options):
    if kind == "undirected" and ends:
        at = pd.get_dummies(pairs["source"]).add(pd.get_dummies(pairs["target"]), fill_value=0)
        pairs = pairs.join(at.astype(float).iloc[:, 1:].add_prefix("node"))
        formula += "".join(f" + {name}" for name in pairs.filter(regex="^node"))
    else:
        formula += DUMMIES[ends]
    formula = formula.replace("log(", "np.log(")
    return smf.glm(formula, pairs, family=family, **options).fit(tol=1e-13, maxiter=1000)


@pytest.mark.parametrize("ends", DUMMIES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("family", LAWS)
def test_each_family_equals_statsmodels(family, kind, ends):
    (net, pairs), (response, law) = flows(kind), LAWS[family]
    formula, terms = f"{response} ~ distance + border", ["distance", "border"]
    if kind == "undirected" and isinstance(ends, str):
        with pytest.raises(wg.DataError, match="ends differ"):
            wg.glm(formula, net, family=family, node_effects=ends)
        return
    rows = slice(None) if family == "poisson" else pairs["flow"] > 0
    expected = oracle(formula, pairs[rows], law, ends, kind)
    for data in (net, net.pairs()[lambda table: (table["flow"] > 0) | (family == "poisson")]):
        fit = wg.glm(formula, data, family=law, node_effects=ends, cov_type="model")
        np.testing.assert_allclose(fit.params[terms], expected.params[terms], 1e-5)
        np.testing.assert_allclose(fit.bse[terms], expected.bse[terms], 1e-5)
        for name in ("deviance", "null_deviance", "llf", "aic", "df_resid"):
            assert getattr(fit, name) == pytest.approx(getattr(expected, name), 1e-6), name
        assert fit.dispersion == pytest.approx(expected.pearson_chi2 / expected.df_resid, 1e-5)
        for name in ("response", "pearson", "deviance"):
            residuals = np.sort(getattr(expected, f"resid_{name}"))
            np.testing.assert_allclose(np.sort(fit.residuals(name)), residuals, 1e-4, 1e-4)
    # Two named nodes, at another distance
    new = pairs[rows][::17].assign(distance=0.3)
    design = expected.model.exog[::17].copy()
    design[:, expected.model.exog_names.index("distance")] = 0.3
    wanted = expected.get_prediction(design, transform=False).summary_frame()
    found = fit.predict_interval(new[["source", "target", *terms]])
    np.testing.assert_allclose(found, wanted.drop(columns="mean_se"), 1e-4, 1e-5)


@pytest.mark.parametrize("ends", [False, True, "source"])
@pytest.mark.parametrize("link", ["logit", "cloglog"])
@pytest.mark.parametrize("kind", ["directed", "two modes"])
def test_trials_equal_statsmodels(kind, link, ends):
    (net, pairs), rng = flows(kind), np.random.default_rng(1)
    pairs["nights"] = rng.integers(0, 15, len(pairs))
    pairs["seen"] = rng.binomial(pairs["nights"], 0.8 * np.exp(-2 * pairs["distance"]))
    options = {"weight": "seen", "pair_data": {"nights": pairs}, "modes": net.modes}
    net = wg.Network(net.nodes, pairs[["source", "target", "seen"]], directed=True, **options)
    law = sm.families.Binomial(
        {"logit": sm.families.links.Logit, "cloglog": sm.families.links.CLogLog}[link]()
    )
    expected = oracle("seen + I(nights - seen) ~ distance", pairs.query("nights > 0"), law, ends)
    for data in (net, net.pairs()):
        options = {"node_effects": ends, "debias": False, "cov_type": "model"}
        fit = wg.glm("seen ~ distance", data, family=law, trials="nights", **options)
        assert -fit.s == pytest.approx(expected.params["distance"], 1e-5)
        assert fit.bse["distance"] == pytest.approx(expected.bse["distance"], 1e-5)
        for name in ("deviance", "null_deviance", "llf", "df_resid"):
            assert getattr(fit, name) == pytest.approx(getattr(expected, name), 1e-6), name
        assert f"{(pairs['nights'] == 0).sum()} pairs with no trials" in fit.left_out


@pytest.mark.parametrize("link", ["log", "logit"])
@pytest.mark.parametrize("ends", [False, True])
def test_one_trial_each_gives_the_binary_estimate(link, ends):
    net, options = flows(level=2)[0], {"link": link, "node_effects": ends}
    one, plain = (wg.glm("edge ~ distance", net, trials=k, **options) for k in (1, None))
    assert (one.s, one.llf) == pytest.approx((plain.s, plain.llf), 1e-5)


@pytest.mark.parametrize("ends", [False, True, "target"])
@pytest.mark.parametrize("kind", KINDS[::2])
@pytest.mark.parametrize("level", [0.05, 30])
def test_the_compiled_pass_equals_the_frame(kind, ends, level):
    net, _ = flows(kind, 330, level=level)
    formula = "flow ~ log(distance) + C(border) + same(group)"
    fit, expected = (
        wg.glm(formula, d, family="poisson", node_effects=ends) for d in (net, net.pairs())
    )
    assert_same_fit(fit, expected, 1e-3)
    assert fit.dispersion == pytest.approx(expected.dispersion, 1e-4)
    assert fit.simulate(0).n_edges == pytest.approx(net.n_edges, rel=0.25)
    for data, name in [(fit.residuals("binned"), "total"), (fit.residuals("node"), "strength")]:
        assert data[name].sum() == pytest.approx(data["expected"].sum(), 1e-5)


@pytest.mark.parametrize("ends", [False, True])
def test_the_tree_stays_close(ends):
    fit = wg.glm(
        "flow ~ distance + border", flows(n=900, level=0.03)[0], family="poisson", node_effects=ends
    )
    thinned = refit(fit, TREE)
    assert (abs(thinned.params - fit.params) < 0.02 * fit.bse).all()
    np.testing.assert_allclose(thinned.bse, fit.bse, 0.05)


@pytest.mark.parametrize("ends", [False, True])
@pytest.mark.parametrize("unit", [1e-9, 1e12])
@pytest.mark.parametrize("family", LAWS)
def test_the_unit_of_the_values_changes_nothing(family, unit, ends):
    net = flows()[0]
    scaled = wg.Network(net.nodes, net.edges.assign(flow=net.edges["flow"] * unit))
    fit, other = (
        wg.glm("flow ~ distance", each, family=family, node_effects=ends) for each in (net, scaled)
    )
    factor = unit if family == "gaussian" else 1
    assert other.s == pytest.approx(factor * fit.s, 1e-6)
    np.testing.assert_allclose(other.conf_int().iloc[1], factor * fit.conf_int().iloc[1], 1e-5)
    assert other.test_distance().statistic == pytest.approx(fit.test_distance().statistic, 1e-4)


@pytest.mark.parametrize("ends", ["source", "target", True])
def test_constrained_totals_are_met_even_if_pairs_repeat(ends):
    pairs = pd.concat([flows(seed=k)[1].assign(year=2000 + k) for k in range(3)], ignore_index=True)
    pairs["flow"] *= pairs["source"] != 3
    fit = wg.glm("flow ~ distance + C(year)", pairs, family="poisson", node_effects=ends)
    for end in ("source", "target") if ends is True else (ends,):
        totals = pairs.assign(fitted=fit.predict()).groupby(end)[["flow", "fitted"]].sum()
        np.testing.assert_allclose(totals["fitted"], totals["flow"], 1e-6, 1e-9)
    assert list(fit.node_effects) == {"source": ["sender"], "target": ["receiver"]}.get(
        ends, ["sender", "receiver"]
    )


def test_flows_that_follow_the_model_exactly_are_fitted():
    pairs = flows()[1].eval("flow = size_source * size_target / distance ** 2")
    fit = wg.glm("flow ~ log(distance)", pairs, family="poisson", node_effects=True)
    assert fit.params.iloc[1] == pytest.approx(-2) and fit.bse.iloc[1] < 1e-5


@pytest.mark.parametrize("ends", [False, True])
def test_separation_is_reported(ends):
    pairs = flows()[1].eval("flow = flow * (1 - border)")
    with pytest.raises(wg.EstimationError, match=r"separation.*'border'"):
        wg.glm("flow ~ distance + border", pairs, family="poisson", node_effects=ends)


def test_named_nodes_of_a_network_keep_what_is_not_changed():
    net, pairs = flows()
    fit = wg.glm("flow ~ distance + border + same(group)", net, family="poisson", node_effects=True)
    row, own = pairs.iloc[5], fit.predict(pairs).iloc[5]
    ends = {"source": row["source"], "target": row["target"]}
    assert fit.predict(ends)[0] == pytest.approx(own)
    further = fit.predict_interval(ends | {"distance": row["distance"] + 0.1}).iloc[0]
    assert further["conf_low"] < further["estimate"] == pytest.approx(own * np.exp(-0.1 * fit.s))


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_anova_under_the_model_is_statsmodels_scaled_deviance(family):
    (net, pairs), law = flows(), LAWS[family][1]
    pairs = pairs if family == "poisson" else pairs.query("flow > 0")
    steps = [False, "source", True]
    fits = [
        wg.glm("flow ~ distance", net, family=law, node_effects=e, cov_type="model") for e in steps
    ]
    wanted = [oracle("flow ~ distance", pairs, law, ends) for ends in steps]
    gains = -np.diff([each.deviance for each in wanted]) / [each.scale for each in wanted[1:]]
    np.testing.assert_allclose(wg.anova(*fits)["statistic"][1:], gains, 1e-5)


def test_fits_of_different_values_are_not_compared():
    net = flows()[0]
    fit = wg.glm("flow ~ distance", net, family="poisson")
    for other, cause in [
        (wg.glm("edge ~ distance", net), "kinds of likelihood"),
        (wg.glm("sqrt(flow) ~ distance", net, family="poisson"), "different values"),
    ]:
        with pytest.raises(wg.DataError, match=cause):
            wg.compare(fit, other)
    wrong = wg.glm("flow ~ log(distance)", net, family="poisson")
    assert wg.compare({"wrong": wrong, "true": fit}).index[0] == "true"


@pytest.mark.parametrize("scale", [1, 0.37])
def test_draws_and_residuals_allow_for_overdispersion(scale):
    pairs = flows(n=70)[1].assign(flow=lambda table: scale * table["flow"])
    fit = wg.glm("flow ~ distance + offset(total(log(size)))", pairs, family="poisson")
    draws = [fit.simulate(seed)["flow"] for seed in range(30)]
    mean = fit.predict() / scale
    assert np.mean(draws) == pytest.approx(pairs["flow"].mean(), rel=0.03)
    ratio = np.var(draws, axis=0, ddof=1) / scale**2 / (mean + mean**2 / 2)
    assert np.average(ratio, weights=mean) == pytest.approx(1, abs=0.15)
    assert np.mean(np.array(draws) > 0) == pytest.approx((pairs["flow"] > 0).mean(), abs=0.01)
    assert fit.residuals("quantile", seed=0).std() == pytest.approx(1, abs=0.05)
    binned = fit.residuals("binned")
    assert binned["residual"].between(binned["envelope_low"], binned["envelope_high"]).mean() > 0.8
    assert fit.gof(39, seed=0).pvalue > 0.05
    wrong = wg.glm("flow ~ log(distance)", pairs, family="poisson").gof(39, seed=0)
    assert (wrong.table["p_value"][["decay", "strength"]] <= 0.05).all()
    wrong.plot()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("family", [*LAWS, "binomial"])
def test_the_whole_of_a_result_works(family, kind):
    net = flows(kind)[0]
    options = {"trials": 300, "link": "logit"} if family == "binomial" else {"family": family}
    formula = f"{LAWS.get(family, ['flow'])[0]} ~ distance"
    fit = pickle.loads(pickle.dumps(wg.glm(formula, net, node_effects=True, **options)))
    assert "Dispersion" in str(fit.summary()) and fit.glance()["family"][0] == family
    assert len(fit.plot().axes) == 4 and fit.plot(["degrees", "map", "profile"])
    drawn = fit.simulate(seed=0)
    assert (drawn.weight, drawn.modes) == ("flow", net.modes)
    again = wg.glm(formula, drawn, node_effects=True, **options)
    assert abs(again.s - fit.s) < 5 * fit.bse["distance"]
    assert 0.4 < fit.bootstrap(30, seed=0).bse["distance"] / fit.bse["distance"] < 2
    assert len(fit.surprising_links(3)) == len(fit.influential_nodes(3)) == 3
    assert 0 < fit.gof(19, seed=0).pvalue <= 1


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("flow ~ distance", {}, 'family="poisson"'),
        ("flow ~ distance", {"family": "gamma"}, 'above 0.*family="poisson"'),
        ("log(flow) ~ distance", {"family": "gaussian"}, 'finite.*family="poisson"'),
        ("I(-flow) ~ distance", {"family": "poisson"}, 'at least 0.*family="gaussian"'),
        ("flow ~ distance", {"trials": 3}, "from 0 to the trials"),
        ("flow ~ distance", {"trials": "distance"}, "whole numbers"),
        ("flow ~ distance", {"trials": "nights"}, "not a column"),
        ("flow ~ distance", {"family": "poisson", "trials": 3}, "offset"),
        ("flow ~ distance", {"family": "poisson", "link": "logit"}, "takes the log link"),
        ("flow ~ distance", {"family": sm.families.Gamma()}, r"InversePower.*links.Log\(\)"),
        ("flow ~ distance", {"family": sm.families.Tweedie()}, "'tweedie' is not known"),
    ],
)
def test_a_response_that_does_not_suit_is_an_error(formula, options, message):
    with pytest.raises(wg.DataError, match=message):
        wg.glm(formula, flows()[1], **options)


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("flow ~ distance", "binomial", 'family="poisson"'),
        ("edge ~ distance", "gamma", "weight="),
        ("log(flow) ~ distance", "poisson", "must be 0 for a pair with no link"),
        ("edge ~ flow", "binomial", "nowhere else"),
    ],
)
def test_and_so_it_is_on_a_network(formula, family, message):
    with pytest.raises(wg.DataError, match=message):
        wg.glm(formula, flows()[0], family=family)


def test_a_threshold_on_the_value_makes_a_binary_response():
    net, pairs = flows(n=160)
    fit = wg.glm("I(flow > 10) ~ distance", net, link="logit")
    assert_same_fit(fit, wg.glm("I(flow > 10) ~ distance", pairs, link="logit"))


def test_pair_data_in_each_form():
    net, pairs = flows("undirected", 230)
    nodes, edges, borders = net.nodes, net.edges, pairs.query("border > 0")[["source", "target"]]
    matrix = sparse.csr_array((np.ones(len(borders)), borders.T.values), (230, 230))
    matrix, order = matrix + matrix.T, np.random.default_rng(0).permutation(230)
    expected = wg.glm("flow ~ distance * border", pairs, family="poisson")
    for data in (borders, pairs, matrix, pd.DataFrame(matrix.toarray()).iloc[order, order[::-1]]):
        other = wg.Network(nodes, edges, pair_data={"border": data})
        assert_same_fit(wg.glm("flow ~ distance * border", other, family="poisson"), expected, 1e-3)
    kinds = borders.assign(kind=np.resize(["river", "road", "ridge"], len(borders)))
    data = {"kind": (kinds, "none"), "minutes": cdist(nodes[["x"]], nodes[["x"]]) + 1}
    part = wg.Network(nodes, edges, pair_data=data).subset(nodes["id"] > 9)
    for formula in ("edge ~ distance + kind", "edge ~ log(minutes)"):
        assert_same_fit(
            *(wg.glm(formula, each, link="logit") for each in (part, part.pairs())), 1e-3
        )
    assert set(part.pairs().query("kind != 'none'")["source"]) == set(
        borders.query("source > 9")["source"]
    )


def test_a_table_of_pairs_holds_both_ways_unless_it_tells_them_apart():
    nodes = pd.DataFrame({"id": list("abc"), "x": [0, 1, 2]})

    def values(data, **options):
        return wg.Network(nodes, pair_data={"v": data}, **options).pairs().query("v > 0")

    assert len(values([("a", "b")], directed=True)) == 2
    assert len(values([("a", "b"), ("b", "a"), ("a", "c")], directed=True)) == 3
    table = pd.DataFrame({"from": ["a", "b"], "to": ["b", "a"], "v": [1, 2]})
    with pytest.raises(wg.DataError, match="one way or both"):
        values((table[:1], 0), directed=True)
    for data, cause in [
        (table[:1], r"1 of the 3 pairs.*\(table, 0\)"),
        ((table, 0), "two values, 1 and 2"),
        ([("a", "z")], "'z'"),
        (np.eye(2), "shape"),
    ]:
        with pytest.raises(wg.DataError, match=f"pair_data 'v'.*{cause}"):
            values(data)


@pytest.mark.parametrize("kind", KINDS)
def test_matrices_and_files_keep_values_and_modes(kind, tmp_path):
    net, pairs = flows(kind)
    matrix = net.to_matrix()
    assert (
        matrix.stack()[list(zip(pairs["source"], pairs["target"], strict=True))].tolist()
        == pairs["flow"].tolist()
    )
    np.testing.assert_array_equal(net.to_matrix(sparse=True).toarray(), matrix)
    with pytest.raises(wg.DataError, match="pair data 'border'"):
        net.write(tmp_path / "net.csv")
    plain, expected = (
        wg.Network(net.nodes, net.edges),
        wg.glm("flow ~ distance", net, family="poisson"),
    )
    plain.write(tmp_path / "net.csv")
    sides = [
        side.set_index("id")[["x", "y"]]
        for _, side in net.nodes.groupby(net.modes or (lambda _: 0))
    ]
    for back in (
        wg.read_network(tmp_path / "net.csv"),
        wg.Network.from_networkx(net.to_networkx()),
        wg.Network.from_matrix(matrix, positions=sides if net.modes else sides[0], weight="flow"),
        wg.Network.from_matrix(matrix, distances=cdist(sides[0], sides[-1]), weight="flow"),
    ):
        assert (back.directed, back.modes) == (net.directed, net.modes)
        assert_same_fit(wg.glm("flow ~ distance", back, family="poisson"), expected)


def test_two_modes_count_only_the_pairs_across(tmp_path):
    net, pairs = flows("two modes", 330, level=1)
    sources, targets = (
        side.drop(columns="bipartite") for _, side in net.nodes.groupby("bipartite")
    )
    targets = targets.assign(id=targets["id"] + 1000).rename(columns={"size": "beds"})
    targets["group"], edges = targets["group"] * 2, net.edges.eval("target = target + 1000")
    net = wg.Network.two_mode(
        sources, targets, edges.rename(columns={"source": "to", "target": "from"})
    )
    fit = wg.glm("edge ~ distance + log(beds_target) + group_source", net, link="cloglog")
    formula = "I(1 * (flow > 0)) ~ distance + log(size_target) + group_source"
    expected = oracle(formula, pairs, sm.families.Binomial(sm.families.links.CLogLog()))
    np.testing.assert_allclose(fit.params, expected.params, 1e-5)
    assert fit.nobs == wg.mle(net).nobs == 110 * 220
    assert (wg.mle(net).simulate(0).edges["target"] >= 1000).all()
    for ends in (False, "source", True):
        assert (
            wg.glm("edge ~ distance", net, link="cloglog", node_effects=ends).gof(19, 0).pvalue > 0
        )
    net.write(tmp_path / "net.graphml")
    assert wg.read_network(tmp_path / "net.graphml").to_matrix().shape == (110, 220)
    with pytest.raises(wg.DataError, match="two nodes of one mode"):
        wg.Network.two_mode(sources, targets, edges.assign(target=0))
    with pytest.raises(wg.DataError, match="two-mode"):
        wg.rank_models(net)


def test_the_command_line(tmp_path, capsys):
    net, pairs = flows()
    pairs.rename(columns={"flow": "day trips"})[["source", "target", "day trips"]].to_csv(
        tmp_path / "a.csv"
    )
    net.nodes.to_csv(tmp_path / "b.csv")
    flags = [
        "--weight",
        "day trips",
        "--directed",
        "--family",
        "poisson",
        "--source-effects",
        "--json",
    ]
    assert main(["fit", str(tmp_path / "a.csv"), "--nodes", str(tmp_path / "b.csv"), *flags]) == 0
    expected = oracle("flow ~ distance", pairs, sm.families.Poisson(), "source")
    assert json.loads(capsys.readouterr().out)["s"] == pytest.approx(-expected.params["distance"])


@needs_shared
@pytest.mark.parametrize(
    ("family", "formula", "ends", "params", "deviance"),
    [
        (
            "poisson",
            "flow ~ log(distance) + log(population_source) + log(population_target)",
            False,
            [-1.679649, 0.398257, 0.610816],
            4967561.44,
        ),
        (
            "poisson",
            "flow ~ log(distance) + log(population_target)",
            "source",
            [-2.124978, 0.683944],
            3883282.03,
        ),
        ("poisson", "flow ~ log(distance)", True, [-2.835698], 1209055.79),
        ("poisson", "flow ~ distance", True, [-0.0512686], 907954.32),
        ("poisson", "flow ~ log(distance) + border", True, [-2.181597, 0.979850], 1040210.95),
        ("gamma", "flow ~ log(distance)", True, [-2.75602], 2180.70),
        ("gaussian", "log(flow) ~ log(distance)", True, [-2.595795], 2343.03),
    ],
)
def test_new_york(family, formula, ends, params, deviance, monkeypatch):
    monkeypatch.chdir(SHARED / "data" / "ny_commuting")
    options = {"directed": True, "pair_data": {"border": pd.read_csv("borders.csv")}}
    net = wg.read_network("NY_commuting_flows_2011.csv", "centroids.csv", **options)
    for data in (net, net.pairs()[lambda table: (table["flow"] > 0) | (family == "poisson")]):
        fit = wg.glm(formula, data, family=family, node_effects=ends)
        np.testing.assert_allclose(fit.params[1:], params, 2e-6)
        assert fit.deviance == pytest.approx(deviance, abs=0.006)


@needs_shared
@pytest.mark.parametrize(
    ("term", "slope", "deviance"), [("{}", -0.0079153, 9360.48), ("log({})", -1.264083, 5655.26)]
)
def test_austria(term, slope, deviance):
    table = pd.read_csv(SHARED / "data" / "austria" / "austria.csv")
    counts, km = (
        table.pivot(index="Origin", columns="Destination", values=c) for c in ("Data", "Dij")
    )
    net = wg.Network.from_matrix(counts, distances=km, weight="Data")
    for data, name in [(net, "distance"), (table.query("Origin != Destination"), "Dij")]:
        fit = wg.glm(f"Data ~ {term.format(name)}", data, family="poisson", node_effects=True)
        assert fit.params.iloc[1] == pytest.approx(slope, 7e-6)
        assert fit.deviance == pytest.approx(deviance, abs=0.006)


def test_a_few_flows_at_tiny_means_do_not_decide_a_comparison():
    net = wg.datasets.load("ny_commuting")
    fits = {
        term: wg.glm(f"flow ~ {term}", net, family="poisson", node_effects=True)
        for term in ("distance", "log(distance)")
    }
    assert fits["distance"].dispersion > 1e4 * fits["log(distance)"].dispersion
    table = wg.compare(fits)
    assert (
        table["llf"].idxmax() == table.index[0] == "distance"
        and table["weight_claic"].iloc[0] > 0.99
    )
