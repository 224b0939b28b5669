from itertools import combinations, permutations

import numpy as np
import pytest

from waxglm.geometry.metrics import coordinate_space
from waxglm.pairs.blocks import PairSet


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("size", [1, 7, 1000])
def test_blocks_hold_every_pair_once_with_its_link(directed, size):
    links = [(0, 1), (11, 3), (10, 11), (5, 2)] + [(1, 0)] * directed
    space = coordinate_space(np.arange(12.0)[:, None], "euclidean", None)
    rows = [
        (i, j, d, linked)
        for b in PairSet(space, *np.array(links).T, directed).blocks(size)
        for i, j, d, linked in zip(b.source, b.target, b.distance, b.linked, strict=True)
    ]
    expected = [
        (i, j, abs(i - j), (i, j) in links or (not directed and (j, i) in links))
        for i, j in (permutations if directed else combinations)(range(12), 2)
    ]
    assert sorted(rows) == expected
