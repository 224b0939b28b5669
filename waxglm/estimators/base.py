"""What the estimators share: reading their data, and turning a model into `Results`."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, Literal

import pandas as pd

from waxglm.errors import DataError, EstimationError, check_flag, listing
from waxglm.inference.fit import Fit
from waxglm.model.model import PairModel
from waxglm.network.columns import column_unit, find_column
from waxglm.network.network import Network
from waxglm.observed.base import ObservedPairs
from waxglm.observed.metadata import Truncation, Window
from waxglm.observed.network import observe_network
from waxglm.observed.pair_tables import observe_frame
from waxglm.observed.response import Response
from waxglm.observed.routes import Budget
from waxglm.observed.stacked import observe_networks
from waxglm.results.results import Results
from waxglm.seeds import Seed, generator


class Model(PairModel):
    """A `PairModel` that can be fitted; on its own it is the model of `glm`."""

    def fit(self, cov_type: Literal["dyadic", "cluster", "model"] | None = None) -> Results:
        """Estimate the model, with the `cov_type` of `glm`."""
        return Results(Fit.of(self, cov_type))


def condition(connected: bool, seed: Seed) -> int | None:
    """Return the seed for a fit given that the network is connected, or None for any other."""
    return int(generator(seed or 0).integers(2**62)) if check_flag("connected", connected) else None


def observe(
    data: Any,
    formula: str,
    truncate: Truncation,
    budget: Budget,
    response: Response | None = None,
    networks: Any = None,
    has_roles: bool = False,
    **columns: Hashable,
) -> ObservedPairs:
    """Return the pairs that an estimator will see; there must be a link among them."""
    window, response = Window.of(truncate), response or Response()
    observed: ObservedPairs
    if not isinstance(data, pd.DataFrame | Network | Mapping):
        raise DataError(
            f"The data must be a Network or a DataFrame of pairs, not a {type(data).__name__}. "
            "See Network, Network.from_networkx, Network.from_matrix and read_network. "
            "mle and loglinear also take link lengths, with region=."
        )
    samples = isinstance(data, Network) and response.is_binary and data.modes is None
    if budget.sample is not None and not samples:
        raise DataError(
            "sample= draws from the unlinked pairs of one Network, with one mode and a response of "
            "0 or 1; a frame is fitted whole. Leave it out."
        )
    if networks is not None and not isinstance(data, Mapping):
        raise DataError("networks= describes a dict of networks. For a frame, merge the table in.")
    if isinstance(data, pd.DataFrame):
        observed = observe_frame(data, formula, window, response, has_roles=has_roles, **columns)  # type: ignore[arg-type]
    elif any(name is not None for name in columns.values()):
        raise DataError(f"{', '.join(columns)} name the columns of a frame; a Network needs none.")
    elif isinstance(data, Network):
        observed = observe_network(data, formula, window, budget, response)
    else:
        observed = observe_networks(data, networks, formula, window, response)
    meta = observed.meta
    if not meta.n_links:
        raise EstimationError(
            f"There are no links among the {meta.n_pairs:,} pairs, so there is nothing to fit. "
            "Check that the links were loaded, and that their nodes have positions."
        )
    if not len(observed.lengths()):
        raise EstimationError(
            f"There are no links within truncate={truncate}; all {meta.n_links:,} lie outside. "
            f"Widen the range, which is in terms of {meta.label}."
        )
    return observed


def observe_waxman(
    data: Network | pd.DataFrame, truncate: Truncation, exact: bool
) -> ObservedPairs:
    """Return the pairs for an estimator that takes no formula."""
    if isinstance(data, Mapping):
        raise DataError("Only glm puts several networks in one model. Use that, or fit_many.")
    if isinstance(data, pd.DataFrame):
        distance = find_column(data.columns, "distance")
        if distance is None or "edge" not in data.columns:
            raise DataError(
                "A frame of pairs needs the columns 'edge' (0 or 1) and 'distance', but this has "
                f"{listing(data.columns)}. Rename them."
            )
        data = data.rename(columns={distance: "distance"})
        observed = observe(data, "edge ~ distance", truncate, Budget.of(exact))
        unit = observed.meta.unit or column_unit(distance)
        return replace(observed, meta=replace(observed.meta, unit=unit))  # type: ignore[type-var]
    return observe(data, "edge ~ distance", truncate, Budget.of(exact))
