import numba
import numpy as np
import pytest
from scipy import stats

from waxglm.geometry.metrics import Given, coordinate_space
from waxglm.pairs import sampling
from waxglm.pairs.blocks import PairSet

RNG = np.random.default_rng(0)
N = 210
UNIFORM = RNG.random((N, 3))
CLUSTERED = RNG.random((7, 2)).repeat(30, axis=0) + RNG.normal(size=(N, 2)) * 10 ** RNG.uniform(
    -5, -1, (N, 1)
)
CLUSTERED[:12] = CLUSTERED[0]
POLAR = CLUSTERED * [360, 30] + [0, 55]
CASES = {
    "uniform": (coordinate_space(UNIFORM, "euclidean", None), 15),
    "flat": (coordinate_space(UNIFORM, "euclidean", None), 0),
    "manhattan": (coordinate_space(UNIFORM, "manhattan", None), 8),
    "chebyshev": (coordinate_space(UNIFORM, "chebyshev", None), 20),
    "clustered": (coordinate_space(CLUSTERED, "euclidean", None), 40),
    "globe": (coordinate_space(POLAR, "great_circle", None), 0.003),
    "wgs84": (coordinate_space(CLUSTERED * [1, 30] - [0, 15], "wgs84", None), 0.01),
    "given": (Given(np.abs(UNIFORM[:, :1] - UNIFORM[:, 0]) * (1 + np.tri(N)), "given", None), 12),
}


def frequencies(space, chance, directed, draws, jumps=()):
    """Return each pair's chance and link count, and the size of each graph."""
    n, rng = len(space), np.random.default_rng(1)
    graphs = [
        sampling.draw_edges(PairSet.unlinked(space, directed), chance, rng, jumps)
        for _ in range(draws)
    ]
    assert all(len(np.unique(a * n + b)) == len(a) for a, b in graphs)
    source, target = np.concatenate(graphs, axis=1)
    block = next(PairSet.unlinked(space, directed).blocks(n * n))
    counts = np.bincount(source * n + target, minlength=n * n)[block.source * n + block.target]
    assert counts.sum() == len(source)
    return chance(block.distance), counts, np.array([len(a) for a, _ in graphs])


def assert_binomial(p, counts, draws):
    """Pairs pooled by decade of p match their mean, and single pairs are binomial."""
    assert (counts[p == 0] == 0).all() and (counts[p == 1] == draws).all()
    decade = np.floor(np.log10(np.maximum(p, 1e-30)))
    for level in np.unique(decade):
        mean, seen = draws * p[decade == level].sum(), counts[decade == level].sum()
        assert stats.poisson.cdf(seen, mean) > 1e-4 and stats.poisson.sf(seen - 1, mean) > 1e-4
    p, counts = p[draws * p > 0.01], counts[draws * p > 0.01]
    uniform = stats.binom.cdf(counts, draws, p) - RNG.random(len(p)) * stats.binom.pmf(
        counts, draws, p
    )
    assert stats.kstest(uniform, "uniform").pvalue > 1e-4


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_each_pair_links_independently_with_its_own_chance(name, directed):
    space, s = CASES[name]
    draws, q = (60 if name == "wgs84" else 250), (1 if s else 0.02)
    p, counts, sizes = frequencies(space, lambda d: q * np.exp(-s * d), directed, draws)
    assert_binomial(p, counts, draws)
    spread = (draws - 1) * sizes.var(ddof=1) / (p * (1 - p)).sum()
    assert 1e-4 < stats.chi2.cdf(spread, draws - 1) < 1 - 1e-4


def test_the_far_tail():
    space = coordinate_space(np.random.default_rng(2).random((2500, 2)), "euclidean", None)
    p, counts, _ = frequencies(space, lambda d: 0.02 * np.exp(-20 * d), False, 2000)
    assert_binomial(p, counts, 2000)
    assert counts[p < 1e-7].sum() > 20


@pytest.mark.parametrize(
    ("chance", "jumps"),
    [
        (lambda d: 0.2 * np.exp(-(((d - 0.5) / 0.05) ** 2)), ()),
        (lambda d: np.minimum(1e-3 * np.exp(6 * d), 1), ()),
        (lambda d: 1.0 * ((d > 0.4) & (d <= 0.4005)), (0.4, 0.4005)),
    ],
    ids=["bump", "rising", "narrow band"],
)
def test_curves_that_do_not_fall(chance, jumps):
    p, counts, _ = frequencies(CASES["uniform"][0], chance, False, 150, jumps)
    assert counts.any()
    assert_binomial(p, counts, 150)


def test_a_spike_that_breaks_the_bound_is_drawn_pair_by_pair():
    def chance(d):
        return np.where(np.abs(d - 0.503) < 0.002, 1, 0.3)

    p, counts, _ = frequencies(CASES["uniform"][0], chance, False, 30)
    assert (p == 1).any()
    assert_binomial(p, counts, 30)


def test_the_seed_decides_and_the_threads_do_not(monkeypatch):
    monkeypatch.setattr(sampling, "_PROPOSALS_AT_ONCE", 50)

    def draw(seed, threads):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        rng = np.random.default_rng(seed)
        return np.array(
            sampling.draw_edges(
                PairSet.unlinked(CASES["uniform"][0], True), lambda d: np.exp(-5 * d), rng
            )
        )

    assert np.array_equal(draw(1, 1), draw(1, 4))
    assert not np.array_equal(draw(1, 1), draw(2, 1))


@pytest.mark.parametrize("s", [4, 100, 10**4])
def test_the_work_is_in_proportion_to_the_nodes_and_links(s):
    rng, seen = np.random.default_rng(0), []
    points = rng.random((500, 2)).repeat(100, axis=0) + rng.normal(0, 1e-3, (50_000, 2))

    def chance(d):
        seen.append(len(d))
        return min(s * s / 1e5, 1) * np.exp(-s * d)

    source, _ = sampling.draw_edges(
        PairSet.unlinked(coordinate_space(points, "euclidean", None)), chance, rng
    )
    assert sum(seen) < 4 * (50_000 + len(source))
