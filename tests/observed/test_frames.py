"""What a frame of pairs is taken to mean, and what it keeps through pandas' operations."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from support import waxman

import waxglm as wg

ZOO = wg.datasets.load("uunet")
NET = wg.Network(ZOO.nodes.assign(age=np.arange(ZOO.n_nodes)), ZOO.edges)
PAIRS = NET.pairs()
EXTRA = pd.DataFrame(PAIRS[["source", "target"]]).assign(cost=np.arange(len(PAIRS)) % 7)
KEEPING = {
    "merge": lambda pairs: pairs.merge(EXTRA, on=["source", "target"]),
    "function merge": lambda pairs: pd.merge(pairs, EXTRA),
    "join": lambda pairs: pairs.join(EXTRA["cost"]),
    "concat": lambda pairs: pd.concat([pairs[400:], pairs[:400]]),
    "side by side": lambda pairs: pd.concat([pairs, EXTRA["cost"]], axis=1),
    "filter": lambda pairs: pairs.query("distance < 2000").merge(EXTRA),
    "shuffle": lambda pairs: pairs.sample(frac=1, random_state=0),
    "pickle": lambda pairs: pickle.loads(pickle.dumps(pairs)),
}
LOSING = {
    "merged into another": lambda pairs: EXTRA.merge(pairs),
    "file": lambda pairs: pd.read_csv(io.StringIO(pairs.to_csv())),
    "rescaled": lambda pairs: pairs.assign(distance=pairs["distance"] / 1.609),
}


@pytest.mark.parametrize("change", KEEPING.values(), ids=KEEPING)
def test_the_unit_survives(change):
    assert wg.mle(change(PAIRS)).unit == "km"


@pytest.mark.parametrize("change", KEEPING.values(), ids=KEEPING)
def test_the_unit_goes_when_the_distances_change(change):
    assert wg.mle(LOSING["rescaled"](change(PAIRS))).unit is None


@pytest.mark.parametrize("change", [*KEEPING.values(), *LOSING.values()], ids=[*KEEPING, *LOSING])
def test_undirected_pairs_never_give_their_ends_roles(change):
    pairs = change(PAIRS)
    for data in (pairs, pairs.drop(columns="age_target")):
        with pytest.raises(wg.DataError, match="no order"):
            wg.glm("edge ~ distance + age_source", data)
    assert wg.glm("edge ~ distance + I(age_source + age_target)", pairs).s > 0


def test_ends_have_roles_if_the_data_or_the_names_say_so():
    arcs = pd.DataFrame(waxman(40, directed=True).pairs())
    for pairs in (arcs, arcs.query("source < 20 <= target")):
        assert "size_source" in wg.glm("edge ~ size_source", pairs, link="logit").params
    assert "elder" in wg.glm("edge ~ elder", PAIRS.rename(columns={"age_target": "elder"})).params


@pytest.mark.parametrize("names", [("age1", "age2"), ("age_x", "age_y"), ("age_b", "age_a")])
def test_numbering_the_ends_gives_them_no_roles(names):
    one, other = names
    pairs = pd.DataFrame(PAIRS).rename(columns={"age_source": one, "age_target": other})
    for terms in (one, f"{one} * {other}"):
        with pytest.raises(wg.DataError, match="no order"):
            wg.glm(f"edge ~ distance + {terms}", pairs, link="logit")
    summed = wg.glm(f"edge ~ distance + I({one} + {other})", pairs, link="logit")
    assert summed.s == pytest.approx(wg.glm("edge ~ distance + total(age)", NET, link="logit").s)
    # Numbered columns that are no attribute of the nodes are ordinary covariates.
    pairs[one] = EXTRA["cost"]
    assert one in wg.glm(f"edge ~ {one} + {other}", pairs, link="logit").params


@pytest.mark.parametrize(
    ("name", "unit"), [("distance_m", "m"), ("Dist (mm)", "mm"), ("distance_miles", "miles")]
)
def test_a_distance_may_carry_its_unit_in_its_name(name, unit):
    fit = wg.mle(pd.DataFrame(PAIRS).rename(columns={"distance": name}))
    assert (fit.s, fit.unit) == (pytest.approx(wg.mle(NET).s), unit)


def test_a_lone_covariate_is_no_distance_unless_it_is_named_as_one():
    pairs = pd.DataFrame({"edge": PAIRS["edge"], "age": PAIRS["distance"]})
    fit = wg.glm("edge ~ age", pairs)
    assert not hasattr(fit, "s") and "Waxman" not in str(fit.summary())
    assert wg.glm("edge ~ age", pairs, distance="age").s == pytest.approx(-fit.params["age"])


def test_the_advice_at_zero_distance_gives_a_fit_that_no_unit_changes():
    nets = [wg.datasets.load("tatanld", unit=unit) for unit in ("km", "miles")]
    with pytest.raises(wg.DataError, match=r"resolution r, with truncate=\(r, None\)"):
        wg.glm("edge ~ log(distance)", nets[0])
    km, miles = (
        wg.glm("edge ~ log(distance)", net, link="cloglog", truncate=(r, None)).pvalues.iloc[1]
        for net, r in zip(nets, (10, 10 / 1.609344), strict=True)
    )
    assert km == pytest.approx(miles, rel=1e-4)
