"""The figures of a fit: its coefficients, their uncertainty, and its scores."""

from typing import Literal, NoReturn

import numpy as np
import pandas as pd
from statsmodels.base.model import LikelihoodModelResults

from waxglm.errors import UndefinedError
from waxglm.inference import decay
from waxglm.inference.intervals import Inference, two_sided
from waxglm.refusals import refusal
from waxglm.results import criteria
from waxglm.results.model import PairModel

_SCORES = "nobs llf llnull deviance null_deviance df_resid aic aicc bic"


class Estimates(LikelihoodModelResults):
    """The part of `Results` that reads figures off a fit."""

    _fit: Inference

    use_t = False

    def __init__(self, fit: Inference) -> None:
        object.__setattr__(self, "_fit", fit)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"Results cannot be changed, so {name} cannot be set.")

    def __reduce__(self) -> tuple:
        return type(self), (self._fit,)

    def __repr__(self) -> str:
        params = ", ".join(f"{name}={value:.4g}" for name, value in self.params.items())
        options = f"link={self.link!r}" if self.family == "binomial" else f"family={self.family!r}"
        options += f", decay={self.decay!r}" if self._fit.model.curve else ""
        options += ", connected=True" if self.connected else ""
        return f"<Results of {self.estimator}({self.formula!r}, {options}): {params}>"

    @property
    def model(self) -> PairModel:
        """The statsmodels model, with ``loglike``, ``score``, ``hessian`` and ``fit``."""
        return PairModel(self._fit, type(self))

    @property
    def estimator(self) -> str:
        """The function that made the fit, "glm", "mle" or "loglinear"."""
        return self._fit.model.name

    @property
    def formula(self) -> str:
        """The formula."""
        return self._fit.design.formula.text

    @property
    def family(self) -> str:
        """The family, "binomial", "poisson", "gamma" or "gaussian"."""
        return self._fit.family.name

    @property
    def dispersion(self) -> float:
        """Pearson's statistic over its degrees of freedom; NaN for a response of 0 or 1.

        It is about 1 for Poisson counts and independent trials. Under "gamma" it is the squared
        coefficient of variation, and under "gaussian" the variance.
        """
        return np.nan if self._fit.family.dispersion else self._fit.dispersion

    @property
    def scale(self) -> float:
        """The `dispersion` by its name in statsmodels; 1 for a response of 0 or 1."""
        return float(np.nan_to_num(self.dispersion, nan=1.0))

    @property
    def link(self) -> str:
        """The link function, "log", "cloglog", "logit", "probit" or "identity"."""
        return self._fit.family.link.name

    @property
    def decay(self) -> str:
        """The name of the curve that stands for the term ``distance``."""
        return getattr(self._fit.model.curve, "name", "exponential")

    @property
    def connected(self) -> bool:
        """Whether the estimates are given that the network is connected."""
        return self._fit.model.connected is not None

    @property
    def cov_type(self) -> str:
        """The kind of covariance; "dyadic", "cluster", or "model" for independent pairs."""
        return self._fit.cov_type

    @property
    def unit(self) -> str | None:
        """The unit of distance, if it has a name."""
        return self._fit.meta.unit

    @property
    def route(self) -> str:
        """How the pairs were read.

        "exact" visits each pair, and "tree" a weighted part of them that stands for all. "sample"
        is such a part of a size that was asked for, and "lengths" reads only the links.
        """
        return self._fit.route.name

    @property
    def at_boundary(self) -> bool:
        """Whether the estimate lies on a constraint (p = 1 at a link, or `mle`'s s = 0 or q = 1).

        Intervals and tests then come from the profile likelihood, unless there are node effects.
        """
        return self._fit.coefficients.at_boundary

    @property
    def converged(self) -> bool:
        """Always true, since a fit that does not converge raises `EstimationError`."""
        return True

    @property
    def params(self) -> pd.Series:
        """The coefficients, by term."""
        return self._by_term(self._fit.params)

    @property
    def bse(self) -> pd.Series:
        """The coefficients' standard errors. On a boundary they are only a rough guide."""
        return self._by_term(self._fit.errors)

    @property
    def tvalues(self) -> pd.Series:
        """Wald's t statistics, or on a boundary the signed root of the likelihood ratio."""
        return self._by_term(self._fit.statistics)

    @property
    def df_inference(self) -> pd.Series:
        """The degrees of freedom of each coefficient's t; infinite for ``cov_type="model"``.

        They are few if its standard error rests on few nodes or clusters.
        """
        return self._by_term(self._fit.covariance.df(np.eye(len(self._fit.params))))

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values for each coefficient being zero."""
        return self._by_term(two_sided(self._fit.statistics, self.df_inference.to_numpy()))

    @property
    def cov_params_default(self) -> pd.DataFrame:
        """The covariance matrix of the coefficients, which ``cov_params()`` returns."""
        names, known = self._fit.names, self._known
        return pd.DataFrame(self._fit.covariance.matrix * np.outer(known, known), names, names)

    @property
    def normalized_cov_params(self) -> pd.DataFrame:
        """That matrix over the `scale`, as in statsmodels."""
        return self.cov_params_default / self.scale

    def remove_data(self) -> NoReturn:
        """Refuse, since most results are worked out from the data when they are asked for."""
        raise UndefinedError(
            "remove_data is not offered: a fit cannot be changed. Keep tidy() and glance()."
        )

    @classmethod
    def save(cls, fname: object, remove_data: bool = False) -> NoReturn:
        """Refuse, since a pickle serves only to pass a fit between processes."""
        raise UndefinedError(
            "save and load are not offered, since a pickled fit may not open in a later version. "
            "Store tidy() and glance(), or the network with its write()."
        )

    load = save

    def conf_int(
        self, alpha: float = 0.05, *, method: Literal["wald", "profile"] | None = None
    ) -> pd.DataFrame:
        """Return confidence intervals for the coefficients.

        Parameters
        ----------
        alpha : float
            The probability of missing; 0.05 gives 95% intervals.
        method : {"wald", "profile"}, optional
            By default the profile likelihood for a decay curve and on a boundary; else Wald's.

        Returns
        -------
        DataFrame
            By term, the lower limit in column 0 and the upper in column 1, as in statsmodels.
        """
        ends = self._fit.term_intervals(alpha, method)
        return pd.DataFrame(ends * self._known[:, None], index=self._fit.names)

    @property
    def s(self) -> float:
        """The rate of decay, per unit of distance, with any other terms held fixed.

        It exists if distance enters the formula as one plain term.
        """
        name = self._fit.slope_name
        if self.decay != "exponential":
            raise UndefinedError(f"The {self.decay} curve has no rate s. See decay_params().")
        if name is None:
            raise UndefinedError(
                f"{self.formula!r} has no single rate of decay s. That needs distance as one "
                "plain term (name a frame's column with distance=). See params instead."
            )
        return 0.0 - float(self.params[name])

    @property
    def q(self) -> float:
        """The curve's height at distance 0, exp(Intercept). It exists for distance alone.

        From lengths with no node count, it is NaN.
        """
        if not decay.has_q(self._fit) or len(self._fit.design.classes) > 1:
            raise UndefinedError(
                f"{self.formula!r} has no single q. That needs a probability, with distance as the "
                'only term, as in "edge ~ distance", and no node effects. See params.'
            )
        with np.errstate(over="ignore"):
            return float(np.exp(self.params.get("Intercept", 0.0)))

    @property
    def node_effects(self) -> pd.DataFrame:
        """What each node adds to the predictor, as ``effect``, or ``sender`` and ``receiver``.

        They average 0 over the ends of the links. A node with no links has -inf. One linked to
        all the others has inf, except under the log link, where p = 1 is within reach. One
        that is in no observed pair, in that role, has NaN.
        """
        at = self._fit.coefficients
        if at.effects is None:
            raise refusal("node_effects with none fitted")
        return at.effects.table(at[at.effects])

    def decay_params(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return s, q and their relatives, as far as the formula defines them.

        Parameters
        ----------
        alpha : float
            The probability that an interval misses.

        Returns
        -------
        DataFrame
            Columns ``estimate``, ``conf_low`` and ``conf_high``. Rows ``s`` (per unit of
            distance), ``q``, ``half_distance``, and the ``alpha`` and ``beta`` of networkx's
            p = beta exp(-d / (alpha L)), where L is the largest distance between two nodes. The
            half-distance is where the probability is half of that at 0, in units of distance and
            with any other terms at their mean over the links. Under the log link it is log 2 / s.
            Another curve has the rows ``q``, ``scale``, any ``shape`` or ``end``, and
            ``half_distance``. A limit of 0 or inf means that the data set none on that side.
            With ``distance * kind``, each class has its rows, as in ``s[kind=a]``.
        """
        return decay.decay_table(self._fit, alpha)

    @property
    def nobs(self) -> int:
        """The number of pairs in the fit; from lengths with no node count, of lengths."""
        return self._fit.nobs

    @property
    def n_edges(self) -> int:
        """The number of links in the fit."""
        return round(self._fit.data.n_edges)

    @property
    def n_nodes(self) -> int | None:
        """The number of nodes in the fit, if it is known."""
        return self._fit.meta.n_nodes

    @property
    def left_out(self) -> tuple[str, ...]:
        """In words, each part of the data that the fit did not use."""
        return self._fit.left_out

    @property
    def df_model(self) -> int:
        """The number of coefficients less one, as in statsmodels; node effects count."""
        return self._fit.n_params - 1

    @property
    def df_resid(self) -> int:
        """The number of pairs less the number of coefficients."""
        return self.nobs - self._n_params

    @property
    def llf(self) -> float:
        """The log-likelihood of all pairs at the estimate, whichever the estimator.

        From bare lengths it is the paper's likelihood, which compares only with other fits
        to the same lengths in the same region.
        """
        return self._fit.loglike(self._fit.value)

    @property
    def llnull(self) -> float:
        """The log-likelihood with only an intercept (the Erdos-Renyi graph), and any offsets."""
        return self._fit.loglike(self._fit.null_value)

    @property
    def deviance(self) -> float:
        """Twice the log-likelihood lost against a perfect fit; for 0 or 1, minus twice `llf`."""
        return self._fit.deviance(self._fit.value)

    @property
    def null_deviance(self) -> float:
        """The `deviance` with only an intercept, and any offsets."""
        return self._fit.deviance(self._fit.null_value)

    @property
    def aic(self) -> float:
        """Akaike's information criterion; lower is better."""
        return 2 * (self._n_params - self.llf)

    @property
    def claic(self) -> float:
        """The composite-likelihood AIC, which allows for shared nodes; lower is better.

        Each coefficient is charged by how much the fit's covariance inflates its variance, so for
        ``cov_type="model"`` it is `aic`.
        """
        return self.aic if self.cov_type == "model" else criteria.claic(self._fit)

    @property
    def aicc(self) -> float:
        """`aic` corrected for a small number of pairs."""
        k = self._n_params
        return self.aic + 2 * k * (k + 1) / (self.df_resid - 1) if self.df_resid > 1 else np.inf

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, with pairs as the sample; lower is better."""
        return float(self._n_params * np.log(self.nobs) - 2 * self.llf)

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return one row per coefficient, as R's broom does.

        Parameters
        ----------
        alpha : float
            The probability that an interval misses.

        Returns
        -------
        DataFrame
            Columns ``term``, ``estimate``, ``std_error``, ``statistic``, ``p_value``,
            ``conf_low`` and ``conf_high``.
        """
        ends = self.conf_int(alpha)
        columns = {"estimate": self.params, "std_error": self.bse, "statistic": self.tvalues}
        columns |= {"p_value": self.pvalues, "conf_low": ends[0], "conf_high": ends[1]}
        return pd.DataFrame(columns).reset_index(names="term")

    def glance(self) -> pd.DataFrame:
        """Return the fit as a whole in one row, ready to stack with those of other fits.

        Returns
        -------
        DataFrame
            Its columns are attributes of the fit. ``s`` and ``q`` are NaN where undefined.
            Links with values add ``family`` and ``dispersion``.
        """
        names = "estimator formula link cov_type unit n_nodes n_edges s q at_boundary df_model"
        row = {name: getattr(self, name, np.nan) for name in names.split()}
        for name in _SCORES.split():
            row[name] = getattr(self, name) if self._fit.scores_are_quick else np.nan
        if self.decay != "exponential" or self.connected:
            row |= {"decay": self.decay, "connected": self.connected}
        if not np.isnan(self.dispersion):
            row |= {"family": self.family, "dispersion": self.dispersion}
        return pd.DataFrame([row])

    @property
    def _label(self) -> str:
        """A short name that tells the fit from others of the same data."""
        label = self.formula if self.estimator == "glm" else self.estimator
        label += f", {self.decay}" if self._fit.model.curve else ""
        label += ", connected" if self.connected else ""
        if ends := self._fit.model.node_effects:
            label += f" + {'node' if ends is True else ends} effects"
        return label if self.link in ("log", "identity") else f"{label} ({self.link})"

    @property
    def _curve_values(self) -> dict[str, float]:
        """The estimates of `decay_params`, by the names that all curves share."""
        return decay.curve_values(self._fit)

    @property
    def _known(self) -> np.ndarray:
        """For each coefficient 1, or NaN if the data say nothing of it."""
        return np.where(self._fit.estimable, 1, np.nan)

    @property
    def _n_params(self) -> int:
        return self._fit.n_params - int((~self._fit.estimable).sum())

    def _by_term(self, values: np.ndarray) -> pd.Series:
        return pd.Series(values * self._known, index=self._fit.names)
