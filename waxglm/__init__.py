"""Estimate how the chance of a link falls with distance.

>>> import waxglm as wg
>>> fit = wg.glm("edge ~ distance", wg.datasets.load("uunet"))
>>> round(fit.s * 1000, 2)  # per 1000 km
1.18
"""

from waxglm.errors import DataError, EstimationError, UndefinedError, WaxglmError, WaxglmWarning
from waxglm.estimators.curves import DecayComparison, compare_decay
from waxglm.estimators.glm import glm
from waxglm.estimators.loglinear import loglinear
from waxglm.estimators.many import Fits, Pooled, fit_many
from waxglm.estimators.mle import mle
from waxglm.geometry.balls import Ball, Disk, Sphere
from waxglm.geometry.boxes import Cube, Line, Rectangle, Square
from waxglm.geometry.empirical import Empirical
from waxglm.geometry.polygon import Polygon
from waxglm.geometry.region import Region
from waxglm.network import datasets
from waxglm.network.contacts import contact_network
from waxglm.network.network import Network
from waxglm.network.reading.files import read_lengths, read_network
from waxglm.results.comparison import anova, compare, plot_fits
from waxglm.results.hypotheses import HypothesisTest
from waxglm.results.render import Summary
from waxglm.results.results import Results
from waxglm.results.simulations import Bootstrap, GoodnessOfFit
from waxglm.selection.attachment import PreferentialAttachment
from waxglm.selection.embedding import Embedding
from waxglm.selection.erdos_renyi import ErdosRenyi
from waxglm.selection.model import GraphModel, Score
from waxglm.selection.power_law import PowerLaw
from waxglm.selection.ranking import rank_models
from waxglm.selection.report import Ranking, plot_rankings
from waxglm.selection.small_world import SmallWorld
from waxglm.sern import SERN
from waxglm.study import study
from waxglm.waxman import Waxman

__version__ = "0.3.0"

__all__ = [
    "SERN",
    "Ball",
    "Bootstrap",
    "Cube",
    "DataError",
    "DecayComparison",
    "Disk",
    "Embedding",
    "Empirical",
    "ErdosRenyi",
    "EstimationError",
    "Fits",
    "GoodnessOfFit",
    "GraphModel",
    "HypothesisTest",
    "Line",
    "Network",
    "Polygon",
    "Pooled",
    "PowerLaw",
    "PreferentialAttachment",
    "Ranking",
    "Rectangle",
    "Region",
    "Results",
    "Score",
    "SmallWorld",
    "Sphere",
    "Square",
    "Summary",
    "UndefinedError",
    "WaxglmError",
    "WaxglmWarning",
    "Waxman",
    "anova",
    "compare",
    "compare_decay",
    "contact_network",
    "datasets",
    "fit_many",
    "glm",
    "loglinear",
    "mle",
    "plot_fits",
    "plot_rankings",
    "rank_models",
    "read_lengths",
    "read_network",
    "study",
]
