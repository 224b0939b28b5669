"""What the default inference costs, beside plain maximum likelihood with the textbook errors.

Run: python benchmarks/corrections.py  (about two minutes)
"""

from functools import partial

import numpy as np
from common import machine, median_times, verdict
from trials import Graphs

import waxglm as wg

COVARIATES = "distance + total(a) + same(group)"
CASES = [
    (Graphs(40, 4), "distance", False),
    (Graphs(150, 4), COVARIATES, False),
    (Graphs(3000, 3), "distance", False),
    (Graphs(3000, 3), COVARIATES, False),
    (Graphs(1000, 6, directed=True), "distance + C(group_source) * C(group_target)", False),
    (Graphs(40, 4, 6, "cloglog", effects=0.5), "distance", True),
    (Graphs(150, 4, 15, "cloglog", effects=0.5), "distance", True),
    (Graphs(150, 4, 9, effects=0.5), "distance", True),
    (Graphs(1500, 6, effects=0.5), "distance", True),
    (Graphs(1500, 6, link="cloglog", effects=0.5, directed=True), "distance", True),
    (Graphs(3000, 6, 40, "logit", effects=0.5), "distance", True),
    (Graphs(3000, 4, 30, "cloglog", effects=0.5, layout="towns"), "distance + same(group)", True),
]


def main():
    print(machine())
    ratios = []
    for graphs, terms, node_effects in CASES:
        data = f"edge ~ {terms}", graphs.draw(np.random.default_rng(0))
        fit = partial(wg.glm, *data, link=graphs.link, node_effects=node_effects)
        default, plain = median_times([fit, partial(fit, debias=False, cov_type="model")], 9)
        ratios.append(default / plain)
        effects = ", node effects" * node_effects
        print(f"{ratios[-1]:.2f}  {default:.3f} s  {terms}{effects}; {graphs}", flush=True)
    return verdict({f"at most {max(ratios):.2f} <= 1.5 times as long": max(ratios) <= 1.5})


if __name__ == "__main__":
    raise SystemExit(main())
