import matplotlib.pyplot as plt
import numpy as np
import pytest
from support import counted, every_estimator, waxman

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


def test_the_fast_path_and_the_frame_draw_the_same_points():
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
    fit = wg.glm("edge ~ group_source", waxman(40).pairs().drop(columns="distance"))
    with pytest.raises(wg.UndefinedError, match="distance="):
        fit.plot("decay")
