"""The fast path against statsmodels on the pair table, on simulated Waxman graphs.

Run: python benchmarks/fast_path.py  (about two minutes and 4 to 7 GB, nearly all for statsmodels)
"""

import warnings

import numpy as np
from common import in_new_process, machine, peak_megabytes, timed, verdict, waxman_tables

import waxglm as wg

FORMULA = "edge ~ distance"
ROUNDS, FITS_PER_ROUND = 3, 7


def ours(network):
    fit = wg.glm(FORMULA, network)
    return fit.params, fit.bse


def theirs(pairs):
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    with warnings.catch_warnings(action="ignore"):
        family = sm.families.Binomial(sm.families.links.Log())
        fit = smf.glm(FORMULA, pairs, family=family).fit()
    return fit.params, fit.bse


def large(n):
    network = wg.Network(*waxman_tables(n))
    ours(wg.Network(*waxman_tables(500)))
    seconds, _ = timed(ours, network)
    return seconds, peak_megabytes()


def main():
    print(machine())
    # First, because a new process can inherit its parent's peak.
    seconds, megabytes = in_new_process(large, 30_000)
    print(f"30,000 nodes: waxglm {seconds:.2f} s, peak {megabytes:.0f} MB")

    tables = waxman_tables(3000)
    pairs = wg.Network(*tables).pairs()
    ours(wg.Network(*tables))
    theirs(pairs[::100])
    our_times, their_times = [], []
    for _ in range(ROUNDS):
        # Each fit gets a new network, so that nothing is reused from the last.
        for _ in range(FITS_PER_ROUND):
            seconds, (params, _) = timed(ours, wg.Network(*tables))
            our_times.append(seconds)
        seconds, (their_params, their_errors) = timed(theirs, pairs)
        their_times.append(seconds)
    ratio = np.median(their_times) / np.median(our_times)
    gap = (abs(params - their_params) / their_errors).max()
    print(f"3,000 nodes: waxglm {np.median(our_times):.4f} s (dyadic standard errors)")
    print(
        f"3,000 nodes: statsmodels {np.median(their_times):.2f} s, peak {peak_megabytes():.0f} MB"
    )
    print(f"ratio {ratio:.0f}; coefficients differ by {gap:.1e} standard errors")
    return verdict(
        {
            "at least 200 times faster": ratio >= 200,
            "within 1e-4 standard errors": gap < 1e-4,
            "30,000 nodes in under 500 MB": megabytes < 500,
        }
    )


if __name__ == "__main__":
    raise SystemExit(main())
