"""Reading s, q and their relatives off a fit's coefficients."""

import numpy as np
import pandas as pd

from waxglm.inference.fit import Fit
from waxglm.inference.intervals import Inference

MODELS = {
    "log": ("Waxman model", "p = q exp(-s d)"),
    "cloglog": ("DASTB model", "p = 1 - exp(-q exp(-s d))"),
    "logit": ("Logistic model", "p / (1 - p) = q exp(-s d)"),
}


def has_q(fit: Fit) -> bool:
    """Whether the predictor is log q - s d and nothing more; without an intercept q is 1."""
    slope = fit.slope_name
    plain = fit.effects is None and not fit.design.offsets
    return plain and slope is not None and set(fit.design.names) <= {"Intercept", slope}


def decay_table(inference: Inference, coefficients: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """Turn rows of (estimate, lower, upper) for the coefficients into rows for s, q and so on."""
    fit, rows = inference.fit, {}
    if slope := fit.slope_name:
        rows["s"] = 0.0 - coefficients.loc[slope].to_numpy()[[0, 2, 1]]
        by_log = fit.model.family.name == "log"
        halvings = rows["s"] / np.log(2) if by_log else _halvings(inference, alpha)
        with np.errstate(divide="ignore", over="ignore"):
            if has_q(fit):
                rows["q"] = np.exp(coefficients.reindex(["Intercept"], fill_value=0).to_numpy()[0])
            rows["half_distance"] = 1 / np.maximum(halvings, 0)[[0, 2, 1]]
        if has_q(fit) and by_log:
            rows["alpha"] = rows["half_distance"] / np.log(2) / fit.observed.diameter()
            rows["beta"] = rows["q"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=coefficients.columns)


def _halvings(inference: Inference, alpha: float) -> np.ndarray:
    """Return one over the distance at which the probability is half that at 0, and its limits.

    Any other terms are at their mean over the links. The limits come from the delta method.
    """
    fit, family = inference.fit, inference.fit.model.family
    links, slope = fit.observed.pairs.link_chunk, np.array(fit.design.names) == fit.slope_name
    origin = links.sum(1.0, links.x) @ fit.design.coding / fit.n_links * ~slope
    top, s = np.array([origin @ fit.params + np.mean(links.offset)]), -fit.params[slope][0]
    half = family.link(np.exp(family.linked(top)[0]) / 2)
    (fall,), (widening,) = top - half, 1 - family.linked(top)[1] / family.linked(half)[1]
    row = (-1.0 * slope - s * widening / fall * origin) / fall
    return s / fall + np.append(0, inference.intervals(row[None], alpha) - row @ fit.params)
