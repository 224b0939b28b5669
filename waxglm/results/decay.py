"""Reading s, q and their relatives off a fit's coefficients."""

import numpy as np
import pandas as pd

from waxglm.inference.fit import Fit
from waxglm.inference.intervals import t_quantile
from waxglm.model.families import Binomial

MODELS = {
    "log": ("Waxman model", "p = q exp(-s d)"),
    "cloglog": ("DASTB model", "p = 1 - exp(-q exp(-s d))"),
    "logit": ("Logistic model", "p / (1 - p) = q exp(-s d)"),
}


def has_q(fit: Fit) -> bool:
    """Whether the predictor is log q - s d and nothing more; without an intercept q is 1."""
    slope = fit.slope_name
    plain = fit.effects is None and not fit.design.offsets and fit.family.kind == "binomial"
    return plain and slope is not None and set(fit.design.names) <= {"Intercept", slope}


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
    rows = np.array(
        [links.sum(1.0, links.x) @ fit.design.coding / links.sum(1.0) * ~slope, -1 * slope]
    )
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
