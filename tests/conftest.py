import matplotlib
import pytest
from threadpoolctl import threadpool_limits

from waxglm.fitting import from_network, routes

matplotlib.use("Agg")
# The tests already run side by side, and idle BLAS threads would spin against them.
threadpool_limits(1, "blas")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture
def always_summarise(monkeypatch):
    """Send small networks down the fast path too."""
    monkeypatch.setattr(routes, "SUMMARY_FROM_PAIRS", 0)


@pytest.fixture
def always_thin(monkeypatch):
    """Treat small networks as if they had too many pairs to visit."""
    monkeypatch.setattr(from_network, "MAX_EXACT_PAIRS", 0)
    monkeypatch.setattr(routes, "LEAST_SAMPLE", 20_000)


@pytest.fixture
def small_blocks(monkeypatch):
    """Split small networks into several blocks."""
    monkeypatch.setattr(from_network, "BLOCK_PAIRS", 9000)
