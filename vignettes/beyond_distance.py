# %% [markdown]
# # Beyond distance
#
# Is the decay exponential? Do borders matter? Is it distance, or just that some places are busy? To
# know the right answers, we use **a simulated network** of `TOWNS` towns in four countries. Links
# fall off as a power of distance, are 2.2 times as likely within a country, and grow with
# population and with a hidden "pull" that the analyst cannot see.

# %%
import os

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import waxglm as wg

TOWNS = int(os.environ.get("TOWNS", "300"))
rng = np.random.default_rng(1)
towns = pd.DataFrame(rng.uniform(0, 1000, (TOWNS, 2)), columns=["x", "y"]).assign(
    country=lambda table: 2 * (table["x"] > 500) + (table["y"] > 400),
    population=rng.lognormal(0, 0.8, TOWNS),
    pull=rng.normal(0, 0.5, TOWNS),
)
pairs = wg.Network(towns).pairs()
sizes = pairs["population_source"] * pairs["population_target"]
rate = 900 / TOWNS * pairs["distance"] ** -0.9 * sizes**0.6
rate *= 2.2 ** (pairs["country_source"] == pairs["country_target"])
rate *= np.exp(pairs["pull_source"] + pairs["pull_target"])
links = pairs.loc[rng.poisson(rate) > 0, ["source", "target"]]
net = wg.Network(towns.drop(columns="pull"), links, unit="km", name="simulated towns")
print(net)

# %% [markdown]
# ## The shape of the decay
#
# These fits are not nested, so `compare` ranks them by CLAIC. We use the cloglog link throughout,
# since it lets a rate grow without making a probability exceed 1.


# %%
def fit(terms, **options):
    return wg.glm(f"edge ~ {terms}", net, link="cloglog", **options)


shapes = {
    "exponential": fit("distance"),
    "power": fit("log(distance)"),
    "spline": fit("bs(log(distance), df=5)"),
}
print(wg.compare(shapes)[["n_params", "delta_claic"]].round(1))
wg.plot_fits(shapes)
plt.show()

# %% [markdown]
# The exponential is far behind. The spline stays close to the power law, and beats it only because
# it can mimic part of the effect of borders, which is still missing.
#
# ## Borders and sizes
#
# Each model below adds a term to the one before, so `anova` can test them in turn.

# %%
borders = fit("log(distance) + same(country)")
gravity = fit("log(distance) + same(country) + total(log(population))")
slopes = fit("log(distance) * same(country) + total(log(population))")
steps = {"power": shapes["power"], "borders": borders, "gravity": gravity, "slopes": slopes}
print(wg.anova(steps)[["df", "gain", "inflation", "p_value"]].round(3))
print(gravity.summary())

# %% [markdown]
# Borders and populations matter, and a separate slope within countries does not. The estimates are
# near the true -0.9, 0.79 (which is log 2.2) and 0.6. Note the `inflation` of the population term:
# it is a fact about 300 towns and not about 45,000 pairs, and the dyadic errors know that.
#
# ## Hubs
#
# Does that explain the network? `gof` compares it with graphs simulated from the fit.

# %%
check = gravity.gof(99, seed=1)
print(check)
check.plot()
plt.show()

# %% [markdown]
# No: the real degrees are more uneven. That is the hidden pull. Node effects give every town a
# level of its own, which also takes over the job of population.

# %%
hubs = fit("log(distance) + same(country)", node_effects=True)
print(wg.anova({"gravity": gravity, "hubs": hubs})[["df", "gain", "p_value"]])
print(hubs.tidy()[["term", "estimate", "conf_low", "conf_high"]].round(2))
print(hubs.gof(39, seed=1).table["p_value"])

figure, ax = plt.subplots(layout="constrained")
ax.scatter(0.6 * np.log(towns["population"]) + towns["pull"], hubs.node_effects["effect"], s=12)
ax.set(xlabel="true level of a town", ylabel="fitted node effect", title="Simulated towns")
plt.show()

# %% [markdown]
# Given the degrees, the rest now fits. The effects follow the true levels (towns with no link have
# -inf, and are not drawn), and the effects of distance and borders stand. So here it is distance
# *and* hubs.
