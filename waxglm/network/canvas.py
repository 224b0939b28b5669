"""Figures, colours and labels that all plots share. Importing this imports matplotlib."""

from collections.abc import Iterator
from contextlib import contextmanager
from textwrap import fill

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from waxglm.errors import DataError

# Okabe and Ito's colours, and then some of Tol's, which colour-blind readers can tell apart.
BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#555555"
PALETTE = (
    ORANGE,
    BLUE,
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#882255",
    "#999933",
    "#332288",
    "#888888",
)


@contextmanager
def sheet(
    count: int, ax: Axes | None, title: str = "", height: float = 4.8
) -> Iterator[tuple[Figure, list[Axes]]]:
    """Yield `ax` with its figure, or a new figure of `count` panels that an error closes again."""
    if ax is not None:
        if not isinstance(ax, Axes):
            raise DataError(
                f"ax must be matplotlib axes, not {ax!r}. To save, use .plot().savefig(name)."
            )
        assert isinstance(ax.figure.figure, Figure)
        yield ax.figure.figure, [ax]
        return
    columns = 1 if count == 1 else 2 if count in (2, 4) else 3
    rows = -(-count // columns)
    size = (7, height) if count == 1 else (5 * columns, 3.7 * rows + 0.3)
    figure = plt.figure(figsize=size, layout="constrained")
    if title:
        figure.suptitle(fill(title, int(9 * size[0])), parse_math=False)
    try:
        yield figure, [figure.add_subplot(rows, columns, k + 1) for k in range(count)]
    except BaseException:
        plt.close(figure)
        raise


def label_axes(
    ax: Axes, title: str, x: str, y: str, legend: dict | None = None, columns: int = 1
) -> None:
    """Add labels that stay plain text, a faint grid, and a legend if there is anything for it."""
    ax.set_title(title, parse_math=False, fontsize="medium")
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    ax.grid(alpha=0.25)
    if legend is None:
        handles, names = ax.get_legend_handles_labels()
    else:
        handles, names = list(legend.values()), list(legend)
    if handles:
        # A name goes in afterwards, because matplotlib drops one that starts with an underscore.
        box = ax.legend(
            handles, ["x"] * len(names), edgecolor="none", fontsize="small", ncols=columns
        )
        for text, name in zip(box.get_texts(), names, strict=True):
            text.set(text=str(name), parse_math=False)
