"""Finding the table in a text: its separator, its comments and titles, and its header."""

import csv
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from waxglm.errors import DataError
from waxglm.network.columns import has_usual_name
from waxglm.network.reading.opening import File
from waxglm.network.writing import MISSING

MISSING_NUMBERS = (*MISSING, "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "None", "-")
SPACES = " "

Roles = Mapping[str, Hashable]

_LINES, _CHARACTERS = 200, 2_000_000
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# Below the top of a file, a bare # may start an id.
_TOP_COMMENTS = re.compile(r"(?:[ \t]*(?:[#%].*)?\n)*")
_LATER_COMMENTS = re.compile(r"(?m)^(?:#(?:[ #].*)?|```\w*)$")


class Row(NamedTuple):
    """The cells of one row, and how many lines of the text end with it."""

    cells: list[str]
    end: int


@dataclass(frozen=True)
class Layout:
    """A text, with the rows that it starts with.

    Attributes
    ----------
    text : str
        The text, with its comments blanked.
    comments : list of str
        The comments at its top.
    separator : str
        One character, or `SPACES` for any run of white space.
    rows : list of Row
        The first rows that are not blank.
    width : int
        How many cells most of them have.
    file : File or None
        The file, if it holds just this text, so that pandas can read it in parallel.
    """

    text: str
    comments: list[str]
    separator: str
    rows: list[Row]
    width: int
    file: File | None

    @classmethod
    def of(cls, text: str, file: File | None = None) -> "Layout":
        """Look at the start of `text`, which may be the content of `file`."""
        whole = text
        if "\0" in text[:4096]:
            raise DataError(
                "It is not a text table. Give it the suffix of its format, or if it is "
                'UTF-16, pass encoding="utf-16".'
            )
        top = _TOP_COMMENTS.match(text)[0]  # type: ignore[index]
        text = "\n" * top.count("\n") + text[len(top) :]
        text = _LATER_COMMENTS.sub("", text) if "#" in text or "`" in text else text
        # networkx ends each link with a dict of its attributes.
        text = re.sub(r"(?m) \{.*\}$", "", text) if re.match(r"\s*\S+ \S+ \{", text) else text
        lines = [m[0] for m in islice(re.finditer(r".*\n|.+", text), top.count("\n") + _LINES)]
        while len(lines) > top.count("\n") + 5 and sum(map(len, lines)) > _CHARACTERS:
            del lines[(len(lines) + top.count("\n") + 5) // 2 :]
        options: list[tuple[float, str, list[Row], int]] = []
        for separator in ("\t", ";", "|", ",", SPACES):
            rows = list(_rows(lines, separator))
            if not rows:
                raise DataError("It has no rows. Check that the file is whole.")
            widths = Counter(len(row.cells) for row in rows)
            width = max(widths, key=lambda each: (widths[each], each))
            share = widths[width] / len(rows) * (width > 1)
            # Spaces also part the words of names, so they count only if nothing else does, or if
            # they stand in for some of the tabs.
            if separator == SPACES and not (share == 1 and width == options[0][3]):
                share = min(share, 0.45)
            options.append((share, separator, rows, width))
        _, separator, rows, width = max(options, key=lambda option: option[0] * (option[0] > 0.4))
        comments = [line.strip(" \t#%") for line in top.splitlines() if line.strip()]
        return cls(text, comments, separator, rows, width, file if text is whole else None)

    def header(self, roles: Roles) -> tuple[list[str] | None, int]:
        """Return the names of the columns, if they have any, and the lines above the data.

        `roles` maps each kind of column that may be there to the user's name for it, or None.
        """
        best, above = None, 0
        for row in self.rows[:30]:
            found = _matches(row.cells, roles)
            sure = found > 1 and max(map(len, row.cells)) > 1
            if found > (best[0] if best else 0) and (sure or not above):
                best = found, row
            above += self._is_full(row) and (self.width > 1 or is_number(row.cells[0]))
            if above > 2:
                break
        if best is not None:
            return self._names(best[1].cells), best[1].end
        for comment in _rows(self.comments[-1:], self.separator):
            if len(comment.cells) == self.width and _matches(comment.cells, roles) > 1:
                return comment.cells, 0
        first = self.first_full()
        if self.only_counts(first):
            return None, self.rows[first].end
        top, *rest = (row.cells for row in self.rows[first:])
        if any(
            _heads_numbers(cell, [r[k] for r in rest if k < len(r)]) for k, cell in enumerate(top)
        ):
            return top, self.rows[first].end
        return None, self.rows[first - 1].end if first else 0

    def count(self, roles: Roles) -> int:
        """Return how many of the `roles` the first rows name, at best."""
        return max(_matches(row.cells, roles) for row in self.rows[:30])

    def only_counts(self, row: int) -> bool:
        """Whether a row is the header that pandas or R gives columns with no names."""
        cells = self.rows[row].cells
        names = cells[not cells[0] :]
        styles = [[f"{letter}{k + 1}" for k in range(len(names))] for letter in "VX"]
        return names in styles or (not cells[0] and names == list(map(str, range(len(names)))))

    def first_full(self) -> int:
        """Return the number of the first row below any titles, which are words above numbers."""
        first = next((k for k, row in enumerate(self.rows) if self._is_full(row)), 0)
        words = all(re.search(r"[^\W\d]", "".join(row.cells)) for row in self.rows[:first])
        return first if words and any(map(is_number, self.rows[-1].cells)) else 0

    def _is_full(self, row: Row) -> bool:
        filled = sum(map(bool, row.cells)) + (row.cells == ["", "0"])
        return len(row.cells) == self.width and filled >= min(self.width, 2)

    def _names(self, cells: list[str]) -> list[str]:
        if self.separator in ("\t", SPACES) and len(cells) == self.width - 1:
            return ["", *cells]  # R's write.table leaves the row names without a header.
        if any(self.rows[-1].cells[len(cells) :]) and len(cells) < self.width:
            raise DataError(
                f"Its header has {len(cells)} names, but its rows have {self.width} cells (such as "
                f"line {self.rows[-1].end}). Name every column; if commas are also the decimal "
                "mark, save the table with semicolons or with decimal points."
            )
        return cells + [""] * (self.width - len(cells))


def is_number(cell: str) -> bool:
    """Whether a cell holds a number, with a decimal point or comma."""
    return bool(_NUMBER.fullmatch(cell))


def _rows(lines: list[str], separator: str) -> Iterator[Row]:
    if separator == SPACES:
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any(cell.strip(" \t,;") for cell in cells):
                yield Row([cell.strip() for cell in cells], reader.line_num)
    except csv.Error:  # One endless cell: this is not the separator.
        yield Row([""], reader.line_num)


def _matches(cells: list[str], roles: Roles) -> int:
    """Count the roles that a row names. One name among numbers is probability."""
    found = sum(
        any(has_usual_name(cell, role) for cell in cells) if given is None else given in cells
        for role, given in roles.items()
    )
    return found if found > 1 or not any(map(is_number, cells)) else 0


def _heads_numbers(cell: str, below: list[str]) -> bool:
    known = [each for each in below if each not in MISSING_NUMBERS]
    word = cell[:1].isalpha() and cell not in MISSING_NUMBERS
    return word and len(known) > 0 and all(map(is_number, known))
