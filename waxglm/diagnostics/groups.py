"""Classes of pair, to draw a curve for each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from waxglm.errors import DataError, listing, quote
from waxglm.formula.factors import Factor
from waxglm.formula.tables import value_of
from waxglm.model.fit import Fit
from waxglm.observed.variables import Variables
from waxglm.pairs import Block, Pairs, Rows, Values
from waxglm.pairs.expressions import Expression, NotTraceable, look_up

MOST_GROUPS = 10


@dataclass(frozen=True, eq=False)
class Grouping:
    """The `names` of the classes, and what gives the `code` of each pair's."""

    names: list[str]
    code: Callable[[Pairs], np.ndarray]

    @classmethod
    def of(cls, fit: Fit, by: object) -> "Grouping":
        """Read ``by=``: a column, a node attribute, a term, or a Series by row or by network."""
        data = fit.data.pairs
        if isinstance(by, pd.Series) and (data.graph is None or data.graph.stack):
            keys = data.source.cluster_names if data.graph else data.index
            code = data.source.clusters.codes[0] if data.graph else Expression("row")
            return cls._tabled(by.reindex(keys), by.name, code)
        columns = data.source.columns
        ends = [f"{by}_source", f"{by}_target"]
        is_attribute = isinstance(by, str) and by not in columns and {*ends} <= {*columns}
        texts: list = ends if is_attribute else [by]
        try:
            factors = tuple(Factor.read(f"Q({t!r})" if t in columns else t, columns) for t in texts)
        except (DataError, SyntaxError, TypeError, ValueError):
            raise DataError(
                f'by={by!r:.40} must be a node attribute, a column, or one term such as "same(a)" '
                f'or "2 * group + same(a)". It can read {listing(columns)}.'
            ) from None
        variables = data.source.variables(replace(data.design.formula, terms=((), factors)))
        label = partial(_labels, variables, factors, data.meta.directed or bool(data.meta.first))
        if data.held is None and (kinds := _kinds_of_point(variables)) is not None:
            count, first = kinds.max() + 1, np.unique(kinds, return_index=True)[1]
            points = first[np.indices((count, count)).reshape(2, -1)]
            code = Expression("source", 1.0 * count * kinds) + Expression("target", 1.0 * kinds)
            return cls._tabled(label(Block.unlinked(np.ones(count * count), *points)), by, code)
        some = data.overview(False, variables)
        known = pd.Index(label(some).unique()).sort_values()

        def of_rows(each: Pairs) -> np.ndarray:
            if not isinstance(each, Rows):
                raise NotTraceable("labels")
            return known.get_indexer(label(each.block)).clip(0)

        return cls(cls._tabled(pd.Series(known), by, 0).names, of_rows)

    @classmethod
    def _tabled(cls, values: pd.Series, name: object, row: Values) -> "Grouping":
        """Return the classes of pairs that each have their `row` in a table of `values`."""
        codes, levels = pd.factorize(values, sort=True)
        if codes.min() < 0 or len(levels) > MOST_GROUPS:
            raise DataError(
                f"by={quote(name)} must put every pair in one of at most {MOST_GROUPS} classes, "
                f"but it has {'missing values' if codes.min() < 0 else f'{len(levels):,}'}. Group "
                'its values, or use a term such as "same(a)" or "I(total(a) > 5)".'
            )
        names = [f"{name}: {_text(level)}" if name else _text(level) for level in levels]
        return cls(names, lambda each: look_up(1.0 * codes, each.value(row)))


def _labels(
    variables: Variables, factors: tuple[Factor, ...], ordered: bool, block: Block
) -> pd.Series:
    table = variables.table(block)
    values = [pd.Series(value_of(factor.python, table)) for factor in factors]
    if len(values) == 1:
        return values[0].astype(bool) if factors[0].outermost == "same" else values[0]
    one, other = (each.map(_text).astype(object).to_numpy() for each in values)
    if not ordered:
        one, other = np.minimum(one, other), np.maximum(one, other)
    between = one + (" to " if ordered else " and ") + other
    return pd.Series(np.where(one == other, "within " + one, between))


def _kinds_of_point(variables: Variables) -> np.ndarray | None:
    """Number the points by what is read of them, if no more is read and they are few."""
    if variables.pair_data or variables.distance or not variables.columns:
        return None
    table = pd.DataFrame({name: values.array for name, (values, _) in variables.columns.items()})
    kinds = table.groupby(list(table), dropna=False, observed=True).ngroup().to_numpy()
    return kinds if kinds.max() < 500 else None


def _text(level: object) -> str:
    if isinstance(level, bool | np.bool_):
        return "yes" if level else "no"
    return f"{level:g}" if isinstance(level, float) else str(level)
