import copy
import pickle
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from scipy.stats import t
from support import counted, every_estimator, own_frame, statsmodels_glm, waxman

import waxglm as wg

NET = waxman(70)
PAIRS = own_frame(NET)
FIT = wg.glm("edge ~ distance", NET)


def test_results_cannot_be_changed():
    pairs = PAIRS.copy()
    fit = wg.glm("edge ~ distance + size_first", pairs)
    before = str(fit.summary()), fit.predict().sum()
    for table in (fit.params, fit.bse, fit.cov_params(), fit.conf_int(), fit.tvalues):
        table.iloc[:] = 0.0
    pairs.loc[:, ["distance", "size_first", "edge"]] = 0
    for name in ("params", "s", "other"):
        with pytest.raises(AttributeError, match="cannot be changed"):
            setattr(fit, name, 1)
    assert (str(fit.summary()), fit.predict().sum()) == before


@pytest.mark.parametrize("data", [PAIRS, NET, waxman(220), wg.datasets.load("abilene")])
@pytest.mark.parametrize("terms", ["distance", "center(distance)", "bs(distance, df=3)"])
def test_results_survive_pickling(data, terms):
    fit = wg.glm(f"edge ~ {terms}", data)
    text = str(fit.summary())
    for other in (pickle.loads(pickle.dumps(fit)), copy.deepcopy(fit)):
        assert str(other.summary()) == text
        pd.testing.assert_series_equal(other.predict(), fit.predict())


@every_estimator
def test_every_estimator_has_the_same_tables(estimator):
    fit = pickle.loads(pickle.dumps(estimator(NET)))
    tidy, glance = fit.tidy(), fit.glance()
    assert type(fit) is wg.Results
    assert tidy["term"].tolist() == ["Intercept", "distance"]
    assert tidy["estimate"].tolist() == pytest.approx([np.log(fit.q), -fit.s])
    reach = t.ppf(0.975, fit.df_inference)
    np.testing.assert_allclose(tidy["conf_high"], tidy["estimate"] + reach * tidy["std_error"])
    assert glance[["nobs", "n_nodes", "cov_type"]].to_numpy().tolist() == [[2415, 70, "dyadic"]]
    assert glance["aicc"][0] == pytest.approx(-2 * fit.llf + 4 + 12 / 2412)


def test_predict_takes_many_forms():
    expected = FIT.q * np.exp(-FIT.s * np.array([0.1, 2.0]))
    for new in ([0.1, 2], np.array([0.1, 2]), {"distance": [0.1, 2]}, pd.Series([0.1, 2])):
        np.testing.assert_allclose(FIT.predict(new), expected)
    assert (
        FIT.predict(2).tolist()
        == FIT.predict({"distance": 2}).tolist()
        == [pytest.approx(expected[1])]
    )
    assert FIT.predict(PAIRS[5:8]).index.tolist() == [5, 6, 7]
    np.testing.assert_allclose(FIT.predict([0.1, 2], which="linear"), np.log(expected))
    pd.testing.assert_series_equal(FIT.predict(NET), FIT.predict())
    assert FIT.predict([]).empty


def test_predictions_and_bands_match_statsmodels():
    formula = "edge ~ center(distance) + group_first"
    new = pd.DataFrame({"distance": [0.1, 0.9], "group_first": ["c", "c"]})
    ours = wg.glm(formula, PAIRS, link="cloglog", cov_type="model").predict_interval(new, 0.2)
    theirs = statsmodels_glm(formula, PAIRS, "cloglog").get_prediction(new).summary_frame(0.2)
    np.testing.assert_allclose(ours, theirs[["mean", "mean_ci_lower", "mean_ci_upper"]], rtol=1e-5)


def test_predictions_are_capped_at_one():
    fit = wg.glm("edge ~ distance", counted((2, 8, 10), (3, 2, 10)))
    assert fit.q == pytest.approx(12.8) and fit.predict([0, 1]).tolist() == [1, 1]
    assert "q exceeds 1" in str(fit.summary())


@pytest.mark.parametrize(
    ("terms", "new", "message"),
    [
        ("distance", [-1], "negative"),
        ("distance", [np.nan], "missing"),
        ("distance", np.ones((2, 2)), "Cannot read"),
        ("distance", NET.to_networkx(), "from_networkx"),
        ("pd.cut(distance, [0, 0.2, 2])", [0.1, 3], "no level"),
        ("distance + size_first", [1], "needs 'size_first'"),
        ("size_first", {"size_first": "big"}, "failed"),
        ("group_first", {"group_first": "z"}, "'z'"),
        ("log(distance)", [0], "distance = 0"),
        ("bs(distance, df=4)", [9], "upper_bound"),
        ("I(distance - distance.mean())", [0.5], r"center\(\)"),
    ],
)
def test_bad_new_data(terms, new, message):
    with pytest.raises(wg.DataError, match=message):
        wg.glm(f"edge ~ {terms}", PAIRS).predict(new)


def test_predict_refuses_a_network_in_another_unit():
    miles = wg.datasets.load("iinet", unit="miles")
    for new in (miles, miles.pairs(), NET):
        with pytest.raises(wg.DataError, match="unit='km'"):
            wg.mle(wg.datasets.load("uunet")).predict(new)


@pytest.mark.parametrize(
    ("terms", "defined"),
    [
        ("distance", "sq"),
        ("distance - 1", "sq"),
        ("distance + size_first", "s"),
        ("distance * size_first", ""),
        ("distance + I(distance**2)", ""),
        ("log(distance)", ""),
        ("size_first", ""),
    ],
)
def test_s_and_q_exist_only_where_they_mean_something(terms, defined):
    fit = wg.glm(f"edge ~ {terms}", PAIRS)
    for name in "sq":
        assert np.isfinite(fit.glance()[name][0]) == (name in defined)
        assert (name in fit.decay_params().index) == (name in defined)
        if name not in defined:
            with pytest.raises(wg.UndefinedError, match="See params"):
                getattr(fit, name)


def test_half_distance_and_alpha_follow_their_definitions():
    fit = wg.mle(NET, truncate=(0, 0.6))
    values = fit.decay_params()["estimate"]
    assert fit.predict(values["half_distance"])[0] == pytest.approx(fit.q / 2)
    scale = values["alpha"] * PAIRS["distance"].max()
    assert fit.predict(0.3)[0] == pytest.approx(values["beta"] * np.exp(-0.3 / scale))


def test_the_summary_names_metric_and_unit_and_keeps_small_numbers():
    text = str(wg.glm("edge ~ distance", wg.datasets.load("uunet", unit="m")).summary(0.1))
    for expected in ("great-circle distance (m)", "-1.18e-06", "s (per m)", "42 nodes", "95%"):
        assert expected in text


def test_a_pair_frame_names_its_unit_until_its_distances_change():
    pairs = wg.datasets.load("uunet").pairs()
    assert wg.mle(pairs).unit == "km"
    assert "km" not in str(wg.mle(pairs.assign(distance=pairs["distance"] / 1000)).summary())


def hostile_fit():
    odd = "<b>&_$%\\input{x}#^~"
    nodes = NET.nodes.assign(group=NET.nodes["group"].replace("c", "z" + odd))
    net = wg.Network(nodes, NET.edges, directed=True, name=odd, unit=odd)
    return odd, wg.glm("edge ~ distance + group_source", net)


def test_text_from_the_data_stays_text_in_html():
    odd, fit = hostile_fit()
    parser, texts = HTMLParser(), []
    parser.handle_data = texts.append
    parser.feed(fit.summary().as_html())
    assert "".join(texts).count(odd) == str(fit.summary()).count(odd) == 5


def test_text_from_the_data_stays_text_in_latex_and_plots():
    _, fit = hostile_fit()
    escaped = (
        r"\textless{}b\textgreater{}\&\_\$\%\textbackslash{}input\{x\}\#"
        r"\textasciicircum{}\ensuremath{\sim}"
    )
    assert fit.summary().as_latex().count(escaped) == 5
    wg.mle(wg.Network(NET.nodes, NET.edges, name=r"$\nope$", unit=r"$\nope$")).plot().canvas.draw()


@pytest.mark.parametrize("link", ["log", "cloglog", "logit"])
@pytest.mark.parametrize("terms", ["distance", "distance - 1", "distance + absdiff(size)"])
def test_the_probability_halves_at_the_half_distance(terms, link):
    net = waxman(70, s=6, q=0.8)
    fit = wg.glm(f"edge ~ {terms}", net, link=link)
    half, low, high = fit.decay_params().loc["half_distance"]
    gap = net.pairs().query("edge == 1").eval("abs(size_source - size_target)").mean()
    p = fit.predict({"distance": [0, half], "size_source": 0, "size_target": gap})
    assert p[1] == pytest.approx(p[0] / 2) and low < half < high


def test_the_half_distance_of_tatanld_and_its_interval():
    fit = wg.glm("edge ~ distance", wg.datasets.load("tatanld"), link="cloglog")
    half, low, high = fit.decay_params().loc["half_distance"]
    a, b = np.random.default_rng(0).multivariate_normal(fit.params, fit.cov_params(), 20_000).T
    drawn = (np.log(-np.log1p(np.expm1(-np.exp(a)) / 2)) - a) / b
    assert half == pytest.approx(85.0, abs=0.05)
    assert [low, high] == pytest.approx(np.quantile(drawn, [0.025, 0.975]), rel=0.03)


@pytest.mark.parametrize("link", ["log", "cloglog", "logit"])
@pytest.mark.parametrize("data", [NET, PAIRS, waxman(220, q=0.1)])
def test_the_null_model_keeps_the_offset(data, link):
    fit = wg.glm("edge ~ distance + offset(total(log(size)) / 10)", data, link=link)
    pairs = data if data is PAIRS else data.pairs()
    offset = np.log(pairs["size_source"] * pairs["size_target"]) / 10
    null = statsmodels_glm("edge ~ 1", pairs, link, offset=offset)
    assert fit.null_deviance == pytest.approx(null.deviance)
