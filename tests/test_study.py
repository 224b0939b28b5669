import numpy as np
import pandas as pd
import pytest

import waxglm as wg


def test_the_table_summarises_the_fits():
    fits = []

    def recorded(net, model):
        fits.append(wg.mle(net))
        return fits[-1]

    (row,) = wg.study(
        n=60, s=3, q=0.3, estimators={"mine": recorded}, graphs=25, alpha=0.3, seed=0
    ).itertuples()
    errors = np.array([fit.s - 3 for fit in fits])
    covered = [abs(fit.s - 3) < 1.036433 * fit.bse["distance"] for fit in fits]
    assert len(set(errors)) == row.graphs == 25
    assert (row.bias, row.rmse) == pytest.approx((errors.mean(), np.sqrt((errors**2).mean())))
    assert (row.coverage, row.q_bias) == pytest.approx(
        (np.mean(covered), np.mean([f.q for f in fits]) - 0.3)
    )
    assert row.ratio == pytest.approx(row.rmse / wg.Waxman(3, 0.3).cramer_rao(60))


def test_every_combination_runs_and_workers_change_nothing():
    estimators = ["glm", "mle", "mle-n", "mle-e", "loglinear", "loglinear-e"]
    settings = {
        "n": 50,
        "s": [1, 3],
        "region": [wg.Line(1), wg.Disk(0.5)],
        "estimators": estimators,
    }
    one, two = (
        wg.study(**settings, graphs=3, seed=1, n_jobs=jobs).drop(columns="seconds")
        for jobs in (1, 2)
    )
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    assert len(one.drop_duplicates(["s", "region", "estimator"])) == 24


@pytest.mark.slow
def test_estimators_are_near_the_bound():
    table = wg.study(n=300, s=3, estimators=["mle", "mle-e"], graphs=400, seed=0).set_index(
        "estimator"
    )
    expected = [np.sqrt(table["c"]["mle"]), 1]
    np.testing.assert_allclose(table["ratio"], expected, rtol=0.12)
    assert table["coverage"].between(0.92, 0.985).all()


def test_graphs_with_no_estimate_are_counted():
    table = wg.study(n=6, s=2, mean_degree=0.4, estimators=["glm", "mle"], graphs=30, seed=0)
    assert table["failed"].between(1, 29).all() and table["rmse"].notna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimators": ["ols"]}, "'mle-e'"),
        ({"s": [1, 500]}, "out of reach"),
        ({"q": 0.1, "mean_degree": 3}, "not both"),
        ({"s": []}, "empty"),
        ({"estimators": [wg.mle]}, "true model"),
        ({"estimators": {"mine": lambda net, model: 4.0}, "n": 50}, "must return a fit"),
        ({"n_jobs": 0}, "n_jobs=0"),
        ({"graphs": 0}, "graphs=0"),
    ],
)
def test_bad_studies(options, message):
    with pytest.raises(wg.DataError, match=message):
        wg.study(**{"s": 1} | options)
