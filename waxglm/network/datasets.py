"""Example networks that ship with waxglm.

The backbones are from the Internet Topology Zoo (Knight et al. 2011, CC BY 4.0), the commuters from
scikit-mobility (BSD 3-clause), and the flights from OpenFlights (ODbL). The README that ships in
``waxglm.data`` has their terms.
"""

from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from waxglm.errors import check_choice
from waxglm.network.network import Network

__all__ = ["available", "load"]


def available() -> pd.DataFrame:
    """List the example networks.

    Returns
    -------
    DataFrame
        Indexed by the name that `load` takes, with each network's ``title``, ``region``,
        ``kind``, and numbers of ``nodes`` and ``links``.
    """
    return _table("index.csv").set_index("name")


def load(name: str, **options: Any) -> Network:
    """Load an example network.

    Parameters
    ----------
    name : str
        A name from `available`, in any case.
    **options
        As for `Network`. Distances are great-circle km unless ``metric`` or ``unit`` differ.

    Returns
    -------
    Network
        Its nodes have ``lon`` and ``lat`` in degrees. Those of a backbone have a place name in
        ``label``, and airports also an ``altitude`` in feet and a ``region``. "ny_commuting" is
        directed, with the counties' ``population``, the links' ``flow`` and the pairs' ``border``.

    Examples
    --------
    >>> load("abilene", unit="miles")
    <Network 'Abilene': 11 nodes, 14 links, great-circle distance (miles)>
    """
    index, key = available(), str(name).lower()
    check_choice("name", key, index.index)
    nodes, edges = _table(f"{key}_nodes.csv"), _table(f"{key}_links.csv")
    own = {"name": index.loc[key, "title"]}
    if index.loc[key, "kind"] == "flows":
        own |= {"directed": True, "pair_data": {"border": _table(f"{key}_border.csv")}}
    return Network(nodes, edges, **own | options)


def _table(name: str) -> pd.DataFrame:
    # Python started in a clone imports the source tree, where the data sit beside the package.
    beside = Path(__file__).parents[2] / "data"
    folder = files("waxglm.data") if find_spec("waxglm.data") else beside
    with (folder / name).open("rb") as stream:
        return pd.read_csv(stream, keep_default_na=False)
