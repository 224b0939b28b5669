# %% [markdown]
# # Getting started
#
# From two tables to a fitted Waxman model. The network is Uunet's North American backbone,
# from the Internet Topology Zoo.

# %%
import matplotlib.pyplot as plt
import pandas as pd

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
# The shortest pairs lie above the line, and so do the longest: the decay is steeper at first,
# and flatter later, than one exponential allows.

# %%
fit.plot()

# %% [markdown]
# ## Other estimators, and another shape
#
# All fits score the same pairs, so their rows can be stacked. The three estimators agree to
# well within the interval. A power law, `log(distance)`, has the lowest AIC.

# %%
fits = [fit, wg.mle(net), wg.loglinear(net), wg.glm("edge ~ log(distance)", net, link="cloglog")]
table = pd.concat([each.glance() for each in fits], ignore_index=True)
print(table[["estimator", "formula", "s", "q", "aic"]])

# %%
fits[-1].plot()
plt.show()
