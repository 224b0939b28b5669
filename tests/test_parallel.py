"""Work in threads, in other processes or on a Dask cluster gives the same bits."""

import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import pandas as pd
import pytest
from support import waxman

import waxglm as wg

NET, LARGE = waxman(220), waxman(1400, q=0.02)
FORMULA = "edge ~ bs(distance, df=4) + same(group) + total(center(size))"


def table(fit):
    return fit.tidy().assign(llf=fit.llf)


JOBS = {
    "tiles": lambda: table(wg.glm(FORMULA, NET, link="cloglog")),
    "node effects": lambda: (
        wg.glm("edge ~ distance", NET, link="logit", node_effects=True).node_effects
    ),
    "mle": lambda: table(wg.mle(LARGE)),
    "listed tiles": lambda: table(wg.glm("edge ~ np.sin(distance)", LARGE)),
    "bootstrap": lambda: wg.glm("edge ~ distance + same(group)", NET).bootstrap(20, seed=1).params,
    "gof": lambda: wg.mle(NET).gof(19, seed=1).table,
    "study": lambda: wg.study(s=4, n=60, graphs=20, seed=1).drop(columns="seconds"),
}


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True}
    with (
        distributed.LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def tasks_run(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


@pytest.mark.parametrize("job", JOBS)
def test_a_cluster_gives_the_local_result(job, client):
    local, before = JOBS[job](), tasks_run(client)
    with joblib.parallel_config(backend="dask"):
        remote = JOBS[job]()
    pd.testing.assert_frame_equal(remote, local, check_exact=True)
    after = tasks_run(client)
    assert len(after) == 2
    assert sum(after.values()) > sum(before.values())


@pytest.mark.parametrize("job", JOBS)
def test_forked_workers_give_the_local_result(job):
    local = JOBS[job]()
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        pd.testing.assert_frame_equal(JOBS[job](), local, check_exact=True)


def test_fits_in_two_threads_leave_the_warning_filters_alone():
    networks = {f"net {seed}": waxman(60, seed=seed) for seed in range(6)}
    expected, filters = wg.fit_many(networks).table, list(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        tables = list(pool.map(lambda _: wg.fit_many(networks).table, range(6)))
    assert warnings.filters == filters
    for each in tables:
        pd.testing.assert_frame_equal(each, expected)


def test_reading_in_two_threads_leaves_the_warning_filters_alone(tmp_path):
    NET.write(path := tmp_path / "links.csv")
    wg.read_network(path)
    filters = list(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        counts = set(pool.map(lambda _: wg.read_network(path).n_edges, range(40)))
    assert (counts, warnings.filters) == ({NET.n_edges}, filters)


DRAW_AND_FIT = """
import waxglm as wg
net = wg.Waxman(s=4, q=0.01).simulate(2000, seed=1)
print(net.n_edges, wg.glm("edge ~ distance", net).params.tolist())
"""


def output_of(code, **environment):
    command, environment = [sys.executable, "-c", code], os.environ | environment
    return subprocess.run(command, env=environment, check=True, capture_output=True).stdout


def test_the_number_of_threads_does_not_change_a_fit():
    one, three = (output_of(DRAW_AND_FIT, NUMBA_NUM_THREADS=count) for count in "13")
    assert one == three


@pytest.mark.slow
def test_code_compiles_in_memory_where_no_cache_can_be_written():
    # With no locator, numba is where it would be if every folder were read-only.
    no_folder = "from numba.core import caching; caching.CacheImpl._locator_classes = []"
    assert output_of(no_folder + DRAW_AND_FIT) == output_of(DRAW_AND_FIT)
