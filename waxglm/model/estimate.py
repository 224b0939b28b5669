"""What an estimator hands back: its coefficients, and how their equations vary."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from waxglm.formula.design import Design
from waxglm.model.effects import NodeEffects
from waxglm.model.scoring import Variation
from waxglm.pairs.sums import Pairs


class Coefficients(NamedTuple):
    """The coefficients of a design, and the node effects if there are any."""

    design: Design
    params: np.ndarray
    effects: NodeEffects | None = None

    @property
    def n_params(self) -> int:
        """How many there are."""
        return len(self.params) + (0 if self.effects is None else self.effects.n_params)

    def eta(self, pairs: Pairs, typical: bool = False) -> Any:
        """Return the linear predictor of `pairs`, or of `typical` nodes in their place."""
        pairs = self.design.bend(pairs)
        eta = pairs.x @ (self.design.coding @ self.params) + pairs.offset
        if self.effects is None or typical:
            return eta
        return eta + pairs.at_ends(self.effects.values, self.effects.shift)


@dataclass(frozen=True, eq=False)
class Estimate:
    """The root of estimating equations that are sums over pairs, or over links.

    Attributes
    ----------
    coefficients : Coefficients
    basis : ndarray
        The coefficients are ``basis @ theta``.
    vary : callable
        Works out the `variation`, which only the last route needs.
    at_boundary : bool
        Whether a constraint binds.
    llf : float or None
        The model's log-likelihood, if finding the estimate gave it.
    details : dict
        Figures for the summary that only this estimator has.
    maximum : Coefficients or None
        Those to which `llf` belongs, if they were then corrected for bias.
    """

    coefficients: Coefficients
    basis: np.ndarray
    vary: Callable[[], Variation]
    at_boundary: bool = False
    llf: float | None = None
    details: dict = field(default_factory=dict)
    maximum: Coefficients | None = None

    @cached_property
    def variation(self) -> Variation:
        """How the equations vary."""
        return self.vary()
