"""Parsing a formula, and finding what it needs from the data."""

from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import numpy as np
import patsy
from patsy.infix_parser import ParseNode
from patsy.parse_formula import parse_formula

from waxglm.errors import DataError, WaxglmError
from waxglm.formula.factors import LEARNED, Factor
from waxglm.formula.terms import PAIR_FUNCTIONS

# A column only ever sorts pairs into groups, or may be a term of its own too, or is part of a
# calculation, or of a sum.
Use = Literal["groups", "levels", "value", "sum"]


@dataclass(frozen=True)
class Formula:
    """A formula, checked against the columns on offer. The intercept is the empty term."""

    text: str
    response: Factor
    terms: tuple[tuple[Factor, ...], ...]

    @classmethod
    def parse(cls, text: str, columns: Collection[Hashable]) -> "Formula":
        """Parse `text`; an unknown name, or an R habit that patsy would misread, is an error."""
        if not isinstance(text, str):
            raise DataError(
                f"The formula must be text, not a {type(text).__name__}. "
                'It comes first, as in glm("edge ~ distance", net).'
            )
        with explained(text):
            _refuse_idle_operators(parse_formula(text))
            model = patsy.ModelDesc.from_formula(text)
            left, right = (
                [tuple(Factor.read(f.code, columns) for f in term.factors) for term in side]
                for side in (model.lhs_termlist, model.rhs_termlist)
            )
        if len(left) != 1 or len(left[0]) != 1 or not right:
            raise DataError(
                f"The formula {text!r} needs one response, a tilde and at least one term, "
                'as in "edge ~ distance".'
            )
        offsets = [term for term in right if any(factor.is_offset for factor in term)]
        for term in offsets:
            if len(term) > 1 or term[0].outermost != "offset":
                raise DataError(
                    f"In {text!r}, offset() must be a term of its own, as in "
                    '"edge ~ distance + offset(total(log(size)))".'
                )
        if len(offsets) == len(right):
            raise DataError(f"{text!r} has only an offset, so nothing is left to estimate.")
        return cls(text, left[0][0], tuple(right))

    @property
    def factors(self) -> list[Factor]:
        """The expressions on the right-hand side."""
        return [factor for term in self.terms for factor in term]

    @property
    def variables(self) -> list[str]:
        """The columns that the right-hand side reads."""
        return list(dict.fromkeys(name for f in self.factors for name in f.variables))

    @property
    def smooth(self) -> bool:
        """Whether every term is known to be row by row, and continuous between `steps`."""
        return all(factor.steps is not None for factor in self.factors)

    @property
    def steps(self) -> list[float]:
        """The numbers that columns are compared with."""
        return [step for factor in self.factors for step in factor.steps or ()]

    @property
    def learns(self) -> bool:
        """Whether a term takes its centre, scale or knots from the data."""
        return any(factor.calls & LEARNED for factor in self.factors)

    @property
    def treats_ends_alike(self) -> bool:
        """Whether it shows by its form that swapping a pair's two nodes changes nothing."""
        return all(factor.loose <= {"distance"} for factor in self.factors)

    def refuse_whole_node_columns(self) -> None:
        """Raise if a term that may look at a whole column does so within a pair function."""
        for factor in self.factors:
            if factor.steps is None and factor.calls & {*PAIR_FUNCTIONS}:
                raise DataError(
                    f"{factor.code} may look at a whole column, which here has each node once for "
                    "every pair. Work the value out as a column of the node table, and use that."
                )

    def is_curve_of(self, name: Hashable) -> bool:
        """Whether the predictor is a smooth function of the column `name` alone."""
        return self.smooth and set(self.variables) <= {name}

    def use_of(self, name: str) -> Use:
        """Say how the right-hand side uses the column `name`."""
        if all(name in f.labels for f in self.factors if name in f.variables):
            return "levels" if any(f.bare == name for f in self.factors) else "groups"
        return "sum" if any(name in f.added for f in self.factors) else "value"

    def slope_of(self, name: Hashable) -> str | None:
        """Return the term that is the column `name` itself, if no other term uses that column."""
        terms = [term for term in self.terms if any(name in f.variables for f in term)]
        alone = len(terms) == 1 and len(terms[0]) == 1 and terms[0][0].bare == name
        return terms[0][0].code if alone else None


@contextmanager
def explained(text: str) -> Iterator[None]:
    """Turn whatever goes wrong while the formula `text` is read or run into a `DataError`."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (WaxglmError, MemoryError):
        raise
    except Exception as error:
        reason = str(getattr(error, "message", error)).rstrip(".")
        if "outside the outermost knots" in reason:
            reason = (
                "some values lie beyond the range that the spline was fitted on. Widen it, as in "
                "bs(distance, df=4, lower_bound=0, upper_bound=5000)"
            )
        raise DataError(f"The formula {text!r} failed: {reason}.") from error


def _refuse_idle_operators(node: ParseNode) -> None:
    if node.type == "**" and node.args[0].type == "PYTHON_EXPR":
        base = node.args[0].token.extra
        raise DataError(
            f"In a formula, {base}**2 means {base} crossed with itself, which is just {base}. "
            f"For a power, write I({base}**2)."
        )
    last = node.args[-1] if node.type == "-" else None
    if last and last.type == "PYTHON_EXPR" and last.token.extra.startswith("offset("):
        raise DataError(
            f"In a formula, a minus sign removes a term, so - {last.token.extra} would do "
            "nothing. Put the sign inside, as in + offset(-x)."
        )
    for child in node.args:
        _refuse_idle_operators(child)
