"""The estimators' errors against the Cramer-Rao bound, over simulated Waxman graphs.

Run: python benchmarks/efficiency.py  (about three minutes on two cores)
"""

import numpy as np
from common import verdict

import waxglm as wg


def main():
    estimators = ["glm", "mle-e", "mle", "mle-n", "loglinear-e", "loglinear"]
    table = wg.study(n=1000, s=[2, 4, 10], estimators=estimators, graphs=1000, seed=1, n_jobs=-1)
    columns = [
        "s",
        "estimator",
        "failed",
        "bias",
        "rmse",
        "bound",
        "ratio",
        "c",
        "coverage",
        "seconds",
    ]
    print(table[columns].round(4).to_string(index=False))
    ratio = table["ratio"] / np.where(table["estimator"] == "mle", np.sqrt(table["c"]), 1)
    close = (abs(ratio - 1) <= 0.1).groupby(table["estimator"]).all()
    return verdict({f"{name} within 10% of its bound": close[name] for name in estimators[:3]})


if __name__ == "__main__":
    raise SystemExit(main())
