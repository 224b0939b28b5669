"""Reading what is passed to `predict`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from waxglm.errors import DataError, UndefinedError, listing, quote
from waxglm.fitting.factors import ENDS
from waxglm.fitting.fit import Fit
from waxglm.fitting.from_frame import check_distances, formula_table, origin_of
from waxglm.network.columns import check_frame, find_column, first_row
from waxglm.network.ids import positions_of
from waxglm.network.network import Network
from waxglm.pairs.blocks import Block


def new_table(fit: Fit, new: Any) -> tuple[pd.DataFrame, pd.Index, Block | None]:
    """Return the formula's variables for `new`, labels for its rows, and their nodes if needed."""
    if not fit.knows_q:
        raise UndefinedError("To predict a chance, the fit must know q. Fit again with n_nodes=.")
    if new is None:
        return fit.pairs.listed()
    formula, distance = fit.design.formula, fit.observed.about.distance
    if not fit.row_by_row:
        raise DataError(
            f"A term of {formula.text!r} is computed from whole columns, so it would change "
            "meaning on new data. Use center() or standardize(), or write the numbers in."
        )
    frame = _frame(fit, new)
    if missing := [name for name in formula.variables if name not in frame.columns]:
        raise DataError(
            f"The formula needs {listing(missing)}, but the new data have only "
            f"{listing(frame.columns)}. Pass a DataFrame or a dict with those columns."
        )
    table = formula_table(frame, formula, for_learning=False)
    if distance in formula.variables:
        table[distance] = check_distances(frame[distance])
    return table, frame.index, None if fit.effects is None else _nodes(fit, frame)


def _nodes(fit: Fit, frame: pd.DataFrame) -> Block | None:
    """Find the rows' nodes among those of the fit; None if the rows name none."""
    ids = fit.observed.about.ids
    assert ids is not None
    frame = frame.reset_index([k for k in frame.index.names if k is not None and k not in frame])
    names = [
        own if own in frame.columns else find_column(frame.columns, end)
        for own, end in zip(fit.observed.about.ends, ENDS, strict=True)
    ]
    if not (present := [name for name in names if name in frame.columns]):
        return None
    if len(present) < 2:
        raise DataError(
            f"The fit has node effects, and the new data have {quote(present[0])} but no column "
            "for the other end. Give both, or neither for two typical nodes."
        )
    source, target = (positions_of(frame[name], ids) for name in names)
    for name, found in zip(names, (source, target), strict=True):
        if (found < 0).any():
            raise DataError(
                f"{(found < 0).sum():,} of the new rows name a node that the fit has no effect "
                f"for (first: {first_row(frame[name], found < 0)}). Leave them out, or drop both "
                "columns of ids to predict for two typical nodes."
            )
    return Block(
        np.zeros(len(frame)), np.zeros(len(frame), bool), np.ones(len(frame)), source, target
    )


def _frame(fit: Fit, new: Any) -> pd.DataFrame:
    about = fit.observed.about
    if isinstance(new, Network | pd.DataFrame):
        frame = new.pairs() if isinstance(new, Network) else check_frame(new, "new data")
        unit = origin_of(frame).get("unit", about.unit)
        if about.unit and unit != about.unit:
            raise DataError(
                f"The fit measures distance in {about.unit}, but the new data in "
                f"{unit or 'an unnamed unit'}. Build their network with unit={about.unit!r}."
            )
        return frame
    if hasattr(new, "adjacency"):
        raise DataError("To predict for a networkx graph, pass Network.from_networkx(graph).")
    try:
        if isinstance(new, Mapping):
            single = all(np.ndim(value) == 0 for value in new.values())
            return pd.DataFrame(dict(new), index=[0] if single else None)
        return pd.DataFrame({about.distance or "distance": pd.Series(new)})
    except (TypeError, ValueError) as error:
        raise DataError(
            f"Cannot read the new data ({error}). Pass a list of distances, a DataFrame, or a "
            "dict of columns of equal length."
        ) from None
