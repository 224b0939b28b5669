"""Reading one Python expression of a formula: what it needs, and how it behaves."""

import ast
import difflib
import re
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import TypeGuard

from waxglm.errors import DataError, listing, quote
from waxglm.formula.terms import BOTH_ENDS, MATHS, NAMESPACE, PAIR_FUNCTIONS

ENDS = ("source", "target")

SPLINES = frozenset({"bs", "cc", "cr", "te"})
LEARNED = SPLINES | {"center", "scale", "standardize"}
_CONTINUOUS = LEARNED | {"I", "Q", "offset", *MATHS, *PAIR_FUNCTIONS}
_CONTINUOUS |= {
    f"np.{name}"
    for name in (*MATHS, "cbrt", "clip", "maximum", "minimum", "power", "square", "tanh", "where")
}
_PLAIN_SYNTAX = (
    *(ast.Expression, ast.Name, ast.Constant, ast.Load, ast.keyword, ast.List, ast.Tuple),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.BitAnd, ast.BitOr),
    *(ast.UnaryOp, ast.USub, ast.UAdd, ast.Invert, ast.cmpop),
)


@dataclass(frozen=True)
class Factor:
    """One Python expression of a formula.

    Attributes
    ----------
    code : str
        The expression as it was written.
    python : str
        The same, with each node attribute spelled out as its two columns.
    variables : tuple of str
        The columns that it reads.
    loose : frozenset of str
        Those that it reads outside `same`, `absdiff` and `total`.
    calls : frozenset of str
        The functions that it calls.
    outermost : str or None
        The function, if the expression is one call.
    steps : tuple of float or None
        If it is known to be computed row by row and to be continuous, but for comparisons
        of a column with numbers, those numbers. Otherwise None.
    bare : str or None
        The column, if the expression is nothing else.
    levels_of : str or None
        The column, if the expression is that column alone or wrapped in ``C``.
    labels : frozenset of str
        The columns that it only sorts into groups, or matches with text.
    added : frozenset of str
        The columns that it adds or subtracts.
    spline_inputs : tuple of str
        The expressions that its splines are built on.
    """

    code: str
    python: str
    variables: tuple[str, ...]
    loose: frozenset[str]
    calls: frozenset[str]
    outermost: str | None
    steps: tuple[float, ...] | None
    bare: str | None
    levels_of: str | None
    labels: frozenset[str | None]
    added: frozenset[str | None]
    spline_inputs: tuple[str, ...]

    @classmethod
    def read(cls, code: str, columns: Collection[Hashable]) -> "Factor":
        """Check the expression `code` against the columns on offer."""
        if code == ".":
            raise DataError('A formula cannot use "." for all other columns. List the terms.')
        tree = ast.parse(code, mode="eval")
        nodes = list(ast.walk(tree))
        for node in nodes:
            if advice := _misread(node):
                raise DataError(
                    f"Python would misread {ast.unparse(node)!r} in a formula. {advice}"
                )
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        functions = [call.func for call in calls]
        names = frozenset(map(ast.unparse, functions))
        steps = _steps([node for node in nodes if node not in functions])
        reads = _reads(nodes, calls, columns)
        body = tree.body
        levels_of = body.args[0] if _calls(body, {"C"}) else body
        grouped = [levels_of, *(part for node in nodes for part in _only_matched(node))]
        calculated = {name for node in reads if node not in grouped for name in reads[node]}
        sides = [
            side
            for node in nodes
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)
            for side in (node.left, node.right)
        ]
        variables = tuple(dict.fromkeys(name for each in reads.values() for name in each))
        spelled = ast.unparse(_SpellOut(reads).visit(tree))
        return cls(
            code=code,
            python=spelled if names & {*PAIR_FUNCTIONS} else code,
            variables=variables,
            loose=frozenset(each[0] for each in reads.values() if len(each) == 1),
            calls=names,
            outermost=ast.unparse(body.func) if isinstance(body, ast.Call) else None,
            steps=steps if names <= _CONTINUOUS else None,
            bare=column_of(body),
            levels_of=column_of(levels_of),
            labels=frozenset(variables) - calculated,
            added=frozenset(name for side in sides for name in reads.get(side, ())),
            spline_inputs=tuple(
                ast.unparse(call.args[0]) for call in calls if _calls(call, SPLINES - {"te"})
            ),
        )

    @property
    def label(self) -> str:
        """The expression with no Python that only serves the formula."""
        text = re.sub(r"""\bQ\((['"])(.*?)\1\)""", r"\2", self.code).replace("np.", "")
        return text[2:-1] if self.outermost == "I" else text

    @property
    def is_offset(self) -> bool:
        """Whether it calls ``offset``."""
        return "offset" in self.calls


class _SpellOut(ast.NodeTransformer):
    """Replaces each node attribute with a call that joins its two columns."""

    def __init__(self, reads: dict[ast.AST, tuple[str, ...]]) -> None:
        self.reads = reads

    def visit(self, node: ast.AST) -> ast.AST:
        if len(names := self.reads.get(node, ())) < 2:
            return self.generic_visit(node)
        return ast.parse(f"{BOTH_ENDS}(Q({names[0]!r}), Q({names[1]!r}))", mode="eval").body


def _reads(
    nodes: list[ast.AST], calls: list[ast.Call], columns: Collection[Hashable]
) -> dict[ast.AST, tuple[str, ...]]:
    """Map each mention of data to its column, or for a node attribute to its two columns."""
    functions, inside = [call.func for call in calls], set()
    for call in calls:
        if ast.unparse(call.func) in PAIR_FUNCTIONS:
            parts = set(ast.walk(call)) - {call}
            nested = any(_calls(part, PAIR_FUNCTIONS) for part in parts)
            if len(call.args) != 1 or call.keywords or nested:
                raise DataError(
                    f"In {ast.unparse(call)}, {ast.unparse(call.func)} must be given one value "
                    "for each node, as in same(country) or total(log(population))."
                )
            inside |= parts
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    attributes = [
        name[: -len("_source")]
        for name in columns
        if isinstance(name, str) and name.endswith("_source") and name[:-6] + "target" in columns
    ]
    reads: dict[ast.AST, tuple[str, ...]] = {}
    for node in nodes:
        name = column_of(node)
        if name is None or name in local:
            continue
        if node in functions:
            _require(name, NAMESPACE, "function")
        elif node in inside and (name in attributes or name not in NAMESPACE):
            _require_attribute(name, attributes)
            reads[node] = tuple(f"{name}_{end}" for end in ENDS)
        elif name in columns or name in attributes or name not in NAMESPACE:
            _require(name, columns, "column")
            reads[node] = (name,)
    return reads


def _calls(node: ast.AST, functions: Collection[str]) -> TypeGuard[ast.Call]:
    return isinstance(node, ast.Call) and bool(node.args) and ast.unparse(node.func) in functions


def _only_matched(node: ast.AST) -> list[ast.expr]:
    """Return the parts of `node` that it only tests for equality."""
    match node:
        case ast.Call(ast.Name(id="same"), [part]) | ast.Compare(
            part, [ast.Eq() | ast.NotEq()], [ast.Constant(str())]
        ):
            return [part]
    return []


def _require_attribute(name: str, attributes: list[str]) -> None:
    if name not in attributes:
        raise DataError(
            f"same, absdiff and total take node attributes, and {quote(name)} is not one. "
            + (f"The attributes are {listing(attributes)}. " if attributes else "There are none. ")
            + "Add a column to the node table (a copy, for a coordinate); a frame of pairs needs "
            "the two columns NAME_source and NAME_target."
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


def column_of(node: ast.AST) -> str | None:
    """Return the name that `node` is, plain or quoted with ``Q``, if it is one."""
    match node:
        case ast.Name(id=name) | ast.Call(ast.Name(id="Q"), [ast.Constant(str(name))]):
            return name
    return None


def _require(name: str, known: Collection[Hashable], kind: str) -> None:
    if name in known:
        return
    if f"{name}_source" in known:
        raise DataError(
            f"{quote(name)} belongs to a node, and the formula is about pairs of nodes. Write "
            f"same({name}), absdiff({name}) or total({name}); or in a directed network, "
            f"{name}_source and {name}_target."
        )
    close = difflib.get_close_matches(name, [str(other) for other in known], n=1)
    guess = f" Did you mean {quote(close[0])}?" if close else ""
    choices = (
        f"The columns are {listing(known)}. A formula does not see your own variables: "
        "write the number in, or add a column."
        if kind == "column"
        else f"A formula can call {', '.join(MATHS)}, np.*, same, absdiff, total, offset, and "
        "patsy's I, C, Q, center, standardize, bs and cr. For anything else, add a column."
    )
    raise DataError(f"The formula names an unknown {kind}, {quote(name)}.{guess} {choices}")


def _steps(nodes: list[ast.AST]) -> tuple[float, ...] | None:
    steps = []
    for node in nodes:
        match node:
            case ast.Compare(other, _, [ast.Constant(int(number) | float(number))]) | ast.Compare(
                ast.Constant(int(number) | float(number)), _, [other]
            ) if column_of(other):
                steps.append(float(number))
            case _ if not isinstance(node, (ast.Call, *_PLAIN_SYNTAX)):
                return None
    return tuple(steps)
