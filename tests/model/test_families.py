import mpmath as mp
import numpy as np
import pytest

from waxglm.families.links import PROBABILITY_LINKS

LOG_CHANCES = {
    "log": (lambda x: x, lambda x: mp.log1p(-mp.exp(x))),
    "cloglog": (lambda x: mp.log(-mp.expm1(-mp.exp(x))), lambda x: -mp.exp(x)),
    "logit": (lambda x: -mp.log1p(mp.exp(-x)), lambda x: -mp.log1p(mp.exp(x))),
    "probit": (
        lambda x: mp.log1p(-mp.ncdf(-x)) if x > 0 else mp.log(mp.ncdf(x)),
        lambda x: mp.log1p(-mp.ncdf(x)),
    ),
}


@pytest.mark.parametrize("name", PROBABILITY_LINKS)
@pytest.mark.parametrize("eta", [-200, -60, -27.6, -3, -0.5, -1e-9, 0.7, 3.5])
def test_log_probabilities_and_derivatives_match_mpmath(name, eta):
    link = PROBABILITY_LINKS[name]
    eta = -abs(eta) if link.ceiling == 0 else eta
    for ours, theirs in zip((link.success, link.failure), LOG_CHANCES[name], strict=True):
        with mp.workdps(150):
            expected = [float(mp.diff(theirs, mp.mpf(eta), order)) for order in range(3)]
        value, slope, curvature = (term[0] for term in ours(np.array([float(eta)])))
        assert (value, slope) == pytest.approx(expected[:2], rel=1e-12, abs=0)
        assert curvature == pytest.approx(-expected[2], rel=1e-10, abs=1e-15)


@pytest.mark.parametrize("link", PROBABILITY_LINKS.values(), ids=PROBABILITY_LINKS)
def test_extreme_predictors_stay_probabilities(link):
    assert link.inverse(np.array([-1e6, 1e6])).tolist() == [0, 1]
    assert link.inverse(np.array([link(0.3)]))[0] == pytest.approx(0.3)
