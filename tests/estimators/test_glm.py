import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from support import assert_same_fit, bernoulli, counted, frame, own_frame, statsmodels_glm, waxman

import waxglm as wg

NET = waxman(70)
PAIRS = own_frame(NET)
FIT = wg.glm("edge ~ distance", PAIRS)


def test_two_distances_have_a_closed_form():
    fit = wg.glm("edge ~ distance", counted((2, 30, 50), (5, 6, 80)))
    s = np.log(0.6 / 0.075) / 3
    assert (fit.s, fit.q) == pytest.approx((s, 0.6 * np.exp(2 * s)), rel=1e-10)
    assert fit.bse["distance"] == pytest.approx(np.sqrt(0.4 / 30 + 0.925 / 6) / 3, rel=1e-10)


@pytest.mark.parametrize("link", ["log", "cloglog", "logit"])
@pytest.mark.parametrize(
    "terms",
    [
        "distance",
        "distance - 1",
        "size_first + distance + size_second",
        "distance * C(group_first) + np.log(size_second)",
        "0 + group_first + distance",
    ],
)
def test_easy_fits_match_statsmodels(terms, link):
    ours = wg.glm(f"edge ~ {terms}", PAIRS, link=link, cov_type="model")
    theirs = statsmodels_glm(f"edge ~ {terms}", PAIRS, link)
    for name in ("params", "bse", "tvalues", "pvalues", "fittedvalues"):
        pd.testing.assert_series_equal(getattr(ours, name), getattr(theirs, name), rtol=1e-4)
    pd.testing.assert_frame_equal(ours.conf_int(0.1), theirs.conf_int(0.1), rtol=1e-4)
    for name in ("llf", "llnull", "aic", "deviance", "nobs", "df_model", "df_resid"):
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name), rel=1e-9)
    assert ours.bic == pytest.approx(theirs.bic_llf, rel=1e-9)


def test_the_boundary_case_that_statsmodels_and_r_cannot_fit():
    fit = wg.glm("edge ~ distance", frame(range(1, 9), [1, 1, 1, 0, 1, 0, 0, 0]))
    assert fit.params.tolist() == pytest.approx([0.267426, -0.267426], abs=1e-6)
    assert fit.llf == pytest.approx(-3.1628, abs=1e-4)
    assert fit.at_boundary


@pytest.mark.parametrize("degree", [1, 2])
def test_dense_small_graphs_reach_the_constrained_optimum(degree):
    on_boundary = 0
    for seed in range(40):
        pairs = waxman(30, q=1.1, seed=seed).pairs()
        fit = wg.glm("edge ~ distance" + " + I(distance**2)" * (degree - 1), pairs)
        x = np.vander(pairs["distance"], degree + 1, increasing=True)

        def loss(b, x=x, edge=pairs["edge"]):
            return -bernoulli(np.exp(np.clip(x @ b, -500, -1e-15)), edge)

        start = -np.eye(degree + 1)[0]
        keep = {"type": "ineq", "fun": lambda b, x=x: -x @ b}
        best = minimize(loss, start, method="SLSQP", constraints=keep, options={"ftol": 1e-12})
        assert (x @ fit.params).max() < 1e-12
        assert fit.llf == pytest.approx(-loss(fit.params.to_numpy()), abs=1e-9)
        assert fit.llf == pytest.approx(-best.fun, abs=1e-5)
        on_boundary += fit.at_boundary
    assert 5 < on_boundary < 40


def test_a_cutoff_has_an_optimum_under_the_log_link_only():
    pairs = frame(range(1, 21), [1] * 5 + [0] * 15)
    assert wg.glm("edge ~ distance", pairs).at_boundary
    for link in ("cloglog", "logit"):
        with pytest.raises(wg.EstimationError, match="separation: 'distance'"):
            wg.glm("edge ~ distance", pairs, link=link)


def test_one_overlapping_pair_among_many_is_not_separation():
    points = np.random.default_rng(0).random((300, 2))
    distance = np.linalg.norm(points[:, None] - points, axis=2)
    linked = (distance < 0.1) & (distance > 0)

    def fit():
        net = wg.Network.from_matrix(linked, positions=points)
        return wg.glm("edge ~ distance", net, link="logit")

    with pytest.raises(wg.EstimationError, match="separation"):
        fit()
    linked[distance == np.sort(distance[linked])[-10]] = False
    assert fit().predict([0.099, 0.101]).round().tolist() == [1, 0]


def test_a_group_with_all_links_is_a_boundary_under_the_log_link():
    pairs = counted((1, 4, 4), (2, 5, 20))
    fit = wg.glm("edge ~ C(distance)", pairs)
    assert fit.predict({"distance": [1, 2]}).tolist() == pytest.approx([1, 0.25])


def test_a_squared_term_in_large_units_keeps_its_rank():
    formula = "edge ~ distance + I(distance**2)"
    small, large = wg.glm(formula, PAIRS), wg.glm(formula, PAIRS.eval("distance = distance * 1e9"))
    np.testing.assert_allclose(large.params * [1, 1e9, 1e18], small.params, rtol=1e-8)
    np.testing.assert_allclose(large.tvalues, small.tvalues, rtol=1e-8)


@pytest.mark.parametrize("dtype", [bool, "boolean", "Int64", float, object, "category", "uint8"])
def test_any_dtype_of_response_models_the_links(dtype):
    assert_same_fit(wg.glm("edge ~ distance", PAIRS.astype({"edge": dtype})), FIT, 1e-12)


@pytest.mark.parametrize("dtype", ["Float64", object, str])
def test_any_dtype_of_distance_is_a_number(dtype):
    assert_same_fit(wg.glm("edge ~ distance", PAIRS.astype({"distance": dtype})), FIT, 1e-9)


def test_categories_keep_their_order_and_lose_unused_levels():
    kind = pd.CategoricalDtype(["c", "unused", "b", "a"])
    fit = wg.glm("edge ~ group_first", PAIRS.astype({"group_first": kind}))
    assert list(fit.params.index) == ["Intercept", "group_first[T.b]", "group_first[T.a]"]


@pytest.mark.parametrize("name", ["km", "gap", "C", "log", "cable length"])
def test_a_frame_with_its_own_names(name):
    mine = PAIRS[["source", "target", "distance", "edge"]].set_axis(["a", "b", name, "w"], axis=1)
    term = name if name.isidentifier() else f"Q({name!r})"
    fit = wg.glm(f"I(3 * w > 1) ~ {term}", mine, source="a", target="b", distance=name)
    assert (fit.s, fit.q, *fit.bse) == pytest.approx((FIT.s, FIT.q, *FIT.bse))
    assert fit.predict([0.5])[0] == pytest.approx(FIT.predict([0.5])[0])


def test_a_frame_without_nodes_gets_model_errors_and_says_so():
    bare = PAIRS[["edge", "distance"]]
    fit = wg.glm("edge ~ distance", bare)
    assert (fit.cov_type, fit.n_nodes) == ("model", None)
    assert "source= and target=" in " ".join(str(fit.summary()).split())
    with pytest.raises(wg.DataError, match="source= and target="):
        wg.glm("edge ~ distance", bare, cov_type="dyadic")


def test_rows_that_pair_a_node_with_itself_are_left_out():
    diagonal = pd.DataFrame({"source": range(70), "target": range(70), "distance": 0.0, "edge": 0})
    with pytest.warns(wg.WaxglmWarning, match="70 rows with the same node"):
        fit = wg.glm("edge ~ distance", pd.concat([diagonal, PAIRS]))
    assert_same_fit(fit, FIT, 1e-9)


def test_repeated_and_absent_pairs_are_remarked_on():
    with pytest.warns(wg.WaxglmWarning, match="3 of 2,418 rows repeat"):
        wg.glm("edge ~ distance", pd.concat([PAIRS, PAIRS[:3]]))
    assert "holds 2,412 of the 2,415 pairs" in str(wg.glm("edge ~ distance", PAIRS[3:]).summary())
    assert "Note" not in str(FIT.summary())


def test_nodes_may_be_index_levels_or_differ_in_type():
    for pairs in (PAIRS.set_index(["source", "target"]), PAIRS.astype({"source": str})):
        assert_same_fit(wg.glm("edge ~ distance", pairs), FIT, 1e-9)


@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("log((a_source * a_target)**2)", lambda size: (size * 1e7).astype(int)),
        ("I(a_source + a_target)", lambda size: size > 1),
    ],
)
def test_whole_numbers_and_flags_calculate_like_floats(term, values):
    a = values(NET.nodes["size"])
    one, other = (wg.Network(NET.nodes.assign(a=v), NET.edges) for v in (a, a.astype(float)))
    assert_same_fit(wg.glm(f"edge ~ {term}", one), wg.glm(f"edge ~ {term}", other), 1e-9)


def with_value(column, value):
    values = PAIRS[column].astype(object)
    values[7] = value
    return PAIRS.assign(**{column: values})


@pytest.mark.parametrize(
    ("formula", "data", "message"),
    [
        ("edge ~ distance", with_value("edge", 2), r"must be 0 or 1.*first: 2, row 7"),
        ("edge ~ distance", with_value("edge", "yes"), "must be 0 or 1"),
        ("edge ~ distance", with_value("distance", np.nan), "'distance' is missing"),
        ("edge ~ distance", with_value("distance", -1), r"negative.*-1, row 7"),
        ("edge ~ distance", with_value("distance", np.inf), "infinite"),
        ("edge ~ distance", with_value("distance", "far"), "'far', row 7"),
        ("edge ~ center(size_first)", with_value("size_first", None), "'size_first' is missing"),
        ("edge ~ group_first", with_value("group_first", None), "'group_first' is missing"),
        ("edge ~ log(distance)", with_value("distance", 0), r"for 1 pair .*row 7.*zero distance"),
        ("edge ~ distanse", PAIRS, "unknown column, 'distanse'. Did you mean 'distance'"),
        ("edge ~ I(distance / PAIRS)", NET, "unknown column, 'PAIRS'"),
        ("edge ~ ln(distance)", NET, "unknown function, 'ln'"),
        ("edge ~ distance + distance**2", NET, r"I\(distance\*\*2\)"),
        ("edge ~ I(distance^2)", NET, r"\^ is not a power"),
        ("edge ~ distance + (1|source)", PAIRS, "Random effects"),
        ("edge ~ I((size_source > 1) + (size_target > 1))", NET, "to count them"),
        ("edge ~ I(0 < distance < 1)", NET, "Join two comparisons"),
        ("edge ~ log(distance, 10)", NET, "log10"),
        ("edge ~ pd.cut(distance, [0, 0.2, 0.5])", NET, "no level for some values"),
        ("edge ~ C(source)", NET, "swap places"),
        ("edge ~ distance", PAIRS.assign(distance=pd.Timedelta(hours=1)), "holds times"),
        ("edge ~ .", NET, "List the terms"),
        ("distance", NET, "one response"),
        ("edge ~ distance +", NET, "failed"),
        ("edge ~ np.nope(distance)", NET, "failed"),
        ("edge ~ C(distance)", NET, "at most 500"),
        ("distance ~ edge", NET, "'edge' as its response"),
        ("edge ~ size_source", NET, "swap places.*directed=True"),
        ("edge ~ distance", NET.to_networkx(), "from_networkx"),
        (NET, "edge ~ distance", "Network or a DataFrame"),
    ],
)
def test_bad_data_and_formulas(formula, data, message):
    with pytest.raises(wg.DataError, match=message):
        wg.glm(formula, data)


@pytest.mark.parametrize("n", [20, 300])
def test_log_of_distance_with_co_located_nodes_names_the_way_out(n):
    net = waxman(n, points=np.random.default_rng(0).random((n // 2, 2)).repeat(2, axis=0))
    with pytest.raises(wg.DataError, match=r"log\(distance\) is infinite.*truncate="):
        wg.glm("edge ~ log(distance)", net)
    assert wg.glm("edge ~ log(distance)", net, truncate=(1e-9, None)).nobs == n * (n - 2) // 2


def test_a_missing_node_attribute_names_the_node():
    net = wg.Network(NET.nodes.assign(size=lambda t: t["size"].mask(t["id"] == 9)), NET.edges)
    assert wg.glm("edge ~ distance", net).nobs == len(PAIRS)
    with pytest.raises(wg.DataError, match=r"'size' is missing for 1 of 70 nodes.*node 9"):
        wg.glm("edge ~ I(size_source + size_target)", net)


@pytest.mark.parametrize(
    ("terms", "data", "message"),
    [
        ("distance + I(2 * distance + 1)", NET, "collinear.*from 'Intercept', 'distance'"),
        ("cr(distance, df=4)", NET, 'constraints="center"'),
        ("distance", frame([2] * 4, [0, 1, 0, 1]), "'distance' is the same for every pair"),
        ("distance + I(distance > 1.1)", NET, r"separation: 'I\(distance > 1.1\)\[T.True\]' can"),
        ("distance", frame([1, 1, 2, 3], [1, 0, 0, 0]), "separation"),
        ("distance", frame([1, 2, 3], [1, 0, 1]), "equally well"),
        ("distance - 1", frame([0, 1, 2], [0, 1, 0]), "Keep the intercept"),
    ],
)
def test_models_with_no_single_optimum(terms, data, message):
    with pytest.raises(wg.EstimationError, match=message):
        wg.glm(f"edge ~ {terms}", data)


@pytest.mark.parametrize("option", [{"link": "cauchit"}, {"cov_type": "HC1"}, {"source": "nope"}])
def test_bad_options(option):
    with pytest.raises(wg.DataError, match=next(iter(option))):
        wg.glm("edge ~ distance", PAIRS, **option)
