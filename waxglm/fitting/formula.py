"""Parsing a formula, and finding what it needs from the data."""

import ast
import difflib
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import patsy
import patsy.builtins
from patsy.parse_formula import parse_formula

from waxglm.errors import DataError, WaxglmError, listing, quote

# A column is only ever a term of its own, or is part of a calculation, or of a sum.
Use = Literal["levels", "value", "sum"]

_MATHS = ("abs", "exp", "expm1", "log", "log10", "log1p", "log2", "sqrt")
_SPLINES = frozenset({"bs", "cc", "cr", "te"})
_LEARNED = _SPLINES | {"center", "scale", "standardize"}
_CONTINUOUS = _LEARNED | {"I", "Q", *_MATHS}
_CONTINUOUS |= {
    f"np.{name}"
    for name in (*_MATHS, "cbrt", "clip", "maximum", "minimum", "power", "square", "tanh", "where")
}
_PLAIN_SYNTAX = (
    *(ast.Expression, ast.Name, ast.Constant, ast.Load, ast.keyword, ast.List, ast.Tuple),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.BitAnd, ast.BitOr),
    *(ast.UnaryOp, ast.USub, ast.UAdd, ast.Invert, ast.cmpop),
)

# Every name that a formula can see besides the columns. The caller's variables are not in it.
NAMESPACE: dict[str, Any] = {
    "np": np,
    "pd": pd,
    **{kind.__name__: kind for kind in (bool, float, int, str)},
    **{name: getattr(np, name) for name in _MATHS},
    **{name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__},
}


@dataclass(frozen=True)
class Factor:
    """One Python expression of a formula.

    Attributes
    ----------
    code : str
        The expression.
    variables : tuple of str
        The columns that it reads.
    calls : frozenset of str
        The functions that it calls.
    steps : tuple of float or None
        If it is known to be computed row by row and to be continuous, but for comparisons
        of a column with numbers, those numbers. Otherwise None.
    bare : str or None
        The column, if the expression is nothing else.
    levels_of : str or None
        The column, if the expression is that column alone or wrapped in ``C``.
    added : frozenset of str
        The columns that it adds or subtracts.
    """

    code: str
    variables: tuple[str, ...]
    calls: frozenset[str]
    steps: tuple[float, ...] | None
    bare: str | None
    levels_of: str | None
    added: frozenset[str | None]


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
            _refuse_idle_powers(parse_formula(text))
            model = patsy.ModelDesc.from_formula(text)
            left, right = (
                [tuple(_factor(f.code, columns) for f in term.factors) for term in side]
                for side in (model.lhs_termlist, model.rhs_termlist)
            )
        if len(left) != 1 or len(left[0]) != 1 or not right:
            raise DataError(
                f"The formula {text!r} needs one response, a tilde and at least one term, "
                'as in "edge ~ distance".'
            )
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
        return any(factor.calls & _LEARNED for factor in self.factors)

    @property
    def has_splines(self) -> bool:
        """Whether a term is a spline, which holds all its data while it learns."""
        return any(factor.calls & _SPLINES for factor in self.factors)

    def is_curve_of(self, name: Hashable) -> bool:
        """Whether the predictor is a smooth function of the column `name` alone."""
        return self.smooth and set(self.variables) <= {name}

    def use_of(self, name: str) -> Use:
        """Say how the right-hand side uses the column `name`."""
        if all(f.levels_of == name for f in self.factors if name in f.variables):
            return "levels"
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
        elif "factor contains missing values" in reason:
            reason = (
                "a categorical term has no level for some values. Make its bins cover every "
                "value; pd.cut needs include_lowest=True to cover its first edge"
            )
        raise DataError(f"The formula {text!r} failed: {reason}.") from error


def _refuse_idle_powers(node: Any) -> None:
    if node.type == "**" and node.args[0].type == "PYTHON_EXPR":
        base = node.args[0].token.extra
        raise DataError(
            f"In a formula, {base}**2 means {base} crossed with itself, which is just {base}. "
            f"For a power, write I({base}**2)."
        )
    for child in node.args:
        _refuse_idle_powers(child)


def _factor(code: str, columns: Collection[Hashable]) -> Factor:
    if code == ".":
        raise DataError('A formula cannot use "." for all other columns. List the terms.')
    tree = ast.parse(code, mode="eval")
    nodes = list(ast.walk(tree))
    for node in nodes:
        if advice := _misread(node):
            raise DataError(f"Python would misread {ast.unparse(node)!r} in a formula. {advice}")
    functions = [node.func for node in nodes if isinstance(node, ast.Call)]
    calls = frozenset(ast.unparse(function) for function in functions)
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    variables = []
    for node in nodes:
        name = _column(node)
        if name is None or name in local:
            continue
        if node in functions:
            _require(name, NAMESPACE, "function")
        elif name in columns or name not in NAMESPACE:
            _require(name, columns, "column")
            variables.append(name)
    body = tree.body
    wrapped = isinstance(body, ast.Call) and ast.unparse(body.func) == "C" and body.args
    levels_of = _column(body.args[0] if wrapped else body)  # type: ignore[attr-defined]
    steps = _steps([node for node in nodes if node not in functions])
    sums = [n for n in nodes if isinstance(n, ast.BinOp) and isinstance(n.op, ast.Add | ast.Sub)]
    return Factor(
        code,
        tuple(dict.fromkeys(variables)),
        calls,
        steps if calls <= _CONTINUOUS else None,
        _column(body),
        levels_of,
        frozenset(_column(side) for node in sums for side in (node.left, node.right)),
    )


def _misread(node: ast.AST) -> str | None:
    """Return advice if `node` is an R habit that means something else in Python."""
    match node:
        case ast.BinOp(op=ast.BitXor(), right=ast.Constant() | ast.UnaryOp(ast.USub())):
            return "^ is not a power: write I(distance**2)."
        case ast.BinOp(ast.Constant(), ast.BitOr()):
            return (
                "Random effects are not supported; dyadic standard errors allow for shared nodes."
            )
        case ast.BinOp(ast.Compare(), ast.Add(), ast.Compare()):
            return "Conditions add up to True, not 2: to count them, write 1 * (a > 0) + (b > 0)."
        case ast.Compare(ops=[_, _, *_]):
            return "Join two comparisons with &, as in I((distance > 1) & (distance < 2))."
        case ast.Call(ast.Name(id="log"), [_, _, *_]):
            return "log takes no base: use log10 or log2."
        case ast.Call(ast.Name(id="poly")):
            return "There is no poly: write distance + I(distance**2)."
    return None


def _column(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name) | ast.Call(ast.Name(id="Q"), [ast.Constant(str(name))]):
            return name
    return None


def _require(name: str, known: Collection[Hashable], kind: str) -> None:
    if name in known:
        return
    close = difflib.get_close_matches(name, [str(other) for other in known], n=1)
    guess = f" Did you mean {quote(close[0])}?" if close else ""
    choices = (
        f"The columns are {listing(known)}. A formula does not see your own variables: "
        "write the number in, or add a column."
        if kind == "column"
        else f"A formula can call {', '.join(_MATHS)}, np.*, and patsy's I, C, Q, center, "
        "standardize, bs and cr. For anything else, add a column."
    )
    raise DataError(f"The formula names an unknown {kind}, {quote(name)}.{guess} {choices}")


def _steps(nodes: list[ast.AST]) -> tuple[float, ...] | None:
    steps = []
    for node in nodes:
        match node:
            case ast.Compare(other, _, [ast.Constant(int(number) | float(number))]) | ast.Compare(
                ast.Constant(int(number) | float(number)), _, [other]
            ) if _column(other):
                steps.append(float(number))
            case _ if not isinstance(node, (ast.Call, *_PLAIN_SYNTAX)):
                return None
    return tuple(steps)
