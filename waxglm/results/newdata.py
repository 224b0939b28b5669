"""Reading what is passed to `predict`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from waxglm.errors import DataError, UndefinedError, listing
from waxglm.fitting.fit import Fit
from waxglm.fitting.from_frame import check_distances, formula_table, origin_of
from waxglm.network.columns import check_frame
from waxglm.network.network import Network


def new_table(fit: Fit, new: Any) -> tuple[pd.DataFrame, pd.Index]:
    """Return the formula's variables for `new`, and labels for its rows."""
    if not fit.knows_q:
        raise UndefinedError("To predict a chance, the fit must know q. Fit again with n_nodes=.")
    if new is None:
        return fit.pairs.listed()[:2]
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
    return table, frame.index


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
