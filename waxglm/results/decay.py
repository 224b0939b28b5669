"""Reading s, q and their relatives off a fit's coefficients."""

import numpy as np
import pandas as pd

from waxglm.inference.fit import Fit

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


def decay_table(fit: Fit, coefficients: pd.DataFrame) -> pd.DataFrame:
    """Turn rows of (estimate, lower, upper) for the coefficients into rows for s, q and so on."""
    rows = {}
    if slope := fit.slope_name:
        rows["s"] = 0.0 - coefficients.loc[slope].to_numpy()[[0, 2, 1]]
        with np.errstate(divide="ignore", over="ignore"):
            scale = 1 / np.maximum(rows["s"], 0)[[0, 2, 1]]
            if has_q(fit):
                rows["q"] = np.exp(coefficients.reindex(["Intercept"], fill_value=0).to_numpy()[0])
        rows["half_distance"] = np.log(2) * scale
        if has_q(fit) and fit.model.family.name == "log":
            rows["alpha"], rows["beta"] = scale / fit.observed.diameter(), rows["q"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=coefficients.columns)
