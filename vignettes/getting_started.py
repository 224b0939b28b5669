# %% [markdown]
# # Getting started
#
# From two tables to a fitted Waxman model. The network is Uunet's North American backbone,
# from the Internet Topology Zoo.

# %%
import matplotlib.pyplot as plt

import waxglm as wg

uunet = wg.datasets.load("uunet")
nodes, links = uunet.nodes, uunet.edges
print(nodes.head(), links.head(), sep="\n\n")

# %% [markdown]
# Your own data need only look like these two tables. Longitudes and latitudes give
# great-circle distances in km.

# %%
net = wg.Network(nodes, links, name="Uunet")
net.plot()
plt.show()

# %% [markdown]
# ## The fit
#
# The chance of a link is modelled as p = q exp(-s d). The half-distance is the easiest figure
# to read: the chance halves about every 590 km. The interval is wide, because a few hubs hold
# most of the long links, and the standard errors allow for that.

# %%
fit = wg.glm("edge ~ distance", net)
print(fit.summary())
print(fit.predict_interval([100, 1000, 3000]))

# %% [markdown]
# ## Does the model fit?
#
# Only roughly. The longest links are longer than one exponential allows, and a few hubs have far
# more links than their places explain. Simulating from the fit rejects it, above all on
# link lengths and clustering.

# %%
fit.plot()
print(fit.influential_nodes(3))
print(fit.gof(seed=1))

# %% [markdown]
# ## Other estimators, and another curve
#
# The three estimators agree to well within the interval. All fits score the same pairs, so they
# can be ranked: a power law, `log(distance)`, has the lowest CLAIC, which is the AIC for
# pairs that share nodes.

# %%
fits = {"glm": fit, "mle": wg.mle(net), "loglinear": wg.loglinear(net)}
print({name: round(1000 * each.s, 2) for name, each in fits.items()}, "per 1000 km")

fits["power law"] = wg.glm("edge ~ log(distance)", net, link="cloglog")
print(wg.compare(fits)[["claic", "weight_claic"]])
wg.plot_fits({name: fits[name] for name in ("glm", "power law")})
plt.show()

# %% [markdown]
# ## A simulation
#
# A fit can draw new links between the same cities. The simulated network has about as many links,
# of about the same lengths, but no hubs and no plan: that is what a Waxman graph leaves out.

# %%
simulated = fit.simulate(seed=1)
figure, axes = plt.subplots(1, 2, figsize=(11, 3.6), layout="constrained")
net.plot(axes[0])
simulated.plot(axes[1])
plt.show()
