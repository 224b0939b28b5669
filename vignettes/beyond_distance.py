# %% [markdown]
# # Beyond distance
#
# Do flights thin out with distance, or is it only that some airports are busy? The data are the 549
# US airports with a domestic route in OpenFlights ([source and terms](../data/README.md)). Two are
# linked if a route joins them either way.

# %%
import matplotlib.pyplot as plt

import waxglm as wg

net = wg.datasets.load("us_flights")
print(net, net.nodes.head(3), sep="\n\n")


def fit(terms, **options):
    return wg.glm(f"edge ~ {terms}", net, link="cloglog", **options)


# %% [markdown]
# ## Terms from the nodes
#
# We use the cloglog link, under which a rate can grow without making a probability exceed 1. Each
# model adds a term to the one before, so `anova` can test them in turn. The regions are Alaska,
# Hawaii and the mainland.

# %%
steps = {
    "distance": fit("log(distance)"),
    "regions": fit("log(distance) + same(region)"),
    "altitude": fit("log(distance) + same(region) + total(altitude / 1000)"),
}
print(wg.anova(steps)[["df", "gain", "inflation", "p_value"]].round(3))
steps["regions"].plot("decay", by="same(region)")
plt.show()

# %% [markdown]
# A textbook test would set each `gain` against 3.84. But pairs that share an airport are far from
# independent, and the `inflation` says by how much: altitude is a fact about 549 airports, not
# about 150,000 pairs.
#
# ## Hubs
#
# `gof` sets the network beside graphs simulated from the fit.

# %%
check = steps["regions"].gof(99, seed=1)
print(check)
steps["regions"].plot(["degrees", "map"], top=5)
plt.show()

# %% [markdown]
# The real degrees are far more uneven. Node effects give each airport a level of its own, so that
# the other terms compare pairs of equally busy airports.

# %%
hubs = fit("log(distance) + same(region)", node_effects=True)
print(steps["regions"].tidy().round(2), hubs.tidy().round(2), sep="\n\n")
print(hubs.node_effects.nlargest(5, "effect").round(1))

# %% [markdown]
# Both effects stand, so it is distance *and* hubs. The routes that the fit most expects and does
# not find show what a falling curve cannot know: nobody flies between two airports of one city.

# %%
print(hubs.missing_links(5).round(2))
