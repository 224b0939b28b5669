import numpy as np
import pytest
from support import bernoulli, counted, waxman

import waxglm as wg

NET = waxman(250, q=0.1)
PAIRS = NET.pairs()


@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("bins", [None, 12, [0.05, 0.1, 0.3, 0.35, 0.8]])
def test_the_line_matches_numpy_on_a_histogram(bins, weighted):
    fit, distance = wg.loglinear(NET, bins=bins, weighted=weighted), PAIRS["distance"]
    count = bins or int(np.ceil(1.5 * NET.n_edges ** (1 / 3)))
    links, edges = np.histogram(NET.lengths, count, (0, NET.lengths.max()))
    pairs, total = (np.histogram(distance, edges, weights=w)[0] for w in (None, distance))
    place, used = total / pairs if weighted else (edges[1:] + edges[:-1]) / 2, links > 0
    weight = np.sqrt(links[used]) if weighted else None
    s = -np.polyfit(place[used], np.log(links[used] / pairs[used]), 1, w=weight)[0]
    assert (fit.s, fit.q) == pytest.approx((s, NET.n_edges / np.exp(-s * distance).sum()), 1e-8)
    assert fit.llf == pytest.approx(bernoulli(fit.q * np.exp(-s * distance), PAIRS["edge"]))
    assert ("The bins leave out" in str(fit.summary())) == isinstance(bins, list)


def test_weights_cut_the_error():
    nets = [waxman(300, s=10, q=0.2, seed=seed) for seed in range(40)]
    errors = [[wg.loglinear(net, weighted=w).s - 10 for net in nets] for w in (True, False)]
    weighted, unweighted = np.sqrt(np.mean(np.square(errors), axis=1))
    assert weighted < 0.7 * unweighted


def test_a_curve_that_makes_an_unlinked_pair_certain_says_why():
    fit = wg.loglinear(counted((0.1, 0, 1), (1, 80, 100), (2, 10, 100)), bins=[0.5, 1.5, 2.5])
    assert (fit.llf, fit.aic, fit.predict([0.1])[0]) == (-np.inf, np.inf, 1)
    assert "reaches p = 1" in " ".join(str(fit.summary()).split())


@pytest.mark.parametrize(
    "bins", [1, 10**9, 2.5, "auto", [0, 1], [0, 2, 1], [-1, 0, 1], [0, 1, np.inf]]
)
def test_bad_bins(bins):
    with pytest.raises(wg.DataError, match="bins must be"):
        wg.loglinear(NET, bins=bins)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (counted((1, 3, 9), (2, 0, 9)), "at least two bins"),
        (counted((1, 3, 3), (2, 3, 3), (3, 0, 9)), "separation"),
    ],
)
def test_histograms_with_no_line(pairs, message):
    with pytest.raises(wg.EstimationError, match=message):
        wg.loglinear(pairs)
