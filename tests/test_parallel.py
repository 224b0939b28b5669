"""Work on a Dask cluster gives the bits that it gives here."""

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
