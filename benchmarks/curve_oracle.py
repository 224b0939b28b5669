"""Decay curves written out plainly, and their maximum likelihood by scipy from many starts."""

import numpy as np
from scipy.optimize import minimize

LOG_CURVES = {
    "exponential": lambda d, r, k: -d / r,
    "gaussian": lambda d, r, k: -((d / r) ** 2) / 2,
    "stretched": lambda d, r, k: -((d / r) ** k),
    "power": lambda d, r, k: -k * np.log1p(d / r),
    "cauchy": lambda d, r, k: -np.log1p((d / r) ** 2),
    "hill": lambda d, r, k: -np.logaddexp(0, k * np.log(d / r)),
    "zegura": lambda d, r, k: np.where(d < r, -d / (r - d), -np.inf),
    "threshold": lambda d, r, k: np.where(d <= r, 0.0, -np.inf),
    "cutoff": lambda d, r, k: np.where(d <= k, -d / r, -np.inf),
}


def bernoulli(log_p, linked):
    return log_p[linked].sum() + np.log(-np.expm1(log_p[~linked])).sum()


def optimum(name, distance, linked, starts=6):
    """Return the greatest log-likelihood found under the log link, with p <= 1 at all pairs."""
    longest, rng = distance[linked].max() * (1 + 1e-12), np.random.default_rng(0)

    def loss(x):
        r, k = longest * np.exp(x[1]), np.exp(x[2])
        r = {"zegura": longest + r, "threshold": longest}.get(name, r)
        log_f = LOG_CURVES[name](distance, r, longest if name == "cutoff" else k)
        value = -bernoulli(log_f - log_f.max() + x[0], linked)
        return value if np.isfinite(value) else 1e10

    bounds = [(-30, 0), (-25, 25), (-7, 7)]
    with np.errstate(all="ignore"):
        points = sorted(rng.uniform([-3, -5, -2], [0, 2, 3.5], (60, 3)), key=loss)
        found = [minimize(loss, x, bounds=bounds) for x in points[:starts]]
        best = min(found, key=lambda each: each.fun)
        options = {"xatol": 1e-6, "fatol": 1e-9}
        return -minimize(loss, best.x, method="Nelder-Mead", bounds=bounds, options=options).fun
