# %% [markdown]
# # The Topology Zoo
#
# Table 3 of Roughan, Tuke and Parsonage estimates s for seven operators' backbones. Six of them
# ship with waxglm; the seventh, Colt, has nodes that the public file does not locate.

# %%
import matplotlib.pyplot as plt
import pandas as pd

import waxglm as wg

paper = {  # s per 1000 km
    "aarnet": 2.20,
    "iinet": 0.30,
    "bteurope": 2.05,
    "abilene": 1.39,
    "internetmci": 1.25,
    "uunet": 1.09,
}
nets = {name: wg.datasets.load(name) for name in paper}
fits = wg.fit_many(nets, "mle")

table = pd.DataFrame({"paper": paper, "waxglm": 1000 * fits.table["s"], "q": fits.table["q"]})
print(table.round(2))

# %% [markdown]
# Only Uunet agrees. There are two reasons.
#
# ## Nodes at the same place
#
# Three of the networks have several nodes in one city. The paper's figures keep the links of length
# zero in the mean length, but leave the pairs at distance zero out of the distances on offer. Links
# then look shorter, against the alternatives, than they are, and s comes out too high. We can do
# the same by giving `mle` the lengths, and those distances as its region.


# %%
def as_in_the_paper(net):
    distances = net.pairs()["distance"]
    return wg.mle(net.lengths, region=wg.Empirical(distances[distances > 0]))


table["pairs at 0 km"] = [(net.pairs()["distance"] == 0).sum() for net in nets.values()]
table["paper's way"] = [1000 * as_in_the_paper(net).s for net in nets.values()]
print(table.round(2))

# %% [markdown]
# That gives the paper's column, up to the rounding of the coordinates.
#
# ## A probability above 1
#
# Abilene and Internetmci have no such pairs. For them, matching the links' number and mean length
# needs q > 1, which no Waxman graph has. The paper reports s alone, so this does not show. waxglm
# estimates both again within q <= 1, and says so.

# %%
print(fits.fits["abilene"].summary())

# %% [markdown]
# ## Do the networks differ?
#
# The paper reads the spread of its estimates as real differences between operators. These networks
# are tiny, though, and the forest plot shows how wide their intervals are.

# %%
fits.plot()
print(fits.test_common_s())
plt.show()

# %% [markdown]
# Iinet stands out, with a long-haul backbone across Australia and hardly any decay. The intervals
# of the other five all overlap.
