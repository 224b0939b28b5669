"""The constants that affect reported inference, each with its reason."""

# The jackknife takes this share of a node's information away with the node. At 1, a term that rests
# on one node alone would have an infinite variance.
DROPPED = 0.95
# No pair's leverage counts for more than this, so a residual grows at most twentyfold. At 1, the
# only pair of a node would be 0 / 0.
MOST_LEVERAGE = 0.95
# A coefficient that rests on G effective clusters has G less this many degrees of freedom, and at
# least 1, as in a comparison of two groups of clusters.
CLUSTERS_SPENT = 2
# The degrees of freedom come from the nodes with the most weight, so many and so many more for each
# coefficient, one by one. The other nodes' weights are taken to be normal.
HEAVY_NODES, HEAVY_NODES_PER_TERM = 100, 16
# In a criterion, Pearson's dispersion counts up to this multiple of the deviance's. A few values
# whose fitted means are all but 0 can make it as large as they like.
MOST_DISPERSION = 2
