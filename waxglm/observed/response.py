"""What a fit explains: whether a pair is linked, or its flow, its strength or its successes."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd

from waxglm.errors import DataError, quote
from waxglm.formula.factors import Factor
from waxglm.formula.tables import plain, value_of
from waxglm.network.columns import first_row
from waxglm.pairs.blocks import Block

_UNDO: dict[str, Callable] = {
    "log": np.exp,
    "log1p": np.expm1,
    "log2": np.exp2,
    "log10": lambda x: 10**x,
}


@dataclass(frozen=True)
class Response:
    """The `kind` of a response, by its family's name, and any number or column of `trials`."""

    kind: str = "binomial"
    trials: Hashable = None

    @property
    def is_binary(self) -> bool:
        """Whether it is just 0 or 1."""
        return self.kind == "binomial" and self.trials is None

    @property
    def has_zeros(self) -> bool:
        """Whether it is about the pairs that have no link, too."""
        return self.kind in ("binomial", "poisson")

    @property
    def noun(self) -> str:
        """What its mean is, in words."""
        if self.kind == "binomial":
            return "chance of a link" if self.trials is None else "chance of success"
        return "mean value of a pair" if self.has_zeros else "mean value of a link"

    @property
    def trials_column(self) -> list[Hashable]:
        """The column of trials, if there is one."""
        return [] if self.trials is None or isinstance(self.trials, Real) else [self.trials]

    def fill(self, block: Block, factor: Factor, table: pd.DataFrame) -> Block:
        """Return `block` with the response `factor` of each row of `table`."""
        values = pd.Series(evaluated(factor, table), table.index, copy=False)
        if self.trials is not None:
            trials = self._trials(table)
            whole = _numbers(values, factor) % 1 == 0
            remedy = "Give the number of successes, and not their share."
            fits = whole & (values >= 0) & (values <= trials)
            _require(fits, values, factor, "a whole number from 0 to the trials", remedy)
            value = values.to_numpy(float) / np.maximum(trials, 1)
            return replace(block, linked=value > 0, value=value, weight=trials, trials=trials)
        if self.is_binary:
            linked = np.asarray(values == 1)
            remedy = f'Make it a comparison, such as I({factor.code} == "yes").'
            if values.dtype.kind in "iuf":
                remedy = (
                    'For flows or counts pass family="poisson", and for successes trials=. For '
                    f"whether there is a link, write I({factor.code} > 0)."
                )
            _require(linked | (values == 0), values, factor, "0 or 1 (or False or True)", remedy)
            return replace(block, linked=linked)
        value = _numbers(values, factor)
        zeros = 'For pairs with zeros too, model the value itself with family="poisson".'
        _require(np.isfinite(value), values, factor, "finite", f"Correct or drop those. {zeros}")
        if self.kind != "gaussian":
            _require(value >= 0, values, factor, "at least 0", 'Use family="gaussian".')
        if self.kind == "gamma":
            _require(value > 0, values, factor, "above 0", f"Keep only the links. {zeros}")
        return replace(block, linked=(value > 0) | (not self.has_zeros), value=value)

    def column(self, block: Block, factor: Factor) -> tuple[str, np.ndarray]:
        """Return the name and the values of the column that gives the response of `block`."""
        if self.is_binary:
            return factor.bare or "edge", block.linked.astype(np.int64)
        values = block.response
        if self.trials is not None:
            values = (values * block.weight).round().astype(np.int64)
        name, function = factor.variables[0], str(factor.outermost).removeprefix("np.")
        if function in _UNDO and factor.code.endswith(f"{function}({name})"):
            return name, _UNDO[function](values)
        return factor.bare or factor.code, values

    def _trials(self, table: pd.DataFrame) -> np.ndarray:
        column = table[self.trials] if self.trials_column else pd.Series(self.trials, table.index)
        trials = pd.to_numeric(column, errors="coerce").to_numpy(float, copy=True, na_value=np.nan)
        if (bad := ~(np.isfinite(trials) & (trials >= 0) & (trials == trials.round()))).any():
            raise DataError(
                f"trials={quote(self.trials)} must be whole numbers of at least 0, but "
                f"{bad.sum():,} are not (first: {first_row(column, bad)}). Correct or drop those."
            )
        return trials


def evaluated(factor: Factor, table: pd.DataFrame) -> np.ndarray:
    """Return the value of a response in each row of `table`."""
    if factor.bare and isinstance(table[factor.bare].dtype, np.dtype):
        return table[factor.bare].to_numpy()
    columns = pd.DataFrame({name: plain(table[name]) for name in factor.variables})
    values = np.asarray(value_of(factor.python, columns))
    if values.shape != (len(table),):
        raise DataError(f"The response {factor.code!r} must give one value for each row.")
    return values


def _numbers(values: pd.Series, factor: Factor) -> np.ndarray:
    if values.dtype.kind not in "biuf":
        numbers = pd.to_numeric(values, errors="coerce")
        _require(numbers.notna(), values, factor, "a number", "Write it as a plain number.")
        values = numbers
    return values.to_numpy(float, copy=True)


def _require(good: object, values: pd.Series, factor: Factor, what: str, remedy: str) -> None:
    if (bad := ~np.asarray(good)).any():
        raise DataError(
            f"The response {factor.code!r} must be {what}, but {bad.sum():,} of {len(bad):,} "
            f"values are not (first: {first_row(values, bad)}). {remedy}"
        )
