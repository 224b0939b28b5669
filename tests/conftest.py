import matplotlib
import pytest

from waxglm.fitting import from_network

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture
def always_summarise(monkeypatch):
    """Send small networks down the fast path too."""
    monkeypatch.setattr(from_network, "SUMMARY_FROM_PAIRS", 0)
