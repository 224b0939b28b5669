"""Finding the table in a text: its separator, comments, header and footer."""

import csv
import re
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from typing import NamedTuple

from waxglm.errors import DataError
from waxglm.network.columns import USUAL_NAMES, has_usual_name
from waxglm.network.reading.opening import Answers, File
from waxglm.network.writing import MISSING

MISSING_NUMBERS = (*MISSING, "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "None", "-")
SPACES = " "

# The kinds of column that a table may have, each with the user's name for it or None.
Roles = Mapping[str, Hashable]

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_MARKED = re.compile(r"(?m)^[ \t]*(?!#N/A)([#%].*|```\w*)$")
_SURE_COMMENT = re.compile(r"[#%]+(\s.*)?|```\w*")
_OURS = re.compile(r'"source","target",.*"direction"(\n|,"network_)|"id",.*"network_axes"')


class Row(NamedTuple):
    """The cells of one row, and how many lines of the text end with it."""

    cells: list[str]
    end: int


@dataclass(frozen=True)
class Layout:
    """A text whose comments and footer are blanked, with the `rows` that it starts with.

    Most of those have `width` cells. `separator` is one character, or `SPACES` for any run of
    white space. `file` is set if it holds just this text, so that pandas can read it in parallel.
    """

    text: str
    comments: list[str]
    separator: str
    quote: str
    rows: list[Row]
    width: int
    is_ours: bool
    file: File | None

    @classmethod
    def of(cls, text: str, answers: Answers, file: File | None = None) -> "Layout":
        """Look at the ends of `text`, which may be the content of `file`."""
        if "\0" in text[:4096]:
            raise DataError(
                "It is not a text table. Give it the suffix of its format, or if it is "
                'UTF-16, pass encoding="utf-16".'
            )
        whole, is_ours = text, bool(_OURS.match(text))
        comments: list[str] = []
        if not is_ours and any(mark in text for mark in "#%`"):
            text, comments = _without_comments(text, answers.comments)
        separator, quote, rows, width = _dialect(text)
        if not is_ours and (end := _footer(text, separator, quote, answers.footer)):
            text = text[:end]
            separator, quote, rows, width = _dialect(text)
        file = file if text is whole else None
        return cls(text, comments, separator, quote, rows, width, is_ours, file)

    @cached_property
    def first(self) -> Row:
        """The first row that is no title, being as wide as the table but for a corner."""
        least = self.width - (self.separator in ("\t", SPACES) and self.width > 2)
        for row in self.rows:
            filled = sum(map(bool, row.cells)) >= min(self.width, 2) or self._is_cornered(row)
            if least <= len(row.cells) <= self.width and filled:
                return row
        return self.rows[0]

    def header(self, roles: Roles, stated: bool | None) -> tuple[list[str] | None, int]:
        """Return the header, if there is one, and the number of lines above the data."""
        top, first = self.rows[0], self.first
        if stated is not False and (row := self.naming(roles)):
            return self._padded(row.cells), row.end
        if stated and all(map(is_number, top.cells)):
            return top.cells, top.end
        named = any(isinstance(name, str) and not name.isdecimal() for name in roles.values())
        shaped = is_unnamed(first.cells) or self._is_cornered(first) or self._heads(first)
        if stated or (stated is None and (named or shaped)):
            return self._padded(first.cells), first.end
        titles = self.rows[: self.rows.index(first)]
        if titles and all(map(is_number, first.cells)) and not is_number(top.cells[0]):
            return None, titles[-1].end
        if len(top.cells) < self.width and all(map(is_number, top.cells)):
            raise DataError(
                f"Its first row, {' '.join(top.cells)!r}, is shorter than the others. Pass "
                "header=True if it is a count, or else complete it."
            )
        return None, 0

    def naming(self, roles: Roles) -> Row | None:
        """Return the row, or else the last comment, that names the most columns."""
        comment = _rows(self.comments[-1:], self.separator, self.quote)
        rows = self.rows[:30] + [Row(c, 0) for c, _ in comment if len(c) == self.width]
        row = max(rows, key=lambda row: count_named(row.cells, roles))
        # Below the top of the table, one word or single letters may well be ids.
        found, below = count_named(row.cells, roles), row.end > self.first.end
        sure = (found > 1 and max(map(len, row.cells)) > 1) or self._heads(row)
        return row if found > (not row.end) and (sure or not below) else None

    def _is_cornered(self, row: Row) -> bool:
        """Whether a row is blank above a column of row labels."""
        return bool(not row.cells[0] and row.cells[-1] and self.rows[-1].cells[0])

    def _heads(self, row: Row) -> bool:
        """Whether a row has no number, and a word above a column of numbers."""
        below = [each.cells for each in self.rows if each.end > row.end]
        for k, cell in enumerate(row.cells):
            known = [c[k] for c in below if k < len(c) and c[k] not in MISSING_NUMBERS]
            if is_word(cell) and known and all(map(is_number, known)):
                return not any(map(is_number, row.cells))
        return False

    def _padded(self, cells: list[str]) -> list[str]:
        if self.separator in ("\t", SPACES) and len(cells) == self.width - 1:
            return ["", *cells]  # R's write.table leaves the row names without a header.
        if any(self.rows[-1].cells[len(cells) :]) and len(cells) < self.width:
            raise DataError(
                f"Its header has {len(cells)} names, but its rows have {self.width} cells (such as "
                f"line {self.rows[-1].end}). Name every column, and put text that holds the "
                "separator in double quotes. If commas are also the decimal mark, save the table "
                "with semicolons or with decimal points."
            )
        return cells + [""] * (self.width - len(cells))


def is_number(cell: str) -> bool:
    """Whether a cell holds a number, with a decimal point or comma."""
    return bool(_NUMBER.fullmatch(cell))


def is_word(cell: str) -> bool:
    """Whether a cell has a letter, and is neither a number nor a missing one."""
    return any(map(str.isalpha, cell)) and not is_number(cell) and cell not in MISSING_NUMBERS


def counts_columns(cells: list[str]) -> bool:
    """Whether a row is 0, 1, 2 and so on, as pandas heads columns that have no names."""
    return cells == list(map(str, range(len(cells))))


def is_unnamed(cells: list[str]) -> bool:
    """Whether a row is surely the header that R, MATLAB or pandas gives columns with no names."""
    names = cells[not cells[0] :]
    styles = [[f"{stem}{k + 1}" for k in range(len(names))] for stem in ("V", "X", "Var")]
    return names in styles or (not cells[0] and counts_columns(names))


def _dialect(text: str) -> tuple[str, str, list[Row], int]:
    """Return the separator and the quote under which most rows agree, those rows, their width."""
    start = len(text) - len(text.lstrip("\n"))
    lines = [match[0] for match in islice(re.finditer(r".*\n|.+", text), start + 200)]
    while len(lines) > start + 5 and sum(map(len, lines)) > 2_000_000:
        del lines[(len(lines) + start + 5) // 2 :]
    options: list[tuple] = []
    for quote, separator in product("\"'", "\t;|, "):
        if not (rows := _rows(lines, separator, quote)):
            raise DataError("It has no rows. Check that the file is whole.")
        widths = Counter(len(row.cells) for row in rows)
        width = max(widths, key=lambda each: (widths[each], each))
        share = widths[width] / len(rows) if width > 1 else 0
        # Spaces also part the words of names, so they count only if nothing else does, or if
        # they stand in for some of the tabs.
        if separator == SPACES and not (share == 1 and width == options[0][-1]):
            share = min(share, 0.45)
        if quote == "'" and (share < 1 or len(rows) < len(options[0][-2])):
            share = 0  # An apostrophe may also open a name, and so swallow rows.
        options.append((share if share > 0.4 else 0, separator, quote, rows, width))
    return max(options, key=lambda option: option[0])[1:]


def _rows(lines: list[str], separator: str, quote: str) -> list[Row]:
    if separator == SPACES:
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True)
    try:
        return [
            Row([cell.strip() for cell in cells], reader.line_num)
            for cells in reader
            if any(cell.strip(" \t,;") for cell in cells)
        ]
    except csv.Error:  # One endless cell: this is not the separator.
        return [Row([""], reader.line_num)]


def count_named(cells: list[str], roles: Roles) -> int:
    """Count the roles that a row names. One name among numbers is a coincidence."""
    found = sum(
        any(has_usual_name(cell, role) for cell in cells) if given is None else given in cells
        for role, given in roles.items()
        if given is not None or role in USUAL_NAMES
    )
    return found if found > 1 or not any(map(is_number, cells)) else 0


def _without_comments(text: str, answer: bool | None) -> tuple[str, list[str]]:
    """Blank the lines that start with # or %, unless they are rows whose ids start so."""
    plain = _MARKED.sub("", text)
    separator, quote, _, width = _dialect(plain if plain.strip() else text)
    comments = []

    def settled(match: re.Match) -> str:
        line = match[1]
        cells = _rows([line], separator, quote)[0].cells
        like_a_row = len(cells) == width and not _SURE_COMMENT.fullmatch(line)
        if like_a_row and count_named(cells, dict.fromkeys(USUAL_NAMES)) < 2:
            if answer is False or (answer is None and cells[1:2] and cells[1][:1] == line[0]):
                return match[0]
            if answer is None:
                raise DataError(
                    f"The line {line!r:.60} may be a comment, or a row whose id starts with "
                    f"{line[0]}. Pass comments=True for a comment, or comments=False for a row."
                )
        comments.append(line.strip(" \t#%"))
        return ""

    text = _MARKED.sub(settled, text)
    return text, comments


def _footer(text: str, separator: str, quote: str, answer: bool | None) -> int | None:
    """Return where a footer starts: last lines that are a total, or in two ways unlike a row."""
    lines = text[-5000:].rstrip(" \t\n,;").split("\n")[len(text) > 5000 :]
    rows = _rows(lines, separator, quote)
    gaps = [k for k in range(1, len(rows)) if rows[k].end - rows[k - 1].end > 1]
    # A blank line sets the last rows off, unless the rows above are spaced out too.
    set_off = gaps[-1] if gaps and 2 * gaps[-1] - [0, *gaps][-2] > len(rows) else len(rows)
    model, start = rows[len(rows) // 2 - (len(rows) == 2)].cells if rows else [], len(rows)
    while start > 2:
        cells = rows[start - 1].cells
        word = next(filter(None, cells), "")
        signs = [
            start > set_off,
            " " in word or (separator == SPACES and len(cells) != len(model)),
            any(map(is_number, model)) and not any(map(is_number, cells)),
        ]
        total = re.fullmatch(r"(?i)(grand )?(totals?|sum):?", word)
        if is_number(word) or not (total or sum(signs) > 1) or text.count(word) > 1:
            break
        start -= 1
    if start == len(rows) or answer is False:
        return None
    line = lines[rows[start].end - 1]
    if answer is None:
        raise DataError(
            f"The line {line!r:.60} at its end may be a footer, or a row of the table. Pass "
            "footer=True to leave it out, or footer=False to read it."
        )
    return text.rindex("\n" + line) + 1
