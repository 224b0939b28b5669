"""Drawing new data from a fit."""

import numpy as np
import pandas as pd

from waxglm.errors import UndefinedError
from waxglm.fitting.fit import Fit
from waxglm.fitting.from_frame import FramePairs
from waxglm.fitting.from_lengths import Lengths
from waxglm.fitting.from_network import NetworkPairs, SummarisedPairs
from waxglm.fitting.links import LINKS
from waxglm.network.network import Network
from waxglm.network.simulate import simulate_in, simulate_on
from waxglm.pairs.sampling import toss


def simulate(fit: Fit, rng: np.random.Generator) -> Network | pd.DataFrame:
    """Draw links with the fitted chances, within the fit's truncation."""
    observed, about, formula = fit.observed, fit.observed.about, fit.design.formula

    def chances(table: pd.DataFrame) -> np.ndarray:
        return LINKS[fit.link].probability(fit.design.matrix(table) @ fit.params)

    if isinstance(observed, FramePairs):
        return _frame(observed, rng.random(len(observed.block)) < chances(observed.variables))
    pairs = observed.exact if isinstance(observed, SummarisedPairs) else observed
    if isinstance(pairs, NetworkPairs) and not formula.is_curve_of("distance"):
        links = toss(pairs.blocks(), lambda block: chances(pairs.table(block)), rng)
        return pairs.network.relinked(*links, about.directed)

    # No pair lies outside the span, and there the formula may not be defined.
    span = observed.span()
    jumps = [*span, *about.window.cuts, *formula.steps]

    def chance(distance: np.ndarray) -> np.ndarray:
        table = pd.DataFrame({"distance": np.clip(distance, *span)}, copy=False)
        return chances(table) * about.window.contains(distance)

    if isinstance(pairs, NetworkPairs):
        return simulate_on(pairs.network, chance, about.directed, rng, jumps)
    assert isinstance(observed, Lengths)
    if about.n_nodes is None:
        raise UndefinedError("To simulate, the fit must know q. Fit again with n_nodes=.")
    return simulate_in(observed.region, about.n_nodes, chance, about.directed, rng, jumps)


def _frame(observed: FramePairs, linked: np.ndarray) -> pd.DataFrame:
    about, block = observed.about, observed.block
    columns: dict = {}
    if about.ids is not None:
        columns = {"source": about.ids[block.source], "target": about.ids[block.target]}
    if about.distance is not None:
        columns[about.distance] = block.distance
    columns |= {name: column.array for name, column in observed.variables.items()}
    columns[observed.formula.response.bare or "edge"] = linked.astype(np.int64)
    return pd.DataFrame(columns, copy=True).set_axis(observed.index)
