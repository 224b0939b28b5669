"""The simulation studies of Roughan, Tuke and Parsonage, at the paper's own size.

Run: python benchmarks/paper.py [GRAPHS]  (1,000 graphs a setting take about 15 minutes)

It runs two vignettes, prints their tables, and saves their figures for docs/paper.md.
"""

import os
import runpy
import sys
import warnings
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
from common import machine, verdict

ROOT = Path(__file__).resolve().parents[1]
STUDIES = {
    "comparing_estimators": ["by_s", "by_n", "by_degree"],
    "robustness": ["by_shape", "by_size", "by_model"],
}
SETTINGS = ["region", "n", "mean_degree", "s", "estimator"]
COLUMNS = ["failed", "bias", "rmse", "ratio", "c", "coverage", "q", "q_rmse", "seconds"]


def main(graphs="1000"):
    print(machine())
    os.environ["GRAPHS"] = graphs
    matplotlib.use("Agg")
    tables = {}
    for vignette, names in STUDIES.items():
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*non-interactive")
            made = runpy.run_path(str(ROOT / "vignettes" / f"{vignette}.py"))
        for name in names:
            tables[name] = table = made[name]
            varied = [column for column in SETTINGS if table[column].nunique() > 1]
            print(
                f"\n{name}\n{table[varied + COLUMNS].round(4).to_string(index=False)}", flush=True
            )
    for number in plt.get_fignums():
        plt.figure(number).savefig(ROOT / "docs" / f"paper{number}.png", dpi=75)

    table = tables["by_s"].query("s >= 1")
    ratio = table["ratio"] / np.where(table["estimator"] == "mle", np.sqrt(table["c"]), 1)
    close = (abs(ratio - 1) <= 0.1).groupby(table["estimator"]).all()
    return verdict(
        {f"{name} within 10% of its bound": close[name] for name in ("glm", "mle-e", "mle")}
    )


if __name__ == "__main__":
    raise SystemExit(main(*sys.argv[1:]))
