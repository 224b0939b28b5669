# %% [markdown]
# # A large Internet map
#
# Section 6.2 of Roughan, Tuke and Parsonage fits the Mercator map of routers in the USA: 123,426
# nodes and 152,602 links. Their estimates of s disagreed by a factor of 2.5, and the GLM was out of
# reach.
#
# **This network is simulated**, at the same size (`ROUTERS`), with the two flaws that the paper
# describes. Routers are located only to their town, so many links have length 0. And beyond 800
# miles the chance of a link stops falling. In between, s is 6.7 per 1000 miles.

# %%
import os

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import waxglm as wg

ROUTERS = int(os.environ.get("ROUTERS", "123426"))
rng = np.random.default_rng(1)
towns = pd.DataFrame({"lon": -70 - 54 * rng.beta(1, 1.6, 3000), "lat": rng.uniform(27, 48, 3000)})
nodes = towns.sample(ROUTERS, replace=True, weights=1 / np.arange(10, 3010), random_state=rng)
routers = wg.Network(nodes.reset_index(drop=True), unit="miles")


def draw(s, chance, lengths):
    drawn = wg.Waxman(s=s, q=chance / ROUTERS).simulate(routers, rng)
    return drawn.edges[drawn.lengths.between(*lengths)]


regional, in_town = draw(0.0067, 48, (0, 800)), draw(100, 130, (0, 0))
links = pd.concat([regional, in_town, draw(0, 0.6, (800, np.inf))])
net = wg.Network(routers.nodes, links, unit="miles", name="simulated routers")
print(net)

# %% [markdown]
# ## Look first
#
# The GLM covers all 7.6 billion pairs in about a second. Its plot shows both flaws at once: the
# first bin lies above the line, and the far ones level off.

# %%
everything = wg.glm("edge ~ distance", net)
everything.plot(["decay", "binned"])
plt.show()

# %% [markdown]
# ## The estimates of Table 2
#
# Lakhina et al. drew their line through the straight part only. `truncate=` does that for any
# estimator, by leaving out all pairs, linked or not, outside a range.

# %%
straight = (10, 800)
fits = {
    "log-linear, as Lakhina et al.": wg.loglinear(net, truncate=straight, weighted=False),
    "log-linear, weighted": wg.loglinear(net, truncate=straight),
    "MLE-E": wg.mle(net),
    "MLE-T": wg.mle(net, truncate=straight),
    "GLM": everything,
    "GLM, truncated": wg.glm("edge ~ distance", net, truncate=straight),
}
table = pd.DataFrame({name: 1000 * fit.decay_params().loc["s"] for name, fit in fits.items()})
print(table.T.round(2))

# %% [markdown]
# The pattern is the paper's. The truncated estimates agree with each other, and here with the
# truth. Without truncation the long links drag s far down, and a narrow interval gives no warning
# of it.
#
# The GLM can go further, and describe the flaws instead of cutting them off.

# %%
formula = "edge ~ np.minimum(distance, 800) + I(distance == 0) + I(distance > 800)"
bent = wg.glm(formula, net)
print(bent.tidy()[["term", "estimate", "std_error"]])
wg.plot_fits({"one exponential": everything, "in three parts": bent})
plt.show()

# %% [markdown]
# ## Lengths only
#
# Suppose that we had only the links' lengths, and a rough outline of the country. The work then
# grows with the links alone, but the outline must stand for where the routers are. The distances
# among a random 2,000 of them are another way to say that.

# %%
some = net.subset(net.nodes["id"].sample(2000, random_state=1))
regions = {
    "a rectangle": wg.Rectangle(2950, 1450, unit="miles"),
    "2,000 routers": wg.Empirical(some.pairs()["distance"], unit="miles"),
}
for name, region in regions.items():
    fit = wg.mle(net.lengths, region=region, truncate=straight)
    print(f"{name}: s = {1000 * fit.s:.2f} per 1000 miles")

# %% [markdown]
# Both come near the truth, because over a short range only the local spread of the towns matters.
# Real routers hug the coasts, and there the second way is the safer.
#
# ## On a cluster
#
# Bootstraps, studies and exact passes over all pairs go through joblib, so Dask can spread them.
# This part needs `pip install distributed`. Give `Client` your scheduler's address to use a real
# cluster.

# %%
try:
    from distributed import Client
except ImportError:
    print("Dask is not installed, so this part is skipped.")
else:
    part = wg.mle(net.subset(range(6000)))
    with Client(processes=False, dashboard_address=None), joblib.parallel_config(backend="dask"):
        print(part.bootstrap(20, seed=1))
