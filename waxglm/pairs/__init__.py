"""All work over node pairs: which exist, sums over them, and drawing edges."""

from waxglm.pairs.blocks import Block
from waxglm.pairs.columns import Columns, Covariates
from waxglm.pairs.expressions import Values
from waxglm.pairs.rows import Rows
from waxglm.pairs.sums import Groups, Joined, Pairs, PairSums

__all__ = [
    "Block",
    "Columns",
    "Covariates",
    "Groups",
    "Joined",
    "PairSums",
    "Pairs",
    "Rows",
    "Values",
]
