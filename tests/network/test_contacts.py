from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import waxglm as wg

RNG = np.random.default_rng(0)
CAPTURES = pd.DataFrame(
    {"Tag": RNG.integers(25, size=70), "trap": RNG.integers(16, size=70)}
).assign(
    x=lambda table: table["trap"] % 4 * 5.0,
    y=lambda table: table["trap"] // 4 * 5.0,
    day=RNG.integers(30, size=70),
    date=lambda table: pd.Timestamp("2020-01-01") + pd.to_timedelta(table["day"], "D"),
    sex=lambda table: np.where(table["Tag"] % 2, "f", "m"),
)


@pytest.mark.parametrize(
    ("options", "days"),
    [({}, 99), ({"time": "day", "within": 4}, 4), ({"time": "date", "within": "4 days"}, 4)],
)
@pytest.mark.parametrize("dropped", [[], ["trap"]])
def test_links_and_places_match_brute_force(options, days, dropped):
    net, shared = wg.contact_network(CAPTURES.drop(columns=dropped), unit="m", **options), {}
    for a, b in combinations(CAPTURES.itertuples(), 2):
        if a.Tag != b.Tag and a.trap == b.trap and abs(a.day - b.day) <= days:
            shared.setdefault(frozenset([a.Tag, b.Tag]), set()).add(a.trap)
    found = {frozenset([a, b]): traps for a, b, traps in net.edges.values}
    assert found == {pair: len(traps) for pair, traps in shared.items()}
    animals = CAPTURES.groupby("Tag").agg(
        x=("x", "mean"), y=("y", "mean"), sex=("sex", "first"), captures=("x", "size")
    )
    pd.testing.assert_frame_equal(
        net.nodes.set_index("id").sort_index(), animals, check_names=False
    )
    assert net.unit == "m"


def test_a_home_range_across_the_date_line():
    captures = pd.DataFrame({"animal": list("aab"), "lon": [179, -179, 179], "lat": 0})
    assert wg.contact_network(captures).lengths[0] == pytest.approx(111.2, abs=0.05)


@pytest.mark.parametrize(
    ("captures", "options", "cause"),
    [
        (CAPTURES.drop(columns="Tag"), {}, "animal="),
        (CAPTURES.drop(columns=["x", "y"]), {}, "coords="),
        (CAPTURES.assign(x=CAPTURES["x"].mask(CAPTURES.index == 3)), {}, "'x' is missing.*row 3"),
        (CAPTURES, {"within": 3}, "together"),
        (CAPTURES, {"time": "date", "within": 3}, "3 days"),
        (pd.DataFrame({"animal": range(20_000), "x": 0}), {}, "limit is 50,000,000"),
    ],
)
def test_bad_captures(captures, options, cause):
    with pytest.raises(wg.DataError, match=cause):
        wg.contact_network(captures, **options)
