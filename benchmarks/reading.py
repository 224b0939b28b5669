"""Reading a million nodes and links from CSV, against pandas on the same two files.

Run: python benchmarks/reading.py  (under a minute)
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import machine, median_times, verdict

import waxglm as wg

N = 1_000_000


def main():
    print(machine())
    rng, ratios = np.random.default_rng(0), {}
    places = {"lon": rng.uniform(-180, 180, N), "lat": rng.uniform(-90, 90, N)}
    ends = rng.integers(N, size=(2, N))
    for kind, ids in {
        "numbers": np.arange(N),
        "text": np.char.add("n", np.arange(N).astype(str)),
    }.items():
        with tempfile.TemporaryDirectory() as folder:
            links, nodes = Path(folder, "links.csv"), Path(folder, "sites.csv")
            pd.DataFrame({"id": ids, **places}).to_csv(nodes, index=False)
            pd.DataFrame({"source": ids[ends[0]], "target": ids[ends[1]]}).to_csv(
                links, index=False
            )
            files = links, nodes
            ours, theirs = median_times(
                [lambda f=files: wg.read_network(*f), lambda f=files: list(map(pd.read_csv, f))], 5
            )
        ratios[kind] = ours / theirs
        print(f"ids as {kind}: {ours:.2f} s against {theirs:.2f} s, ratio {ratios[kind]:.1f}")
    claims = {
        f"ids as {kind}: at most {most} times read_csv": ratios[kind] <= most
        for kind, most in {"numbers": 4, "text": 6}.items()
    }
    return verdict(claims)


if __name__ == "__main__":
    raise SystemExit(main())
