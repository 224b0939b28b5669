"""What the estimators share: reading their data and their options."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import pandas as pd

from waxglm.curves import CURVES, Curve, Decay, choose_curve
from waxglm.errors import DataError, check_flag, listing
from waxglm.families.family import Bernoulli, Family
from waxglm.network.columns import column_unit, find_column
from waxglm.network.network import Network
from waxglm.observed.data import PairData
from waxglm.observed.frames import observe_frame
from waxglm.observed.metadata import Budget, Truncation, Window
from waxglm.observed.networks import Networks
from waxglm.refusals import refusal
from waxglm.seeds import Seed, generator


def condition(connected: bool, seed: Seed) -> int | None:
    """Return the seed for a fit given that the network is connected, or None for any other."""
    return int(generator(seed or 0).integers(2**62)) if check_flag("connected", connected) else None


def curve_for(decay: Decay) -> Curve | None:
    """Return the curve for ``decay=``; none for the exponential, which is the plain term."""
    return None if (curve := choose_curve(decay)) is CURVES["exponential"] else curve


def observe(
    data: object,
    formula: str,
    family: Family,
    truncate: Truncation,
    budget: Budget,
    networks: object = None,
    has_roles: bool = False,
    distance: Hashable = None,
    **columns: Hashable,
) -> PairData:
    """Return the pairs that an estimator will see; there must be an edge among them."""
    window = Window.of(truncate)
    if not isinstance(data, pd.DataFrame | Network | Mapping):
        raise DataError(
            f"The data must be a Network or a DataFrame of pairs, not a {type(data).__name__}. "
            "See Network, Network.from_networkx, Network.from_matrix and read_network. "
            "mle and loglinear also take link lengths, with region=."
        )
    if budget.sample is not None and (isinstance(data, pd.DataFrame) or not family.has_zeros):
        raise refusal("sample= with no implicit pairs")
    if networks is not None and not isinstance(data, Mapping):
        raise DataError("networks= describes a dict of networks. For a frame, merge the table in.")
    if isinstance(data, pd.DataFrame):
        return observe_frame(data, formula, family, window, has_roles, distance, **columns)
    if any(name is not None for name in columns.values()):
        raise DataError(f"{', '.join(columns)} name the columns of a frame; a Network needs none.")
    return Networks.of(data, networks, distance).observe(formula, family, window, budget)


def observe_waxman(data: object, truncate: Truncation, exact: bool) -> PairData:
    """Return the pairs for an estimator that takes no formula."""
    distance = None
    if isinstance(data, pd.DataFrame):
        if (distance := find_column(data.columns, "distance")) is None or "edge" not in data:
            raise DataError(
                "A frame of pairs needs the columns 'edge' (0 or 1) and 'distance', but this has "
                f"{listing(data.columns)}. Rename them."
            )
        data = data.rename(columns={distance: "distance"})
    pairs = observe(data, "edge ~ distance", Bernoulli(), truncate, Budget.of(exact))
    return replace(pairs, meta=replace(pairs.meta, unit=pairs.meta.unit or column_unit(distance)))
