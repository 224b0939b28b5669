"""Reading s, q and their relatives off a fit's coefficients."""

import numpy as np
import pandas as pd

from waxglm.inference.fit import Fit
from waxglm.inference.intervals import Inference, t_quantile
from waxglm.model.families import Binomial

MODELS = {
    "log": ("Waxman model", "p = q exp(-s d)"),
    "cloglog": ("DASTB model", "p = 1 - exp(-q exp(-s d))"),
    "logit": ("Logistic model", "p / (1 - p) = q exp(-s d)"),
}


def has_q(fit: Fit) -> bool:
    """Whether the predictor is log q and the curve, and no more; without an intercept q is 1."""
    slope = fit.design.formula.slope_of(fit.meta.distance)
    plain = fit.effects is None and not fit.design.offsets and fit.family.kind == "binomial"
    names = fit.observed.plain.design.names
    return plain and slope in names and set(names) <= {"Intercept", slope}


def model_name(fit: Fit) -> tuple[str, str]:
    """Name a model that `has_q`, and give its curve."""
    title, text = MODELS[fit.family.name]
    if (curve := fit.model.curve) is None:
        return title, text
    return f"Decay model ({curve.name})", text.replace("exp(-s d)", "f(d)") + f", f = {curve.text}"


def curve_values(inference: Inference) -> dict[str, float]:
    """Return the estimates of a curve's parameters and their relatives; a scale is 1 / s."""
    fit = inference.fit
    with np.errstate(over="ignore", divide="ignore"):
        values = (
            {"q": np.exp(fit.params[0]) if fit.observed.knows_q else np.nan} if has_q(fit) else {}
        )
        if (tangent := fit.design.tangent) is None:
            table = decay_table(
                fit, pd.DataFrame(np.outer(fit.params, [1, 1, 1]), fit.design.names), 0.05
            )
            if "half_distance" in table.index:
                values |= {
                    "scale": 1 / max(table[0]["s"], 0),
                    "half_distance": table[0]["half_distance"],
                }
            return values
        values |= dict(zip(tangent.curve.params, np.exp(tangent.logs), strict=True))
        if tangent.curve.end is not None:
            values[tangent.curve.end] = fit.observed.lengths().max()
        half = np.exp(inference.curve_profile.estimate("half_distance"))
    return values | {"half_distance": min(half, values.get(tangent.curve.end, np.inf))}


def curve_table(inference: Inference, alpha: float) -> pd.DataFrame:
    """Return rows of (estimate, lower, upper) for the `curve_values` of a `BentDesign`."""
    fit, rows = inference.fit, {}
    curve = fit.design.tangent.curve
    t_quantile(alpha)  # A threshold's interval would not check `alpha`.
    for name, value in curve_values(inference).items():
        if name == curve.end:
            rows[name] = np.array([value, value, inference.curve_profile.end_limit(alpha)])
        elif name == "half_distance" and not curve.smooth:
            rows[name] = rows["scale"]
        else:
            ends = (np.nan, np.nan) if np.isnan(value) else inference.curve_interval(name, alpha)
            with np.errstate(over="ignore"):
                rows[name] = np.append(value, np.exp(ends))
    if fit.model.nonpositive:
        rows["q"] = np.minimum(rows["q"], 1)
    if curve.end is not None and rows["half_distance"][2] > rows[curve.end][0] * (1 - 1e-6):
        rows["half_distance"][2] = rows[curve.end][2]
    return pd.DataFrame.from_dict(rows, "index", columns=["estimate", "conf_low", "conf_high"])


def decay_table(fit: Fit, coefficients: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """Turn rows of (estimate, lower, upper) for the coefficients into rows for s, q and so on."""
    rows = {}
    if slope := fit.slope_name:
        rows["s"] = 0.0 - coefficients.loc[slope].to_numpy()[[0, 2, 1]]
    if slope and fit.family.name != "identity":
        by_log = fit.family.name == "log"
        halvings = rows["s"] / np.log(2) if by_log else _halvings(fit, alpha)
        with np.errstate(divide="ignore", over="ignore"):
            if has_q(fit):
                rows["q"] = np.exp(coefficients.reindex(["Intercept"], fill_value=0).to_numpy()[0])
            rows["half_distance"] = 1 / np.maximum(halvings, 0)[[0, 2, 1]]
        if has_q(fit) and by_log:
            rows["alpha"] = rows["half_distance"] / np.log(2) / fit.observed.diameter()
            rows["beta"] = rows["q"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=coefficients.columns)


def _halvings(fit: Fit, alpha: float) -> np.ndarray:
    """Return one over the distance at which the probability is half that at 0, and its limits.

    Any other terms are at their mean over the links. The limits are the extremes on the ellipse
    whose shadows are the intervals for s and for the predictor at 0.
    """
    family, links = fit.model.family, fit.observed.pairs.link_chunk
    assert isinstance(family, Binomial)
    slope = np.array(fit.design.names) == fit.slope_name
    rows = np.array([fit.link_means * ~slope, -1 * slope])
    variances, axes = np.linalg.eigh(rows @ fit.cov @ rows.T)
    angles = np.linspace(0, 2 * np.pi, 1000)
    ellipse = (
        axes
        * np.sqrt(variances.clip(0))
        @ np.pad([np.cos(angles), np.sin(angles)], [(0, 0), (1, 0)])
    )
    reach = t_quantile(alpha, fit.covariance.degrees(rows[1:]))
    top, s = (rows @ fit.params + [np.mean(links.offset), 0])[:, None] + reach * ellipse
    top = np.maximum(top, -20)  # Below this, all links are the log link.
    rates = s / (top - family.link(np.exp(family.linked(top)[0]) / 2))
    return np.array([rates[0], rates.min(), rates.max()])
