# %% [markdown]
# # Commuting flows
#
# How fast does commuting fall off with distance, and does a shared border add to it? The data are
# the flows between New York State's 62 counties in 2011 ([source and terms](../data/README.md)).
# Your own would come from `wg.read_network("flows.csv", nodes="places.csv", directed=True)`.

# %%
import matplotlib.pyplot as plt

import waxglm as wg

net = wg.datasets.load("ny_commuting")
print(net, net.nodes.head(3), net.edges.head(3), sep="\n\n")

# %% [markdown]
# ## Gravity models
#
# The Poisson family fits the mean flow of every pair, with the pairs that nobody travels as zeros.
# The classic model explains a county's pull by its population. The doubly constrained one gives
# each county an effect as a source and another as a target, so that its fitted totals equal the
# observed.


# %%
def gravity(terms, **options):
    return wg.glm(f"flow ~ {terms}", net, family="poisson", **options)


fits = {
    "populations": gravity("log(distance) + log(population_source) + log(population_target)"),
    "constrained": gravity("log(distance)", node_effects=True),
    "borders": gravity("log(distance) + border", node_effects=True),
}
print(wg.compare(fits)[["n_params", "delta_claic"]].round())
print(fits["borders"].tidy().round(2))

# %% [markdown]
# Population is a poor guide, since Manhattan draws far more workers than it has residents. With the
# totals fixed, flows fall as distance to the power -2.2. A shared border multiplies them by
# exp(0.98), or about 2.7, but that rests on a few huge flows around New York City, and its interval
# includes no effect at all.
#
# ## Is it a power law?
#
# `log(distance)` is a power law, and `distance` an exponential. The stretched exponential lies
# between them, and estimates where.

# %%
curves = {
    "power law": fits["constrained"],
    "exponential": gravity("distance", node_effects=True),
    "stretched": gravity("distance", node_effects=True, decay="stretched"),
}
print(wg.compare(curves)[["llf", "delta_claic"]].round())
print(curves["stretched"].decay_params().round(2))
wg.plot_fits(curves, xscale="log")
plt.show()

# %% [markdown]
# The lines are the mean fitted flow in each bin, which also follows the sizes of the counties
# there. The stretched curve suits the short trips, where nearly all commuters are. Beyond 150 km it
# expects too few, and the power law too many.
#
# ## Where does the model fail?

# %%
best = fits["borders"]
figure, axes = plt.subplots(1, 2, figsize=(12, 4.8), layout="constrained")
best.plot("fitted", ax=axes[0])
best.plot("map", residuals="links", top=5, ax=axes[1])
plt.show()

# %% [markdown]
# ## What if two counties were closer?
#
# This is the flow from Westchester (36119) to Manhattan (36061), at 10 km less than their distance.

# %%
pair = net.pairs().query("source == 36119 and target == 36061")
print(pair[["distance", "flow"]], best.predict_interval(pair).round(), sep="\n")
print(best.predict_interval(pair.assign(distance=pair["distance"] - 10)).round())
