# %% [markdown]
# # Choosing a decay curve
#
# The Waxman curve is one shape among many. `compare_decay` fits nine of them, and ranks them by a
# criterion that charges for their parameters. Here is Tata's Indian backbone.

# %%
import os

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import waxglm as wg

curves = wg.compare_decay(wg.datasets.load("tatanld"))
print(curves)
curves.plot(top=4)
plt.show()

# %% [markdown]
# The Hill curve wins: the chance of a link stays level for some 60 km, and then falls as a power of
# distance. The power curve can do no better than its limit, the exponential. Its shape runs off to
# infinity, and its interval says only how small it could be.

# %%
print(curves.fits["hill"].decay_params().round(2))
print(curves.fits["power"].decay_params().loc[["shape"]])

# %% [markdown]
# ## A cohort
#
# **These brains are simulated.** Each of `SUBJECTS` subjects has the same 90 regions, in a ball of
# radius 70 mm. Links follow a Hill curve with a shape of 3. Its scale is 30 mm in controls and 26
# mm in patients, and varies by 6% between subjects.

# %%
SUBJECTS = int(os.environ.get("SUBJECTS", "16"))
rng = np.random.default_rng(1)
regions = wg.Network(pd.DataFrame(wg.Ball(70).sample(90, rng), columns=list("xyz")), unit="mm")
subjects = pd.DataFrame({"patient": np.arange(SUBJECTS) % 2})
scales = np.where(subjects["patient"], 26, 30) * rng.lognormal(0, 0.06, SUBJECTS)
brains = {
    k: wg.SERN("hill", q=0.8, scale=r, shape=3).simulate(regions, rng) for k, r in enumerate(scales)
}

shared = wg.compare_decay(brains, "edge ~ distance + patient", networks=subjects)
print(shared.table[["scale", "shape", "delta_claic"]].head(4).round(2))

# %% [markdown]
# One model of all the subjects finds the curve. Its errors are clustered by subject, as they must
# be for a claim about the groups.

# %%
hill = shared.fits["hill"]
print(hill.tidy().round(3))
hill.plot("decay", by="patient")
plt.show()

# %% [markdown]
# There the groups differ only in height. To ask whether they differ in scale, fit each subject
# alone, and compare the estimates.

# %%
each = wg.fit_many(brains, decay="hill")
print(each.table["scale"].groupby(subjects["patient"]).agg(["mean", "sem"]).round(1))
each.plot()
plt.show()
