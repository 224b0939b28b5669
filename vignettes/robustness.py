# %% [markdown]
# # Robustness
#
# From link lengths alone, `mle` must be told the region. What if that is wrong, or the model is?
# This repeats Figures 7 to 9 of Roughan, Tuke and Parsonage, on simulated graphs with 1,000 nodes
# of mean degree 3.
#
# `GRAPHS` is the number of graphs for each setting. The paper used 1,000, which takes about five
# minutes; [the page on the paper](../docs/paper.md) has that run.

# %%
import os
from math import pi, sqrt

import matplotlib.pyplot as plt

import waxglm as wg

GRAPHS = int(os.environ.get("GRAPHS", "20"))
shared = {"graphs": GRAPHS, "seed": 1, "n_jobs": -1}

# %% [markdown]
# ## The wrong shape (Figure 7)
#
# The three regions all have an area of 1. A link that is too long for the assumed region would be
# an error, so each fit uses only the links that its region could hold.

# %%
shapes = {
    "square": wg.Square(1),
    "disk": wg.Disk(1 / sqrt(pi)),
    "rectangle": wg.Rectangle(sqrt(2), 1 / sqrt(2)),
}


def assuming(region):
    return lambda net, model: wg.mle(net.lengths[net.lengths < region.diameter], region=region)


estimators = {name: assuming(region) for name, region in shapes.items()}
by_shape = wg.study(s=[1, 10], region=shapes, estimators=estimators, **shared)
errors = by_shape.pivot_table("ratio", ["s", "region"], "estimator", sort=False)
print(errors.round(1))

figure, axes = plt.subplots(1, 2, figsize=(10, 3.8), sharey=True, layout="constrained")
for ax, s in zip(axes, (1, 10), strict=True):
    errors.loc[s].plot.bar(ax=ax, rot=0, title=f"7. s = {s}", xlabel="true region", legend=False)
    ax.set_ylabel("RMS error over the bound")
axes[1].legend(title="assumed region")
plt.show()

# %% [markdown]
# A square and a disk can stand in for each other. The long rectangle cannot, when the decay is
# gentle. With steep decay few links feel the boundary, and the shape hardly matters.
#
# ## An unknown size (Figure 8)
#
# Now the region is a disk, whose diameter is either known, or taken as the longest link, or as the
# largest distance between two nodes.

# %%
disk = wg.Disk(0.5)
estimators = {
    "known": lambda net, model: wg.mle(net.lengths, region=disk),
    "longest link": lambda net, model: wg.mle(
        net.lengths, region=disk.with_diameter(net.lengths.max())
    ),
    "farthest nodes": lambda net, model: wg.mle(
        net.lengths, region=disk.with_diameter(net.diameter)
    ),
}
by_size = wg.study(s=[0.3, 1, 3, 10, 30], region=disk, estimators=estimators, **shared)
print(by_size.pivot_table("ratio", "s", "estimator", sort=False).round(1))

# %% [markdown]
# The farthest nodes do as well as the truth. The longest link falls ever shorter of the diameter as
# the decay steepens, and the error grows to several times the bound.
#
# ## The wrong curve (Figure 9)
#
# Last, the graphs follow the DASTB model, `p = 1 - exp(-q exp(-s d))`, and `mle` takes them for
# Waxman graphs. `glm` is given the right link.

# %%
by_model = wg.study(s=[1, 3, 10, 20, 30], link="cloglog", estimators=["mle", "glm"], **shared)
print(by_model[["s", "q", "estimator", "bias", "rmse"]].round(2))

figure, axes = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
style = {"marker": "o", "logx": True, "grid": True}
by_size.pivot_table("ratio", "s", "estimator", sort=False).plot(ax=axes[0], **style)
axes[0].set(title="8. The disk's size", ylabel="RMS error over the bound")
by_model.eval("percent = 100 * bias / s").pivot_table("percent", "s", "estimator").plot(
    ax=axes[1], **style
)
axes[1].set(title="9. DASTB graphs", ylabel="bias of s (%)")
plt.show()

# %% [markdown]
# While q is small the two curves all but coincide. Steep decay needs a large q to keep the degree
# at 3, the DASTB curve then flattens near distance 0, and the Waxman estimate is a few percent low.
#
# If you have the nodes' positions, leave out `region=`, and the first two problems do not arise.
