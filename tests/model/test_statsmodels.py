"""Fits behave as statsmodels' own do, and agree with them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.base.model import LikelihoodModel, LikelihoodModelResults
from statsmodels.iolib.summary2 import summary_col
from support import every_estimator, statsmodels_glm, waxman, waxman_tables

import waxglm as wg

NET = waxman(250)
PAIRS = NET.pairs().assign(alike=lambda each: 1.0 * (each.group_source == each.group_target))
FORMULA = "edge ~ distance + same(group)"
LINKS = {"log": "Log", "cloglog": "CLogLog", "logit": "Logit", "probit": "Probit"}


@every_estimator
def test_every_fit_is_a_statsmodels_result(estimator):
    fit = estimator(NET)
    assert isinstance(fit, LikelihoodModelResults)
    assert isinstance(fit.model, LikelihoodModel)
    assert fit.model.exog_names == list(fit.params.index)
    assert fit.model.loglike(fit.params) == pytest.approx(fit.llf)
    pd.testing.assert_series_equal(fit.model.fit().params, fit.params)
    assert fit.t_test("distance = 0").tvalue.item() == pytest.approx(fit.tvalues["distance"])


@pytest.mark.parametrize("link", LINKS)
def test_the_likelihood_and_its_derivatives(link):
    model = wg.glm(FORMULA, NET, link=link).model
    peer = statsmodels_glm("edge ~ distance + alike", PAIRS, link).model
    at = np.array([-1.5, -3.0, 0.2])
    assert model.loglike(at) == pytest.approx(peer.loglike(at), rel=1e-12)
    np.testing.assert_allclose(model.score(at), peer.score(at), rtol=1e-9)
    np.testing.assert_allclose(model.hessian(at), peer.hessian(at, observed=True), rtol=1e-6)


@pytest.mark.parametrize(("link", "name"), LINKS.items())
def test_link_objects_and_predictions(link, name):
    fit = wg.glm(FORMULA, NET, link=getattr(sm.families.links, name)(), cov_type="model")
    peer = statsmodels_glm("edge ~ distance + alike", PAIRS, link)
    ours, theirs = (each.get_prediction(PAIRS[:20]).summary_frame() for each in (fit, peer))
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-5)


def test_a_link_that_is_not_offered_is_refused():
    with pytest.raises(wg.DataError, match="cloglog"):
        wg.glm(FORMULA, NET, link=sm.families.links.Cauchy())


def test_tables_and_tests_of_several_terms():
    fits = [wg.mle(NET), wg.glm(FORMULA, NET, cov_type="model")]
    text = summary_col(fits, info_dict={"Pairs": lambda fit: f"{fit.nobs}"}).as_text()
    assert f"{fits[1].params['same(group)']:.4f}" in text
    assert f"({fits[0].bse['distance']:.4f})" in text
    peer = statsmodels_glm("edge ~ distance + alike", PAIRS)
    ours, theirs = (each.wald_test_terms(scalar=True).table for each in (fits[1], peer))
    np.testing.assert_allclose(
        ours["statistic"].astype(float), theirs["statistic"].astype(float), rtol=1e-5
    )


def in_regions(n, levels):
    nodes, edges = waxman_tables(n, q=0.5, s=2, directed=True)
    return wg.Network(
        nodes.assign(region=[f"r{k % levels:03}" for k in range(n)]), edges, directed=True
    )


def test_a_term_with_many_levels_matches_statsmodels():
    net, formula = in_regions(150, 30), "edge ~ distance + region_source + region_target"
    fit = wg.glm(formula, net, link="logit", cov_type="model")
    peer = statsmodels_glm(formula, net.pairs(), "logit")
    pd.testing.assert_series_equal(fit.params, peer.params, atol=1e-6, check_names=False)
    np.testing.assert_allclose(fit.bse, peer.bse, rtol=1e-6)


def peak_bytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_many_levels_need_no_column_each():
    net = in_regions(600, 100)
    wg.glm(FORMULA, NET)
    dense = 8 * 100 * 600 * 599
    assert peak_bytes(lambda: wg.glm("edge ~ distance + region_source", net)) < dense / 3


def test_predictions_copy_only_the_attributes_in_the_formula():
    nodes, edges = waxman_tables(400)
    wide = wg.Network(nodes.assign(**{f"extra{k}": 1.0 for k in range(50)}), edges)
    fit = wg.glm("edge ~ distance + total(size)", wide)
    assert peak_bytes(lambda: fit.predict(wide)) < 8 * 30 * fit.nobs


def test_a_design_too_large_for_memory_is_refused():
    nodes, edges = waxman_tables(600, directed=True)
    net = wg.Network(nodes.assign(town=[f"t{k % 300}" for k in range(600)]), edges, directed=True)
    with pytest.raises(wg.DataError, match="coefficients"):
        wg.glm("edge ~ town_source * town_target", net)
