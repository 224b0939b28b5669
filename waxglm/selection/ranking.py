"""Fitting and scoring several models on one graph."""

import zlib
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np

from waxglm.errors import DataError, EstimationError, check_choice, check_number, warn
from waxglm.estimators.curves import compare_decay
from waxglm.estimators.glm import glm
from waxglm.network.network import Network
from waxglm.pairs.blocks import pair_keys
from waxglm.results.identity import difference_from_network
from waxglm.results.results import Results
from waxglm.seeds import Seed, generator
from waxglm.selection.attachment import PreferentialAttachment
from waxglm.selection.embedding import Embedding
from waxglm.selection.erdos_renyi import ErdosRenyi
from waxglm.selection.graph import Graph, as_network
from waxglm.selection.grid import Grid
from waxglm.selection.model import BuiltIn, Score
from waxglm.selection.power_law import PowerLaw
from waxglm.selection.report import Entry, Ranking
from waxglm.selection.small_world import SmallWorld

TOPOLOGICAL: dict[str, tuple[type[BuiltIn], dict]] = {
    "er": (ErdosRenyi, {}),
    "prg_shift": (PowerLaw, {}),
    "prg_zero": (PowerLaw, {"zero": True}),
    "pa": (PreferentialAttachment, {}),
    "sw": (SmallWorld, {}),
}
SPATIAL: dict[str, Callable[[Network], Results]] = {
    "waxman": partial(glm, "edge ~ distance"),
    "dastb": partial(glm, "edge ~ distance", link="cloglog"),
    "best_curve": lambda network: next(iter(compare_decay(network).fits.values())),
    "node_effects": partial(
        glm, "edge ~ distance", link="cloglog", node_effects=True, debias=False
    ),
}

_MIRRORED = (
    "Every link appears in both directions, so the directed models pay for each twice. If the "
    "network is undirected, build it with directed=False."
)


def rank_models(
    graph: Any,
    seed: Seed = None,
    *,
    models: str | Iterable | Mapping[str, Any] | None = None,
    extra: Any = (),
    effort: float = 1.0,
    n_jobs: int | None = None,
) -> Ranking:
    """Fit random graph models to a network, and rank them by the probability that they give it.

    A model's score is minus log2 of that probability, in bits per edge; lower is better. All are
    scored on the same nodes and links. So if some nodes have no position and a model uses
    coordinates, all leave those nodes out.

    Parameters
    ----------
    graph : Network or networkx.Graph
        Coordinates are not needed. Any that it has must have been measured, not fitted to the
        links as a layout is.
    seed : int or numpy.random.Generator, optional
        With the same seed, a model's row is the same whichever others are in the table.
    models : list, or dict by name, optional
        By default "er", "prg_shift", "prg_zero", "pa" and "sw", and with coordinates "waxman",
        "dastb", "best_curve" (the first of `compare_decay`) and "node_effects" (those of `glm`,
        under cloglog). An entry may also be a `GraphModel` class to fit, a model to score as it
        is, or the `Results` of a fit to this network.
    extra : list, or dict by name, optional
        Such entries to add to those of `models`.
    effort : float
        Multiplies the length of the annealing runs, which narrows their brackets.
    n_jobs : int, optional
        The number of joblib workers, which changes no result; by default all cores.

    Returns
    -------
    Ranking
        With a ``table``, a ``summary()`` and a ``plot()``.

    Raises
    ------
    DataError
        If the graph has no links, or is too large for "pa" and "sw" (100,000 nodes or 500,000
        links); or if a model is unknown, or differs from the graph in direction or in its data.

    Examples
    --------
    >>> import waxglm as wg
    >>> ranking = wg.rank_models(wg.datasets.load("uunet"), models=["er", "waxman"])
    >>> ranking.table["score"].round(2).to_dict()
    {'waxman': 4.07, 'er': 4.86}
    """
    network, effort = as_network(graph), check_number("effort", effort, positive=True)
    ErdosRenyi.checked(network)
    by_default = [*TOPOLOGICAL, *(SPATIAL if _has_located_edges(network) else ())]
    entries = _named(by_default if models is None else models, extra)
    left_out = network.removed
    if network.unlocated and any(map(_needs_positions, entries.values())):
        left_out = network.located().left_out
        network = network.subset(network.located(quiet=True).ids)
    for name, entry in entries.items():
        _check(name, entry, network)

    own, rng = Graph.of(network), generator(seed)
    entropy, notes, done = int(rng.integers(2**63)), [], {}
    keys = pair_keys(own.source, own.target, own.n)
    if own.directed and 2 * len(np.unique(keys)) == own.e:
        notes.append(_MIRRORED)
        warn(_MIRRORED)

    def evaluate(name: str) -> Entry:
        rng = np.random.default_rng([entropy, zlib.crc32(str(name).encode())])
        return _evaluate(entries[name], network, own, rng, effort, n_jobs)

    search = partial(Embedding, network, Grid(own), np.random.default_rng([entropy, 0]))
    # The small world takes about as long as these two together, so they get a thread of their own.
    with ThreadPoolExecutor(1) as pool:

        def aside(job: Callable, wanted: bool) -> Callable:
            return pool.submit(job).result if wanted and n_jobs != 1 else job

        jobs = {k: aside(partial(evaluate, k), v == "pa") for k, v in entries.items()}
        embed = aside(search, has_grid := entries.get("sw") == "sw")
        for name in sorted(entries, key=lambda name: entries[name] == "pa"):
            try:
                done[name] = jobs[name]()
            except EstimationError as error:
                if models is not None or entries[name] not in SPATIAL:
                    raise
                notes.append(f"{name} could not be fitted, so it is not in the table. {error}")
        embedding = embed() if has_grid else None
    done = {name: done[name] for name in entries if name in done}
    return Ranking(network, done, embedding, left_out, notes)


def _has_located_edges(network: Network) -> bool:
    return network.n_nodes - len(network.unlocated) > 1 and len(network.lengths) > 0


def _named(*groups: Any) -> dict[str, Any]:
    """Give every entry a name, and check that it is something that can be ranked."""
    entries: dict[str, Any] = {}
    for group in groups:
        if isinstance(group, str) or not isinstance(group, Iterable):
            group = [group]
        items = group.items() if isinstance(group, Mapping) else zip(repeat(None), group)
        for name, entry in items:
            if isinstance(entry, str):
                check_choice("model", entry, [*TOPOLOGICAL, *SPATIAL])
            elif not isinstance(entry, Results) and not hasattr(entry, "score"):
                raise DataError(
                    f"Cannot rank {entry!r:.60}. Pass a model's name, the Results of glm, or a "
                    "GraphModel, which has fit, params, score and simulate."
                )
            name = _default_name(entry) if name is None else name
            if name in entries:
                raise DataError(f"Two models are called {name!r}. Name them with a dict.")
            entries[name] = entry
    if not entries:
        raise DataError("models= is empty. Name at least one, or leave it out for all.")
    return entries


def _default_name(entry: Any) -> str:
    if isinstance(entry, Results):
        return entry._label
    return entry if isinstance(entry, str) else getattr(entry, "__name__", type(entry).__name__)


def _needs_positions(entry: Any) -> bool:
    if isinstance(entry, Results):
        return any("lack of a position" in part for part in entry.left_out)
    return isinstance(entry, str) and entry in SPATIAL


def _check(name: str, entry: Any, network: Network) -> None:
    """Raise now whatever would stop an entry, before the long work starts."""
    if isinstance(entry, str) and entry in SPATIAL:
        network.located(quiet=True)
        return
    model: Any = TOPOLOGICAL[entry][0] if isinstance(entry, str) else entry
    directed = getattr(model._fit.meta if isinstance(model, Results) else model, "directed", None)
    if not isinstance(model, type) and directed not in (None, network.directed):
        kinds = ("directed", "undirected") if directed else ("undirected", "directed")
        raise DataError(
            f"{name!r} is {kinds[0]} and the graph {kinds[1]}. Scores of the two kinds cannot be "
            "mixed, since a direction alone costs about a bit per edge. Fit it to this graph."
        )
    if isinstance(model, Results) and (reason := difference_from_network(model._fit, network)):
        raise DataError(
            f"{name!r} {reason}, so its likelihood is not that of this graph. Fit it to the whole "
            "network, with no truncation."
        )
    if isinstance(model, BuiltIn) or (isinstance(model, type) and issubclass(model, BuiltIn)):
        model.checked(network)


def _evaluate(
    entry: Any,
    network: Network,
    own: Graph,
    rng: np.random.Generator,
    effort: float,
    n_jobs: int | None,
) -> Entry:
    """Fit an entry unless it has its parameters, and score it; `own` is the network's `Graph`."""
    model = entry
    if isinstance(entry, str) and entry in SPATIAL:
        model = SPATIAL[entry](network)
    elif isinstance(entry, str):
        kind, options = TOPOLOGICAL[entry]
        model = kind.fit(own, rng, **options)
    elif isinstance(entry, type):
        model = model.fit(network, rng)
    if isinstance(model, Results):
        params = model.params.to_dict()
        if hasattr(model, "q"):
            params = {"s": model.s, "q": model.q} if hasattr(model, "s") else model._curve_values
        if entry == "best_curve" or model.decay != "exponential":
            params = {"decay": model.decay, **params}
            params.pop("half_distance", None)
        uses = model._fit.meta.distance in model._fit.design.formula.variables
        low, high = model._fit.bracket()
        method = "exact" if low == high else "thinning"
        score = Score(low, network.n_edges, low, high, high, 0.0, method)
        return Entry(model, score, params, model.df_model + 1, uses)
    if isinstance(model, BuiltIn):
        score = model.score(own, rng, effort=effort, n_jobs=n_jobs)
    else:
        score = model.score(network, rng)
    if not isinstance(score, Score) or not score.llf <= 1e-9:
        raise DataError(
            f"The score of {type(model).__name__} is {score!r:.60}, but must be the log of a "
            "probability, as Score.exact(log_probability, graph.n_edges)."
        )
    return Entry(model, score, dict(model.params), len(model.params), False)
