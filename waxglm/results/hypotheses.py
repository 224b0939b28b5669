"""Tests of hypotheses about one fit, which follow its covariance."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import patsy
from scipy.special import chdtrc, fdtrc
from statsmodels.base.model import LikelihoodModelResults
from statsmodels.stats.contrast import ContrastResults

from waxglm.errors import DataError, UndefinedError, listing
from waxglm.fit.covariance import Covariance
from waxglm.inference.intervals import Inference, two_sided
from waxglm.refusals import refusal
from waxglm.results.model import PairModel
from waxglm.results.render import Facts, Report, Summary, number, p_value


@dataclass(frozen=True, repr=False)
class HypothesisTest(Report):
    """A likelihood-ratio test (Wald's, for a connected fit), which prints like those of R.

    Attributes
    ----------
    statistic : float
        Twice the gain in log-likelihood, divided by `inflation`.
    df : int
        The number of constraints.
    pvalue : float
    inflation : float
        How much dependence between links raises the variance; 1 if there is none.
    method, data, alternative : str
        What was tested, on what, and against what.
    """

    statistic: float
    df: int
    pvalue: float
    inflation: float
    method: str
    data: str
    alternative: str

    @property
    def result(self) -> str:
        """The statistic and the p-value in one line."""
        shown = p_value(self.pvalue)
        shown = f"< {shown[1:]}" if shown.startswith("<") else f"= {shown}"
        symbol = "W" if self.method.startswith("Wald") else "LR"
        return f"{symbol} = {number(self.statistic)}, df = {self.df}, p-value {shown}"

    def summary(self) -> Summary:
        """Return the report."""
        facts = [("data", self.data), ("result", self.result), ("alternative", self.alternative)]
        if abs(self.inflation - 1) > 1e-9:
            facts.append(("dependence", f"the plain ratio was divided by {self.inflation:.3g}"))
        return Summary(self.method, [Facts(facts)])


class NullDistribution(NamedTuple):
    """How a likelihood ratio varies under the null.

    Under dependence it is a sum of chi-squares, weighted by inflations that are estimated with so
    many degrees of freedom, `df_denom`. It has that `mean`, and twice `spread` as its variance.
    Matching those to an F distribution is Rao and Scott's second-order correction.
    """

    mean: float
    spread: float
    df_denom: float = np.inf

    @classmethod
    def of(cls, inflations: np.ndarray, rows: np.ndarray, cov: Covariance) -> "NullDistribution":
        """Return that for constraints on ``rows @ params``, which have those `inflations`."""
        return cls(inflations.sum(), inflations @ inflations, cov.joint_df(rows, cov.model))

    def test(self, ratio: float, df: int) -> tuple[float, float, float]:
        """Return the mean inflation of `df` constraints, `ratio` divided by it, and its p-value."""
        scaled = max(ratio, 0.0) / self.mean
        pvalue = _f_tail(scaled, self.mean**2 / self.spread, self.df_denom)
        return float(self.mean / df), float(scaled * df), pvalue


def _f_tail(statistic: float, df: float, df_denom: float) -> float:
    return float(chdtrc(df, df * statistic) if df_denom > 1e9 else fdtrc(df, df_denom, statistic))


def distance_test(fit: Inference) -> HypothesisTest:
    """Test whether distance matters, keeping any other terms."""
    if fit.model.curve is not None:  # With no decay, a curve's shape means nothing.
        return distance_test(fit.exponential)
    meta, names = fit.meta, fit.names
    dropped = fit.design.columns_using(meta.distance)
    if not dropped.any() or dropped.all():
        raise UndefinedError(
            f"{fit.design.formula.text!r} needs both a term in distance and an intercept for "
            "there to be a model without distance to test against. A frame's column of "
            "distances can be named with distance=."
        )
    if any(f.is_offset and meta.distance in f.variables for f in fit.design.formula.factors):
        raise UndefinedError(
            f"{fit.design.formula.text!r} has distance in an offset, which cannot be tested away."
        )
    rows, kept = np.eye(len(names))[dropped], np.array(names)[~dropped].tolist()
    kept += fit.design.offsets
    if fit.coefficients.effects is not None:
        kept.append("node effects")
    only_distance = kept == ["Intercept"]
    if fit.model.connected is not None:
        params, inflations = fit.params, fit.covariance.inflations(rows)
        ratio = rows @ params @ np.linalg.solve(rows @ fit.covariance.model @ rows.T, rows @ params)
    elif fit.model.name == "glm" and only_distance:
        params, ratio = fit.params, 2 * (fit.value - fit.null_value)
        inflations = fit.covariance.inflations(rows)
    else:
        profile = fit.test_profile
        params, inflations = profile.params, profile.inflations(rows, at_null=True)
        if only_distance:
            ratio = 2 * (profile.optimum.value - profile.likelihood.null_value())
        else:
            ratio = profile.ratio(rows, exactly=True)
    falls = fit.slope_name is None or params[names.index(fit.slope_name)] < 0
    null = NullDistribution.of(inflations, rows, fit.covariance)
    inflation, statistic, pvalue = null.test(ratio * falls, len(rows))
    alternative = f"the {fit.family.noun} depends on {meta.distance}"
    if fit.slope_name is not None:
        # The null, s = 0, is on the edge of the alternative: half of its graphs give a ratio of 0.
        pvalue = pvalue / 2 if statistic > 0 else 1.0
        alternative = f"the {fit.family.noun} falls with {meta.distance} (s > 0)"
    is_plain = only_distance and not fit.data.has_values
    null_model = "the Erdos-Renyi graph" if is_plain else f"a model with {listing(kept)}"
    kind = "Likelihood-ratio" if fit.model.connected is None else "Wald"
    method = f"{kind} test of distance, against {null_model}"
    inflation = inflation * fit.family.unit
    return HypothesisTest(
        statistic, len(rows), pvalue, inflation, method, fit.describe(), alternative
    )


def t_test(fit: Inference, r_matrix: object, **options: object) -> ContrastResults:
    """Test each linear hypothesis by itself."""
    rows, values = _constraints(fit, r_matrix)
    result = _wald(fit).t_test((rows, values), **options)
    if fit.needs_profile:
        roots = [fit.profile.signed_root(*each) for each in zip(rows, values, strict=True)]
        result.statistic = result.tvalue = np.array(roots)
    if options.get("cov_p") is None:
        df_denom = fit.covariance.df(rows)
        result.pvalue = np.squeeze(two_sided(np.ravel(result.tvalue), df_denom))
        result.conf_int = lambda alpha=0.05: fit.intervals(rows, alpha)
    return result


def wald_test(fit: Inference, r_matrix: object, **options: object) -> ContrastResults:
    """Test linear hypotheses jointly."""
    rows, values = _constraints(fit, r_matrix)
    # Scaling keeps coefficients in very different units from looking redundant.
    sizes = np.where(fit.errors > 0, fit.errors, 1)
    lengths = np.linalg.norm(rows * sizes, axis=1)
    rows, values = rows / lengths[:, None], values / lengths
    if np.linalg.matrix_rank(rows * sizes) < len(rows):
        raise DataError("The hypotheses repeat or contradict each other. Leave one out.")
    df = len(rows)
    if not fit.needs_profile:
        result = _wald(fit).wald_test((rows, values), **options | {"scalar": True})
        if fit.cov_type != "model" and all(options.get(k) is None for k in ("cov_p", "invcov")):
            # Hotelling's T-square, for a covariance with so many degrees of freedom.
            joint = fit.covariance.joint_df(rows, fit.covariance.matrix)
            df_denom = max(joint * (df + 1) / (2 * df), df)
            mean = result.statistic / (1 if options.get("use_f") else df)
            result.pvalue = _f_tail(mean * (1 - (df - 1) / df_denom), df, df_denom - df + 1)
        return result
    null = NullDistribution.of(fit.profile.inflations(rows), rows, fit.covariance)
    _, statistic, pvalue = null.test(fit.profile.ratio(rows, values), df)
    result = ContrastResults(
        chi2=statistic, df_denom=df, statistic=statistic, distribution="chi2", dist_args=(df,)
    )
    result.pvalue = pvalue
    return result


def _wald(fit: Inference) -> LikelihoodModelResults:
    """Return the fit as statsmodels' generic results, in which no coefficient is NaN."""
    model = PairModel(fit, type)
    results = LikelihoodModelResults(model, fit.params, fit.covariance.matrix, use_t=False)
    results.df_resid = max(fit.meta.n_pairs - len(fit.params), 1)
    return results


def _constraints(fit: Inference, r_matrix: object) -> tuple[np.ndarray, np.ndarray]:
    names = fit.names
    if isinstance(r_matrix, str):
        # Patsy respells a formula's terms with spaces, which a user need not copy.
        for name in sorted((name for name in names if " " in name), key=len):
            pattern = r"\s*".join(map(re.escape, name.replace(" ", "")))
            r_matrix = re.sub(pattern, name.replace("\\", r"\\"), r_matrix)
    try:
        constraint = patsy.DesignInfo(names).linear_constraint(r_matrix)
    except (patsy.PatsyError, TypeError, ValueError) as error:
        raise DataError(
            f"Cannot read the hypothesis {r_matrix!r} ({getattr(error, 'message', error)}). Write "
            f'equations in the terms {listing(names)}, as in "distance = 0".'
        ) from None
    if not constraint.coefs.any(axis=1).all():
        raise DataError("A hypothesis has only zero weights, so it says nothing. Leave it out.")
    if not fit.estimable[0] and constraint.coefs[:, 0].any():
        raise refusal("probabilities from lengths alone")
    return constraint.coefs, constraint.constants[:, 0]
