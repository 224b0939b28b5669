# %% [markdown]
# # Ranking random graph models
#
# Any random graph model gives your network some probability, and the model that gives it the most
# explains it best. That idea, from Bezáková, Kalai and Santhanam, needs no choice of features to
# match. A score is the number of bits that a model needs to write down one link, so lower is
# better.

# %%
import os

import matplotlib.pyplot as plt

import waxglm as wg

tata = wg.datasets.load("tatanld")
ranking = wg.rank_models(tata, seed=1)
print(ranking.summary())
ranking.plot()
plt.show()

# %% [markdown]
# Tata's Indian backbone is plainly spatial: knowing where the cities are saves over three bits a
# link. Node effects score best, but spend a parameter on each city, and BIC prefers the Hill curve.
# Of the models that see only the links, the small world does best, since it can place
# neighbours near each other on its grid. Preferential attachment has no hubs to explain, and does
# worse than chance.
#
# The small world has to average over all the places that the nodes could have. Its single best
# embedding is a by-product, and makes a kind of map from the links alone.

# %%
figure, axes = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")
tata.plot(axes[0])
ranking.embedding.plot(axes[1])
plt.show()

# %% [markdown]
# ## Does it find the truth?
#
# Here are three **simulated** graphs of `NODES` nodes, one from each kind of model. The poster's
# largest graph had 11,080 nodes, which takes about half a minute for each ranking.

# %%
NODES = int(os.environ.get("NODES", "144"))
origins = {
    "from er": wg.ErdosRenyi(4 / NODES),
    "from pa": wg.PreferentialAttachment(p=0.65, gamma=0.7),
    "from sw": wg.SmallWorld(alpha=0.6, beta=2.5),
}
rankings = {name: wg.rank_models(m.simulate(NODES, seed=1), seed=1) for name, m in origins.items()}
for name, each in rankings.items():
    best = each.table["bic"].idxmin()
    print(f"{name}: {best} is best by BIC, as {each.models[best]}")
wg.plot_rankings(rankings)
plt.show()

# %% [markdown]
# Each graph is traced to its model, with about the right parameters. The lines through the small
# world's bars are the bounds that its best embedding gives. Their lower ends would make it win
# almost everywhere, which is why they must not be used to rank.
#
# ## Your own fit in the table
#
# Any `glm` fit to the same network can join.

# %%
power = wg.glm("edge ~ log(distance + 10)", tata, link="cloglog")
table = wg.rank_models(tata, models=["er", "waxman", "dastb"], extra={"power law": power}).table
print(table[["score", "n_params", "bic"]].round(2))
