"""Arithmetic in lanes, against numpy."""

import numba
import numpy as np
import pytest

from waxglm.selection.annealing import LANES
from waxglm.selection.lanes import load, log, store, where


@numba.njit
def mixed(values):
    x, y = load(values, 0), load(values, 1)
    store(values, 1, where(x < y, (1 - x * y) / 2, log(x) + (y < 2)))
    store(values, 2, log(x))


def test_lanes_follow_numpy():
    x, y = np.geomspace(1e-30, 1e30, LANES), np.arange(LANES) + 1
    values = np.array([x, y, x], np.float32)
    mixed(values)
    assert values[1] == pytest.approx(np.where(x < y, (1 - x * y) / 2, np.log(x) + (y < 2)))
    assert values[2] == pytest.approx(np.log(x), rel=3e-7)
