# %% [markdown]
# # Generating connected topologies
#
# A simulation of a protocol needs many networks like a real backbone, and all of them must be
# connected. Graphs from a plain fit hardly ever are.

# %%
import matplotlib.pyplot as plt
import networkx as nx
import pandas as pd

import waxglm as wg

net = wg.datasets.load("tatanld")
plain = wg.glm("edge ~ distance", net)
print([nx.number_connected_components(plain.simulate(k).to_networkx()) for k in range(10)])

# %% [markdown]
# ## Drawing and fitting under the condition
#
# `simulate(connected=True)` draws from the model given that the graph is connected. From the plain
# fit that gives too many links, because the real network's long links to remote cities have already
# flattened the curve, and the condition then adds them again. So fit under the condition too. Under
# the logit link, the draws then match the number and the length of the real links.

# %%
by_log = wg.glm("edge ~ distance", net, connected=True)
fit = wg.glm("edge ~ distance", net, connected=True, link="logit")
print(
    f"s per 1000 km: {1000 * plain.s:.1f} plain, {1000 * by_log.s:.1f} given that it is connected"
)


def measures(graphs):
    return pd.DataFrame([{"links": g.n_edges, "km": g.lengths.sum()} for g in graphs]).mean()


table = {
    "real": measures([net]),
    "plain fit": measures(plain.simulate(k, connected=True) for k in range(50)),
    "connected fit": measures(by_log.simulate(k) for k in range(50)),
    "the same, logit": measures(fit.simulate(k) for k in range(50)),
}
print(pd.DataFrame(table).round())

figure, axes = plt.subplots(1, 3, figsize=(12, 5), layout="constrained")
for ax, each in zip(axes, [net, fit.simulate(1), fit.simulate(2)], strict=True):
    each.plot(ax)
plt.show()

# %% [markdown]
# ## Are they like the real one in the ways that matter?
#
# `gof` takes your own statistics. A bridge is a link whose failure cuts the network.

# %%
statistics = {
    "bridges": lambda graph: sum(1 for _ in nx.bridges(graph.to_networkx())),
    "longest link": lambda graph: graph.lengths.max(),
}
check = fit.gof(99, seed=1, statistics=statistics)
print(check)
check.plot()
plt.show()

# %% [markdown]
# The lengths are right, but the real network has far fewer bridges: its designers built rings. Keep
# that in mind if you study failures.
#
# ## Links that could be added
#
# These are the likeliest pairs of cities that have no link.

# %%
names = net.nodes.set_index("id")["label"].to_dict()
print(fit.missing_links(5).replace({"source": names, "target": names}).round(2))

# %% [markdown]
# The command line writes any number of such networks, with each link's length:
#
# ```sh
# waxglm simulate backbone.graphml --like tatanld --connected --count 100 --lengths --seed 1
# ```
