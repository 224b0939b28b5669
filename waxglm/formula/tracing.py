"""A design's columns as expressions in the distance and in values of the two nodes.

Whatever a term reads from one node is worked out on the node table, once. The rest of the term is
run on expressions, which record it.

A traced formula must have the values that numpy gives it, at every pair. Comparing the two at some
pairs cannot show that, for they may part only at a tie. So `_check` holds each part to a rule.
"""

import ast
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from patsy import FactorInfo

from waxglm.formula.design import Design
from waxglm.formula.factors import column_of
from waxglm.formula.tables import value_of
from waxglm.formula.terms import PAIR_FUNCTIONS
from waxglm.pairs import expressions as ex
from waxglm.pairs.blocks import Block
from waxglm.pairs.columns import Columns, Covariates
from waxglm.pairs.expressions import DISTANCE, Expression, NotTraceable, Values, evaluate

# Each variable that comes from the nodes: its value at every node, and which end it is about.
NodeColumns = Mapping[str, tuple[pd.Series, str]]


def trace(
    design: Design, nodes: NodeColumns, constants: dict, block: Block, table: pd.DataFrame
) -> Covariates | None:
    """Return the expressions, if they give what patsy gives for a `block` with its `table`.

    The variables `constants` have one value for all pairs.
    """
    expected = design.covariates(table)
    try:
        with np.errstate(all="ignore"):
            values = {
                factor.name(): _Tracer(design, about, nodes, constants, block).value(factor.name())
                for factor, about in design.info.factor_infos.items()
            }
            _check(list(values.values()), block)
            traced = design.columns(values)
            found = at_pairs(traced, block)
    except Exception:  # A formula is any Python, which has countless ways to need real arrays.
        return None
    for (_, one), (_, other) in zip(design.named(found), design.named(expected), strict=True):
        size = np.abs(other[np.isfinite(other)]).max(initial=0)
        if not np.allclose(one, other, 0, 1e-10 * size, equal_nan=True):
            return None
    return traced


def at_pairs(traced: Covariates, block: Block) -> Covariates:
    """Return the values of expressions for the pairs of `block`."""
    known: dict[int, np.ndarray] = {}
    with np.errstate(all="ignore"):
        dense = [evaluate(column, block, known) for column in traced.x.dense]
        coded = traced.x.map(lambda value: evaluate(value, block, known))
        rest = (evaluate(each, block, known) for each in traced[1:])
        return Covariates(Columns(dense, coded), *rest).spelled_out(len(block))


def _check(factors: list, block: Block) -> None:
    """Refuse what the kernel might not compute as numpy does, and make the steps strict.

    The kernel has one type, so each part must be a test's result, or a number of 64 bits: not a
    label, nor a sum of flags, which numpy takes for an "or". A step, such as a comparison, a floor
    or the levels of an expression, would magnify an error in the last bit, so its operands must be
    exact. Whether the distance is depends on the space, and `Program` sees to that.
    """
    known: dict[int, np.ndarray] = {}
    for part in ex.walk(factors):
        types = [bool] if ex.is_boolean(part) else [float, int]
        if getattr(evaluate(part, block, known), "dtype", None) not in types:
            raise NotTraceable("a type")
        part.is_strict = part.function not in ex.CONTINUOUS
        if part.is_strict and not all(map(ex.is_exact, part.args)):
            raise NotTraceable("a step")


class _Tracer(ast.NodeTransformer):
    """Runs one factor, after replacing the parts that read nodes by names for their values."""

    def __init__(
        self, design: Design, about: FactorInfo, nodes: NodeColumns, constants: dict, block: Block
    ) -> None:
        self.design, self.about, self.nodes, self.block = design, about, nodes, block
        self.transforms = about.state["transforms"]
        self.names: dict[str, object] = {
            str(design.distance): DISTANCE,
            "offset": lambda value: value,
            **constants,
        }
        for name, transform in self.transforms.items():
            self.names[name] = SimpleNamespace(transform=_Piecewise(transform, block))

    def value(self, code: str) -> list[Values] | Values:
        """Return the factor's columns, or its codes."""
        tree = ast.parse(self.about.state["eval_code"], mode="eval").body
        numerical = self.about.type == "numerical"
        if (end := self._end(tree)) and not numerical:
            return Expression(end, self.design.codes(code, self._on_nodes(tree)))
        value = value_of(ast.unparse(self.visit(tree)), self.names)
        if numerical:
            return [1.0 * column for column in value] if isinstance(value, list) else [1.0 * value]
        value = getattr(value, "data", value)
        return sum(k * (value == level) for k, level in enumerate(self.about.categories))

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Call) and (name := ast.unparse(node.func)) in PAIR_FUNCTIONS:
            # Within it, an attribute stands for its values at the sources and then the targets.
            inner = self._on_nodes(node.args[0])
            values = _columns(inner[: len(inner) // 2], numbers=name != "same")
            ends = [(Expression("source", v), Expression("target", v)) for v in values]
            value = [_PAIR_TERMS[name](*each) for each in ends]
        elif end := self._end(node):
            value = [Expression(end, each) for each in _columns(self._on_nodes(node), False)]
        else:
            return self.generic_visit(node)
        self.names[key := f"_value{len(self.names)}"] = value if len(value) > 1 else value[0]
        return ast.Name(key)

    def _end(self, node: ast.AST) -> str | None:
        """Return the end of a pair that `node` reads, if it reads that alone."""
        names = set(self.design.formula.variables).intersection(map(column_of, ast.walk(node)))
        ends = {self.nodes[name][1] if name in self.nodes else None for name in names}
        return ends.pop() if len(ends) == 1 and isinstance(node, ast.expr) else None

    def _on_nodes(self, node: ast.AST) -> pd.Series | np.ndarray:
        columns = {name: values for name, (values, _) in self.nodes.items()}
        return value_of(ast.unparse(node), columns | self.transforms)


_PAIR_TERMS = {
    "same": lambda source, target: 1.0 * (source == target),
    "absdiff": lambda source, target: abs(source - target),
    "total": lambda source, target: source + target,
}


def _columns(values: pd.Series | np.ndarray, numbers: bool) -> list:
    """Split the values of the nodes into columns: of floats, flags, or else of labels."""
    kind = getattr(values, "dtype", np.dtype(float)).kind
    exact = kind in "iu" and np.abs(np.asarray(values)).max() > 2**53
    if not numbers and (kind not in "biuf" or exact):
        return [pd.Series(values).array]
    array = np.asarray(values, bool if kind == "b" and not numbers else float)
    if not numbers and kind != "b" and np.isnan(array).any():
        raise NotTraceable("undefined values")
    return list(np.ascontiguousarray(array.reshape(len(array), -1).T))


class _Piecewise:
    """A spline or a centring that patsy has learned, as sums of truncated powers.

    Their weights are fitted, so no step may read the result; nor can it, as a power is not exact.
    """

    def __init__(self, transform: Any, block: Block) -> None:
        self.transform, self.block = transform, block

    def __call__(self, x: Expression, *args: object, **options: object) -> list[Values] | Values:
        knots, repeats = np.unique(getattr(self.transform, "_all_knots", []), return_counts=True)
        degree = getattr(self.transform, "_degree", 3 if len(knots) else 1)
        if not len(knots):
            values = evaluate(x, self.block, {})
            knots = np.array([np.min(values), np.max(values)])

        def powers(x: np.ndarray) -> list:
            def rise(knot: float) -> np.ndarray:
                return (x - knot) * (1 / (knots[-1] - knot))

            terms = [1.0, *(rise(knots[0]) ** k for k in range(1, degree + 1))]
            for knot, count in zip(knots[1:-1], repeats[1:-1], strict=True):
                beyond = np.maximum(rise(knot), 0.0)
                steps = [beyond**k if k else 1.0 * (x >= knot) for k in range(degree, -1, -1)]
                terms += steps[:count]
            return terms

        places = (np.arange(degree + 1) + 0.5) / (degree + 1)
        probes = (knots[:-1, None] + np.diff(knots)[:, None] * places).ravel()
        known = np.asarray(self.transform.transform(probes, *args, **options))
        matrix = np.asarray(Columns.of(powers(probes)).dense).T
        weights = np.linalg.lstsq(matrix, known, rcond=None)[0]
        basis = Columns(powers(x))
        return basis @ weights if weights.ndim == 1 else [basis @ column for column in weights.T]
