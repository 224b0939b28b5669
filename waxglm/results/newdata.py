"""Reading what is passed to `predict`."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from waxglm.errors import DataError, listing, quote
from waxglm.formula.factors import ENDS
from waxglm.formula.tables import complete, formula_table
from waxglm.model.fit import Fit
from waxglm.network.columns import check_frame, find_column, refuse_rows
from waxglm.network.ids import positions_of
from waxglm.network.located import check_distances, origin_of
from waxglm.network.network import Network
from waxglm.pairs import Block, Rows
from waxglm.refusals import refusal


def new_pairs(fit: Fit, new: object) -> tuple[Rows, pd.Index]:
    """Return the pairs of `new`, with their nodes if needed and named, and their labels."""
    if not fit.estimable[0]:
        raise refusal("probabilities from lengths alone")
    if new is None:
        return fit.data.pairs.everything, fit.data.pairs.index
    formula, distance = fit.design.formula, fit.meta.distance
    if not fit.design.row_by_row:
        raise DataError(
            f"A term of {formula.text!r} is computed from whole columns, so it would change "
            "meaning on new data. Use center() or standardize(), or write the numbers in."
        )
    frame = _completed(fit, _frame(fit, new))
    if missing := [name for name in formula.variables if name not in frame.columns]:
        raise DataError(
            f"The formula needs {listing(missing)}, but the new data have only "
            f"{listing(frame.columns)}. Pass a DataFrame or a dict with those columns."
        )
    known: dict = {}
    if distance in formula.variables:
        known[distance] = check_distances(complete(frame[distance]))
    table = formula_table(frame, formula, known)
    ends = _nodes(fit, frame) if fit.model.node_effects else ()
    points = (np.unique(fit.data.pairs.source.node_of, return_index=True)[1][end] for end in ends)
    block = Block.unlinked(known.get(distance, np.zeros(len(table))), *points)
    pairs = Rows(block, fit.design.covariates(table))
    if fault := fit.design.first_not_finite(pairs.covariates):
        row = table.iloc[np.argmax(fault[1])]
        values = ", ".join(f"{name} = {value}" for name, value in row.items())
        raise DataError(
            f"{fault[0]} is infinite or undefined at {values}, so nothing can be predicted "
            "there. Leave such values out."
        )
    return pairs, frame.index


def _completed(fit: Fit, frame: pd.DataFrame) -> pd.DataFrame:
    """Give rows that name two nodes of a fitted network the variables that they leave out."""
    missing = [name for name in fit.design.formula.variables if name not in frame.columns]
    graph = fit.data.pairs.graph if missing and fit.route.name != "lengths" else None
    if graph is None or graph.stack or not (ends := _nodes(fit, frame)):
        return frame
    block = Block.between(graph.space, *ends)
    table = fit.data.pairs.covariates.variables.table(block)
    return frame.assign(**{name: table[name].array for name in missing})


def _nodes(fit: Fit, frame: pd.DataFrame) -> tuple:
    """Find the rows' nodes among those of the fit; none if the rows name none."""
    frame = frame.reset_index([k for k in frame.index.names if k is not None and k not in frame])
    names = [
        own if own in frame.columns else find_column(frame.columns, end)
        for own, end in zip(fit.meta.ends, ENDS, strict=True)
    ]
    if not (present := [name for name in names if name in frame.columns]):
        return ()
    if len(present) < 2:
        raise DataError(
            f"The new data have {quote(present[0])} but no column for the other end. Give both, or "
            "neither for two typical nodes."
        )
    source, target = map(positions_of, (frame[name] for name in names), fit.meta.nodes.sides)
    for name, found in zip(names, (source, target), strict=True):
        refuse_rows(
            frame[name],
            found < 0,
            "{count:,} of the new rows name a node that the fit has no effect for (first: "
            "{first}). Leave them out, or drop both columns of ids to predict for two typical "
            "nodes.",
        )
    return source, target + fit.meta.first


def _frame(fit: Fit, new: object) -> pd.DataFrame:
    meta = fit.meta
    if isinstance(new, Network | pd.DataFrame):
        names = fit.design.formula.variables + list(ENDS if fit.coefficients.effects else ())
        if isinstance(new, Network):
            new = new.located().frame(None, names)
        frame = check_frame(new, "new data")
        unit = origin_of(frame).get("unit", meta.unit)
        if meta.unit and unit != meta.unit and meta.distance == "distance":
            raise DataError(
                f"The fit measures distance in {meta.unit}, but the new data in "
                f"{unit or 'an unnamed unit'}. Build their network with unit={meta.unit!r}."
            )
        return frame
    if hasattr(new, "adjacency"):
        raise DataError("To predict for a networkx graph, pass Network.from_networkx(graph).")
    try:
        if isinstance(new, Mapping):
            single = all(np.ndim(value) == 0 for value in new.values())
            return pd.DataFrame(dict(new), index=[0] if single else None)
        return pd.DataFrame({meta.distance or "distance": pd.Series(new)})
    except (TypeError, ValueError) as error:
        raise DataError(
            f"Cannot read the new data ({error}). Pass a list of distances, a DataFrame, or a "
            "dict of columns of equal length."
        ) from None
