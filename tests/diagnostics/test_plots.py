import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from support import counted, every_estimator, own_frame, waxman

import waxglm as wg


@every_estimator
def test_the_plot_shows_the_observed_rates_and_the_fitted_curve(estimator):
    fit = estimator(counted((1, 30, 60), (2, 10, 50), (3, 5, 80)))
    ax = fit.plot().axes[0]
    curve, dots = ax.lines[:2]
    np.testing.assert_allclose(dots.get_xydata(), [(1, 0.5), (2, 0.2), (3, 0.0625)])
    np.testing.assert_allclose(curve.get_ydata(), fit.predict(curve.get_xdata()))
    band = ax.collections[0].get_paths()[0].vertices
    ends = fit.predict_interval([1]).iloc[0, 1:]
    np.testing.assert_allclose(np.unique(band[band[:, 0] == 1, 1]), ends)


def test_the_network_and_the_frame_draw_the_same_points():
    net = waxman(250)
    one, other = (wg.mle(data).plot().axes[0].lines[1].get_xydata() for data in (net, net.pairs()))
    np.testing.assert_allclose(one, other, rtol=1e-9)


def test_covariate_fits_show_the_mean_chance_in_each_bin():
    pairs = counted((1, 30, 60), (2, 10, 50), (3, 5, 80)).assign(odd=lambda t: t.index % 2)
    fit = wg.glm("edge ~ distance + odd", pairs)
    expected = fit.predict().groupby(pairs["distance"]).mean()
    np.testing.assert_allclose(fit.plot().axes[0].lines[0].get_ydata(), expected)


def test_the_plot_goes_on_the_given_axes_and_names_the_unit():
    figure, (left, right) = plt.subplots(1, 2)
    assert wg.mle(wg.datasets.load("abilene", unit="miles")).plot(ax=right) is figure
    assert (left.has_data(), right.get_xlabel()) == (False, "great-circle distance (miles)")


def test_a_fit_without_distances_says_what_a_plot_needs():
    fit = wg.glm("edge ~ group_first", own_frame(waxman(40)).drop(columns="distance"))
    with pytest.raises(wg.UndefinedError, match="distance="):
        fit.plot("decay")


NET = waxman(60)
SQUARE = wg.Square(1)


@pytest.mark.parametrize(
    ("fit", "titles"),
    [
        (lambda: wg.glm("edge ~ distance", NET), "Decay Binned Q-Q Degrees"),
        (lambda: wg.loglinear(NET, region=SQUARE), "Decay Binned Q-Q Degrees"),
        (lambda: wg.mle(NET.lengths, region=SQUARE), "Decay Binned Q-Q Profile"),
        (lambda: wg.loglinear(NET.lengths, region=SQUARE), "Decay Binned Q-Q"),
        (lambda: wg.mle(n_edges=90, mean_length=0.3, region=SQUARE), "Profile"),
        (lambda: wg.glm("edge ~ group_first", own_frame(NET).drop(columns="distance")), "Degrees"),
    ],
)
def test_the_sheet_has_every_panel_that_the_data_allow(fit, titles, monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: pytest.fail("A plot must never show itself."))
    figure = fit().plot()
    figure.canvas.draw()
    assert [ax.get_title().split()[0] for ax in figure.axes] == titles.split()


def test_the_panels_show_the_fits_own_figures():
    fit = wg.glm("edge ~ distance", NET)
    binned, degrees, residual_map, profile = fit.plot(["binned", "degrees", "map", "profile"]).axes[
        :4
    ]
    nodes, residuals = fit.residuals("node"), binned.lines[-1].get_ydata()
    np.testing.assert_array_equal(residuals, fit.residuals("binned")["residual"][: len(residuals)])
    np.testing.assert_array_equal(
        degrees.collections[-1].get_offsets(), nodes[["expected", "degree"]]
    )
    dots, places = residual_map.collections[-1], NET.nodes.set_index("x")["id"]
    np.testing.assert_array_equal(
        dots.get_array(), nodes["residual"][places[dots.get_offsets()[:, 0].data]]
    )
    s, statistic = profile.lines[0].get_data()
    assert s[statistic.argmin()] == pytest.approx(fit.s)


def test_the_expected_quantiles_are_those_of_the_fitted_lengths():
    from scipy.stats import beta

    fit, pairs = wg.glm("edge ~ distance", NET), NET.pairs()
    expected, observed = fit.plot("qq").axes[0].lines[-1].get_data()
    rank = np.arange(1, NET.n_edges + 1)
    order = pairs["distance"].argsort()
    shares = fit.predict()[order].cumsum() / fit.predict().sum()
    theirs = pairs["distance"][order].to_numpy()[
        np.searchsorted(shares, beta.median(rank, rank[::-1]))
    ]
    np.testing.assert_array_equal(observed, np.sort(NET.lengths))
    np.testing.assert_allclose(expected, theirs, rtol=2e-3)


def test_a_refused_panel_leaves_no_figure_open():
    with pytest.raises(wg.UndefinedError, match="positions"):
        wg.mle(NET.pairs()).plot("map")
    with pytest.raises(wg.DataError, match="'binned'"):
        wg.mle(NET).plot("fit.png")
    assert not plt.get_fignums()


def markers(ax):
    """Return the observed rates that are drawn, an array of (distance, rate) for each class."""
    return [line.get_xydata() for line in ax.lines if line.get_marker() == "o"]


@pytest.mark.parametrize("n", [60, 400])
@pytest.mark.parametrize("by", ["group", "same(group)", "I(total(size) > 2)"])
def test_each_class_of_pair_gets_its_own_rates(by, n):
    net, edges = waxman(n, q=0.6), [0, 0.2, 0.5, 1]
    pairs = net.pairs()
    one, other = (pairs[f"group_{end}"].to_numpy(object) for end in ("source", "target"))
    classes = {
        "group": np.minimum(one, other) + np.maximum(one, other),
        "same(group)": one == other,
        "I(total(size) > 2)": pairs["size_source"] + pairs["size_target"] > 2,
    }[by]
    rates = pairs.groupby([classes, pd.cut(pairs["distance"], edges)], observed=True)["edge"].mean()
    formula = "edge ~ distance + same(group) + total(size)"
    for data, grouping in ((net, by), (pairs, by), (pairs, pd.Series(classes, name="kind"))):
        (ax,) = wg.glm(formula, data).plot("decay", by=grouping, bins=edges).axes
        drawn = markers(ax)
        np.testing.assert_allclose(np.sort(np.vstack(drawn)[:, 1]), np.sort(rates[rates > 0]))
        assert (
            len(drawn)
            == len(ax.collections)
            - len(ax.containers)
            - sum(line.get_marker() == "v" for line in ax.lines)
            == len(set(classes))
        )


def test_overlaid_fits_have_their_own_colours_and_every_marker_is_inside():
    _, ax = plt.subplots()
    for name in ("uunet", "iinet", "tatanld"):
        wg.glm("edge ~ distance", wg.datasets.load(name)).plot("decay", ax=ax, xscale="log")
    assert len({line.get_color() for line in ax.lines if line.get_marker() == "o"}) == 3
    points = np.vstack([line.get_xydata() for line in ax.lines if line.get_marker() in "ov"])
    assert (
        (points > [ax.get_xlim()[0], ax.get_ylim()[0]])
        & (points < [ax.get_xlim()[1], ax.get_ylim()[1]])
    ).all()
    assert (
        len(wg.compare_decay(wg.datasets.load("uunet")).plot().axes[0].get_legend().get_texts())
        == 11
    )


def test_bins_follow_the_links():
    fit = wg.glm(
        "edge ~ log(distance)",
        wg.SERN("cauchy", q=1, scale=0.004).simulate(1500, 1),
        link="cloglog",
    )
    links = fit.residuals("binned")["links"]
    assert (
        links.sum() == fit.n_edges
        and links.max() < fit.n_edges / 4 < fit.residuals("binned", bins=10)["links"][0]
    )


def test_the_map_names_the_largest_residuals():
    net = wg.datasets.load("uunet")
    fit, label = wg.glm("edge ~ distance", net), net.nodes.set_index("id")["label"]
    worst = {
        "nodes": [fit.residuals("node")["residual"].abs().idxmax()],
        "links": fit.surprising_links(1).iloc[0, :2],
    }
    for kind, nodes in worst.items():
        text = fit.plot("map", residuals=kind, top=2).axes[0].texts[-1].get_text()
        first = text.replace("\N{NO-BREAK SPACE}", " ").partition("2: ")[0]
        assert all(label[node] in first for node in nodes)


def test_labels_show_no_python():
    pairs = pd.DataFrame(waxman(60).pairs()).assign(
        k=lambda t: t["source"] % 2 * 1.0, **{"n trips": lambda t: t["edge"] * 2}
    )
    fit = wg.glm(
        "Q('n trips') ~ distance + C(k) + pd.cut(size_source + size_target, [0, 2, 99])",
        pairs,
        family="poisson",
    )
    assert (
        "C(k)[T.1.0]" in fit.params and not fit.params.index.str.contains("np.float|Interval").any()
    )
    (ax,) = fit.plot("decay", by="k", unit="m").axes
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("distance (m)", "mean n trips of a pair")
    with pytest.raises(wg.DataError, match="It can read"):
        fit.plot("decay", by="colour")


def test_networks_are_grouped_by_a_column_that_the_formula_lacks():
    nets = {k: wg.Waxman(s=2, q=0.9 if k % 2 else 0.1).simulate(40, seed=k) for k in range(6)}
    subjects = pd.DataFrame({"dense": [False, True] * 3})[::-1]

    def rates(terms, by):
        fit = wg.glm(f"edge ~ {terms}", nets, networks=subjects)
        return np.array(markers(fit.plot("decay", by=by, bins=[0, 0.5, 2]).axes[0]))[:, :, 1]

    sparse, dense = rates("distance", subjects["dense"])
    np.testing.assert_allclose([sparse, dense], rates("distance + dense", "dense"))
    assert (dense > 4 * sparse).all()


def test_with_node_effects_the_map_shows_the_links():
    fit = wg.glm(
        "flow ~ log(distance)",
        wg.datasets.load("ny_commuting"),
        family="poisson",
        node_effects=True,
    )
    ax, key = fit.plot("map", top=1).axes
    assert "link" in key.get_ylabel() and "to" in ax.texts[-1].get_text()
