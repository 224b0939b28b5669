"""The one results class of all estimators."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from statsmodels.base._prediction_inference import PredictionResultsMean
from statsmodels.stats.contrast import ContrastResults

from waxglm.diagnostics import rates, residuals
from waxglm.diagnostics.features import compare_graphs
from waxglm.diagnostics.missing import missing_links
from waxglm.diagnostics.statistics import check_statistics
from waxglm.diagnostics.valued_gof import compare_values
from waxglm.errors import DataError, UndefinedError, check_choice, check_count, check_flag
from waxglm.model.draws import simulate
from waxglm.network.network import Network
from waxglm.predictor.effects import is_finite, with_infinities
from waxglm.results import hypotheses
from waxglm.results.estimates import Estimates
from waxglm.results.newdata import new_pairs
from waxglm.results.render import Summary
from waxglm.results.simulations import Bootstrap, GoodnessOfFit
from waxglm.results.summary import summarise
from waxglm.seeds import Seed, generator

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BINNED = "low high distance pairs links total expected residual envelope_low envelope_high"


class Results(Estimates):
    """A fitted model of a network's links, as returned by `glm`, `mle` and `loglinear`.

    It is a statsmodels ``LikelihoodModelResults``. It cannot be changed, and it can be pickled to
    pass between processes. Coefficients are on the predictor's scale: ``Intercept`` is log q, and
    ``distance`` is -s per unit of distance.
    """

    @property
    def fittedvalues(self) -> pd.Series:
        """The fitted chance of a link for each pair in the fit; see `predict`."""
        return self.predict()

    def predict(
        self, new: object = None, *, which: Literal["mean", "linear"] = "mean", exog: object = None
    ) -> pd.Series:
        """Return the chance of a link, capped at 1; or for links with values, the mean value.

        Parameters
        ----------
        new : DataFrame, dict, Network, or one or more distances, optional
            Values of the formula's variables, with distances in the fit's unit. A network
            stands for its `Network.pairs`. By default, the pairs of the fit. With node effects,
            rows that name no ``source`` and ``target`` stand for nodes whose effects are 0.
            Rows that name two nodes of a fitted network need only the variables that change.
        which : {"mean", "linear"}
            "linear" gives the predictor instead, with no cap.
        exog : optional
            statsmodels' name for `new`.

        Returns
        -------
        Series
            Indexed like the rows of `new`, or of the fit's pair frame. It is NaN where a node's
            effect is unknown; see `node_effects`.
        """
        check_choice("which", which, ["mean", "linear"])
        pairs, index = new_pairs(self._fit, exog if new is None else new)
        eta, link = self._fit.predictor(pairs), self._fit.family.link
        values = link.inverse(eta) if which == "mean" else eta * link.stretch
        if self._fit.model.node_effects:
            values = np.where(is_finite(eta), values, with_infinities(values))
        return pd.Series(values, index)

    def get_prediction(self, exog: object = None) -> PredictionResultsMean:
        """Return what `predict` does with its uncertainty, as statsmodels does.

        Parameters
        ----------
        exog : DataFrame, dict, Network, or one or more distances, optional
            As ``new`` for `predict`.

        Returns
        -------
        statsmodels PredictionResultsMean
            With ``predicted_mean``, ``se_mean``, ``conf_int()`` and ``summary_frame()``. On a
            boundary its intervals come from the profile likelihood.
        """
        return self._fit.prediction(*new_pairs(self._fit, exog))

    def predict_interval(self, new: object = None, alpha: float = 0.05) -> pd.DataFrame:
        """Return what `predict` does with its confidence interval.

        Parameters
        ----------
        new : DataFrame, dict, Network, or one or more distances, optional
            As for `predict`.
        alpha : float
            The probability that an interval misses.

        Returns
        -------
        DataFrame
            Columns ``estimate``, ``conf_low`` and ``conf_high``.
        """
        table = self.get_prediction(new).summary_frame(alpha).drop(columns="mean_se")
        return table.set_axis(["estimate", "conf_low", "conf_high"], axis=1)

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return a report in the style of R.

        Parameters
        ----------
        alpha : float
            The probability that an interval misses.

        Returns
        -------
        Summary
            Print it, or call its ``as_text``, ``as_html`` or ``as_latex``.
        """
        return summarise(self, self._fit, alpha)

    def simulate(
        self, seed: Seed = None, *, connected: bool | None = None
    ) -> Network | pd.DataFrame | dict:
        """Draw new data with the fitted means, within any truncation.

        Probabilities are capped at 1. Values vary as much as the data do about the fit.

        Parameters
        ----------
        seed : int or numpy.random.Generator, optional
        connected : bool, optional
            Draw given that the links connect the nodes, whatever their direction. By default, as
            the fit was made.

        Returns
        -------
        Network, DataFrame or dict
            A fit to networks gives their nodes with new links, and a fit with a region gives
            new nodes in the region. A fit to a frame gives its pairs with a new response.
        """
        connected = None if connected is None else check_flag("connected", connected)
        return simulate(self._fit, generator(seed), connected)

    def test_distance(self) -> hypotheses.HypothesisTest:
        """Test whether distance matters: the Waxman graph against the Erdos-Renyi graph.

        The likelihood ratio is divided by the inflation that the fit's covariance shows. If the
        fit has an `s`, the test is one-sided, for s > 0. Otherwise it is two-sided, for all the
        terms in distance. Any other terms stay in both models. A fit of another curve is tested
        under the exponential, since with no decay a curve's shape means nothing.

        Returns
        -------
        HypothesisTest
            It prints like an R test, and has ``statistic``, ``df`` and ``pvalue``.
        """
        return hypotheses.distance_test(self._fit)

    def t_test(self, r_matrix: object, **options: object) -> ContrastResults:
        """Test linear hypotheses on the coefficients one by one, as statsmodels does.

        On a boundary the statistics and intervals come from the profile likelihood.

        Parameters
        ----------
        r_matrix : str, array_like or tuple
            Equations such as ``"distance = -0.001"``; rows R for ``R @ params = 0``; or (R, q).
        **options
            As in statsmodels.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults
        """
        return hypotheses.t_test(self._fit, r_matrix, **options)

    def wald_test(self, r_matrix: object, **options: object) -> ContrastResults:
        """Test linear hypotheses jointly, by chi-square; on a boundary, of the likelihood ratio.

        Parameters
        ----------
        r_matrix : str, array_like or tuple
            As for `t_test`.
        **options
            As in statsmodels. The statistic is always a scalar.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults
        """
        return hypotheses.wald_test(self._fit, r_matrix, **options)

    def profile(self, term: str | None = None) -> pd.DataFrame:
        """Return the profile likelihood of one coefficient.

        Parameters
        ----------
        term : str, optional
            By default the slope in distance or a curve's first, or else the last coefficient.

        Returns
        -------
        DataFrame
            At each ``value`` of the coefficient, the likelihood-ratio ``statistic`` under the
            fit's covariance. It is scaled to be below 3.84 within the 95% interval.
        """
        return self._fit.profile_table(term or self._fit.main_term)

    def bootstrap(
        self, draws: int = 200, seed: Seed = None, *, n_jobs: int | None = None
    ) -> Bootstrap:
        """Simulate graphs from the fit, and estimate again from each.

        Under a dyadic covariance each draw also resamples the nodes, and so allows for hubs.

        Parameters
        ----------
        draws : int
            How many graphs.
        seed : int or numpy.random.Generator, optional
        n_jobs : int, optional
            The number of joblib workers, which changes no result; -1 uses all cores.

        Returns
        -------
        Bootstrap
            With the ``params`` of each graph, ``bse``, ``bias`` and ``conf_int()``.
        """
        return Bootstrap(self._fit, draws, seed, n_jobs)

    def gof(
        self,
        draws: int = 199,
        seed: Seed = None,
        *,
        statistics: Mapping[str, Callable[[Network], float]] | None = None,
        n_jobs: int | None = None,
    ) -> GoodnessOfFit:
        """Judge the fit by simulation: degrees, link lengths, clustering and components.

        From bare lengths, only their distribution can be judged. For links with values, the
        residuals are judged by distance and by node, and on whether the two directions agree.
        Several networks are judged together, and your statistics by their mean over them.

        Parameters
        ----------
        draws : int
            How many graphs to simulate; the least p-value is 1 / (draws + 1).
        seed : int or numpy.random.Generator, optional
        statistics : dict, optional
            Your own features by name, each a function from a `Network` to a number. They get rows
            in the table, with two-sided p-values.
        n_jobs : int, optional
            The number of joblib workers, which changes no result; -1 uses all cores.

        Returns
        -------
        GoodnessOfFit
            With a ``table``, an overall ``pvalue`` and a ``plot()``.
        """
        draws = check_count("draws", draws, 19)
        fit = self._fit
        if fit.meta.ids is None and fit.meta.distance is None:
            raise UndefinedError(
                "gof needs the pairs' nodes or distances. Name their columns with source=, target= "
                "and distance=."
            )
        compare = compare_values if fit.data.has_values else compare_graphs
        return GoodnessOfFit(
            fit, compare(fit, draws, seed, n_jobs, check_statistics(fit, statistics))
        )

    def residuals(
        self,
        kind: str = "deviance",
        *,
        bins: int | Sequence[float] | None = None,
        seed: Seed = None,
    ) -> pd.Series | pd.DataFrame:
        """Return residuals of the pairs, of bins of distance, or of the nodes.

        Parameters
        ----------
        kind : {"deviance", "response", "pearson", "quantile", "binned", "node"}
            The first four give one for each pair; "quantile" ones are randomised, and standard
            normal if the model is right. "binned" and "node" need no table of pairs.
        bins : int or sequence of float, optional
            For "binned", their edges, or how many equal ones reach the longest link. By default
            they are narrower where links are many. A few more follow the longest link.
        seed : int or numpy.random.Generator, optional
            For "quantile".

        Returns
        -------
        Series or DataFrame
            Pairs are indexed as in `predict`. A bin has its range (``low``, ``high``) and mean
            ``distance`` in the fit's unit, ``pairs``, ``links``, ``expected`` links, a deviance
            ``residual`` and its 95% envelope. A node has its ``degree`` (in plus out), the
            ``expected`` degree, and a Pearson ``residual``. For links with values, ``expected``
            and ``residual`` are about a bin's ``total`` and a node's ``strength``.
        """
        check_choice("kind", kind, [*residuals.PAIR_KINDS, "binned", "node"])
        if kind == "node":
            return residuals.node_residuals(self._fit)
        if kind == "binned":
            table = rates.binned(self._fit, bins)[_BINNED.split()]
            return table if self._fit.data.has_values else table.drop(columns="total")
        return residuals.pair_residuals(self._fit, kind, generator(seed))

    def surprising_links(self, top: int = 10) -> pd.DataFrame:
        """Return the links that the fit finds least likely.

        Parameters
        ----------
        top : int
            How many.

        Returns
        -------
        DataFrame
            Their ends, ``distance``, fitted ``probability``, and ``bits``, which is -log2 of it.
            For links with values it is that of at least their ``value``, given the ``fitted`` mean.
        """
        return residuals.surprising_links(self._fit).head(check_count("top", top, 1))

    def missing_links(self, top: int = 10) -> pd.DataFrame:
        """Return the likeliest pairs that have no link, for a network of any size.

        Parameters
        ----------
        top : int
            How many.

        Returns
        -------
        DataFrame
            Their ends, ``distance``, and the fitted ``probability`` of a link. For links with
            values they are in the order of their ``fitted`` mean.
        """
        return missing_links(self._fit, check_count("top", top, 1, 1_000_000))

    def influential_nodes(self, top: int = 10) -> pd.DataFrame:
        """Return the nodes whose removal would move the estimate most.

        Parameters
        ----------
        top : int
            How many.

        Returns
        -------
        DataFrame
            The node residuals, ``cooks_distance``, and for each term ``change_TERM``, the change
            in its coefficient. Under 20,000 pairs that comes from a refit without the node.
            Beyond, it is a one-step approximation, which is rough on a boundary.
        """
        return residuals.influential_nodes(self._fit).head(check_count("top", top, 1))

    def plot(
        self,
        which: str | Sequence[str] | None = None,
        *,
        ax: "Axes | None" = None,
        by: Hashable | pd.Series = None,
        bins: int | Sequence[float] | None = None,
        xscale: Literal["linear", "log"] | None = None,
        yscale: Literal["linear", "log"] | None = None,
        unit: str | None = None,
        residuals: Literal["nodes", "links"] | None = None,
        top: int = 0,
    ) -> "Figure":
        """Draw a sheet of diagnostic panels, or the chosen ones.

        Parameters
        ----------
        which : str or list of str, optional
            "decay", "binned", "qq" and "degrees" make the default sheet; there are also "map"
            and "profile". The sheet of a fit to lengths has the profile in place of the degrees,
            and that of links with values has "fitted", the observed against the fitted values.
        ax : matplotlib.axes.Axes, optional
            Where to draw a single panel, by default "decay". A further fit gets its own colour.
        by : str or Series, optional
            For "decay", draw each class of pair: by a node attribute, a term such as
            ``"same(country)"``, or any column of the pair data, the frame or ``networks=``.
        bins : int or sequence of float, optional
            As for `residuals`.
        xscale, yscale : {"linear", "log"}, optional
            For "decay". By default the rate is in logs, and distance too if most links are short.
        unit : str, optional
            The unit of distance to show, for a frame that does not know it.
        residuals : {"nodes", "links"}, optional
            Which of them "map" colours: by default the nodes, or the links under node effects.
        top : int
            How many of the largest "map" names.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from waxglm.diagnostics.decay_plot import PlotOptions
        from waxglm.diagnostics.plots import draw_panels

        if unit is not None and self.unit not in (None, unit):
            raise DataError(f"The fit measures distance in {self.unit}. Fit again to change that.")
        options = PlotOptions(by, bins, xscale, yscale, unit, residuals, top)
        kind = f"{self.link} link" if self.family == "binomial" else self.family
        kind += f", {self.decay} curve" if self._fit.model.curve else ""
        kind += ", given connected" if self.connected else ""
        name = f"{self._fit.meta.name}: " if self._fit.meta.name else ""
        title = f"{name}{self.formula} ({self.estimator}, {kind})"
        return draw_panels(self._fit.for_plots, which, options, title, name + self._label, ax)
