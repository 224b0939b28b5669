"""Several networks as one frame of pairs, which is clustered by network."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from waxglm.errors import DataError, listing, quote
from waxglm.formula.parsing import Formula
from waxglm.network.columns import check_frame
from waxglm.network.ids import positions_of
from waxglm.network.located import MAX_PAIR_ROWS
from waxglm.network.network import Network
from waxglm.observed.frame import FramePairs
from waxglm.observed.metadata import Window
from waxglm.observed.pair_tables import observe_frame
from waxglm.observed.response import Response

CLUSTER = "network"


def observe_networks(
    networks: Mapping[Any, Network], facts: Any, text: str, window: Window, response: Response
) -> FramePairs:
    """Stack the pairs of `networks`, with the columns of each one's row of `facts`."""
    if not networks or not all(isinstance(each, Network) for each in networks.values()):
        raise DataError("A dict of data must hold Networks. Stack frames, and pass cluster=.")
    names, parts = (
        pd.Index(list(networks), tupleize_cols=False),
        [n.located() for n in networks.values()],
    )
    kinds = {
        (part.label, part.pairs.directed, bool(part.pairs.first)): k
        for k, part in zip(names, parts, strict=True)
    }
    if len(kinds) > 1:
        raise DataError(
            f"The networks {listing(list(kinds.values())[:2])} differ in their metric, unit, "
            "direction or modes, so one formula would not mean the same in both. Build them alike."
        )
    facts, first = _facts(facts, names), parts[0]
    shared = [name for name in first.variables if all(name in part.variables for part in parts)]
    if clash := set(facts.columns) & set(shared):
        raise DataError(f"networks= has a column {listing(clash)}, as the pairs do. Rename it.")
    formula = Formula.parse(text, [*shared, *facts.columns])
    wanted: set = {"source", "target", *formula.variables, *formula.response.variables}
    wanted |= set(response.trials_column)
    count = sum(p.pairs.n_pairs if response.has_zeros else len(p.pairs.source) for p in parts)
    if count > MAX_PAIR_ROWS:
        raise DataError(
            f"The networks have {count:,} pairs in all, and one model can have {MAX_PAIR_ROWS:,}. "
            "Use fit_many, which fits each on its own."
        )
    # Both ends of an attribute are needed to see whether their order matters.
    wanted |= {
        c
        for c, (name, _) in first.pair_columns.items()
        if {f"{name}_source", f"{name}_target"} & wanted
    }
    frames = [pd.DataFrame(part.frame(None, wanted, not response.has_zeros)) for part in parts]
    frame, rows = (
        pd.concat(frames, ignore_index=True),
        np.repeat(np.arange(len(parts)), list(map(len, frames))),
    )
    for name in facts.columns.intersection([*wanted, CLUSTER]):
        frame[name] = facts[name].array.take(rows)
    left_out = [
        f"{name}: {words}" for name, p in zip(names, parts, strict=True) for words in p.left_out
    ]
    origin: dict = {"label": first.label, "unit": first.pairs.space.unit, "axes": first.columns}
    origin |= {"directed": first.pairs.directed, "two_mode": bool(first.pairs.first)}
    origin |= {
        "left_out": (
            *left_out[:3],
            *[f"{len(left_out) - 3:,} more such parts"] * (len(left_out) > 3),
        )
    }
    observed = observe_frame(
        frame, text, window, response, "distance", cluster=CLUSTER, origin=origin
    )
    meta = replace(observed.meta, remarks=())
    return replace(observed, meta=meta, networks=dict(networks))


def _facts(facts: Any, names: pd.Index) -> pd.DataFrame:
    """Return a row for each network, with its name."""
    if facts is None:
        return pd.DataFrame({CLUSTER: names})
    facts = check_frame(
        facts.to_frame() if isinstance(facts, pd.Series) else facts, "networks table"
    )
    facts = facts.set_index(CLUSTER) if CLUSTER in facts.columns else facts
    keys = facts.index.to_flat_index()
    rows = positions_of(names.to_series(), keys) if keys.is_unique else np.full(len(names), -1)
    if (rows < 0).any():
        raise DataError(
            f"networks= needs one row for {quote(names[np.argmin(rows)])}, but its index is "
            f"{listing(keys, 4)}. Index it by the networks' names, as .set_index('subject') does."
        )
    return facts.iloc[rows].reset_index(drop=True).assign(**{CLUSTER: names})
