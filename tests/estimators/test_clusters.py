"""Several networks in one model."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind
from support import assert_same_fit, statsmodels_glm, waxman, waxman_tables

import waxglm as wg

POINTS = np.random.default_rng(0).random((25, 2))
NETS = {f"s{k}": waxman(25, s=3 + k % 3, q=0.7, seed=k, points=POINTS) for k in range(10)}
SUBJECTS = pd.DataFrame({"patient": [0, 1] * 5, "age": range(10)}, index=list(NETS))
STACKED = pd.concat([net.pairs().assign(subject=k) for k, net in NETS.items()], ignore_index=True)
STACKED = STACKED.join(SUBJECTS, on="subject")


@pytest.mark.parametrize("node_effects", [False, True])
def test_a_dict_is_its_stacked_frame(node_effects):
    formula, options = (
        "edge ~ distance * patient + same(group)",
        {"link": "logit", "node_effects": node_effects},
    )
    fit = wg.glm(formula, NETS, networks=SUBJECTS[::-1], **options)
    assert_same_fit(fit, wg.glm(formula, STACKED, cluster="subject", **options))
    assert fit.cov_type == "cluster" and "clustered by network (10 clusters)" in str(fit.summary())
    drawn = fit.simulate(seed=0)
    assert list(drawn) == list(NETS)
    assert sum(net.n_edges for net in drawn.values()) == pytest.approx(fit.n_edges, rel=0.15)
    assert 0.5 < fit.bootstrap(40, seed=0).bse["distance"] / fit.bse["distance"] < 2
    assert len(fit.plot().axes) == 4 and len(fit.influential_nodes(2)) == 2
    assert 0.05 <= fit.gof(19, seed=0).pvalue <= 1


def test_the_estimate_and_the_plain_errors_are_statsmodels():
    fit = wg.glm(
        "edge ~ distance * patient", NETS, networks=SUBJECTS, link="cloglog", cov_type="model"
    )
    expected = statsmodels_glm("edge ~ distance * patient", STACKED, "cloglog")
    np.testing.assert_allclose([fit.params, fit.bse], [expected.params, expected.bse], 1e-5)


def test_two_equal_groups_get_students_t_test_of_the_networks_own_slopes():
    noise = np.random.default_rng(0).normal(size=(2, len(STACKED)))
    table = STACKED.assign(y=noise[0] + STACKED["distance"] * noise[1][STACKED["age"]])
    fit = wg.glm("y ~ distance * patient", table, family="gaussian", cluster="subject")
    slopes = np.array(
        [np.polyfit(each["distance"], each["y"], 1)[0] for _, each in table.groupby("age")]
    )
    test = ttest_ind(slopes[1::2], slopes[::2])
    found = [each["distance:patient"] for each in (fit.tvalues, fit.df_inference, fit.pvalues)]
    np.testing.assert_allclose(found, [test.statistic, test.df, test.pvalue], 1e-6)


def test_a_term_for_each_network_leaves_the_others_their_errors():
    fit = wg.glm("edge ~ distance + network", NETS, link="logit")
    assert np.isfinite(fit.bse).all() and 6 < fit.df_inference["distance"] < 10


def test_repeated_pairs_warn_only_without_clusters():
    with pytest.warns(wg.WaxglmWarning, match="cluster="):
        wg.glm("edge ~ distance", STACKED)


def test_fit_many_tabulates_every_coefficient():
    fits = wg.fit_many(NETS, formula="edge ~ log(distance) + same(group)", link="logit")
    params = fits.fits["s3"].params
    assert fits.table.loc["s3", params.index].tolist() == params.tolist()
    assert (
        fits.tidy().query("network == 's3'")["std_error"].tolist() == fits.fits["s3"].bse.tolist()
    )
    assert "same(group)" in str(fits)
    with pytest.raises(wg.UndefinedError, match="no single rate"):
        fits.pool()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (NETS, {"networks": SUBJECTS[1:]}, "one row for 's0'"),
        (NETS, {"networks": SUBJECTS.assign(distance=1)}, "Rename it"),
        (
            NETS | {"km": wg.Network(*waxman_tables(9), unit="km")},
            {},
            "differ in their metric, unit",
        ),
        (dict(list(NETS.items())[:2]), {"cov_type": "cluster"}, "2 clusters"),
        (STACKED[STACKED["subject"] < "s2"], {"cluster": "subject"}, "2 clusters"),
        (STACKED, {"cluster": "subjet"}, "not a column"),
        (NETS["s0"], {"cov_type": "cluster"}, "not known"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(wg.DataError, match=message):
        wg.glm("edge ~ distance", data, **options)
