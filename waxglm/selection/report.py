"""What `rank_models` returns: the table, its summary and its chart."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from waxglm.errors import DataError, listing, plural
from waxglm.network.network import Network
from waxglm.pairs.blocks import count_pairs
from waxglm.results.comparison import by_name
from waxglm.results.render import Facts, Report, Summary, Table, number
from waxglm.selection.embedding import Embedding
from waxglm.selection.model import BuiltIn, Score

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ROUNDING = 1e-5  # Bits per edge; the ends of the ranges searched cost less than this.


@dataclass(frozen=True)
class Entry:
    """A fitted model, with what its row of the table needs."""

    model: object
    score: Score
    params: dict[str, float]
    n_params: int
    uses_coordinates: bool


class Ranking(Report):
    """Random graph models, ranked by the probability that they give one network.

    Attributes
    ----------
    table : DataFrame
        A row per model, the best first. ``score`` is in bits per edge, within the bracket
        ``score_low`` to ``score_high``. ``ties`` names the models whose brackets overlap it, and
        ``rank`` is 1 more than the number that are surely better. ``llf`` is the log-likelihood
        in nats; then come ``params``, ``n_params``, ``aic``, ``bic`` (with pairs as the sample),
        whether it uses ``coordinates``, and the ``method``.
    models : dict
        The fitted models by name; a spatial one is a `Results`.
    scores : dict
        Their `Score`, with the forward and reverse estimates.
    embedding : Embedding or None
        The small world's best embedding, if "sw" was ranked.
    network : Network
        The nodes and links that were scored.
    left_out : tuple of str
        In words, each part of the data that was not.
    """

    def __init__(
        self,
        network: Network,
        entries: dict[str, Entry],
        embedding: Embedding | None,
        left_out: tuple[str, ...],
        notes: list[str],
    ) -> None:
        self.network, self.embedding, self.left_out = network, embedding, left_out
        self.table, self._notes = _table(entries, network), notes
        self.models = {name: entries[name].model for name in self.table.index}
        self.scores = {name: entries[name].score for name in self.table.index}

    def summary(self) -> Summary:
        """Return the report."""
        network, table = self.network, self.table
        counts = f"{plural(network.n_nodes, 'node')}, {plural(network.n_edges, 'link')}"
        facts = [("Data", f"{counts}, {'directed' if network.directed else 'undirected'}")]
        if self.left_out:
            facts.append(("Left out", "; ".join(self.left_out)))
        best, by_bic = table.index[table["rank"] == 1], table["bic"].idxmin()
        verdict = " and ".join(map(str, best)) + (" (tied)" if len(best) > 1 else "")
        facts.append(("Best", verdict if by_bic in best else f"{verdict}; by BIC, {by_bic}"))
        rows = [_cells(name, row) for name, row in table.iterrows()]
        headers = ["Rank", "Score", "Bracket", "Log-lik.", "AIC", "BIC", "Params"]
        marks = {
            "ties": "= brackets overlap, so a tie",
            "coordinates": "* uses the nodes' coordinates",
        }
        keys = [key for column, key in marks.items() if table[column].any()]
        params = [
            (str(name), ", ".join(f"{key} = {_value(value)}" for key, value in values.items()))
            for name, values in table["params"].items()
        ]
        parts: list[Facts | Table] = [
            Facts(facts),
            Table("Scores, in bits per edge (lower is better)", headers, rows, "; ".join(keys)),
            Facts(params),
        ]
        if notes := [("Note", note) for note in self._all_notes()]:
            parts.append(Facts(notes))
        return Summary(f"Graph models of {network.name}" if network.name else "Graph models", parts)

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Draw the scores as bars, with their uncertainty; see also `plot_rankings`.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return plot_rankings(self, ax=ax)

    def _all_notes(self) -> Iterator[str]:
        yield from self._notes
        if (grid := self.embedding) is not None:
            yield (
                f"The best embedding found on the {grid.side} x {grid.side} grid (alpha = "
                f"{number(grid.alpha)}, beta = {number(grid.beta)}) bounds the score of sw at "
                f"those values between {grid.bounds[0]:.2f} and {grid.bounds[1]:.2f}. The lower "
                "bound is not a likelihood, so do not rank by it."
            )
        for name, model in self.models.items():
            if isinstance(model, BuiltIn) and (params := " and ".join(model.at_boundary)):
                yield f"{name} has {params} at the end of the range searched."
        for name in self.table.index[self.table["n_params"] > max(self.network.n_nodes / 2, 7)]:
            yield f"The score of {name} does not pay for a parameter at each node. Go by its BIC."
        if self.table["coordinates"].any() and not self.table["coordinates"].all():
            yield (
                "The table compares predictions of the links given the positions. That is fair "
                "if the positions were measured, and not if they were laid out to suit the links."
            )


def plot_rankings(
    *rankings: Ranking | Sequence[Ranking] | Mapping[str, Ranking], ax: "Axes | None" = None
) -> "Figure":
    """Draw the scores of one network or several as bars, in bits per edge.

    A hatched top marks a score's bracket, and a line the bounds from the best embedding.

    Parameters
    ----------
    *rankings : Ranking, or one list or dict of them
        All directed, or all undirected.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib.figure.Figure
    """
    from waxglm.selection.plots import draw_scores

    given = by_name(rankings, Ranking, lambda each: str(each.network.name or "network"))
    if not (named := {str(name): each for name, each in given.items()}):
        raise DataError("Pass one or more results of rank_models, or a dict of them by name.")
    if 0 < len(directed := [k for k, v in named.items() if v.network.directed]) < len(named):
        raise DataError(
            f"Only some of the networks are directed ({listing(directed)}), and scores of the two "
            "kinds cannot be mixed. Draw each kind on axes of its own."
        )
    bounds = {name: each.embedding.bounds for name, each in named.items() if each.embedding}
    return draw_scores({name: each.table for name, each in named.items()}, bounds, ax)


def _table(entries: dict[str, Entry], network: Network) -> pd.DataFrame:
    pairs = count_pairs(network.n_nodes, network.directed)
    rows = [
        {
            "score": entry.score.bits,
            "score_low": entry.score.bracket[0],
            "score_high": entry.score.bracket[1],
            "llf": entry.score.llf,
            "params": entry.params,
            "n_params": entry.n_params,
            "aic": 2 * entry.n_params - 2 * entry.score.llf,
            "bic": np.log(pairs) * entry.n_params - 2 * entry.score.llf,
            "coordinates": entry.uses_coordinates,
            "method": entry.score.method,
        }
        for entry in entries.values()
    ]
    index = pd.Index(list(entries), name="model", tupleize_cols=False)
    table = pd.DataFrame(rows, index).sort_values("score", kind="stable")
    beaten = table["score_low"].to_numpy()[:, None] > table["score_high"].to_numpy() + _ROUNDING
    tied = ~(beaten | beaten.T | np.eye(len(table), dtype=bool))
    table.insert(3, "rank", 1 + beaten.sum(axis=1))
    table.insert(4, "ties", pd.Series([tuple(table.index[row]) for row in tied], table.index))
    return table


def _cells(name: object, row: pd.Series) -> list[str]:
    bracket = f"{row['score_low']:.3f} to {row['score_high']:.3f}"
    return [
        f"{name}*" if row["coordinates"] else str(name),
        f"={row['rank']}" if row["ties"] else str(row["rank"]),
        f"{row['score']:.3f}",
        "exact" if row["method"] == "exact" else bracket,
        *(f"{row[column]:,.1f}" for column in ("llf", "aic", "bic")),
        str(row["n_params"]),
    ]


def _value(value: object) -> str:
    return number(float(value)) if isinstance(value, Real) else str(value)
