import multiprocessing
import os

import numba
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from waxglm.geometry.metrics import Given, coordinate_space
from waxglm.pairs import sweep
from waxglm.pairs.blocks import PairSet
from waxglm.pairs.summary import DistanceSummary

N = 260
RANDOM = np.random.default_rng(0).random((N, 3))
SPACES = {
    "euclidean": coordinate_space(RANDOM, "euclidean", None),
    "manhattan": coordinate_space(RANDOM, "manhattan", None),
    "chebyshev": coordinate_space(RANDOM, "chebyshev", None),
    "lattice": coordinate_space(np.round(RANDOM[:, :2] * 6) / 7, "euclidean", None),
    "clusters": coordinate_space(RANDOM * 1e-7 + RANDOM.round(), "euclidean", None),
    "sphere": coordinate_space(RANDOM[:, :2] * [360, 180] - 90, "great_circle", None),
    "wgs84": coordinate_space(RANDOM[:, :2] * [360, 180] - 90, "wgs84", "miles"),
    "given": Given(cdist(RANDOM, RANDOM) ** 3, "given", None),
}
every_space = pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)


@pytest.fixture(autouse=True)
def many_runs(monkeypatch):
    monkeypatch.setattr(sweep, "_RUN_PAIRS", 3000)


def chain(space):
    return PairSet(space, np.arange(N - 1), np.arange(1, N), False)


def unlinked(space):
    first, second = np.triu_indices(N, 2)
    return first, second, space.distances(first, second)


@every_space
def test_both_rules_keep_three_moments_and_lobatto_the_extremes(space):
    distance, summary = unlinked(space)[2], DistanceSummary.of(chain(space))
    for rule in (summary.lobatto, summary.gauss):
        assert (rule.weight >= 0).all()
        for power in range(4):
            assert rule.weight @ rule.distance**power == pytest.approx(
                (distance**power).sum(), 1e-10
            )
    ends = summary.lobatto.distance.min(), summary.lobatto.distance.max()
    assert ends == pytest.approx((distance.min(), distance.max()), rel=1e-13, abs=0)


def test_the_error_estimate_brackets_the_error():
    space = SPACES["euclidean"]
    summary = DistanceSummary.of(chain(space))
    lobatto, gauss = (np.exp(-60 * r.distance)[:, None] for r in (summary.lobatto, summary.gauss))
    error = summary.lobatto.weight @ lobatto[:, 0] - np.exp(-60 * unlinked(space)[2]).sum()
    assert 0 < error < summary.errors(lobatto, gauss).sum() < 100 * error


@every_space
def test_cuts_give_exact_counts(space):
    distance = unlinked(space)[2]
    low, high = np.quantile(distance, [0.2, 0.7]) * (1 + 1e-12)
    summary = DistanceSummary.of(chain(space), [low, high]).between(low, high)
    assert summary.count.sum() == ((distance >= low) & (distance < high)).sum()


@every_space
def test_node_sums_match_brute_force(space):
    first, second, distance = unlinked(space)

    def functions(d):
        return np.column_stack([np.exp(-4 * d / distance.max()), d, np.ones_like(d)])

    summary, expected = DistanceSummary.of(chain(space)), np.zeros((N, 3))
    np.add.at(expected, first, functions(distance))
    np.add.at(expected, second, functions(distance))
    sums = summary.node_sums(functions(summary.lobatto.distance))
    np.testing.assert_allclose(sums, expected, rtol=1e-4)


def table(_=None):
    return DistanceSummary.of(chain(SPACES["sphere"])).table


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    tables = []
    for threads in (1, 5):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        tables.append(table())
    np.testing.assert_array_equal(*tables)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_can_summarise_after_its_parent():
    expected = table()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(table(), expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0
