"""The `Network` class: nodes, edges, and the distances between the nodes."""

import copy
import os
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd

from waxglm.errors import DataError, check_choice, check_flag, listing, plural, warn
from waxglm.geometry.metrics import distance_label
from waxglm.network import graphs, matrices, tables, writing
from waxglm.network.columns import check_frame, set_aside
from waxglm.network.coordinates import split_coordinates
from waxglm.network.edges import (
    ENDS,
    Edges,
    distinct_pairs,
    ends_table,
    is_among,
    resolve_edges,
    resolve_unobserved,
    weight_argument,
)
from waxglm.network.labels import Matrix, Positions
from waxglm.network.located import Located
from waxglm.network.modes import MODES, split_modes
from waxglm.network.pair_data import pair_values
from waxglm.network.settings import RECORD, marked_options, stated, trace
from waxglm.pairs.blocks import PairSet, renumbered
from waxglm.pairs.extent import largest_distance

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from scipy.sparse import csr_array


class Network:
    """A graph whose nodes have positions, or known distances between them.

    Parallel links are merged and loops are dropped. Nodes without a position stay
    in the network, and are left out of spatial fits. A network does not change
    after it is built. Its own `nodes` and `edges` remember the options that rebuild it.

    Parameters
    ----------
    nodes : DataFrame or GeoDataFrame
        One row per node: ``id``, then ``lon`` and ``lat`` in degrees, or ``x``
        (with ``y`` and ``z``, or ``x1``, ``x2``, ...) in any unit. Other columns are
        node attributes. Without an id column, the index gives the ids. The points of a
        GeoDataFrame become longitudes and latitudes, unless `metric` is planar.
    edges : DataFrame, optional
        One row per link, with the ids of its ends in ``source`` and ``target``. By default none.
    directed : bool, optional
        Whether a link runs only from its source to its target. By default it runs both ways.
    weight : str or False, optional
        The column of the links' values; by default one called ``weight``, or else ``count``,
        ``flow``, ``freq`` or ``value``. A row whose value is 0 is not a link, and parallel links
        add their values. False says that there is none, so that every row is a link.
    pair_data : dict, optional
        By name, a value for each pair, which formulas can use. Each is a matrix (labelled, plain
        or sparse), or a table laid out like `edges` with one more column. Write ``(table, 0)`` to
        give the pairs that it lacks a value. A bare list of pairs gives 1 to those and 0 to others.
        A list or a whole table that has no pair in both orders holds both ways.
    modes : str, optional
        A column of `nodes` with two values, which makes a two-mode network; see `two_mode`.
    unobserved : DataFrame, optional
        Pairs that may or may not be linked, laid out like `edges`. Fits leave them out.
    unknown : {"error", "drop"}
        What to do with links to nodes that are not in `nodes`. Summaries count those dropped.
    metric : {"great_circle", "wgs84", "euclidean", "manhattan", "chebyshev", "arc"}, optional
        By default great-circle for longitudes and latitudes, and Euclidean otherwise.
        A geographic metric reads ``x`` as longitude and ``y`` as latitude. "arc" measures
        along a sphere about the origin, on which all the points lie.
    unit : str, optional
        Under a geographic metric, the unit to measure in: "km" (the default), "miles"
        or "m". Otherwise the name of the unit that the coordinates are already in.
    name : str, optional
        A title for summaries and plots.
    id, lon, lat, source, target : str, optional
        Column names, where the usual ones do not apply.
    coords : sequence of str, optional
        The columns of planar coordinates, in any number of dimensions.

    Raises
    ------
    DataError
        If ids repeat, a link names an unknown node, a coordinate is impossible, or a column
        with zeros could be the links' value and was not named.

    Examples
    --------
    >>> nodes = pd.DataFrame({"id": ["a", "b", "c"], "x": [0, 3, 3], "y": [0, 0, 4]})
    >>> edges = pd.DataFrame({"source": ["a", "a"], "target": ["b", "c"]})
    >>> Network(nodes, edges, unit="m").lengths.tolist()
    [3.0, 5.0]
    """

    def __init__(
        self,
        nodes: pd.DataFrame,
        edges: pd.DataFrame | None = None,
        *,
        directed: bool | None = None,
        weight: Hashable = None,
        pair_data: Mapping[str, object] | None = None,
        modes: Hashable = None,
        unobserved: pd.DataFrame | None = None,
        unknown: Literal["error", "drop"] = "error",
        metric: str | None = None,
        unit: str | None = None,
        name: str | None = None,
        id: Hashable = None,
        lon: Hashable = None,
        lat: Hashable = None,
        coords: Sequence[Hashable] | None = None,
        source: Hashable = None,
        target: Hashable = None,
    ) -> None:
        check_choice("unknown", unknown, ["error", "drop"])
        given = stated(
            directed=directed,
            weight=weight,
            modes=modes,
            metric=metric,
            unit=unit,
            name=name,
            id=id,
            lon=lon,
            lat=lat,
            coords=coords,
            source=source,
            target=target,
        )
        option = marked_options(nodes, edges, given).get
        self._name = option("name")
        self._modes = option("modes")
        self._directed = check_flag("directed", option("directed")) and self._modes is None
        self._nodes, columns = split_modes(nodes, option("id"), self._modes)
        self._space, self._coordinates, self._axes, columns = split_coordinates(
            columns, *map(option, ("metric", "unit", "lon", "lat", "coords"))
        )
        self._attributes = set_aside(columns, ["id", *self._coordinates]).copy()
        self._attributes.attrs = {}
        edges = pd.DataFrame(columns=ENDS, dtype=int) if edges is None else edges
        ends = option("source"), option("target")
        self._edges = resolve_edges(
            edges, self._nodes, self._directed, ends, option("weight"), drop=unknown == "drop"
        )
        self._hidden = resolve_unobserved(
            unobserved, self._nodes, self._edges, self._directed, ends
        )
        taken = [*ENDS, "distance", "edge", self.weight]
        taken += [f"{column}_{end}" for column in self._attributes for end in ENDS]
        self._pair_data = pair_values(pair_data or {}, self._nodes, self._directed, taken, ends)

    @classmethod
    def two_mode(
        cls,
        sources: pd.DataFrame,
        targets: pd.DataFrame,
        edges: pd.DataFrame | None = None,
        **options: Any,
    ) -> Self:
        """Build a network of two kinds of node, in which only pairs across the kinds count.

        Each pair comes once, with its ``source`` of the first kind, so the network is not
        `directed`. Its `nodes` have the column ``bipartite``: 0 for sources and 1 for targets.

        Parameters
        ----------
        sources, targets : DataFrame
            Two node tables, as for `Network`. Their ids may overlap, and their attributes differ.
        edges : DataFrame, optional
            The links.
        **options
            As for `Network`.

        Returns
        -------
        Network
        """
        own = {key: options.pop(key, None) for key in ("id", "lon", "lat", "coords", "metric")}
        sides = (
            check_frame(each, "node table").drop(columns=MODES, errors="ignore")
            for each in (sources, targets)
        )
        low, high = (cls(each, unit=options.get("unit"), **own) for each in sides)
        if (low.settings["axes"], low.metric) != (high.settings["axes"], high.metric):
            raise DataError(
                f"The sources have the coordinates {listing(low._axes) or 'none'} and the targets "
                f"{listing(high._axes) or 'none'}. Give both tables the same kind."
            )
        parts = [each.nodes.assign(**{MODES: k}) for k, each in enumerate((low, high))]
        space: dict = {"coords": list(low._coordinates), "metric": low.metric, "unit": low.unit}
        nodes = pd.concat(parts, ignore_index=True)
        network = cls(nodes, edges, id="id", modes=MODES, **options | space)
        network._axes = low._axes
        return network

    @classmethod
    def from_networkx(
        cls, graph: "nx.Graph", *, pos: str | Mapping | None = None, **options: Any
    ) -> Self:
        """Build a network from a networkx graph, keyed by its node keys.

        Parameters
        ----------
        graph : networkx.Graph
            Any kind. Coordinates are node attributes with the usual names, or a
            sequence under `pos`. The graph attributes ``name``, ``metric`` and ``unit``
            give defaults, and ``crs`` says what ``x`` and ``y`` are.
        pos : str or dict, optional
            The node attribute that holds a sequence of coordinates, or a dict of them by
            node. The default is ``"pos"``, unless other attributes have the usual names.
            These coordinates count as planar unless a geographic ``metric`` is given.
        **options
            As for `Network`. ``directed`` defaults to the graph's own kind.

        Returns
        -------
        Network
        """
        return cls(**graphs.Graph.of(graph).arguments(pos, options))

    @classmethod
    def from_matrix(
        cls,
        adjacency: Matrix,
        *,
        distances: Matrix | None = None,
        positions: Positions = None,
        ids: Sequence | None = None,
        directed: bool | None = None,
        **options: Any,
    ) -> Self:
        """Build a network from an adjacency matrix.

        Data frames with labelled rows are matched by label, and arrays by position.

        Parameters
        ----------
        adjacency : array_like, DataFrame or sparse matrix, shape (n, n)
            An entry other than 0 is a link from its row to its column. Unless all are 1, they are
            the links' values, which are called "weight" or as ``weight=`` says. A missing one (NaN
            or masked) is a pair that was not observed. A rectangle is a two-mode network, with
            `distances` of the same shape, or `positions` as a pair: the rows' and the columns'.
        distances : array_like or DataFrame, shape (n, n), optional
            The distances between all nodes, in any unit (name it with ``unit=``). It must
            be symmetric unless the network is directed. NaN marks a pair as not observed.
        positions : array_like, DataFrame or dict, shape (n, dimensions), optional
            Coordinates, instead of `distances`. A data frame is read like a node table.
        ids : sequence, optional
            Node ids; by default the row labels of the matrices, or 0 to n - 1.
        directed : bool, optional
            By default, whether the matrix is asymmetric. False then links two nodes if
            either entry does, with the sum of the two.
        **options
            As for `Network`.

        Returns
        -------
        Network
        """
        options["directed"] = directed
        nodes, edges, options = matrices.tables_of(adjacency, distances, positions, ids, options)
        network = cls(nodes, edges, **options)
        if distances is not None:
            network._space = matrices.given_space(
                distances, network._nodes, network._edges, network.directed, options.get("unit")
            )
            network._hide_gaps(network._space.values)
        return network

    @property
    def name(self) -> str | None:
        """The network's title, if it has one."""
        return self._name

    @property
    def directed(self) -> bool:
        """Whether links have a direction."""
        return self._directed

    @property
    def weight(self) -> Hashable:
        """The column of `edges` that holds the links' values; None if they have none."""
        return self._edges.weight

    @property
    def modes(self) -> Hashable:
        """The column of `nodes` that tells the two modes apart; None if there is one mode."""
        return self._modes

    @property
    def pair_data(self) -> list[str]:
        """The names of the values that each pair has; see `pairs`."""
        return list(self._pair_data)

    @property
    def metric(self) -> str | None:
        """How distance is measured; "given" for a matrix, None without coordinates."""
        return None if self._space is None else self._space.metric

    @property
    def unit(self) -> str | None:
        """The unit of all distances, if it has a name."""
        return None if self._space is None else self._space.unit

    @property
    def n_nodes(self) -> int:
        """The number of nodes, located or not."""
        return len(self._ids)

    @property
    def n_edges(self) -> int:
        """The number of links, after merging parallel ones and dropping loops."""
        return self._edges.ends.shape[1]

    @property
    def nodes(self) -> pd.DataFrame:
        """A copy of the node table, with ``id``, the coordinates, then the attributes."""
        parts = [self._ids.to_frame(name="id"), self._coordinates, self._attributes]
        table = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
        axes = list(self._coordinates)
        space = {} if self.metric == "given" else {"metric": self.metric, "unit": self.unit}
        options = {"coords": axes, **space}
        table.attrs[RECORD] = {"options": options, "axes": trace(table, axes), "modes": self.modes}
        return table

    @property
    def edges(self) -> pd.DataFrame:
        """A copy of the link table, with ``source``, ``target``, then the attributes."""
        table = pd.concat([ends_table(self._ids, self._edges.ends), self._edges.attributes], axis=1)
        table.attrs[RECORD] = {
            "options": {
                "source": "source",
                "target": "target",
                "directed": self.directed,
                "name": self.name,
                "weight": weight_argument(self._edges.attributes, self.weight),
            }
        }
        return table

    @property
    def unobserved(self) -> pd.DataFrame:
        """The ``source`` and ``target`` of each pair that was not observed."""
        return ends_table(self._ids, self._hidden)

    @property
    def unlocated(self) -> list:
        """The ids of the nodes that have no position."""
        return self._ids[~self._has_position].tolist()

    @property
    def lengths(self) -> pd.Series:
        """The length, in `unit`, of each link with both ends located; indexed like `edges`."""
        pairs = self._located.pairs
        lengths = pairs.space.distances(pairs.source, pairs.target)
        kept = self._has_position[self._edges.ends].all(axis=0)
        return pd.Series(lengths, index=np.flatnonzero(kept), name="length")

    @cached_property
    def diameter(self) -> float:
        """The largest distance, in `unit`, between two located nodes."""
        return largest_distance(self._located.pairs.space)

    def pairs(self) -> pd.DataFrame:
        """Return one row for each observed pair of located nodes, linked or not.

        An undirected network gives each pair once, and a directed one in both orders.

        Returns
        -------
        DataFrame
            ``source``, ``target``, ``distance`` (in `unit`), ``edge`` (0 or 1), any
            `weight` (0 if unlinked) and `pair_data`, and
            ``NAME_source`` and ``NAME_target`` for each node attribute.

        Raises
        ------
        DataError
            Above 20 million rows. The estimators take the network itself instead.
        """
        return self.located().frame(self.name)

    def subset(
        self, nodes: tables.Choice = None, *, linked: bool = False, largest: bool = False
    ) -> Self:
        """Return some of the nodes, with the links among them.

        Parameters
        ----------
        nodes : list of ids, boolean mask or callable, optional
            Which to keep; by default all. A mask has a value for each row of `nodes`, and a
            function is given that table and returns ids or a mask.
        linked : bool
            Then keep only those that have a link. That raises the fitted q.
        largest : bool
            Then keep only the largest connected part, of the located nodes if there are any.

        Returns
        -------
        Network
        """
        keep = tables.chosen_nodes(nodes(self.nodes) if callable(nodes) else nodes, self._ids)
        ends = self._edges.ends
        if check_flag("linked", linked):
            keep = np.bincount(ends[:, keep[ends].all(axis=0)].ravel(), minlength=len(keep)) > 0
        if check_flag("largest", largest):
            keep = keep & self._has_position if self._has_position.any() else keep
            keep = tables.largest_part(keep, ends)
        return self._among(keep)

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Draw the located nodes and their links as a map.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from waxglm.network.map import draw_network

        return draw_network(self._located, self.name, len(self.unlocated), ax)

    def to_networkx(self) -> "nx.Graph":
        """Return the network as a networkx graph, with its coordinates and attributes.

        Returns
        -------
        networkx.Graph or networkx.DiGraph
            A given distance matrix and `pair_data` are not carried over. If two modes share
            ids, the keys are (mode, id).
        """
        nodes, edges, hidden = self.nodes, self.edges, self.unobserved
        if self._nodes.overlap:
            nodes["id"] = keys = self._nodes.labels.to_flat_index()
            for table, places in ((edges, self._edges.ends), (hidden, self._hidden)):
                table["source"], table["target"] = (keys[each] for each in places)
        return graphs.to_graph(nodes, edges, hidden, self.settings)

    def to_matrix(self, sparse: bool = False) -> "pd.DataFrame | csr_array":
        """Return the links' values, or 1 for each link, as `from_matrix` takes them.

        Parameters
        ----------
        sparse : bool
            Return a SciPy array in the order of `nodes`, which any size of network can have.

        Returns
        -------
        DataFrame or scipy.sparse.csr_array
            A row for each source and a column for each target. An unobserved pair has NaN.
        """
        return matrices.matrix_of(self._nodes, self._edges, self._hidden, self.directed, sparse)

    def write(
        self, path: str | os.PathLike[str], nodes: str | os.PathLike[str] | None = None
    ) -> None:
        """Save the network, so that `read_network` gives it back with its ids as text.

        Existing files are replaced only once the new ones are whole.

        Parameters
        ----------
        path : str or path
            A name that ends in ``.graphml`` or ``.csv``, and optionally ``.gz`` or ``.bz2``.
        nodes : str or path, optional
            For CSV, where the table of nodes goes. By default that of ``NAME.csv`` is
            ``NAME.nodes.csv``, where `read_network` finds it.
        """
        writing.write(self, path, nodes)

    @property
    def settings(self) -> dict[str, str | None]:
        """What a file must record beside the two tables and the direction.

        :meta private:
        """
        axes = " ".join(self._coordinates) or None
        saved = {"name": self.name, "metric": self.metric, "unit": self.unit, "axes": axes}
        return saved if self.modes is None else saved | {"modes": str(self.modes)}

    def __repr__(self) -> str:
        kind = "directed link" if self.directed else "link"
        facts = [plural(self.n_nodes, "node"), plural(self.n_edges, kind)]
        if first := self._nodes.first:
            facts[0] += f" in two modes ({first:,} by {self.n_nodes - first:,})"
        if self._hidden.size:
            facts.append(plural(self._hidden.shape[1], "unobserved pair"))
        if self._space is None or not self._has_position.any():
            facts.append("no coordinates")
        else:
            if self.unlocated:
                facts[0] += f" ({len(self.unlocated):,} unlocated)"
            facts.append(distance_label(self._space.metric, self.unit))
        return f"<Network{f' {self.name!r}' if self.name else ''}: {', '.join(facts)}>"

    def located(self, quiet: bool = False) -> Located:
        """Return the located part for spatial work, with a warning if nodes are left out.

        :meta private:
        """
        located = self._located
        if len(located.ids) < self.n_nodes and not quiet:
            warn(f"Left out {located.left_out[0]}.")
        return located

    def relinked(
        self, source: np.ndarray, target: np.ndarray, directed: bool, **value: np.ndarray
    ) -> Self:
        """Return these nodes with simulated edges, given by position among the located nodes.

        Edges between unobserved pairs stay unobserved. The edges may have one named `value`.

        :meta private:
        """
        ends = np.array([source, target])
        if not self._has_position.all():
            ends = np.flatnonzero(self._has_position)[ends]
        other = self._copy(but=["_located"])
        values = pd.DataFrame(value, index=range(len(source)))
        other._edges = Edges(ends, values, next(iter(value), None))
        if (hidden := self._hidden).size:
            hidden = hidden if self.directed else np.hstack([hidden, hidden[::-1]])
            other._hidden = hidden[:, distinct_pairs(hidden, self.n_nodes, directed)]
            other._edges = other._edges.take(~is_among(ends, hidden, self.n_nodes, directed))
        other._directed = bool(directed)
        name = str(self.name or "network")
        other._name = name if name.startswith("simulated ") else f"simulated {name}"
        return other

    def with_text_ids(self) -> Self:
        """Return the same network, with its ids as text.

        :meta private:
        """
        other = self._copy()
        other._nodes = self._nodes.as_text()
        other._coordinates, other._attributes = (
            table.set_axis(other._ids) for table in (self._coordinates, self._attributes)
        )
        return other

    def edge_positions(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of `nodes` at the two ends of each edge.

        :meta private:
        """
        source, target = self._edges.ends
        return source, target

    @property
    def removed(self) -> tuple[str, ...]:
        """In words, the links that were merged or dropped when the network was built."""
        return self._edges.removed

    @property
    def _ids(self) -> pd.Index:
        return self._nodes.ids

    def _copy(self, but: Sequence[str] = ("_located", "_has_position", "diameter")) -> Self:
        other = copy.copy(self)
        for cached in but:
            with suppress(AttributeError):
                delattr(other, cached)
        return other

    def _among(self, keep: np.ndarray) -> Self:
        """Return the nodes `keep`, with all that lies between them."""
        other = self._copy()
        other._nodes = self._nodes.among(keep)
        other._edges = self._edges.among(keep)
        other._hidden = renumbered(self._hidden, keep)
        other._pair_data = {name: data.among(keep) for name, data in self._pair_data.items()}
        other._coordinates, other._attributes = self._coordinates[keep], self._attributes[keep]
        other._space = None if self._space is None else self._space.take(np.flatnonzero(keep))
        return other

    def _hide_gaps(self, distances: np.ndarray) -> None:
        """Count the pairs of located nodes that have no distance as unobserved."""
        gaps = np.isnan(distances) & self._has_position & self._has_position[:, None]
        if first := self._nodes.first:
            gaps[first:] = gaps[:, :first] = False
        hidden = np.hstack([self._hidden, np.nonzero(gaps)])
        self._hidden = hidden[:, np.sort(distinct_pairs(hidden, len(gaps), self.directed))]
        if (lost := gaps[self.edge_positions()]).any():
            removed = (*self.removed, f"{plural(lost.sum(), 'link')} with no distance")
            self._edges = replace(self._edges.take(~lost), removed=removed)

    @cached_property
    def _has_position(self) -> np.ndarray:
        if self._space is None:
            return np.zeros(self.n_nodes, bool)
        values = self._space.values
        return ~np.isnan(values.diagonal() if self.metric == "given" else sum(values.T))

    @cached_property
    def _located(self) -> Located:
        keep = self._has_position
        if self._space is None or not keep.any():
            raise DataError(
                f"The network has no coordinates: none of its {self.n_nodes:,} nodes has a "
                f"position (node columns: {listing(self.nodes.columns)}). Give the nodes lon "
                "and lat or x and y, name such columns with lon= and lat= or coords=, or pass "
                "an adjacency matrix with distances=."
            )
        if keep.sum() < 2:
            raise DataError("Only one node has a position, so there are no pairs to measure.")
        part, left_out = self, list(self.removed)
        if not keep.all():
            part = self._among(keep)
            left_out.insert(
                0,
                f"{(~keep).sum():,} of {len(keep):,} nodes for lack of a position "
                f"({listing(self._ids[~keep], 5)}), and their "
                f"{plural(self.n_edges - part.n_edges, 'link')}",
            )
        if unseen := part._hidden.shape[1]:
            left_out.append(plural(unseen, "unobserved pair"))
        assert part._space is not None
        pairs = PairSet(
            part._space,
            *part.edge_positions(),
            self.directed,
            part._hidden,
            part._nodes.first,
            value=part._edges.values,
        )
        return Located(
            pairs,
            part._nodes,
            part._attributes,
            tuple(self._coordinates),
            self._axes,
            tuple(left_out),
            self.weight,
            part._pair_data,
        )
