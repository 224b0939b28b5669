"""Classes of pair, to draw a curve for each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from waxglm.errors import DataError, listing, quote
from waxglm.formula.factors import Factor
from waxglm.formula.tables import value_of
from waxglm.inference.fit import Fit
from waxglm.observed.base import ObservedPairs
from waxglm.observed.frame import FramePairs
from waxglm.observed.network import NetworkPairs
from waxglm.pairs.blocks import Block
from waxglm.pairs.expressions import NotTraceable, look_up
from waxglm.pairs.sums import Pairs

MOST_GROUPS = 10


@dataclass(frozen=True)
class Grouping:
    """The `names` of the classes, and what gives the `code` of each pair's."""

    names: list[str]
    code: Callable[[Pairs], Any]

    @classmethod
    def of(cls, fit: Fit, by: Any) -> "Grouping":
        """Read ``by=``: a column, a node attribute, a term, or a Series by row or by network."""
        pairs = fit.observed.pairs.plain
        if isinstance(pairs, FramePairs) and isinstance(by, pd.Series):
            rows = pairs.index if pairs.networks is None else np.asarray(pairs.groups)
            return cls._by_row(by.reindex(rows), by.name)
        if isinstance(pairs, FramePairs) and by == pairs.meta.cluster:
            return cls._by_row(pd.Series(pairs.groups), by)
        columns = (
            pairs.located.variables if isinstance(pairs, NetworkPairs) else pairs.formula.variables
        )
        attribute = (
            isinstance(by, str)
            and by not in columns
            and {f"{by}_source", f"{by}_target"} <= {*columns}
        )
        texts = [f"{by}_source", f"{by}_target"] if attribute else [by]
        try:
            factors = tuple(Factor.read(f"Q({t!r})" if t in columns else t, columns) for t in texts)
        except (DataError, SyntaxError, TypeError, ValueError):
            kept = (
                "A fit to a frame or to several networks keeps only what its formula reads, here"
                if isinstance(pairs, FramePairs)
                else "It can read"
            )
            raise DataError(
                f'by={by!r:.40} must be a node attribute, a column, or one term such as "same(a)" '
                f'or "2 * group + same(a)". {kept} {listing(columns)}. For another column of a '
                "frame or of networks=, pass the column itself."
            ) from None
        own = pairs.with_formula(replace(pairs.formula, terms=((), factors)))
        assert own is not None
        label = partial(_labels, own, factors, pairs.meta.directed or bool(pairs.meta.first))
        if isinstance(own, NetworkPairs) and (kinds := _kinds_of_node(own)) is not None:
            count, first = kinds.max() + 1, np.unique(kinds, return_index=True)[1]
            ends = first[np.indices((count, count)).reshape(2, -1)]
            ones = np.ones(count * count)
            names, table = _levels(label(Block(ones, ones < 0, ones, *ends)), by)
            values = np.append(kinds * count, kinds).astype(float)
            return cls(names, lambda each: look_up(1.0 * table, each.at_ends(values, len(kinds))))
        known = pd.Index(label(own.overview(False)).unique()).sort_values()

        def code(each: Any) -> np.ndarray:
            if not hasattr(each, "block"):
                raise NotTraceable("labels")
            return known.get_indexer(label(each.block)).clip(0)

        return cls(_levels(pd.Series(known), by)[0], code)

    @classmethod
    def _by_row(cls, values: pd.Series, name: Any) -> "Grouping":
        names, codes = _levels(values, name)
        return cls(names, lambda each: codes[each.block.row])  # type: ignore[attr-defined]


def _labels(
    pairs: ObservedPairs, factors: tuple[Factor, ...], ordered: bool, block: Block
) -> pd.Series:
    table = pairs.table(block).reset_index(drop=True)
    values = [pd.Series(value_of(factor.python, table)) for factor in factors]
    if len(values) == 1:
        return values[0].astype(bool) if factors[0].outermost == "same" else values[0]
    one, other = (each.map(_text).astype(object).to_numpy() for each in values)
    if not ordered:
        one, other = np.minimum(one, other), np.maximum(one, other)
    return pd.Series(
        np.where(one == other, "within " + one, one + (" to " if ordered else " and ") + other)
    )


def _kinds_of_node(pairs: NetworkPairs) -> np.ndarray | None:
    """Number the nodes by what the formula reads of them, if it reads no more and they are few."""
    known = pairs.located.pair_columns
    if not set(pairs.formula.variables) <= set(known):
        return None
    columns = list({known[variable][0] for variable in pairs.formula.variables})
    kinds = (
        pairs.located.attributes.groupby(columns, dropna=False, observed=True).ngroup().to_numpy()
    )
    return kinds if kinds.max() < 500 else None


def _levels(values: pd.Series, name: Any) -> tuple[list[str], np.ndarray]:
    codes, levels = pd.factorize(values, sort=True)
    if codes.min() < 0 or len(levels) > MOST_GROUPS:
        raise DataError(
            f"by={quote(name)} must put every pair in one of at most {MOST_GROUPS} classes, but it "
            f"has {'missing values' if codes.min() < 0 else f'{len(levels):,}'}. Group its values, "
            'or use a term such as "same(a)" or "I(total(a) > 5)".'
        )
    return [f"{name}: {_text(level)}" if name else _text(level) for level in levels], codes


def _text(level: Any) -> str:
    if isinstance(level, bool | np.bool_):
        return "yes" if level else "no"
    return f"{level:g}" if isinstance(level, float) else str(level)
