import matplotlib.pyplot as plt
import numpy as np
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
    monkeypatch.delattr(plt, "show")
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
