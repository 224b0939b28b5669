"""A quick part of benchmarks/calibration.py, in settings where the textbook methods fail."""

from functools import partial

import pytest
import trials
import value_trials
from calibration import limits, measure
from scipy.stats import binom
from trials import Areas, Graphs
from value_trials import Cohort, Values

slow = partial(pytest.param, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("trial", "setting", "graphs"),
    [
        (trials.node_effects, Graphs(150, 4, 15, "cloglog", effects=0.5), 50),
        (trials.node_effects, Graphs(150, 6, 5, effects=0.8), 25),
        slow(trials.useless_term, Graphs(40, 6, effects=0.7), 250),
        (trials.no_decay, Graphs(30, 4, 0, effects=0.7), 150),
        slow(trials.areas, Areas(4, 8), 100),
        slow(trials.lengths, Graphs(300, 3, 15), 200),
        slow(trials.gof, Graphs(30, 3, 6), 60),
        (trials.gof, Graphs(100, 4, 5, curve="gaussian"), 15),
        (value_trials.slope, Values(30, 1.5), 60),
        (value_trials.slope, Values(30, 0.3, trials=10, term="distance", effects=0.5), 40),
        slow(value_trials.sham, Cohort(8, 4), 60),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_shares_are_within_chance_of_the_claims(trial, setting, graphs):
    shares = measure(trial, setting, graphs, n_jobs=1)
    assert shares["no estimate"] == 0 and abs(shares.get("bias", 0)) < 0.05
    for outcome in filter(limits, shares.index):
        low, high = limits(outcome)
        count = round(shares[outcome] * graphs)
        assert binom.ppf(0.01, graphs, low) <= count <= binom.ppf(0.99, graphs, high), outcome
