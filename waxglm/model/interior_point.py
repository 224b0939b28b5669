"""Newton steps for many parameters: by conjugate gradients, with a barrier that fades away.

Under the log link the barrier keeps p < 1 at the links; this is a primal-dual interior-point
method. Under the other links there is none.
"""

from typing import Any

import numpy as np
from scipy import sparse

from waxglm.errors import EstimationError, listing
from waxglm.model.hessian import Blocks, Hessian, gradients
from waxglm.model.solver import Penalty, Point, Step, Stepper
from waxglm.pairs.sums import Pairs

ON_BOUNDARY = 1e-6

_LONGEST_STEP = 3.0
# The sampled Hessian is kept until some parameter has moved this far.
_DRIFT = 0.1
_FIRST_BARRIER, _LAST_BARRIER = 0.03, 1e-9
_PERFECT = 1e-3


class InteriorPoint(Stepper):
    """Steps for a likelihood with a `NodePredictor`, less a `penalty`."""

    def __init__(self, likelihood: Any, penalty: Penalty) -> None:
        self._likelihood, self._penalty, self._predictor = likelihood, penalty, likelihood.predictor
        self._capped, self._drift = likelihood.family.capped, np.inf
        self._blocks: Any = None
        self._gain = np.inf
        self._height, self._force = _LAST_BARRIER * self._capped, np.zeros(0)

    def prepare(self, start: np.ndarray) -> np.ndarray:  # noqa: D102
        if self._capped and self._slack(start).min() < 1e-3:
            # Close to the boundary, Newton's method would only creep.
            start, self._height = start.copy(), _FIRST_BARRIER
            start[0] -= 2 * _FIRST_BARRIER / self._predictor.basis[0, 0]
        return start

    def barrier(self, vector: np.ndarray) -> float:  # noqa: D102
        if not self._capped:
            return 0.0
        slack = self._slack(vector)
        return self._height * np.log(slack).sum() if slack.min() > 0 else -np.inf

    def propose(self, point: Point) -> Step:  # noqa: D102
        predictor, links, count = self._predictor, self._predictor.links, len(self._predictor.basis)
        is_binomial = self._likelihood.family.kind == "binomial"
        if is_binomial and point.value > -_PERFECT and not len(self._penalty.rows):
            raise EstimationError(
                "No finite estimate exists, because of separation: the node effects, with "
                f"{listing(predictor.design.names)}, can fit every pair exactly, as in "
                "a star or a chain. Fit without them."
            )
        gradient = point.gradient + self._penalty.gradient(point.vector)
        blocks, ties, size = self._sampled(point), None, 1.0
        if self._capped:
            slack = self._slack(point.vector)
            force = self._force if len(self._force) else self._height / slack
            gradient -= predictor.gradient(
                *predictor.gradient_sums(links, self._height / slack / links.trials)
            )
            blocks, ties = self._with_links(blocks, force / slack)
        # This damping vanishes at the maximum, and keeps any one effect from leaping.
        ridge = np.abs(gradient[count:]) / _LONGEST_STEP
        (change,) = Hessian(blocks, ridge, self._penalty.rows, ties).solve(
            gradient[None], 1e-3 if ties is None else 1e-8
        )
        self._change, self._gain = change, gradient @ change
        if self._capped:
            rise = predictor.change(links, change)
            size = min(1, 0.99 / max((rise / slack).max(), 1e-300))
            if size < 1 and self._height < _FIRST_BARRIER and not len(self._force):
                self._height = _FIRST_BARRIER
                return self.propose(point)
            if self._height > _LAST_BARRIER or len(self._force):
                self._force = np.maximum((self._height + force * rise) / slack, 0.01 * force)
        if not self._is_settled(change):
            return Step(change, self._gain, size)
        self._require_settled(change)
        return Step(size * change, size * self._gain, is_last=True)

    def accept(self, size: float) -> None:  # noqa: D102
        self._drift += size * np.abs(self._change).max()
        if (
            size > 0.5
            and self._gain < self._height * len(self._force)
            and self._height > _LAST_BARRIER
        ):
            self._height = max(self._height * min(0.2, self._height**0.25), _LAST_BARRIER)

    def _is_settled(self, change: np.ndarray) -> bool:
        """Whether to stop. Among many effects, some always creep on in ways that hardly matter."""
        route, predictor = self._likelihood.route, self._predictor
        size, gain = len(predictor.degree), self._gain
        if not route.is_final:
            return gain < 0.01 * size
        if route.is_exact:
            return gain < route.accuracy / 200 and self._height <= _LAST_BARRIER
        slopes = predictor.n_links * np.sum(change[1 : len(predictor.basis)] ** 2)
        return gain < 2e-6 * size and slopes < 3e-4 and self._height <= 1e-6

    def _slack(self, vector: np.ndarray) -> np.ndarray:
        return -self._predictor.eta(self._predictor.links, vector)

    def _sampled(self, point: Point) -> Blocks:
        if self._drift > _DRIFT:
            family, predictor, first = self._likelihood.family, self._predictor, not self._blocks

            def weigh(pairs: Pairs) -> Any:
                return family.terms(predictor.eta(pairs, point.vector), pairs.response)[2]

            self._blocks = None  # Two at once may not fit in memory.
            self._blocks = Blocks.sampled(self._likelihood, weigh, point.curvature, point.vector)
            self._drift = 0.0
            if first and not len(self._penalty.rows):
                self._require_identified(self._blocks)
        return self._blocks

    def _with_links(self, blocks: Blocks, weight: np.ndarray) -> tuple[Blocks, Any]:
        """Add the barrier's curvature at the links, and return its part at the stiff ones."""
        predictor, links = self._predictor, self._predictor.links
        source, target = links.block.ends
        heavy = np.flatnonzero(
            weight > np.minimum(blocks.diagonal[source], blocks.diagonal[predictor.shift + target])
        )
        rows = gradients(predictor, links.take(heavy))
        ties = rows.T @ sparse.diags_array(weight[heavy]) @ rows if len(heavy) else None
        return blocks + Blocks.of(predictor, links, weight / links.trials), ties

    def _require_identified(self, blocks: Blocks) -> None:
        """Raise if the node effects can stand in for some mix of the terms."""
        if len(blocks.terms) < 2:
            return
        predictor, links = self._predictor, self._predictor.links
        free, most = (
            1.0 * ((predictor.degree > 0) | (predictor.active == 0)),
            20 * len(predictor.degree),
        )
        links = links.take(slice(None, None, len(links.block) // max(most, 50_000) + 1))
        blocks += Blocks.of(predictor, links, 0.1 * (links.at_ends(free, predictor.shift) == 2))
        effects, mixed = Hessian(blocks.among_effects()), blocks.mixed[:, 1:]
        square = blocks.terms[1:, 1:]
        for tolerance in (1e-5, 1e-13):
            fitted = effects.solve(mixed.T, tolerance).T
            sizes, directions = np.linalg.eigh(square - mixed.T @ fitted)
            if sizes[0] > (1e-2 if tolerance > 1e-6 else 1e-8) * square.trace() / len(square):
                return
        names = listing(predictor.terms_along(np.append(0, directions[:, 0]), 0.01))
        raise EstimationError(
            f"The node effects already account for {names}, "
            "as they do for any term that is a sum of one part for each node, such as "
            "total(a) or a_source. Drop the term, or the node effects."
        )

    def _require_settled(self, change: np.ndarray) -> None:
        """Raise if the slopes still move, though the likelihood has all but stopped rising."""
        slopes = np.append(0, change[1 : len(self._predictor.basis)])
        if np.abs(slopes).max() > 1e-2 and self._likelihood.route.is_final:
            names = listing(self._predictor.terms_along(slopes, 0.01))
            raise EstimationError(
                "No finite estimate exists, because of separation: together with the node "
                f"effects, {names} can mark out pairs that are "
                "all linked or all unlinked. Drop the term or the node effects, or fit more data."
            )
