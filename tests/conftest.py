import matplotlib
import pytest
from threadpoolctl import threadpool_limits

matplotlib.use("Agg")
# The tests already run side by side, and idle BLAS threads would spin against them.
threadpool_limits(1, "blas")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
