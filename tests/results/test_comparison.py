import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2
from support import statsmodels_glm, waxman
from trials import Graphs

import waxglm as wg

NET = waxman(220)
PAIRS = NET.pairs()
SQUARE = wg.Square(1)
FORMULAS = [
    "edge ~ 1",
    "edge ~ center(distance)",
    "edge ~ bs(distance, df=4)",
    "edge ~ bs(distance, df=4) + I(group_source == group_target)",
]


def glm(terms, data=NET, **options):
    return wg.glm(f"edge ~ {terms}", data, **options)


def test_anova_with_model_errors_is_the_plain_likelihood_ratio():
    data = [PAIRS.sample(frac=1, random_state=0), NET, NET, PAIRS]
    fits = [
        wg.glm(f, d, link="cloglog", cov_type="model") for f, d in zip(FORMULAS, data, strict=True)
    ]
    table = wg.anova(*fits[::-1])
    gain = -np.diff([statsmodels_glm(formula, PAIRS, "cloglog").deviance for formula in FORMULAS])
    assert table["df"].tolist()[1:] == [1, 3, 1]
    np.testing.assert_allclose(table["gain"][1:], gain, atol=1e-4)
    np.testing.assert_allclose(table["p_value"][1:], chi2.sf(gain, [1, 3, 1]), rtol=1e-3)


@pytest.mark.parametrize("small", [wg.mle, wg.loglinear, lambda net: glm("distance", net)])
def test_anova_follows_the_dyadic_covariance(small):
    net = wg.datasets.load("uunet")
    large, model = (
        glm("distance + I(distance**2)", net, cov_type=kind) for kind in ("dyadic", "model")
    )
    row = wg.anova({"line": small(net), "curve": large}).loc["curve"]
    assert row["inflation"] == pytest.approx((large.bse / model.bse).iloc[-1] ** 2)
    assert row["statistic"] * row["inflation"] == pytest.approx(
        glm("distance", net).deviance - large.deviance
    )


def test_anova_keeps_its_size_when_nodes_differ():
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(120):
        net, activity = waxman(90, q=0, seed=rng), rng.lognormal(0, 0.6, 90)
        pairs = net.pairs()
        chance = (
            0.15
            * activity[pairs["source"]]
            * activity[pairs["target"]]
            * np.exp(-2 * pairs["distance"])
        )
        pairs["edge"] = rng.random(len(pairs)) < chance
        pairs["one"], pairs["two"] = (
            v[pairs["source"]] + v[pairs["target"]] for v in rng.normal(size=(2, 90))
        )
        row = wg.anova(
            *(glm(t, pairs, link="cloglog") for t in ("distance", "distance + one + two"))
        ).iloc[1]
        pvalues.append([row["p_value"], chi2.sf(row["gain"], 2)])
    adjusted, plain = (np.array(pvalues) <= 0.05).mean(axis=0)
    assert adjusted < 0.15 and plain > 0.25


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: glm("log(distance)"), "not nested"),
        (lambda: glm("log(distance) + I(distance**2)"), "not nested"),
        (lambda: glm("I(size_source + size_target) + I(size_source * size_target)"), "not nested"),
        (
            lambda: glm("distance + I(distance**2)", PAIRS.eval("distance = sqrt(distance)")),
            "not nested",
        ),
        (lambda: glm("distance + log(distance)", link="logit"), "one link"),
        (lambda: glm("distance + log(distance)", cov_type="model"), "one cov_type"),
        (lambda: wg.mle(NET, region=SQUARE), "test_distance"),
        (lambda: "edge ~ 1", "at least 2 results"),
    ],
)
def test_anova_refuses(other, message):
    with pytest.raises(wg.DataError, match=message):
        wg.anova(glm("distance"), other())


def moved_link():
    pairs = PAIRS.copy()
    pairs.loc[[pairs["edge"].idxmax(), pairs["edge"].idxmin()], "edge"] = [0, 1]
    return pairs


def without_an_unlinked_pair(k):
    return PAIRS.drop(PAIRS.index[PAIRS["edge"] == 0][:400][k::2])


@pytest.mark.parametrize("function", [wg.anova, wg.compare])
@pytest.mark.parametrize(
    ("fits", "message"),
    [
        (lambda: (glm("1"), glm("distance", truncate=(0, 1))), "different pairs"),
        (lambda: (glm("1"), glm("distance", moved_link())), "equally many"),
        (lambda: [glm("distance", without_an_unlinked_pair(k)) for k in (0, 1)], "equally many"),
        (
            lambda: (glm("1"), wg.mle(NET.lengths, region=SQUARE, n_nodes=220)),
            "kinds of likelihood",
        ),
        (lambda: [wg.mle(NET.lengths, region=SQUARE, n_nodes=n) for n in (220, None)], "kinds of"),
        (lambda: [wg.mle(NET.lengths, region=r) for r in (SQUARE, wg.Disk(1))], "regions"),
    ],
)
def test_fits_to_other_data_are_refused(function, fits, message):
    with pytest.raises(wg.DataError, match=message):
        function(*fits())


def test_compare_gives_the_criteria_and_their_weights():
    fits = {
        "cloglog": glm("distance", link="cloglog"),
        "square": glm("distance + I(distance**2)"),
        "manhattan": glm("distance", wg.Network(NET.nodes, NET.edges, metric="manhattan")),
        "bare, in metres": glm(
            "distance", PAIRS[["edge", "distance"]].eval("distance = 1000 * distance")
        ),
        "region": wg.mle(NET, region=SQUARE),
    }
    table = wg.compare(fits)
    assert table["aic"].is_monotonic_increasing and table["n_params"]["square"] == 3
    for criterion in ("aic", "aicc", "bic"):
        values = np.array([getattr(fits[name], criterion) for name in table.index])
        odds = np.exp((values[0] - values) / 2)
        np.testing.assert_allclose(table[f"weight_{criterion}"], odds / odds.sum())
        np.testing.assert_allclose(table[f"delta_{criterion}"], values - values.min())
    assert wg.compare([fits["square"], fits["square"]])["weight_aic"].tolist() == [0.5, 0.5]


def test_several_fits_share_a_plot():
    fits = {"_first": wg.mle(NET), r"$\nope$": glm("log(distance)")}
    ax = wg.plot_fits(fits).axes[0]
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()][:2] == list(fits)
    for line, fit in zip(ax.lines, fits.values(), strict=False):
        np.testing.assert_allclose(line.get_ydata(), fit.predict(line.get_xdata()))
    apart = wg.plot_fits(wg.mle(NET), wg.mle(waxman(50))).axes[0]
    assert (len(ax.containers), len(apart.containers)) == (1, 2)
    with pytest.raises(wg.DataError, match="different units"):
        wg.plot_fits([wg.mle(wg.datasets.load("uunet", unit=unit)) for unit in ("km", "miles")])


def test_claic_charges_each_term_by_its_inflation():
    net = Graphs(80, 6, effects=0.7).draw(np.random.default_rng(3))
    formulas = ["edge ~ distance", "edge ~ distance + total(a)"]
    dyadic, model = (
        [wg.glm(f, net, cov_type=kind) for f in formulas] for kind in ("dyadic", "model")
    )
    for fit, plain in zip(dyadic, model, strict=True):
        trace = np.trace(np.linalg.solve(plain.cov_params(), fit.cov_params()))
        assert fit.claic == pytest.approx(fit.deviance + 2 * trace) and plain.claic == plain.aic
    table = wg.compare(dyadic)
    assert table["claic"].is_monotonic_increasing and table["weight_claic"].sum() == pytest.approx(
        1
    )
    np.testing.assert_allclose(wg.compare(dyadic[0], model[1])["claic"], table["claic"])
    for other in (wg.mle(net), wg.loglinear(net)):
        assert other.claic - other.aic == pytest.approx(dyadic[0].claic - dyadic[0].aic)
    bare = wg.compare(dyadic[0], wg.mle(net.pairs()[["edge", "distance"]]))
    assert bare["claic"].equals(bare["aic"])


def lattice(seed, names=range(36)):
    """Return 30 links between neighbours of a 6 x 6 grid, which all have length 1."""
    x, y = np.divmod(np.arange(36), 6)
    near = np.argwhere(np.triu(abs(x[:, None] - x) + abs(y[:, None] - y) == 1))
    links = np.vstack([np.random.default_rng(seed).permutation(near)[:30], [[0, 35], [5, 30]]])
    edges = pd.DataFrame(np.array(names)[links], columns=["source", "target"])
    return wg.Network(pd.DataFrame({"id": names, "x": x, "y": y}), edges)


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize(
    "names", [range(36), [f"n{k}" for k in range(36)], np.random.default_rng(0).permutation(36)]
)
def test_graphs_whose_lengths_tie_are_still_different_graphs(names, as_frame):
    def fit(formula, net):
        return wg.glm(formula, net.pairs() if as_frame else net, link="logit")

    small = fit("edge ~ 1", lattice(0))
    for use in (wg.compare, wg.anova):
        assert len(use(small, fit("edge ~ distance", lattice(0, names)))) == 2
        with pytest.raises(wg.DataError, match="different pairs or links"):
            use(small, fit("edge ~ distance", lattice(1, names)))


def test_a_network_differs_from_itself_with_every_edge_reversed():
    net = waxman(40, directed=True)
    edges = net.edges.rename(columns={"source": "target", "target": "source"})
    with pytest.raises(wg.DataError, match="different pairs or links"):
        wg.compare(
            glm("distance", net), glm("distance", wg.Network(net.nodes, edges, directed=True))
        )
