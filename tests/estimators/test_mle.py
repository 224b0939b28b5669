import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from support import bernoulli, counted, frame, waxman

import waxglm as wg


@pytest.mark.parametrize("seed", range(5))
def test_the_estimate_matches_the_links_count_and_mean_length(seed):
    net = waxman(80, seed=seed)
    fit, pairs = wg.mle(net), net.pairs()
    p = fit.q * np.exp(-fit.s * pairs["distance"])
    assert p.sum() == pytest.approx(net.n_edges, rel=1e-12)
    assert p @ pairs["distance"] == pytest.approx(net.lengths.sum(), rel=1e-12)
    assert fit.llf == pytest.approx(bernoulli(p, pairs["edge"]), rel=1e-12)
    assert fit.llf < wg.glm("edge ~ distance", net).llf


def test_a_root_far_beyond_two_over_the_mean_length():
    fit = wg.mle(counted((0, 100, 200), (0.001, 1, 2000), (50, 0, 10)))
    assert fit.s == pytest.approx(np.log(1000) / 0.001, rel=1e-10)


def test_long_links_give_the_erdos_renyi_graph():
    fit = wg.mle(counted((1, 2, 20), (2, 8, 20)))
    assert (fit.s, fit.q, fit.at_boundary) == (0, pytest.approx(0.25), True)
    assert fit.llf == pytest.approx(fit.llnull)
    assert fit.decay_params().loc["s", "conf_low"] == 0
    assert "s = -1.386 and q = 0.025" in " ".join(str(fit.summary()).split())


@pytest.mark.parametrize(
    "pairs",
    [counted((1, 8, 10), (2, 2, 10), (3, 1, 20)), counted((1, 8, 10), (2, 0, 10))],
    ids=["q above 1", "no root"],
)
def test_both_are_estimated_again_where_q_would_exceed_one(pairs):
    fit = wg.mle(pairs)
    best = minimize_scalar(
        lambda s: -bernoulli(np.exp(-s * pairs["distance"]), pairs["edge"]),
        bounds=(0.01, 10),
        options={"xatol": 1e-10},
    )
    assert (fit.q, fit.s, fit.at_boundary) == (1, pytest.approx(best.x, rel=1e-6), True)


def test_an_unlinked_pair_at_one_place_keeps_q_below_one():
    fit = wg.mle(counted((0, 0, 1), (1, 90, 100), (2, 10, 100)))
    assert fit.q < 1 and np.isfinite(fit.llf) and not fit.at_boundary
    assert "unbounded estimates" in " ".join(str(fit.summary()).split())
    assert fit.decay_params().loc["q", "conf_high"] <= 1


def test_links_of_length_zero_alone_have_no_estimate():
    with pytest.raises(wg.EstimationError, match="No finite estimate"):
        wg.mle(frame([0, 0, 1, 2], [1, 0, 0, 0]))
