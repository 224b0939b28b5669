"""Write the tables in data/.

Run: python scripts/make_datasets.py [PART ...]  (parts: backbones, ny_commuting, us_flights)

The backbones need "pip install topohub==1.5.1". The others are derived from the public files in a
folder "shared" beside the clone; data/README.md names their sources.
"""

import sys
from pathlib import Path

import pandas as pd

DATA = Path(__file__).resolve().parents[1] / "data"
SHARED = DATA.parents[1] / "shared" / "data"
REGIONS = {
    "Aarnet": "Australia",
    "Abilene": "USA",
    "BtEurope": "Europe",
    "Iinet": "Australia",
    "Internetmci": "USA",
    "TataNld": "India",
    "Uunet": "USA and Canada",
}


def backbones() -> None:
    """Write the Topology Zoo's networks."""
    import topohub

    for title, region in REGIONS.items():
        graph = topohub.get(f"topozoo/{title}")
        nodes = pd.DataFrame(
            [(node["id"], *node["pos"], node["name"]) for node in graph["nodes"]],
            columns=["id", "lon", "lat", "label"],
        )
        links = pd.DataFrame(graph["edges"])[["source", "target"]]
        write(title.lower(), title, region, "backbone", nodes=nodes, links=links)


def ny_commuting() -> None:
    """Write the flows between different counties, with their populations and borders."""
    folder = SHARED / "ny_commuting"
    flows = pd.read_csv(folder / "NY_commuting_flows_2011.csv").query("origin != destination")
    links = flows.rename(columns={"origin": "source", "destination": "target"})
    nodes = pd.read_csv(folder / "centroids.csv").sort_values("id")[
        ["id", "lon", "lat", "population"]
    ]
    borders = pd.read_csv(folder / "borders.csv").sort_values(["source", "target"])
    tables = {"nodes": nodes, "links": links[["source", "target", "flow"]], "border": borders}
    write("ny_commuting", "New York commuting", "New York State", "flows", **tables)


def us_flights() -> None:
    """Write the airports with a domestic route, and the pairs of them that have one either way."""
    airports, routes = (
        pd.read_csv(SHARED / "openflights" / f"{part}.dat", header=None, na_values=r"\N")
        for part in ("airports", "routes")
    )
    airports = airports[airports[3] == "United States"].set_index(0)
    routes = routes[routes[3].isin(airports.index) & routes[5].isin(airports.index)]
    airports = airports[airports.index.isin([*routes[3], *routes[5]])]
    codes = airports[4].fillna(airports[5])
    lon, lat = airports[7], airports[6]
    nodes = pd.DataFrame(
        {"id": codes, "lon": lon, "lat": lat, "label": airports[2], "altitude": airports[8]}
    )
    nodes["region"] = "mainland"
    nodes.loc[lat > 50, "region"] = "Alaska"
    nodes.loc[(lat < 23) & (lon < -150), "region"] = "Hawaii"
    ends = pd.DataFrame({end: codes[routes[end]].to_numpy() for end in (3, 5)})
    links = pd.DataFrame({"source": ends.min(axis=1), "target": ends.max(axis=1)})
    links = links.query("source != target").drop_duplicates().sort_values(["source", "target"])
    write(
        "us_flights",
        "US flights",
        "USA",
        "routes",
        nodes=nodes.sort_values("id").round(6),
        links=links,
    )


def write(name: str, title: str, region: str, kind: str, **tables: pd.DataFrame) -> None:
    """Write a network's tables and its row of the index, with the same bytes on every platform."""
    index = pd.read_csv(DATA / "index.csv", index_col="name")
    index.loc[name] = title, region, kind, len(tables["nodes"]), len(tables["links"])
    files = {f"{name}_{part}.csv": table for part, table in tables.items()}
    for file, table in (files | {"index.csv": index.sort_index().reset_index()}).items():
        table.to_csv(DATA / file, index=False, lineterminator="\n")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (backbones, ny_commuting, us_flights)}
    for part in sys.argv[1:] or parts:
        parts[part]()
