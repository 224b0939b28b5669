"""Estimate how the chance of a link falls with distance.

>>> import waxglm as wg
>>> fit = wg.glm("edge ~ distance", wg.datasets.load("uunet"))
>>> round(fit.s * 1000, 2)  # per 1000 km
1.18
"""

from waxglm.errors import DataError, EstimationError, UndefinedError, WaxglmError, WaxglmWarning
from waxglm.estimators.glm import glm
from waxglm.estimators.loglinear import loglinear
from waxglm.estimators.mle import mle
from waxglm.network import datasets
from waxglm.network.files import read_network
from waxglm.network.network import Network
from waxglm.results.render import Summary
from waxglm.results.results import Results

__version__ = "0.1.0"

__all__ = [
    "DataError",
    "EstimationError",
    "Network",
    "Results",
    "Summary",
    "UndefinedError",
    "WaxglmError",
    "WaxglmWarning",
    "datasets",
    "glm",
    "loglinear",
    "mle",
    "read_network",
]
