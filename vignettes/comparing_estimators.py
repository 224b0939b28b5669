# %% [markdown]
# # Comparing the estimators
#
# This repeats Figures 1 to 6 and 10 of Roughan, Tuke and Parsonage on simulated graphs. Unless
# stated, they have 1,000 nodes of mean degree 3 on the unit square.
#
# `GRAPHS` is the number of graphs for each setting. The paper used 1,000, which takes about ten
# minutes. With the default, an RMS error is only good to about 15%, so read the trends and not the
# wiggles; [the page on the paper](../docs/paper.md) has the full run.

# %%
import os

import matplotlib.pyplot as plt
import numpy as np

import waxglm as wg

GRAPHS = int(os.environ.get("GRAPHS", "20"))
shared = {"graphs": GRAPHS, "seed": 1, "n_jobs": -1}


def lines(table, x, y, ax, **style):
    """Draw a line of the column `y` against `x` for each estimator."""
    curves = table.pivot_table(y, x, "estimator", sort=False)
    curves.plot(ax=ax, marker="o", markersize=4, logx=True, grid=True, **style)


# %% [markdown]
# ## Error and bias (Figures 1 to 3)
#
# The names ending in "-e", and `glm`, see the nodes' positions. The others see only the links'
# lengths and know the square. The paper's histogram regression gives every bin the same weight, and
# waxglm's weights bins by their links, so both are here.

# %%
estimators = {name: name for name in ("glm", "mle-e", "mle", "mle-n", "loglinear-e")}
estimators["unweighted"] = lambda net, model: wg.loglinear(net, weighted=False, bins=30)
by_s = wg.study(s=[0.1, 0.3, 1, 3, 10, 30], estimators=estimators, **shared)
print(by_s.pivot_table("ratio", "s", "estimator", sort=False).round(2))

figure, axes = plt.subplots(1, 3, figsize=(13, 3.8), layout="constrained")
lines(by_s, "s", "rmse", axes[0], logy=True, title="1. RMS error of s")
by_s.groupby("s")["bound"].first().plot(ax=axes[0], style="k--", legend=True, grid=True)
likelihoods = by_s[by_s["estimator"].str.contains("glm|mle")]
lines(likelihoods, "s", "ratio", axes[1], title="2. RMS error over the Cramer-Rao bound")
lines(by_s.eval("share = bias / bound"), "s", "share", axes[2], title="3. Bias over the bound")
plt.show()

# %% [markdown]
# The likelihood methods all lie near the bound. At s = 0.1, `mle-e` beats it, because it cannot go
# below 0. The unweighted regression is far worse, and biased low once its far bins run out of
# links. Weighting removes most of that.
#
# ## Time, size and degree (Figures 4 and 5)

# %%
by_n = wg.study(s=3, n=[30, 100, 300, 1000, 3000], estimators=["glm", "mle"], **shared)
by_degree = wg.study(s=3, mean_degree=[1, 3, 10, 30], estimators=["mle-e", "mle"], **shared)
print(by_degree[["mean_degree", "estimator", "ratio", "c", "coverage"]].round(2))

figure, axes = plt.subplots(1, 3, figsize=(13, 3.8), layout="constrained")
lines(by_n, "n", "seconds", axes[0], logy=True, title="4. Seconds for a fit")
lines(by_n, "n", "rmse", axes[1], logy=True, title="5a. RMS error of s")
by_n.groupby("n")["bound"].first().plot(ax=axes[1], style="k--", legend=True, grid=True)
lines(by_degree, "mean_degree", "ratio", axes[2], title="5b. RMS error over the bound")
root = np.sqrt(by_degree.groupby("mean_degree")["c"].first())
root.plot(ax=axes[2], style="k--", label="root of c", legend=True, grid=True)
plt.show()

# %% [markdown]
# The paper's GLM needed a table of all pairs, and so it recommends the MLE for all but small
# graphs. Here both take a small fraction of a second.
#
# The paper also saw the MLE drift above the bound at high degree. The cause is that an estimator
# that knows only the square cannot see where these particular nodes fell. That raises its variance
# by the factor c, which its standard errors include. `mle-e` sees the nodes, and stays on the
# bound.
#
# ## The region, and q (Figures 6 and 10)
#
# The bound needs no simulation.

# %%
rates = np.geomspace(0.1, 12, 25)
sizes = {f"side {side}": wg.Square(side) for side in (0.25, 0.5, 1, 2)}
shapes = {
    "line": wg.Line(1),
    "square": wg.Square(1),
    "disk": wg.Disk(0.5),
    "cube": wg.Cube(1),
    "sphere": wg.Sphere(0.5),
}

figure, axes = plt.subplots(1, 3, figsize=(13, 3.8), layout="constrained")
for ax, regions, title in [(axes[0], sizes, "6a. By size"), (axes[1], shapes, "6b. By shape")]:
    for name, region in regions.items():
        models = [wg.Waxman.from_mean_degree(3, n=1000, s=s, region=region) for s in rates]
        ax.loglog(rates, [model.cramer_rao(1000) for model in models], label=name)
    ax.set(title=f"{title}: the Cramer-Rao bound", xlabel="s")
    ax.legend()

of_q = by_s[by_s["estimator"] == "mle"].eval("percent = 100 * q_rmse / q")
lines(of_q, "s", "percent", axes[2], title="10. RMS error of q (%)", ylim=(0, 10))
axes[2].axhline(100 / np.sqrt(1500), color="k", linestyle="--", label="if s were known (theory)")
axes[2].legend()
plt.show()

# %% [markdown]
# A small region offers few lengths to compare, so s is harder to estimate there. Shape matters
# less. If s were known, q would be as precise as the count of 1,500 links; estimating s about
# doubles its error.
