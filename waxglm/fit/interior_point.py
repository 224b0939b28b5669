"""Newton steps for many parameters: by conjugate gradients, with a barrier that fades away.

Under the log link the barrier keeps p < 1 at the edges; this is a primal-dual interior-point
method. Under the other links there is none.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from waxglm.errors import EstimationError, listing
from waxglm.fit.active_set import Damping
from waxglm.fit.hessian import Hessian, SparseInformation
from waxglm.fit.solver import Point, Step, Stepper
from waxglm.pairs import Columns, Rows

_LONGEST_STEP = 3.0
# The sampled Hessian is kept until some parameter has moved this far, or for ten steps.
_DRIFT = 0.1
_FIRST_BARRIER, _LAST_BARRIER = 0.03, 1e-9
_PERFECT, _SIDES = 1e-3, np.array([[-1], [1]])


class InteriorPoint(Stepper):
    """Steps for an `AbsorbedLikelihood`."""

    def __init__(self, likelihood: Any) -> None:
        self._likelihood, self._predictor = likelihood, likelihood.predictor
        self._limits, self._levenberg = likelihood.limits, Damping(self._predictor.is_curved)
        self._capped, self._drift = self._limits.pairs.cost > 0, np.inf
        self._blocks: SparseInformation | None = None
        self._height, self._force = _LAST_BARRIER * self._capped, np.zeros(0)

    def prepare(self, start: np.ndarray) -> np.ndarray:  # noqa: D102
        if self._limits.room(start).min(initial=1) >= 1e-3:
            return start
        self._height = _FIRST_BARRIER  # Close to the boundary, Newton's method would only creep.
        return self._predictor.raised(start, -2 * _FIRST_BARRIER)

    def barrier(self, vector: np.ndarray) -> float:  # noqa: D102
        slack = self._limits.room(vector)
        return self._height * np.log(slack).sum() if slack.min(initial=1) > 0 else -np.inf

    def move(self, vector: np.ndarray, change: np.ndarray) -> np.ndarray:  # noqa: D102
        predictor, edges, moved = self._predictor, self._limits.pairs, vector + change
        moved[: predictor.size] = np.clip(moved[: predictor.size], *predictor.box)
        if not (self._capped and predictor.is_curved.any()):
            return moved
        # A curve's bend can use up an edge's slack. The intercept gives back half of that planned.
        eta, x = predictor.linearize(edges, vector)
        planned = -eta - predictor.jvp(edges, x, change)
        return predictor.raised(moved, (self._limits.room(moved) - planned / 2).min(initial=0))

    def propose(self, point: Point, gradient: np.ndarray, rows: np.ndarray) -> Step:  # noqa: D102
        predictor, edges, count = self._predictor, self._limits.pairs, self._predictor.size
        if self._likelihood.family.name == "binomial" and point.value > -_PERFECT and not len(rows):
            raise EstimationError(
                "No finite estimate exists, because of separation: the node effects, with "
                f"{listing(predictor.names)}, can fit every pair exactly, as in "
                "a star or a chain. Fit without them."
            )
        blocks = self._sampled(point, not len(rows))
        ties, size, right = None, 1.0, gradient
        if self._capped:
            eta, x = predictor.linearize(edges, point.vector)
            slack, push = -eta, self._height / -eta
            force = self._force if len(self._force) else push
            right = gradient - predictor.gradient(predictor.vjp(edges, x, push))
            blocks, ties = self._with_edges(blocks, edges, x, force / slack)
        at_wall = (point.vector[:count] == predictor.box) & (_SIDES * right[:count] > 0)
        damping = self._levenberg.matrix + np.diag(1e30 * at_wall.any(axis=0))
        blocks = replace(blocks, terms=blocks.terms + damping)
        # This damping vanishes at the maximum, and keeps any one effect from leaping.
        ridge = np.abs(right[count:]) / _LONGEST_STEP
        tolerance = 1e-3 if ties is None else 1e-8
        (change,) = Hessian(blocks, ridge, rows, ties).solve(right[None], tolerance)
        if self._capped:
            rise = predictor.jvp(edges, x, change)
            size = min(1, 0.99 / max((rise / slack).max(), 1e-300))
            if size < 1 and self._height < _FIRST_BARRIER and not len(self._force):
                self._height = _FIRST_BARRIER
                return self.propose(point, gradient, rows)
            if self._height > _LAST_BARRIER or len(self._force):
                self._force = np.maximum((self._height + force * rise) / slack, 0.01 * force)
        self._step = Step(change, right @ change, size)
        if self._is_settled():
            return Step(size * change, size * self._step.gain, is_last=True)
        return self._step

    def accept(self, size: float) -> None:  # noqa: D102
        self._levenberg.update(self._step, size)
        self._drift += max(size * np.abs(self._step.change).max(), _DRIFT / 10)
        if size > 0.5 and self._step.gain < self._height * len(self._force):
            self._height = max(self._height * min(0.2, self._height**0.25), _LAST_BARRIER)

    def _is_settled(self) -> bool:
        """Whether to stop. Among many effects, some always creep on in ways that hardly matter."""
        likelihood, linear, gain = self._likelihood, self._predictor.linear, self._step.gain
        size, slopes = likelihood.effects.size, np.append(0, self._step.change[1 : linear.size])
        if likelihood.is_start:
            return gain < 0.01 * size
        if likelihood.route.is_exact:
            is_settled = gain < likelihood.accuracy / 200 and self._height <= _LAST_BARRIER
        else:
            is_still = likelihood.scale * slopes @ slopes < 3e-4
            is_settled = is_still and gain < 2e-6 * size and self._height <= 1e-6
        # Slopes that still move when the likelihood has all but stopped rising always will.
        if is_settled and np.abs(slopes).max() > 1e-2:
            raise EstimationError(
                "No finite estimate exists, because of separation: together with the node "
                f"effects, {listing(linear.along(slopes, 0.01))} can mark out pairs that are "
                "all linked or all unlinked. Drop the term or the node effects, or fit more data."
            )
        return is_settled

    def _sampled(self, point: Point, check: bool) -> SparseInformation:
        if self._blocks is None or self._drift > _DRIFT:
            check, self._blocks = check and self._blocks is None, None  # Two may not fit in memory.
            self._blocks, self._drift = self._likelihood.observed(point), 0.0
            if check and self._predictor.linear.size > 1:
                self._require_identified(self._blocks, point.vector)
        return self._blocks

    def _with_edges(
        self, blocks: SparseInformation, edges: Rows, x: Columns, weight: np.ndarray
    ) -> tuple:
        """Add the barrier's curvature at the edges, and return its part at the stiff ones."""
        groups, coding = self._likelihood.effects.groups, self._predictor.coding
        codes, ties = np.array(edges.codes(groups)), None
        if len(heavy := np.flatnonzero(weight > blocks.diagonal[codes].min(axis=0))):
            ends = np.tile(np.arange(len(heavy)), len(codes)), codes[:, heavy].ravel()
            own = sparse.csr_array((np.ones(len(ends[0])), ends), (len(heavy), groups.size))
            rows = sparse.hstack([sparse.csr_array(x.take(heavy).times(coding)), own], "csr")
            ties = rows.T @ sparse.diags_array(weight[heavy]) @ rows
        return blocks + SparseInformation.of(groups, coding, edges, x, weight), ties

    def _require_identified(self, blocks: SparseInformation, vector: np.ndarray) -> None:
        """Raise if the effects can stand in for some mix of the formula's columns."""
        predictor, effects = self._predictor, self._likelihood.effects
        edges, own = self._likelihood.route.edges, slice(1, predictor.linear.size)
        edges = edges.take(slice(None, None, edges.cost // max(20 * effects.size, 50_000) + 1))
        weight = 0.1 * edges.trials * (edges.at(effects.groups, effects.infinite != 0) == 0)
        _, x = predictor.linearize(edges, vector)
        blocks += SparseInformation.of(effects.groups, predictor.coding, edges, x, weight)
        blocks = replace(blocks, terms=blocks.terms[own, own], mixed=blocks.mixed[:, own])
        for tolerance, least in ((1e-5, 1e-2), (1e-13, 1e-8)):
            sizes, directions = np.linalg.eigh(blocks.partial_out(tolerance))
            if sizes[0] > least * blocks.terms.diagonal().mean():
                return
        names = listing(predictor.linear.along(np.append(0, directions[:, 0]), 0.01))
        raise EstimationError(
            f"The node effects already account for {names}, "
            "as they do for any term that is a sum of one part for each node, such as "
            "total(a) or a_source. Drop the term, or the node effects."
        )
