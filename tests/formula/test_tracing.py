"""A network that is summed in the kernel gets the fit of its table of pairs, ties and all."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import waxglm as wg

pytestmark = pytest.mark.filterwarnings("ignore::waxglm.WaxglmWarning")

ATTRIBUTES = ("u", "count", "kind", "tier")


@cache
def grid(spacing=0.1, directed=False, metric="euclidean"):
    """Return a square grid of just over 20,000 pairs, with few distinct values, and its pairs."""
    rng, side = np.random.default_rng(0), 12 if directed else 15
    places, n = np.indices((side, side)).reshape(2, -1), side * side
    nodes = pd.DataFrame(spacing * places.T, columns=["x", "y"]).assign(
        id=range(n),
        u=0.1 * rng.integers(0, 6, n),
        count=rng.integers(-3, 4, n),
        flag=rng.random(n) < 0.4,
        kind=rng.choice(list("abc"), n),
        tier=pd.Categorical.from_codes(rng.integers(0, 3, n), ["low", "mid", "high"], True),
    )
    steps = np.hypot(*(places[:, :, None] - places[:, None, :]))
    linked = (rng.random((n, n)) < 0.4 * np.exp(-0.1 * steps)) & (steps > 0)
    edges = pd.DataFrame(np.argwhere(linked if directed else np.triu(linked)))
    net = wg.Network(nodes, edges, source=0, target=1, directed=directed, metric=metric)
    pairs = net.pairs()
    assert len(pairs) > 20_000
    return net, pairs


def globe(directed=False):
    return grid(3.0, directed, "great_circle")


def assert_agree(terms, net, pairs):
    """The two fits are the same; a single pair on the wrong side of a step would show."""
    fit, expected = (
        wg.glm(f"edge ~ {terms}", data, link="logit", cov_type="model") for data in (net, pairs)
    )
    assert list(fit.params.index) == list(expected.params.index), terms
    assert (abs(fit.params - expected.params) < 1e-4 * expected.bse).all(), terms
    assert fit.llf == pytest.approx(expected.llf, abs=1e-5), terms


@pytest.mark.parametrize("spacing", [0.1, 1 / 14])
@pytest.mark.parametrize(
    "term",
    [
        "I(distance // 0.1)",
        "np.floor(log10(distance))",
        "I(absdiff(u) ** same(kind))",
        "np.floor(distance * 0.1 * 100)",
        "I(distance + 0.1 + 0.2 > 0.6)",
        "I(center(total(u)) + center(distance) > 0)",
        "I(np.float32(u_source) + np.float32(u_target) > 0.7)",
    ],
)
def test_ties_on_a_grid(term, spacing):
    assert_agree(f"distance + {term}", *grid(spacing))


@pytest.mark.parametrize(
    "term",
    [
        "I(tier_source > tier_target)",
        "I((count_source - count_target) ** (1 + same(kind)))",
        "I(((count_source - count_target) / 6) ** 18)",
        "I(1.0 * (flag_source + flag_target + (distance > 0.5)))",
        "I(1.0 * (flag_source * flag_target + (distance > 0.5)))",
        "log1p(distance > 0.5)",
        "np.where(log10(10 * distance) - log10(3), 1, 0)",
        "I(np.minimum(0.5, sqrt(distance - 0.25)) < 1)",
        "I(np.maximum(0.5, sqrt(distance - 0.25)) > 0)",
    ],
)
def test_types_powers_and_undefined_values(term):
    assert_agree(f"distance + {term}", *grid(directed=True))


@pytest.mark.parametrize(
    "form", ["distance > {}", "distance >= {}", "{} > distance", "distance == {}"]
)
def test_a_step_at_a_great_circle_that_many_pairs_share(form):
    net, pairs = globe()
    for tie in pairs["distance"].value_counts().index[:4]:
        assert_agree(f"I({form.format(tie)})", net, pairs)


def random_value(rng, directed, depth):
    """Return a finite expression in the distance and the attributes."""
    leaves = ["distance", "distance", "absdiff(u)", "total(u)", "total(count)", "same(kind)"]
    leaves += ["(u_source - u_target)", "(count_source * u_target)"] * directed
    if not depth:
        return rng.choice(leaves)
    forms = [
        *("({a} + {b})", "({a} - {c})", "({a} * {b})", "({c} * {a})", "({a} / {c})", "({c} + {a})"),
        *("np.minimum({a}, {b})", "np.maximum({c}, {a})", "sqrt(abs({a}))", "({a} ** 2)"),
        *("log(abs({a}) + {c})", "log10(abs({a}) + {c})", "log1p(abs({a}))", "exp(-abs({a}))"),
        *("np.tanh({a})", "(abs({a}) ** {c})", "(abs({a}) ** same(tier))", "center({a})"),
        *("np.floor({a} / {c})", "np.ceil({a} * {c})", "({a} // {c})", "({a} % {c})"),
        "np.where({a} > {b}, {a}, {c})",
    ]
    a, b = (random_value(rng, directed, each) for each in (depth - 1, rng.integers(depth)))
    return rng.choice(forms).format(a=a, b=b, c=rng.choice([0.1, 0.3, 0.7, 3, 10]))


def values_of(code, pairs):
    """Evaluate an expression with pandas alone."""
    names = {name: getattr(np, name) for name in ("sqrt", "log", "log10", "log1p", "exp")}
    names |= {name: (pairs[f"{name}_source"], pairs[f"{name}_target"]) for name in ATTRIBUTES}
    names |= {
        "np": np,
        "same": lambda ends: 1.0 * (ends[0] == ends[1]),
        "absdiff": lambda ends: 1.0 * abs(ends[0] - ends[1]),
        "total": lambda ends: 1.0 * (ends[0] + ends[1]),
        "center": lambda x: x - x.mean(),
    }
    return np.asarray(eval(code, names | dict(pairs.items())))


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("on_globe", [False, True])
def test_random_formulas_with_steps_at_tied_values(on_globe, directed):
    net, pairs = globe(directed) if on_globe else grid(directed=directed)
    rng, done = np.random.default_rng([on_globe, directed]), 0
    while done < 20:
        code = random_value(rng, directed, rng.integers(1, 4))
        values = values_of(code, pairs)
        tie, sign = float(rng.choice(values)), rng.choice([">", ">=", "<", "<=", "!="])
        step = f"({code} {sign} {tie!r})"
        if 0.02 < values_of(step, pairs).mean() < 0.98:
            size = float(np.abs(values).max())
            terms = [f"I{step}", f"I({step} + {code} / {2 * size!r})"]
            assert_agree(rng.choice(terms), net, pairs)
            done += 1
