"""Arithmetic in lanes, against numpy."""

import numba
import numpy as np
import pytest
from scipy import stats

from waxglm.selection.annealing import LANES
from waxglm.selection.lanes import anywhere, load, log, rows, size, store, uniform, where


@numba.njit
def mixed(values):
    x, y = load(values, 0), load(values, 1)
    store(values, 1, where(x < y, size(1 - x * y) / 2, log(x) + (y < 2)))
    store(values, 2, log(x))
    return anywhere(x < 0), anywhere(y < 4)


def test_lanes_follow_numpy():
    x, y = np.geomspace(1e-30, 1e30, LANES), np.arange(LANES) + 1
    values = rows(np.array([x, y, x]))
    assert values.ctypes.data % 64 == 0
    assert mixed(values) == (False, True)
    assert values[1] == pytest.approx(np.where(x < y, abs(1 - x * y) / 2, np.log(x) + (y < 2)))
    assert values[2] == pytest.approx(np.log(x), rel=3e-7)


@numba.njit
def fill(values, keys):
    for k, key in enumerate(keys):
        store(values, k, uniform(key))


def test_each_lane_has_uniform_numbers_of_its_own():
    values = rows(np.zeros((50_000, LANES)))
    fill(values, np.random.default_rng(0).integers(2**64, size=len(values), dtype=np.uint64))
    assert stats.kstest(values.ravel(), "uniform").pvalue > 0.001
    assert np.abs(np.corrcoef(values.T) - np.eye(LANES)).max() < 4.5 / np.sqrt(len(values))
