"""What the estimators share: reading their data, and turning a model into `Results`."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Literal

import pandas as pd

from waxglm.errors import DataError, EstimationError, listing
from waxglm.inference.fit import Fit
from waxglm.model.model import PairModel
from waxglm.network.columns import column_unit, find_column
from waxglm.network.network import Network
from waxglm.observed.base import ObservedPairs
from waxglm.observed.frame import observe_frame
from waxglm.observed.metadata import Truncation, Window
from waxglm.observed.network import observe_network
from waxglm.observed.routes import Budget
from waxglm.results.results import Results


class Model(PairModel):
    """A `PairModel` that can be fitted; on its own it is the model of `glm`."""

    def fit(self, cov_type: Literal["dyadic", "model"] | None = None) -> Results:
        """Estimate the model, with the `cov_type` of `glm`."""
        return Results(Fit.of(self, cov_type))


def observe(
    data: Network | pd.DataFrame,
    formula: str,
    truncate: Truncation,
    budget: Budget,
    **columns: Hashable,
) -> ObservedPairs:
    """Return the pairs that an estimator will see; there must be a link among them."""
    window = Window.of(truncate)
    observed: ObservedPairs
    if isinstance(data, pd.DataFrame):
        if budget.sample is not None:
            raise DataError("sample= draws from the pairs of a Network; a frame is fitted whole.")
        observed = observe_frame(data, formula, window, **columns)
    elif not isinstance(data, Network):
        raise DataError(
            f"The data must be a Network or a DataFrame of pairs, not a {type(data).__name__}. "
            "See Network, Network.from_networkx, Network.from_matrix and read_network. "
            "mle and loglinear also take link lengths, with region=."
        )
    elif any(name is not None for name in columns.values()):
        raise DataError(f"{', '.join(columns)} name the columns of a frame; a Network needs none.")
    else:
        observed = observe_network(data, formula, window, budget)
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
