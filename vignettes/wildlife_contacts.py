# %% [markdown]
# # Wildlife contacts
#
# Davis et al. (2014) trapped field voles on a grid, linked those that were caught in the same trap,
# and found that contacts become more local as the population grows. Section 6.1 of Roughan, Tuke
# and Parsonage repeats that with the Waxman model.
#
# **The records below are simulated**, to the same design: 10 x 10 traps, 5 m apart, and a graph for
# each of `PERIODS` periods (the study had 32 at each site). We build in that voles roam less when
# there are more of them, and see whether the analysis finds it.

# %%
import os

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import waxglm as wg

PERIODS = int(os.environ.get("PERIODS", "16"))
rng = np.random.default_rng(1)
traps = 5.0 * np.indices((10, 10)).reshape(2, -1).T


def simulate_period(period):
    voles = rng.integers(25, 130)
    homes, roaming = rng.uniform(-2.5, 47.5, (voles, 2)), 25 / np.sqrt(voles)
    rate = np.exp(-np.linalg.norm(homes[:, None] - traps, axis=2) / roaming)
    counts = rng.poisson(4 * rate / rate.sum(axis=1, keepdims=True))
    vole, trap = np.repeat(np.argwhere(counts), counts[counts > 0], axis=0).T
    return pd.DataFrame(
        {"period": period, "animal": vole, "x": traps[trap, 0], "y": traps[trap, 1]}
    )


captures = pd.concat(map(simulate_period, range(1, PERIODS + 1)), ignore_index=True)
print(captures.head())

# %% [markdown]
# ## From captures to graphs
#
# `contact_network` links the animals that shared a trap, and places each at the mean of its
# captures.

# %%
nets = {
    period: wg.contact_network(rows, unit="m", name=f"simulated period {period}")
    for period, rows in captures.groupby("period")
}
nets[1].plot()
plt.show()

# %% [markdown]
# ## Which curve?
#
# Davis et al. reasoned that two voles meet a Poisson number of times, which gives the cloglog link
# (the DASTB model). AICc compares that with the Waxman graph, and with no effect of distance.


# %%
def candidates(net):
    return {
        "no distance": wg.glm("edge ~ 1", net),
        "Waxman": wg.mle(net),
        "DASTB": wg.glm("edge ~ distance", net, link="cloglog"),
    }


excess = pd.DataFrame({k: wg.compare(candidates(net))["delta_aicc"] for k, net in nets.items()})
print(excess.T.describe().loc[["min", "50%", "max"]].round(1))

# %% [markdown]
# Distance matters in every period, and DASTB beats Waxman in every one. Close neighbours are almost
# sure to share a trap, so the real curve is flat near 0, which an exponential with q <= 1 cannot
# be.
#
# ## Decay against density

# %%
dastb = wg.fit_many(nets, link="cloglog").table
waxman = wg.fit_many(nets, "mle").table

figure, ax = plt.subplots(layout="constrained")
for name, table in {"DASTB (cloglog)": dastb, "Waxman (mle)": waxman}.items():
    r = table["s"].corr(table["n_nodes"])
    bars = [table["s"] - table["s_low"], table["s_high"] - table["s"]]
    ax.errorbar(table["n_nodes"], table["s"], bars, fmt="o", label=f"{name}, r = {r:.2f}")
    print(f"{name}: the correlation of s with the number of voles is {r:.2f}")
ax.set(xlabel="voles caught", ylabel="s (per m), with 95% interval", title="Simulated voles")
ax.legend(loc="upper left")
plt.show()

# %% [markdown]
# The two models put s on different scales, but tell the same story, as they did in the paper: the
# more voles, the steeper the decay. So crowding mixes a population less than its density suggests.
#
# One caution holds for real records too. A vole's place and its links both come from the same
# captures, which by itself makes close pairs look linked. Compare s between periods, and do not
# read it as a rate of movement.
