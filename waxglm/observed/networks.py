"""One network or a cohort of them as the source of a fit's pairs, with no table of those."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from waxglm.errors import DataError, listing, plural, quote
from waxglm.families.family import Family
from waxglm.formula.design import Design
from waxglm.formula.parsing import Formula
from waxglm.formula.tables import complete, plain, response_of
from waxglm.network.columns import check_frame, column_unit, refuse_rows
from waxglm.network.ids import positions_of
from waxglm.network.located import Located
from waxglm.network.network import Network
from waxglm.observed.data import PairData
from waxglm.observed.frames import is_mirrored
from waxglm.observed.metadata import MIRRORED, Budget, Metadata, Window
from waxglm.observed.source import Source, number_nodes, read_trials
from waxglm.observed.variables import Variables
from waxglm.pairs import Block, Groups, Rows
from waxglm.pairs.blocks import PairSet
from waxglm.pairs.expressions import Expression
from waxglm.pairs.extent import largest_distance
from waxglm.refusals import refusal

CLUSTER = "network"
_MISSING = (
    "The node attribute {name} is missing for {count:,} of {total:,} nodes (first: {first}). "
    "Fill it in, or build the network without those nodes."
)
# With more shared nodes, a dyad's pairs in different networks count as two that share both nodes.
_MOST_SHARED = 3_000


@dataclass(frozen=True, eq=False)
class Networks(Source):
    """Some `networks`, whose nodes with positions are the points of `located`, side by side.

    A cohort has a `table` with a row for each. `distance` names the variable that is the distance.
    """

    networks: list[Network]
    located: Located
    table: pd.DataFrame
    distance: str

    @classmethod
    def of(
        cls, data: Network | Mapping, table: pd.DataFrame = None, distance: Hashable = None
    ) -> "Networks":
        """Check a network or a dict of them, and the arguments ``networks=`` and ``distance=``."""
        networks = [data] if isinstance(data, Network) else list(data.values())
        if not networks or not all(isinstance(each, Network) for each in networks):
            raise DataError("A dict of data must hold Networks. Stack frames, and pass cluster=.")
        name = "distance" if distance is None else str(distance)
        parts = [each.located() for each in networks]
        parts = parts if name == "distance" else [part.measured_by(name) for part in parts]
        if isinstance(data, Network):
            return cls(networks, parts[0], pd.DataFrame(), name)
        table = _table(table, pd.Index(list(data), tupleize_cols=False))
        located = Located.stacked(parts, table[CLUSTER].tolist())
        if clash := set(table.columns) & set(located.variables):
            raise DataError(f"networks= has a column {listing(clash)}, as the pairs do. Rename it.")
        return cls(networks, located, table, name)

    def describe(self, window: Window) -> Metadata:
        """Say what the pairs are, before a response has left any out."""
        located, (_, ids, first), pairs = self.located, self._nodes, self.located.pairs
        is_one, is_own = self.table.empty, self.distance == "distance"
        mirrored = (
            is_one
            and pairs.directed
            and is_mirrored(pairs.source, pairs.target, pairs.value, len(ids))
        )
        return Metadata(
            label=located.label if is_own else self.distance,
            unit=pairs.space.unit if is_own else column_unit(self.distance),
            n_nodes=len(ids),
            directed=pairs.directed,
            n_pairs=pairs.n_pairs,
            n_edges=len(pairs.source),
            window=window,
            name=self.networks[0].name if is_one else None,
            distance=self.distance,
            ids=ids,
            left_out=located.left_out,
            axes=located.columns if is_own else (),
            remarks=(MIRRORED,) if mirrored else (),
            first=first,
            cluster=None if is_one else CLUSTER,
        )

    def observe(
        self, text: str, family: Family, window: Window, budget: Budget, known: Design | None = None
    ) -> PairData:
        """Check the formula `text`, and return the pairs that it will see."""
        located, meta = self.located, self.describe(window)
        formula = Formula.parse(text, self.columns)
        _check_response(located, formula, family)
        graph, held = self._responding(formula, family), None
        if not family.has_zeros:
            held = graph.edge_block()
        elif used := self.variables(formula, family.trials).pair_data.values():
            graph = replace(graph, special=np.hstack([data.ends for data in used]))
        if self.is_column(family.trials):  # A pair with no trials was not observed.
            block, trials = graph.listed_block(), located.pair_data[str(family.trials)]
            tried = read_trials(self._responses(block, family.trials), family.trials) > 0
            usual = trials.values[-1:].to_frame(family.trials)
            if len(block) == graph.n_pairs or not read_trials(usual, family.trials)[0]:
                held = block[tried][np.lexsort(block[tried].ends[::-1])]
            graph = replace(graph, hidden=np.hstack([graph.hidden, block[~tried].ends]))
        n_pairs = graph.n_pairs if held is None else len(held)
        if family.has_zeros and (idle := meta.n_pairs - n_pairs):
            left_out = *meta.left_out, f"{plural(idle, 'pair')} with no trials"
            meta = replace(meta, left_out=left_out)
        meta = replace(meta, n_pairs=n_pairs, n_edges=len(graph.source))
        rows = None if held is None else window.numbered(held)
        return PairData.of(meta, formula, family, self, graph, rows, budget, known)

    @cached_property
    def columns(self) -> list[str]:  # noqa: D102
        return [*self.located.variables, self.distance, *self.table.columns]

    @cached_property
    def node_of(self) -> np.ndarray:  # noqa: D102
        return self._nodes[0]

    @cached_property
    def repeats(self) -> bool:  # noqa: D102
        return self.located.pairs.directed

    @cached_property
    def clusters(self) -> Groups:  # noqa: D102
        return Groups(len(self.networks), Expression("source", self.located.pairs.sides // 2))

    @cached_property
    def cluster_names(self) -> pd.Index:  # noqa: D102
        return pd.Index(self.table[CLUSTER], tupleize_cols=False)

    @cached_property
    def vertices(self) -> Groups:  # noqa: D102
        points = np.arange(len(self.node_of))
        return Groups(len(points), Expression("source", points), Expression("target", points))

    @cached_property
    def dyads(self) -> Groups | None:  # noqa: D102
        n = len(self._nodes[1])
        ends = [Expression(end, self.node_of) for end in ("source", "target")]
        if n == len(self.node_of) or n > _MOST_SHARED:
            return None
        return Groups(n * n, np.minimum(*ends) * n + np.maximum(*ends))

    def variables(self, formula: Formula, trials: Hashable = None) -> Variables:  # noqa: D102
        located, columns, converted, sides = self.located, {}, {}, self.located.pairs.sides
        for variable in formula.variables:
            if variable in self.table:
                values = plain(complete(self.table[variable]), formula.use_of(variable))
                columns[variable] = values.take(sides // 2).reset_index(drop=True), "source"
            elif variable != self.distance and variable not in located.pair_data:
                name, end = located.pair_columns.get(variable, (None, variable))
                readers = [f for f in formula.factors if variable in f.variables]
                is_sided = located.pairs.is_two_mode and all(variable in f.loose for f in readers)
                if (key := (name, formula.use_of(variable), is_sided and end)) not in converted:
                    values = located.ids.to_series() if name is None else located.attributes[name]
                    if is_sided:  # The other mode is never at this end, and may lack a value.
                        own = sides % 2 == (end == "target")
                        values = values.take(np.where(own, np.arange(len(own)), own.argmax()))
                    refuse_rows(values, values.isna().to_numpy(), _MISSING)
                    converted[key] = plain(values, key[1])
                columns[variable] = converted[key], end
        pair_data = {
            name: replace(
                data, values=plain(data.values, formula.use_of(name) if name != trials else "value")
            )
            for name, data in located.pair_data.items()
            if name in (*formula.variables, trials)
        }
        distance = self.distance if self.distance in formula.variables else None
        return Variables(columns, pair_data, distance)

    def mirror(self, formula: Formula, variables: Variables, block: Block) -> pd.DataFrame | None:  # noqa: D102
        if self.repeats or self.located.pairs.is_two_mode or formula.treats_ends_alike:
            return None
        return variables.table(replace(block, source=block.target, target=block.source))

    def diameter(self) -> float:  # noqa: D102
        if self.distance != "distance":
            return self.located.pairs.space.bound
        if not self.located.pairs.is_two_mode:
            return max(network.diameter for network in self.networks)
        parts = (network.located(quiet=True).pairs for network in self.networks)
        return max(largest_distance(pairs.space, pairs.first) for pairs in parts)

    def simulated(self, edges: Rows, values: dict) -> Network | dict:  # noqa: D102
        networks = self.as_networks(edges, values)
        if self.table.empty:
            return networks[0]
        return dict(zip(self.cluster_names, networks, strict=True))

    def as_networks(self, edges: Rows, values: dict) -> list[Network]:  # noqa: D102
        ends, networks = np.array(edges.block.ends), []
        values = {"weight" if name == "edge" else name: each for name, each in values.items()}
        for k, (start, *_, stop) in enumerate(self.located.pairs.rectangles):
            own = slice(None) if self.table.empty else (start <= ends[0]) & (ends[0] < stop)
            named = {name: each[own] for name, each in values.items()}
            source, target = ends[:, own] - start
            networks.append(self.networks[k].relinked(source, target, self.repeats, **named))
        return networks

    def on_a_map(self) -> Located:
        """Return each node where it is in the first network that has it."""
        parts = [network.located(quiet=True) for network in self.networks]
        if not all(part.axes == parts[0].axes and part.axes for part in parts):
            raise refusal("a map with no positions")
        if len(parts) == 1:
            return parts[0]
        points, located = np.unique(self.node_of, return_index=True)[1], self.located
        places = np.vstack([part.pairs.space.values for part in parts])[points]
        pairs = PairSet.unlinked(replace(parts[0].pairs.space, values=places))
        nodes = located.nodes._replace(ids=located.ids[points])
        return replace(
            located, pairs=pairs, nodes=nodes, attributes=located.attributes.iloc[points]
        )

    def facts(self, pair: Block) -> list[str]:  # noqa: D102
        source, target = (quote(self.located.ids[end[0]]) for end in pair.ends)
        names = self.table.get(CLUSTER, pd.Series([None]))
        names = names.iloc[self.located.pairs.sides[pair.ends[0]] // 2].dropna()
        return [f"nodes {source} and {target}", *(f"network {quote(name)}" for name in names)]

    @cached_property
    def _nodes(self) -> tuple[np.ndarray, pd.Index, int]:
        """`node_of`, the distinct ids, and how many of those are of the first of two modes."""
        ids, pairs = self.located.ids, self.located.pairs
        if self.table.empty:
            return np.arange(len(ids)), ids, pairs.first
        second, codes = pairs.sides % 2 == 1, np.empty(len(ids), np.int64)
        codes[~second], sources = number_nodes(ids[~second].to_series())
        own, targets = number_nodes(ids[second].to_series())
        codes[second] = len(sources) + own
        return codes, sources.append(targets), len(sources) if pairs.is_two_mode else 0

    def _responding(self, formula: Formula, family: Family) -> PairSet:
        """Return the pairs, whose edges are those with a response other than 0."""
        pairs, trials = self.located.pairs, family.trials
        if formula.response.bare == "edge" and family.name == "binomial" and trials is None:
            return pairs if pairs.value is None else replace(pairs, value=None)
        edges = Block.unlinked(np.zeros(len(pairs.source)), pairs.source, pairs.target)
        table = self._responses(edges.as_edges(pairs.value), trials)
        linked, value = family.read(
            response_of(formula.response, table), read_trials(table, trials)
        )
        value = None if value is None else value[linked]
        return replace(pairs, source=pairs.source[linked], target=pairs.target[linked], value=value)

    def _responses(self, block: Block, trials: Hashable) -> pd.DataFrame:
        """Return the columns that a response may read, labelled by the nodes of each pair."""
        located = self.located
        columns: dict = {"edge": block.linked}
        if located.value_name:
            columns[located.value_name] = block.value
        if self.is_column(trials):
            if trials not in located.pair_data:
                raise DataError(
                    f"On a network, trials={quote(trials)} must be a number or the name of its "
                    f"pair_data, which has {listing(located.pair_data) or 'none'}."
                )
            columns[str(trials)] = located.pair_data[str(trials)].at(*block.ends).array
        codes = [block.ends[0], block.ends[1] - located.nodes.first]
        index = pd.MultiIndex(located.nodes.sides, codes, verify_integrity=False)
        return pd.DataFrame(columns, index, copy=False)


def _check_response(located: Located, formula: Formula, family: Family) -> None:
    factor, own = formula.response, ["edge", *filter(None, [located.value_name])]
    if not set(factor.variables) <= set(own) or set(own) & set(formula.variables):
        raise DataError(
            f"On a network, a formula must have {' or '.join(map(quote, own))} as its response and "
            f'nowhere else, as in "edge ~ distance"; {formula.text!r} does not. To fit another '
            "column of the links, name it with weight=, or fit net.pairs()."
        )
    if not family.has_zeros and factor.bare == "edge":
        raise DataError(
            f"The {family.name} family needs links with values, and 'edge' is 1 for all. Name "
            "the links' value with weight=, and make that the response."
        )
    zeros = pd.DataFrame(0.0, [0], own)
    if family.has_zeros and not factor.bare and response_of(factor, zeros)[0] != 0:
        raise DataError(
            f"The response {factor.code!r} must be 0 for a pair with no link. Model the value "
            'itself, or use family="gaussian", which fits the links alone.'
        )


def _table(table: object, names: pd.Index) -> pd.DataFrame:
    """Return a row for each network, with its name."""
    if table is None:
        return pd.DataFrame({CLUSTER: names})
    table = table.to_frame() if isinstance(table, pd.Series) else table
    facts = check_frame(table, "networks table")
    facts = facts.set_index(CLUSTER) if CLUSTER in facts.columns else facts
    keys = facts.index.to_flat_index()
    rows = positions_of(names.to_series(), keys) if keys.is_unique else np.full(len(names), -1)
    if (rows < 0).any():
        raise DataError(
            f"networks= needs one row for {quote(names[np.argmin(rows)])}, but its index is "
            f"{listing(keys, 4)}. Index it by the networks' names, as .set_index('subject') does."
        )
    return facts.iloc[rows].set_axis(names).assign(**{CLUSTER: names})
