"""A contact network from the records of a trapping study."""

from collections.abc import Hashable, Sequence
from datetime import timedelta

import numpy as np
import pandas as pd

from waxglm.errors import DataError, listing
from waxglm.geometry.metrics import Globe, Space
from waxglm.network.columns import check_frame, find_column, refuse_rows, set_aside
from waxglm.network.coordinates import split_coordinates
from waxglm.network.network import Network

MAX_MEETINGS = 50_000_000


def contact_network(
    captures: pd.DataFrame,
    *,
    animal: Hashable = None,
    trap: Hashable = None,
    time: Hashable = None,
    within: float | str | timedelta | None = None,
    lon: Hashable = None,
    lat: Hashable = None,
    coords: Sequence[Hashable] | None = None,
    metric: str | None = None,
    unit: str | None = None,
    name: str | None = None,
) -> Network:
    """Link the animals that were caught in the same trap, and place each at its mean trap.

    Parameters
    ----------
    captures : DataFrame
        A row for each capture, with the animal and the trap's coordinates, named as for `Network`.
        For a network per season, pass each season's rows in turn.
    animal : str, optional
        The column of the animals' ids, if it is not ``animal``, ``individual``, ``tag`` or ``id``.
    trap : str, optional
        The column of the traps' ids, if it is not ``trap`` or ``station``. Without one, captures
        at the same coordinates share a trap.
    time : str, optional
        A column of dates or numbers, for `within`.
    within : number, str or Timedelta, optional
        Link only captures at most this far apart in `time`: in its unit, or such as "3 days".
    lon, lat, coords, metric, unit, name : optional
        As for `Network`.

    Returns
    -------
    Network
        Undirected. A node has its number of ``captures``, and any column that never changes for
        an animal, such as its sex. A link has the number of ``traps`` that the two shared.

    Examples
    --------
    >>> captures = pd.DataFrame({"animal": list("aabc"), "x": [0, 10, 10, 20], "y": 0})
    >>> contact_network(captures, unit="m").pairs()[["source", "target", "distance", "edge"]]
      source target  distance  edge
    0      a      b       5.0     1
    1      a      c      15.0     0
    2      b      c      10.0     0
    """
    columns = check_frame(captures, "table of captures").columns
    animal, trap = find_column(columns, "animal", animal), find_column(columns, "trap", trap)
    space, places, _, rest = split_coordinates(captures, metric, unit, lon, lat, coords)
    if animal is None or space is None:
        raise DataError(
            "The captures need a column for the animal and the trap's coordinates, such as "
            f"'animal', 'x' and 'y', but have {listing(columns)}. Name them with animal= and "
            "coords=."
        )
    if (time is None) != (within is None):
        raise DataError('Pass time= and within= together, as in time="date", within="3 days".')
    needed = [find_column(columns, "time", c) for c in (animal, trap, time) if c is not None]
    for _, column in (*captures[needed].items(), *places.items()):
        refuse_rows(
            column,
            column.isna().to_numpy(),
            "{name} is missing in {count:,} of {total:,} captures (first: {first}). Fill it in, or "
            "drop those rows.",
        )
    who, ids = pd.factorize(captures[animal])
    if trap is None:
        where = places.groupby(list(places)).ngroup().to_numpy()
    else:
        where = pd.factorize(captures[trap])[0]
    visits = pd.DataFrame({"who": who, "where": where})
    if time is not None:
        visits["when"] = captures[time].array
    edges = _meetings(visits.drop_duplicates(), within)

    others = rest.drop(columns=[animal]).groupby(who)
    steady = others.first().loc[:, others.nunique().max() <= 1]
    steady = steady.drop(columns=needed, errors="ignore")
    nodes = set_aside(steady, ["id", "captures", *places]).assign(id=ids, captures=np.bincount(who))
    nodes[list(places)] = _centres(space, who)
    return Network(
        nodes,
        edges.assign(source=ids[edges["source"]], target=ids[edges["target"]]),
        id="id",
        weight="traps",
        coords=list(places),
        metric=space.metric,
        unit=space.unit,
        name=name,
    )


def _meetings(visits: pd.DataFrame, within: float | str | timedelta | None) -> pd.DataFrame:
    """Return each two animals that visited one trap, and the number of such traps."""
    if (count := (visits["where"].value_counts() ** 2).sum() // 2) > MAX_MEETINGS:
        raise DataError(
            f"The captures make {count:,} pairs of visits to one trap, and the limit is "
            f"{MAX_MEETINGS:,}. Check the column of traps, or build a network for each period."
        )
    pairs = visits.merge(visits, on="where").query("who_x < who_y")
    if within is not None:
        try:
            gap = (pairs["when_x"] - pairs["when_y"]).abs()
            pairs = pairs[gap <= (pd.Timedelta(within) if isinstance(within, str) else within)]
        except (TypeError, ValueError):
            raise DataError(
                f"Cannot compare times such as {visits['when'].iloc[0]!r} with within={within!r}. "
                'Use numbers for both, or dates (from pd.to_datetime) with a span like "3 days".'
            ) from None
    traps = pairs.groupby(["who_x", "who_y"])["where"].nunique()
    return traps.rename_axis(["source", "target"]).reset_index(name="traps")


def _centres(space: Space, who: np.ndarray) -> np.ndarray:
    """Return each animal's mean place. On the globe, a mean direction spans the date line."""
    if not isinstance(space, Globe):
        return pd.DataFrame(space.values).groupby(who).mean().to_numpy()
    x, y, z = pd.DataFrame(space.chords.values).groupby(who).mean().to_numpy().T
    return np.degrees(np.column_stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]))
