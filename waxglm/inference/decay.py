"""Reading s, q and their relatives off a fit, for each class of pair with a decay of its own."""

import numpy as np
import pandas as pd

from waxglm.families.links import ProbabilityLink
from waxglm.inference.intervals import Inference, t_quantile
from waxglm.model.fit import Fit


def has_decay(fit: Fit) -> bool:
    """Whether distance enters only through a curve, or a slope, in each class."""
    design, name = fit.design, fit.meta.distance
    in_offset = any(f.is_offset and name in f.variables for f in design.formula.factors)
    is_plain = design.is_slope.any() and (design.columns_using(name) == design.is_slope).all()
    return bool(is_plain) and not in_offset


def has_q(fit: Fit) -> bool:
    """Whether a class's predictor is just log q and its decay; with no intercept, q is 1."""
    if fit.model.node_effects or fit.design.offsets or fit.family.name != "binomial":
        return False
    return has_decay(fit) and bool(np.any(fit.design.lines, axis=(0, 1)).all())


def model_name(fit: Fit) -> tuple[str, str]:
    """Name a model that `has_q`, and give its curve."""
    link, curve = fit.family.link, fit.model.curve
    assert isinstance(link, ProbabilityLink)
    if curve is None:
        return link.title, link.text
    text = link.text.replace("exp(-s d)", "f(d)").replace("- s d", "+ log f(d)")
    return f"Decay model ({curve.name})", f"{text}, f = {curve.text}"


def decay_table(fit: Inference, alpha: float | None) -> pd.DataFrame:
    """Return the estimates, and unless `alpha` is None their limits; see `Results.decay_params`."""
    rows: dict = {}
    t_quantile(0.05 if alpha is None else alpha)  # A threshold's interval would not check `alpha`.
    for group, name in enumerate(fit.design.classes if fit.model.curve or has_decay(fit) else ()):
        with np.errstate(divide="ignore", over="ignore"):
            own = (_of_curve if fit.model.curve else _of_slope)(fit, group, alpha)
        rows |= {key + (name and f"[{name}]"): row for key, row in own.items()}
    return pd.DataFrame.from_dict(rows, "index", columns=["estimate", "conf_low", "conf_high"])


def curve_values(fit: Inference) -> dict[str, float]:
    """Return the estimates by the names that all curves share; a scale is 1 / s."""
    values = {}
    for name, value in decay_table(fit, None)["estimate"].items():
        kind, bracket, rest = name.partition("[")
        if kind == "s":
            values[f"scale{bracket}{rest}"] = 1 / value if value > 0 else np.inf
        elif kind not in ("alpha", "beta"):
            values[name] = value
    return values


def _of_curve(fit: Inference, group: int, alpha: float | None) -> dict[str, np.ndarray]:
    profile, term = fit.curves[group], fit.coefficients.curve
    assert term is not None
    curve, end, rows = term.curve, term.longest[group], {}
    for name in ["q", *curve.params, "half_distance"]:
        if name == curve.end:
            rows[name] = np.array([end, end, profile.end_limit(alpha) if alpha else np.nan])
        elif name == "q" and has_q(fit) and not fit.estimable[0]:
            rows[name] = np.full(3, np.nan)
        elif name == "half_distance" and has_decay(fit) and not curve.smooth:
            rows[name] = rows["scale"]
        elif name in curve.smooth or (has_q if name == "q" else has_decay)(fit):
            ends = fit.curve_interval(name, group, alpha) if alpha else (np.nan, np.nan)
            is_intercept = name == "q" and len(term.classes) == 1
            rows[name] = np.exp([fit.params[0] if is_intercept else profile.estimate(name), *ends])
    if fit.model.is_bounded:
        rows["q"] = np.minimum(rows["q"], 1)
    if curve.end is not None and (half := rows.get("half_distance")) is not None:
        half[:2] = np.minimum(half[:2], end)
        half[2] = rows[curve.end][2] if half[2] > end * (1 - 1e-6) else half[2]
    return rows


def _of_slope(fit: Inference, group: int, alpha: float | None) -> dict[str, np.ndarray]:
    link = fit.family.link
    lines = np.array(fit.design.lines)[int(not has_q(fit)) :, group]
    ends = fit.intervals(lines, alpha) if alpha else np.full((len(lines), 2), np.nan)
    *level, slope = np.minimum(np.column_stack([lines @ fit.params, ends]), fit.ceilings.max())
    rows = {"s": 0.0 - slope[[0, 2, 1]]}
    if level:
        rows["q"] = np.exp(level[0]) * (1 if fit.estimable[0] else np.nan)
    if link.name != "identity":
        halvings = rows["s"] / np.log(2) if link.name == "log" else _halvings(fit, group, alpha)
        rows["half_distance"] = 1 / np.maximum(halvings, 0)[[0, 2, 1]]
    if level and link.name == "log" and len(fit.design.classes) == 1:
        rows |= {"alpha": rows["half_distance"] / np.log(2) / fit.data.diameter, "beta": rows["q"]}
    return rows


def _halvings(fit: Fit, group: int, alpha: float | None) -> np.ndarray:
    """Return one over the distance at which the probability is half that at 0, and its limits.

    Any other terms are at their mean over the edges. The limits are the extremes on the ellipse
    whose shadows are the intervals for s and for the predictor at 0.
    """
    edges, cov = fit.edges, fit.covariance
    rows = np.array([fit.edge_means(group) * ~fit.design.is_slope, -fit.design.lines[1][group]])
    sizes, axes = np.linalg.eigh(rows @ cov.matrix @ rows.T)
    angles = np.linspace(0, 2 * np.pi, 1000)
    circle = np.pad([np.cos(angles), np.sin(angles)], [(0, 0), (1, 0)])
    ellipse = t_quantile(alpha or 0.05, cov.df(rows[1:])) * (axes * np.sqrt(sizes.clip(0)) @ circle)
    offset = edges.sum(edges.offset * (own := edges.classes == group)) / edges.sum(own)
    top, s = (rows @ fit.params + [offset, 0])[:, None] + ellipse
    rates = s / fit.family.link.halving(top)
    return np.array([rates[0], rates.min(), rates.max()])
