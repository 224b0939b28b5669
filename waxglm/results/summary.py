"""What the summary of a fit says."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from waxglm.diagnostics.features import seldom_connected
from waxglm.errors import EstimationError, UndefinedError, listing, plural
from waxglm.inference import decay
from waxglm.inference.intervals import Inference
from waxglm.model.fit import Fit
from waxglm.observed.lengths import Lengths
from waxglm.results.estimates import Estimates
from waxglm.results.hypotheses import distance_test
from waxglm.results.render import Facts, Summary, Table, number, p_value

_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
_LEGEND = "Signif. codes: 0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"
_DISTANCES = {"scale": "scale r", "end": "end", "half_distance": "half-distance"}
_LIMITS: dict[tuple, str] = {
    ("power", "shape", "infinity"): "the exponential",
    ("hill", "shape", "infinity"): "a threshold",
    ("stretched", "shape", "infinity"): "a threshold",
    **{(name, "scale", "0"): "a pure power law" for name in ("power", "hill", "cauchy")},
}


def summarise(results: Estimates, fit: Inference, alpha: float) -> Summary:
    """Build the summary of `results`, whose record is `fit`."""
    model = decay.model_name(fit)[0] if decay.has_q(fit) else fit.family.title
    name = fit.meta.name
    title = f"{model} of {name}" if name else model
    parts: list[Facts | Table] = [
        Facts(list(_setting(results, fit))),
        _coefficients(results, alpha),
    ]
    if fit.model.curve or decay.has_decay(fit):
        parts.append(_decay(results, fit, alpha))
    # Against the Erdos-Renyi graph, the test needs no second fit.
    if fit.refits_quickly or (fit.is_curve and fit.model.curve is None):
        with suppress(UndefinedError, EstimationError):
            test = distance_test(fit)
            result = test.result + (" (one-sided)" if test.alternative.endswith("(s > 0)") else "")
            result += ", under the exponential curve" if fit.model.curve else ""
            parts.append(Facts([("Distance test", result)]))
    if fit.scores_are_quick:
        parts.append(_scores(results, fit))
    return Summary(title, [*parts, Facts([("Note", note) for note in _notes(results, fit)])])


def _setting(results: Estimates, fit: Fit) -> Iterator[tuple[str, str]]:
    meta = fit.meta
    yield "Estimator", fit.title or fit.model.title
    yield "Formula", results.formula
    if decay.has_q(fit):
        yield "Curve", decay.model_name(fit)[1]
    elif (curve := fit.model.curve) is not None:
        yield "Curve", f"{curve.name}; distance adds log f to the predictor, f = {curve.text}"
    if meta.distance is not None:
        yield "Distance", meta.label + (f", from {', '.join(meta.axes)}" if meta.axes else "")
    if not meta.window.is_open:
        yield "Truncation", f"distances from {meta.window.low:g} to {meta.window.high:g}"
    data, counts = fit.data, [plural(results.n_edges, "link")]
    if not isinstance(data, Lengths):
        counts += [plural(results.nobs, "pair")] if fit.family.has_zeros else []
    elif data.share_read < 1:
        counts[0] += f" ({data.summary.count:,} sampled)"
    if results.n_nodes is not None:
        counts.insert(0, plural(results.n_nodes, "node"))
        counts.append("two modes" if meta.first else "directed" if meta.directed else "undirected")
    if isinstance(data, Lengths):
        yield "Region", repr(data.region)
        counts.append(f"mean length {number(data.mean)}")
    yield "Data", ", ".join(counts)
    if results.route == "sample":
        count = round(fit.route.sums.cost) - results.n_edges
        pairs = f"about {count:,} of the unlinked pairs, drawn by distance and any other terms"
        yield "Sample", f"all the links, and {pairs}"
    if fit.coefficients.effects is not None:
        yield "Node effects", _effects(results)
    if results.left_out:
        yield "Left out", "; ".join(results.left_out)
    if fit.cov_type == "cluster":
        count = fit.data.pairs.source.clusters.size
        yield "Std. errors", f"clustered by {meta.cluster} ({count:,} clusters)"
    elif fit.cov_type == "dyadic":
        yield "Std. errors", "dyadic (pairs that share a node may be dependent)"
    elif not isinstance(data, Lengths):
        yield "Std. errors", "model (independent pairs)"
    elif fit.estimable[0]:
        yield "Std. errors", "model (allowing for the nodes' random places in the region)"
    else:
        yield "Std. errors", "model (the largest for any number of nodes; see n_nodes=)"


def _effects(results: Estimates) -> str:
    parts = []
    for role, effects in results.node_effects.items():
        kind = "" if role == "effect" else f"{role}s: "
        words = [f"{kind}standard deviation {number(effects[np.isfinite(effects)].std(ddof=0))}"]
        for value, links in ((-np.inf, "no links"), (np.inf, "every link"), (np.nan, "no pairs")):
            if len(nodes := effects.index[effects.isin([value])]):
                count = plural(len(nodes), "node")
                words.append(f"{value} for {count} with {links} ({listing(nodes, 3)})")
        parts.append(", ".join(words))
    return "; ".join(parts)


def _coefficients(results: Estimates, alpha: float) -> Table:
    rows, has_df, df = [], results.cov_type != "model", results.df_inference
    for row in results.tidy(alpha).dropna(subset="estimate").itertuples():
        cells = [row.term, number(row.estimate), number(row.std_error)]
        if has_df:
            cells.append(f"{df[row.term]:.3g}" if df[row.term] < 999 else ">999")
        test = (
            ["", ""] if np.isnan(row.statistic) else [f"{row.statistic:.2f}", p_value(row.p_value)]
        )
        stars = next((stars for level, stars in _STARS if row.p_value < level), "")
        rows.append([*cells, *test, stars.ljust(3)])
    tests = ["df", "t value", "Pr(>|t|)"] if has_df else ["z value", "Pr(>|z|)"]
    return Table("Coefficients", ["Estimate", "Std. Error", *tests, ""], rows, _LEGEND)


def _decay(results: Estimates, fit: Fit, alpha: float) -> Table:
    unit, table = results.unit, results.decay_params(alpha).dropna(subset="estimate")
    labels = {"s": f"s ({fit.meta.per_unit})", "q": "q", "shape": "shape k"}
    labels |= {name: f"{name} (networkx)" for name in ("alpha", "beta")}
    labels |= {name: f"{label} ({unit})" if unit else label for name, label in _DISTANCES.items()}
    rows = [
        [labels[kind] + (own and f", {own[:-1]}"), *map(number, row)]
        for name, row in table.iterrows()
        for kind, _, own in [name.partition("[")]
    ]
    footer = ""
    if "alpha" in table.index:
        longest = f"{number(fit.data.diameter)} {unit or ''}".strip()
        footer = f"networkx: p = beta exp(-d / (alpha L)), with L = {longest}, the largest distance"
    headers = ["Estimate", f"{50 * alpha:g}%", f"{100 - 50 * alpha:g}%"]
    return Table("Decay with distance", headers, rows, footer)


def _scores(results: Estimates, fit: Fit) -> Facts:
    criteria = f"{results.aic:,.2f} (AICc {results.aicc:,.2f}, BIC {results.bic:,.2f})"
    if results.connected:
        value = f"{results.llf:,.1f}, given that the network is connected (by simulation)"
        return Facts([("Log-likelihood", value), ("AIC", f"{results.aic:,.1f}")])
    if isinstance(fit.data, Lengths) and fit.data.network is None:
        value = f"{results.llf:,.2f}, against {results.llnull:,.2f} at s = 0 (of the lengths)"
        return Facts([("Log-likelihood", value), ("AIC", criteria)])
    freedom = "{:,.2f} on {:,} degrees of freedom".format
    return Facts(
        [
            ("Null deviance", freedom(results.null_deviance, results.nobs - 1)),
            ("Residual deviance", freedom(results.deviance, results.df_resid)),
            *([] if np.isnan(results.dispersion) else [("Dispersion", number(results.dispersion))]),
            ("Log-likelihood", f"{results.llf:,.2f}"),
            ("AIC", criteria),
        ]
    )


def _notes(results: Estimates, fit: Fit) -> Iterator[str]:
    yield from fit.notes
    yield from _route_notes(results, fit)
    if fit.model.curve is not None:
        yield from _curve_notes(results, fit)
    if seldom_connected(fit):
        yield (
            "The network is connected, but graphs drawn from this fit almost never are. If it had "
            "to be, as a backbone must, fit with connected=True. To draw connected graphs, use "
            "simulate(connected=True)."
        )
    if fit.coefficients.effects is not None:
        yield from _effect_notes(results, fit)
    if fit.needs_profile:
        bound = "p = 1 at a linked pair"
        if fit.model.is_bounded:
            bound = "s = 0" if getattr(results, "s", None) == 0 else "q = 1"
        yield (
            f"The estimate lies on the boundary {bound}. Intervals and tests come "
            "from the profile likelihood; the standard errors are only a rough guide."
        )
    is_capped = results.link == "log" and getattr(results, "q", 0) > 1
    if is_capped and fit.model.curve:
        yield "q exceeds 1, so predictions are capped at 1 at short distances. mle keeps q <= 1."
    elif is_capped and results.s > 0:
        yield (
            f"q exceeds 1, so predictions are capped at 1 for distances below "
            f"{number(results.params['Intercept'] / results.s)}. mle keeps q <= 1."
        )
    if fit.slope_name and results.s < 0:
        yield f"s is negative: in these data the {fit.family.noun} rises with distance."
    if not fit.scores_are_quick:
        yield "The log-likelihood needs all pairs, so it is computed only if you ask for llf."
    elif results.llf == -np.inf:
        yield (
            "The log-likelihood is -inf because the curve reaches p = 1 at a pair that is not "
            "linked. glm cannot do that."
        )
    yield from fit.meta.remarks
    if fit.estimable[0] and results.n_nodes is None:
        yield (
            "The frame does not say which nodes form each pair, so the standard errors cannot "
            "allow for shared nodes, and may be much too small. Name the two columns with "
            "source= and target=."
        )


def _curve_notes(results: Estimates, fit: Fit) -> Iterator[str]:
    curve = fit.model.curve
    assert curve is not None
    for row in results.decay_params().itertuples():
        kind = row.Index.partition("[")[0]
        ways = [
            way
            for way, end in (("0", 0), ("infinity", np.inf))
            if end in (row.conf_low, row.conf_high)
        ]
        if kind in curve.smooth and (ways or row.Index in fit.held):
            limit = _LIMITS.get((curve.name, kind, *ways))
            limit = f", where the curve tends to {limit}" if limit else ""
            how = f": it could go to {' or '.join(ways)}{limit}, so its interval is open there"
            note = f"The data do not identify the {row.Index}{how if ways else ''}."
            if row.Index in fit.held:
                note += " Its estimate only marks where the search stopped."
            yield note
    if curve.end is not None:
        yield (
            f"The {curve.end} is the longest link. That estimate is not regular: it has no "
            "standard error, and its interval is one-sided."
        )


def _route_notes(results: Estimates, fit: Fit) -> Iterator[str]:
    if results.route == "sample":
        share = np.nanmax(fit.covariance.noise.diagonal() / fit.errors**2, initial=0)
        yield (
            "The unlinked pairs were sampled. The standard errors include the variance that this "
            f"adds, which is up to {share:.1%} of a coefficient's."
        )
    if results.route == "tree":
        yield (
            "The unlinked pairs were thinned by a tree, which keeps the estimates "
            "within 0.02 standard errors of the exact ones. The log-likelihood may be off by a "
            "few units; to weigh fits against each other, use anova or compare."
        )


def _effect_notes(results: Estimates, fit: Fit) -> Iterator[str]:
    if np.isinf(results.node_effects).any(axis=None):
        yield (
            "A node with no links, or with every link that the other nodes leave open, has an "
            "infinite effect. Its pairs are fitted exactly, and say nothing of the other terms."
        )
    # This is the variance of the predictor of two typical nodes.
    if (means := fit.edge_means()) @ fit.covariance.model @ means > 100:
        yield (
            "Some effects can grow without limit in opposite directions, so they and the intercept "
            "mean little. The other terms are not affected."
        )
    if fit.coefficients.at_boundary:
        yield (
            "Some links have p = 1, which flattens the curve of plain maximum likelihood. The "
            "default, debias=True, has no such boundary."
        )
