"""The Waxman random graph, which is the spatial network with the exponential curve."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from waxglm.curves import Decay
from waxglm.errors import DataError, check_number
from waxglm.geometry.region import Region, check_region
from waxglm.sern import SERN, UNIT_SQUARE, Link


@dataclass(frozen=True, init=False, repr=False)
class Waxman(SERN):
    """The `SERN` with the exponential curve, given by its rate of decay.

    Parameters
    ----------
    s : float
        The rate of decay, at least 0, per unit of the region's length.
    q : float
        The height of the curve at distance 0: above 0, and under the log link at most 1.
    region : Region
        By default the unit square.
    link : {"log", "cloglog"}
        "log" gives Waxman's ``p = q * exp(-s * d)``, and "cloglog" the DASTB model,
        ``p = 1 - exp(-q * exp(-s * d))``.

    Examples
    --------
    >>> model = Waxman.from_mean_degree(3, n=1000, s=4)
    >>> print(f"{model.q:.4f} {model.mean_length():.4f} {model.cramer_rao(1000):.4f}")
    0.0155 0.3165 0.1313
    """

    s: float
    decay: Decay = field(default="exponential", init=False)
    scale: float = field(init=False)
    shape: None = field(default=None, init=False)
    end: None = field(default=None, init=False)

    def __init__(
        self,
        s: float,
        q: float,
        *,
        region: Region = UNIT_SQUARE,
        link: Link = "log",
        _sized_by_region: bool = False,
    ) -> None:
        object.__setattr__(self, "s", s := check_number("s", s))
        if link == "log" and check_number("q", q, positive=True) > 1:
            raise DataError(
                f"q={q:g} is the chance of a link at distance 0, so it must be at most 1. "
                "The arguments are (s, q); for alpha and beta, use Waxman.from_alpha_beta."
            )
        super().__init__(
            "exponential",
            q=q,
            scale=1 / s if s else np.inf,
            region=region,
            link=link,
            _sized_by_region=_sized_by_region,
        )

    def __repr__(self) -> str:
        return f"Waxman(s={self.s}, q={self.q}, region={self.region}, link={self.link!r})"

    @classmethod
    def from_alpha_beta(
        cls, *, alpha: float, beta: float, region: Region = UNIT_SQUARE, link: Link = "log"
    ) -> Self:
        """Build the model ``p = beta * exp(-d / (alpha * L))`` of Waxman and networkx.

        BRITE, and about half of the literature, swap the two names: pass BRITE's alpha as
        `beta`, and its beta as `alpha`.

        Parameters
        ----------
        alpha : float
            The range of the links, as a share of L, the region's diameter.
        beta : float
            The chance of a link at distance 0.
        region, link
            As for `Waxman`.

        Returns
        -------
        Waxman
        """
        if link == "log" and check_number("beta", beta, positive=True) > 1:
            raise DataError(
                f"beta={beta:g} is the chance of a link at distance 0, so it must be at most 1. "
                "If your source follows BRITE, swap alpha and beta."
            )
        scale = np.inf if alpha == np.inf else check_number("alpha", alpha, positive=True)
        return cls(
            1 / (scale * check_region(region).diameter),
            beta,
            region=region,
            link=link,
            _sized_by_region=True,
        )

    @property
    def alpha(self) -> float:
        """Waxman's and networkx's alpha (BRITE's beta), or 1 / (s * the region's diameter)."""
        return 1 / (self.s * self.region.diameter) if self.s else np.inf

    @property
    def beta(self) -> float:
        """Waxman's and networkx's beta (BRITE's alpha), which is q."""
        return self.q

    def _slopes(self, t: np.ndarray) -> list[np.ndarray]:
        return [t]
