"""Setting fits side by side: `anova`, `compare` and `plot_fits`."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import pandas as pd
from scipy.special import softmax

from waxglm.errors import DataError, listing, quote
from waxglm.refusals import refusal
from waxglm.results.criteria import overdispersion
from waxglm.results.identity import difference, on_the_same_pairs
from waxglm.results.nesting import NotNested, lr_test
from waxglm.results.results import Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def anova(*fits: Results | Mapping[str, Results]) -> pd.DataFrame:
    """Test nested fits against each other, from the smallest to the largest.

    Each gain in deviance is divided by the ``inflation`` that the larger fit's covariance
    shows, so with ``cov_type="model"`` this is R's ``anova(..., test="Chisq")``. A fit by
    `mle` or `loglinear` stands for the maximum of its likelihood. The gain from node effects
    is divided by what sparse counts alone would make of it.

    Parameters
    ----------
    *fits : Results, or one dict of them by name
        Two or more fits to the same pairs, with the same link and kind of covariance.

    Returns
    -------
    DataFrame
        A row per fit, with ``df_resid`` and ``deviance``; and against the row before, ``df``,
        ``gain``, ``inflation``, ``statistic`` and a two-sided ``p_value``.

    Raises
    ------
    DataError
        If the fits are not nested, or differ in their pairs or kind of likelihood.

    Examples
    --------
    >>> import waxglm as wg
    >>> net = wg.datasets.load("uunet")
    >>> table = wg.anova(wg.glm("edge ~ 1", net), wg.glm("edge ~ distance", net))
    >>> table[["df", "gain"]].round(1).iloc[-1].tolist()
    [1.0, 84.2]
    """
    given = _named(fits, 2)
    named = dict(sorted(_comparable(given).items(), key=lambda item: item[1].df_model))
    for setting in ("link", "cov_type"):
        if len(values := {getattr(fit, setting) for fit in named.values()}) > 1:
            raise DataError(
                f"anova needs one {setting}, but the fits have {listing(sorted(values))}. "
                "Fit them alike, or use compare."
            )
    if any(fit.route == "lengths" for fit in given.values()):
        raise refusal("anova with region=")
    if any(fit.connected for fit in named.values()):
        raise refusal("anova with connected=True")
    rows = {
        k: {"df_resid": fit.df_resid, "deviance": _least_deviance(fit)} for k, fit in named.items()
    }
    for (name, small), (other, large) in pairwise(named.items()):
        df, unit = large.df_model - small.df_model, large._fit.family.unit
        gain = rows[name]["deviance"] - rows[other]["deviance"]
        try:
            inflation, statistic, p = lr_test(small._fit, large._fit, gain / unit, df)
        except NotNested:
            raise DataError(
                f"{quote(name)} is not nested in {quote(other)}: the second must be able to make "
                "all the curves of the first, and more, from the same columns in the same units. "
                "Use compare for fits that are not nested."
            ) from None
        rows[other].update(
            df=df, gain=gain, inflation=inflation * unit, statistic=statistic, p_value=p
        )
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")


def _least_deviance(fit: Results) -> float:
    if (fit.estimator == "glm" and fit._fit.known_value is not None) or fit._fit.model.curve:
        return fit.deviance
    return fit._fit.deviance(fit._fit.likelihood_profile.optimum.value)


def compare(*fits: Results | Mapping[str, Results]) -> pd.DataFrame:
    """Rank fits to the same pairs by information criteria.

    The order is that of `Results.claic`, which allows for shared nodes if any of the fits does.
    The other criteria take pairs as independent, so with hubs they favour needless terms.
    For flows and trials, the weights of ``claic`` allow for the largest fit's dispersion.

    Parameters
    ----------
    *fits : Results, or one dict of them by name

    Returns
    -------
    DataFrame
        A row per fit, the best first: ``n_params``, ``llf``, and for each of ``claic``, ``aic``,
        ``aicc`` and ``bic`` its value, its excess over the best (``delta_claic``) and its weight
        (``weight_claic``).

    Raises
    ------
    DataError
        If the fits differ in their pairs or kind of likelihood.
    """
    named = _comparable(_named(fits, 1))
    alike = list(named.values())
    rows = [{"n_params": fit._n_params, "llf": fit.llf} for fit in alike]
    table = pd.DataFrame(rows, index=pd.Index(list(named), name="model", tupleize_cols=False))

    def add(name: str, values: list[float], scale: float = 1.0) -> None:
        table[name] = values
        table[f"delta_{name}"] = delta = table[name] - table[name].min()
        table[f"weight_{name}"] = softmax(-delta / 2 / scale)

    add("claic", _claics(alike), overdispersion(max(alike, key=lambda fit: fit.df_model)._fit))
    for name in ("aic", "aicc", "bic"):
        add(name, [getattr(fit, name) for fit in alike])
    return table.sort_values("claic", kind="stable")


def _claics(fits: list[Results]) -> list[float]:
    """Return the CLAIC under one kind of covariance; or the AIC, if the fits can share none."""
    if len({fit.cov_type for fit in fits}) == 1:
        return [fit.claic for fit in fits]
    if any(fit._fit.meta.ids is None for fit in fits):
        return [fit.aic for fit in fits]
    is_clustered = all(fit._fit.model.choose_cov_type(None) == "cluster" for fit in fits)
    kind = "cluster" if is_clustered else "dyadic"
    alike = [fit if fit.cov_type == kind else fit.model.fit(cov_type=kind) for fit in fits]
    return [fit.aic + other.claic - other.aic for fit, other in zip(fits, alike, strict=True)]


def plot_fits(
    *fits: Results | Mapping[str, Results],
    ax: "Axes | None" = None,
    bands: int | None = None,
    bins: int | Sequence[float] | None = None,
    xscale: str | None = None,
    yscale: str | None = None,
    unit: str | None = None,
) -> "Figure":
    """Draw the curves of several fits with their 95% bands, over the observed rates.

    Parameters
    ----------
    *fits : Results, or one dict of them by name
        Fits with distances in one unit.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default in a new figure.
    bands : int, optional
        Give only the first so many a band.
    bins, xscale, yscale, unit
        As for `Results.plot`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    from waxglm.diagnostics.decay_plot import PlotOptions
    from waxglm.diagnostics.overviews import draw_curves

    named = _named(fits, 1)
    first, *others = records = [fit._fit for fit in named.values()]
    if len({fit.estimable[0] for fit in records}) > 1:
        raise DataError(
            "Some fits know q and some do not, so their curves share no scale. "
            "Pass n_nodes= to all."
        )
    if len(nouns := {fit.family.noun for fit in records}) > 1:
        raise DataError(
            f"The fits are about different things, {listing(sorted(nouns))}. Plot each."
        )
    shared = all(
        fit.scores_are_quick and first.scores_are_quick and not difference(first, fit)
        for fit in others
    )
    require_one_unit(named, unnamed=shared)
    curves = {str(name): fit._fit.for_plots for name, fit in named.items()}
    return draw_curves(curves, shared, bands, PlotOptions(None, bins, xscale, yscale, unit), ax)


def require_one_unit(fits: Mapping[Hashable, Results], unnamed: bool = False) -> None:
    """Raise unless all the fits name one unit of distance, or none does; some may be `unnamed`."""
    if len(units := {fit.unit: name for name, fit in fits.items() if fit.unit or not unnamed}) > 1:
        shown = ", ".join(f"{quote(k)} in {unit or 'an unnamed unit'}" for unit, k in units.items())
        raise DataError(
            f"The fits measure distance in different units: {shown}. Use one, and name it with "
            "the unit= of each network or region, or by calling a frame's column km or miles."
        )


def by_name(arguments: tuple, kind: type, label: Callable[..., str]) -> dict:
    """Name results that came as arguments, one list or one dict; none if any is not of `kind`."""
    whole = len(arguments) == 1 and isinstance(arguments[0], Mapping | list | tuple)
    given = arguments[0] if whole else arguments
    values = list(given.values() if isinstance(given, Mapping) else given)
    if not all(isinstance(each, kind) for each in values):
        return {}
    names = list(given if isinstance(given, Mapping) else map(label, values))
    if len(set(names)) < len(names):
        names = [f"{k + 1}: {name}" for k, name in enumerate(names)]
    return dict(zip(names, values, strict=True))


def _named(fits: tuple, least: int) -> dict[Hashable, Results]:
    if len(named := by_name(fits, Results, lambda fit: fit._label)) < least:
        raise DataError(
            f"Pass at least {least} results of glm, mle or loglinear, or a dict of them by name."
        )
    return named


def _comparable(named: dict[Hashable, Results]) -> dict[Hashable, Results]:
    """Return the fits scored on the same pairs, if they are of the same data."""
    (first_name, first), *others = named.items()
    for name, fit in others:
        if reason := difference(first._fit, fit._fit):
            raise DataError(
                f"{quote(first_name)} and {quote(name)} {reason}. Their likelihoods cannot be "
                "compared; fit the same data with the same truncation."
            )
    moved = on_the_same_pairs([fit._fit for fit in named.values()])
    return dict(zip(named, map(Results, moved), strict=True))
