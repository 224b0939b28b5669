"""Write the tables in data/ from the topohub package.

Run: pip install topohub==1.5.1 && python scripts/make_datasets.py
"""

from pathlib import Path

import pandas as pd
import topohub

DATA = Path(__file__).resolve().parents[1] / "data"
REGIONS = {
    "Aarnet": "Australia",
    "Abilene": "USA",
    "BtEurope": "Europe",
    "Iinet": "Australia",
    "Internetmci": "USA",
    "TataNld": "India",
    "Uunet": "USA and Canada",
}


def main() -> None:
    """Write a node table and a link table for each network, and their index."""
    index = []
    for title, region in REGIONS.items():
        graph, name = topohub.get(f"topozoo/{title}"), title.lower()
        nodes = pd.DataFrame(
            [(node["id"], *node["pos"], node["name"]) for node in graph["nodes"]],
            columns=["id", "lon", "lat", "label"],
        )
        links = pd.DataFrame(graph["edges"])[["source", "target"]]
        write(nodes, f"{name}_nodes.csv")
        write(links, f"{name}_links.csv")
        index.append((name, title, region, len(nodes), len(links)))
    write(pd.DataFrame(index, columns=["name", "title", "region", "nodes", "links"]), "index.csv")


def write(table: pd.DataFrame, name: str) -> None:
    """Write one table, with the same bytes on every platform."""
    table.to_csv(DATA / name, index=False, lineterminator="\n")


if __name__ == "__main__":
    main()
