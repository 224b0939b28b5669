"""One report, rendered as text, HTML or LaTeX."""

import html
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
from statsmodels.iolib.table import SimpleTable

_WIDTH, _RULES = 88, ("table_dec_above", "table_dec_below", "header_dec_below")
_CELL = '<{0} style="text-align:{1}; padding:0.1em 0.6em; white-space:nowrap">%s</{0}>'.format
_HTML_CELLS = {
    "data_fmts": [_CELL("td", "right")],
    "header": _CELL("th", "right"),
    "stub": _CELL("th", "left"),
}
_LATEX = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {character: "{" + character + "}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\ensuremath{\sim}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


@dataclass(frozen=True)
class Facts:
    """Labelled lines."""

    rows: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Table:
    """A table of cells that are already text; the first cell of a row names it."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    footer: str = ""


class Summary:
    """A report that prints as text, and shows as HTML in a notebook; empty parts are left out.

    Names from the data are escaped, so they stay text in every format.
    """

    def __init__(self, title: str, parts: Sequence[Facts | Table]) -> None:
        self._title, self._parts = title, [part for part in parts if part.rows]

    def as_text(self) -> str:
        """Return the report as plain text."""
        blocks = [_one_line(self._title)]
        for part in self._parts:
            if isinstance(part, Table):
                bare = dict.fromkeys(_RULES)
                body = _simple(part, _one_line).as_text(colsep="  ", header_align="r", **bare)
                lines = [f"{part.title}:", *body.splitlines(), part.footer]
            else:
                indent = max(len(label) for label, _ in part.rows) + 2
                lines = [_hanging(f"{label}:", text, indent) for label, text in part.rows]
            blocks.append("\n".join(line.rstrip() for line in lines if line))
        return "\n\n".join(blocks)

    def as_html(self) -> str:
        """Return the report as an HTML fragment."""
        blocks = [f"<h4>{_html(self._title)}</h4>"]
        for part in self._parts:
            if isinstance(part, Table):
                body = _simple(part, _html).as_html(**_HTML_CELLS)
                blocks += [f"<p><b>{_html(part.title)}</b></p>", body]
                if part.footer:
                    blocks.append(f"<p><small>{_html(part.footer)}</small></p>")
            else:
                lines = [f"<b>{_html(label)}:</b> {_html(text)}" for label, text in part.rows]
                blocks.append("<p>" + "<br>\n".join(lines) + "</p>")
        # The classes keep a notebook from reading dollar signs as mathematics.
        return "\n".join(['<div class="tex2jax_ignore mathjax_ignore">', *blocks, "</div>"])

    def as_latex(self) -> str:
        """Return the report as a LaTeX fragment that needs no extra package."""
        blocks = [rf"\textbf{{{_latex(self._title)}}}"]
        for part in self._parts:
            if isinstance(part, Table):
                rules = dict.fromkeys(_RULES, r"\hline")
                body = _simple(part, _latex).as_latex_tabular(
                    center=False, replacements={}, header_align="r", empty_align="l", **rules
                )
                lines = [rf"\textbf{{{_latex(part.title)}}}", body]
                if part.footer:
                    lines.append(rf"{{\small {_latex(part.footer)}}}")
            else:
                lines = [rf"\textbf{{{_latex(k)}:}} {_latex(text)}" for k, text in part.rows]
            blocks.append("\\\\[3pt]\n".join(lines))
        body = "\n\n\\medskip\n".join(blocks)
        return f"\\begin{{flushleft}}\n{body}\n\\end{{flushleft}}"

    __str__ = __repr__ = as_text
    _repr_html_ = as_html
    _repr_latex_ = as_latex


class Report(ABC):
    """A result that prints as its summary."""

    @abstractmethod
    def summary(self) -> Summary:
        """Return the report."""

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def number(value: float) -> str:
    """Write a number with four significant digits, without an exponent where that is short."""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.4g}"


def p_value(value: float) -> str:
    """Write a p-value as R does."""
    return "<2e-16" if value < 2e-16 else f"{value:.3g}"


def numbers(table: pd.DataFrame) -> list[list[str]]:
    """Write the rows of a `Table`, each named by its index."""
    return [[str(name), *map(number, row)] for name, row in table.iterrows()]


def _simple(table: Table, escape: Callable[[str], str]) -> SimpleTable:
    return SimpleTable(
        [[escape(cell) for cell in row[1:]] for row in table.rows],
        headers=[escape(header) for header in table.headers],
        stubs=[escape(row[0]) for row in table.rows],
        data_aligns="r",
    )


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _hanging(label: str, text: str, indent: int) -> str:
    wrapper = textwrap.TextWrapper(
        _WIDTH, label.ljust(indent), " " * indent, break_on_hyphens=False
    )
    return wrapper.fill(_one_line(text))


def _html(text: str) -> str:
    return html.escape(_one_line(text))


def _latex(text: str) -> str:
    return _one_line(text).translate(_LATEX)
