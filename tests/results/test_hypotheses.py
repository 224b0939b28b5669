import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, f, norm
from support import ESTIMATORS, counted, every_estimator, own_frame, statsmodels_glm, waxman

import waxglm as wg

NET = waxman(70, s=1, q=0.15)
PAIRS = own_frame(NET)
SQUARE = wg.Square(1)
LARGE = "edge ~ distance + I(distance**2) + I(size_source + size_target)"


@pytest.mark.parametrize("name", ["log", "mle", "loglinear"])
def test_the_test_is_the_one_sided_likelihood_ratio_for_every_estimator(name):
    theirs = statsmodels_glm("edge ~ distance", PAIRS)
    ratio, test = (
        2 * (theirs.llf - theirs.llnull),
        ESTIMATORS[name](NET, cov_type="model").test_distance(),
    )
    assert (test.statistic, test.pvalue) == pytest.approx((ratio, chi2.sf(ratio, 1) / 2), rel=1e-6)


@every_estimator
def test_the_test_follows_the_covariance_and_is_in_the_summary(estimator):
    uunet = wg.datasets.load("uunet")
    dyadic, model = (estimator(uunet, cov_type=kind) for kind in ("dyadic", "model"))
    test, factor = dyadic.test_distance(), (dyadic.bse / model.bse)["distance"] ** 2
    assert test.statistic == pytest.approx(model.test_distance().statistic / factor) and factor > 2
    assert test.result in str(dyadic.summary()) and "Erdos-Renyi" in repr(test)


@every_estimator
def test_rising_chances_are_no_evidence_of_decay(estimator):
    test = estimator(counted((1, 2, 40), (2, 20, 40))).test_distance()
    assert (test.statistic, test.pvalue) == (0, 1)


@pytest.mark.parametrize(
    ("terms", "df", "sides"),
    [("distance", 1, 1), ("np.log(distance)", 1, 2), ("distance + distance:size_first", 2, 2)],
)
def test_other_terms_stay_in_the_null_model(terms, df, sides):
    small, large = "edge ~ size_second", f"edge ~ size_second + {terms}"
    ratio = 2 * (
        statsmodels_glm(large, PAIRS, "cloglog").llf - statsmodels_glm(small, PAIRS, "cloglog").llf
    )
    test = wg.glm(large, PAIRS, link="cloglog", cov_type="model").test_distance()
    assert (test.df, test.pvalue) == (df, pytest.approx(chi2.sf(ratio, df) * sides / 2, rel=1e-4))


@pytest.mark.parametrize("estimator", [wg.mle, wg.loglinear])
def test_from_lengths_the_ratio_is_divided_by_c_at_the_null(estimator):
    lengths, s = NET.lengths, wg.mle(NET.lengths, region=SQUARE).s
    ratio = 2 * (-s * lengths.sum() - len(lengths) * np.log(SQUARE.laplace(s)))
    c = 1 + 2 * (2 * len(lengths) / 70) * (68 / 69) * 0.11487
    assert estimator(lengths, region=SQUARE, n_nodes=70).test_distance().statistic == pytest.approx(
        ratio / c, rel=0.01
    )


@pytest.mark.slow
def test_the_size_is_right_where_the_textbook_test_is_not():
    model, rejected = wg.Waxman.from_mean_degree(30, n=100, s=0), []
    for seed in range(500):
        net = model.simulate(100, seed)
        bare, located = (
            fit.test_distance()
            for fit in (
                wg.mle(net.lengths, region=SQUARE, n_nodes=100),
                wg.glm("edge ~ distance", net),
            )
        )
        textbook = chi2.sf(bare.statistic * bare.inflation, 1)
        rejected.append([bare.pvalue <= 0.05, located.pvalue <= 0.05, textbook <= 0.05])
    bare, located, textbook = np.mean(rejected, axis=0)
    assert 0.025 < bare < 0.08 and 0.015 < located < 0.08 and textbook > 0.15


def test_another_curve_is_tested_under_the_exponential_and_says_so():
    fit = wg.glm("edge ~ distance", NET, decay="gaussian")
    plain = wg.glm("edge ~ distance", NET)
    assert fit.test_distance().pvalue == pytest.approx(plain.test_distance().pvalue)
    assert "under the exponential" in " ".join(str(fit.summary()).split())


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda: wg.glm("edge ~ 1", NET), "term in distance"),
        (lambda: wg.glm("edge ~ distance - 1", NET), "intercept"),
    ],
)
def test_fits_with_nothing_to_test(fit, message):
    assert "Distance test" not in str(fit().summary())
    with pytest.raises(wg.UndefinedError, match=message):
        fit().test_distance()


@pytest.mark.parametrize(
    "hypothesis",
    [
        "distance = -1",
        "distance = 0, I(distance ** 2) = Intercept + 2",
        np.eye(4)[1:],
        ([0, 1, 1, 0], [-1]),
    ],
)
def test_linear_hypotheses_match_statsmodels(hypothesis):
    ours, theirs = wg.glm(LARGE, PAIRS, cov_type="model"), statsmodels_glm(LARGE, PAIRS)
    pd.testing.assert_frame_equal(
        ours.t_test(hypothesis).summary_frame(),
        theirs.t_test(hypothesis).summary_frame(),
        rtol=1e-4,
    )
    one, other = ours.wald_test(hypothesis), theirs.wald_test(hypothesis, scalar=True)
    assert (one.statistic, one.pvalue) == pytest.approx((other.statistic, other.pvalue), rel=1e-4)


def test_wald_tests_keep_every_constraint_in_large_units():
    small, large = (
        wg.glm(LARGE, data).wald_test(np.eye(4)[1:])
        for data in (PAIRS, PAIRS.eval("distance = distance * 1e9"))
    )
    assert large.statistic == pytest.approx(small.statistic, rel=1e-6)


def test_on_a_boundary_linear_hypotheses_use_the_likelihood():
    fit = wg.glm("edge ~ distance", counted((0, 5, 5), (1, 5, 20)))
    single = fit.t_test("Intercept = -0.5")
    assert single.pvalue == pytest.approx(2 * norm.sf(np.sqrt(5)), rel=1e-4)
    np.testing.assert_allclose(single.conf_int()[0], fit.conf_int().loc["Intercept"])
    at_null = 5 * -0.5 + 5 * -1.5 + 15 * np.log1p(-np.exp(-1.5))
    assert fit.wald_test("Intercept = -0.5, distance = -1").statistic == pytest.approx(
        2 * (fit.llf - at_null), rel=1e-4
    )


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        ("length = 0", "'distance'"),
        ([1, 2, 3], "Cannot read"),
        ([0, 0], "zero weights"),
        ("distance = 0, distance = 1", "contradict"),
    ],
)
def test_bad_hypotheses(hypothesis, message):
    with pytest.raises(wg.DataError, match=message):
        wg.mle(NET).wald_test(hypothesis)


def test_profile_intervals_inside_match_refits_with_an_offset():
    import statsmodels.api as sm

    fit = wg.glm("edge ~ distance", NET, link="logit", cov_type="model")
    table = fit.profile()
    points = [(end, chi2.ppf(0.95, 1)) for end in fit.conf_int(method="profile").loc["distance"]]
    for value, statistic in [*points, *table.to_numpy()[::6]]:
        fixed = sm.GLM(
            PAIRS["edge"],
            np.ones(len(PAIRS)),
            sm.families.Binomial(),
            offset=value * PAIRS["distance"],
        )
        assert 2 * (fit.llf - fixed.fit().llf) == pytest.approx(statistic, abs=1e-4)
    with pytest.raises(wg.UndefinedError, match="no profile"):
        wg.loglinear(NET).conf_int(method="profile")


def test_the_profile_of_mle_is_that_of_the_lengths_among_the_pairs():
    net = wg.datasets.load("uunet")
    fit, distance = wg.mle(net), net.pairs()["distance"].to_numpy()
    table = fit.profile()[8:-4]

    def llf(slope):
        return slope * net.lengths.sum() - net.n_edges * np.log(np.exp(slope * distance).sum())

    p = np.exp(-fit.s * distance)
    information = net.n_edges * np.cov(distance, aweights=p, ddof=0)
    ratios = [2 * (llf(-fit.s) - llf(value)) for value in table["value"]]
    squares = np.array(ratios) / fit.bse["distance"] ** 2 / information
    np.testing.assert_allclose(
        chi2.sf(table["statistic"], 1), f.sf(squares, 1, fit.df_inference["distance"]), atol=1e-4
    )


def test_hypotheses_may_spell_terms_as_the_formula_does():
    fit = wg.glm(LARGE, PAIRS)
    assert fit.t_test("I(distance**2)=0").pvalue == pytest.approx(fit.pvalues["I(distance ** 2)"])


def test_a_flag_is_never_taken_for_the_distance():
    flags = PAIRS[["edge"]].assign(same=1 * (PAIRS["group_first"] == PAIRS["group_second"]))
    with pytest.raises(wg.UndefinedError, match="distance="):
        wg.glm("edge ~ same", flags).test_distance()


def test_the_profile_of_a_large_fit_is_that_of_statsmodels_with_an_offset():
    net = waxman(700, s=6, q=0.002)
    fit, pairs = wg.glm("edge ~ distance", net, link="logit", cov_type="model"), net.pairs()
    for value, statistic in fit.profile().iloc[[3, 22]].to_numpy():
        fixed = statsmodels_glm("edge ~ 1", pairs, "logit", offset=value * pairs["distance"])
        assert statistic == pytest.approx(2 * (fit.llf - fixed.llf), rel=0.01)
