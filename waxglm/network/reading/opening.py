"""Opening a file: its compression, its size, its format, and errors that name it."""

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

from waxglm.errors import DataError, listing, quote

T = TypeVar("T")
FileName = str | os.PathLike[str]


class Format(NamedTuple):
    """How to know a format, and the most megabytes of it that are read; see docs/files.md."""

    suffixes: str
    start: bytes = rb"(?!)"
    limit: int = 1000


FORMATS = {
    "GEXF": Format(".gexf", rb"(?s)\s*<.*<gexf", 150),
    "GraphML": Format(".graphml", rb"\s*<[?!A-Za-z]", 500),
    "GML": Format(".gml", rb"(\s*(#|Creator\b|Version\b).*\n)*\s*graph\s*\[", 150),
    "JSON": Format(".json .cyjs", rb'\s*\{\s*"', 400),
    "Pajek": Format(".paj", rb"(?i)(\s*%.*\n)*\s*\*(network|vertices)", 100),
    "an edge list": Format("", rb"(# .*\n)*\S+ \S+ \{", 200),
    "BRITE": Format(".brite", rb"\s*Topology:", 200),
    "a saved matrix": Format(".npy .npz .mtx .mat", rb"%%MatrixMarket"),
    "xlsx": Format(".xlsx .xlsm", limit=50),
    "Parquet": Format(".parquet .pq"),
    "a map layer": Format(".geojson .gpkg .shp"),
    "text": Format(".csv .tsv"),
}
# Some of these would pass for a list of edges.
_UNREAD = (".adjlist", ".multiline_adjlist", ".lgl", ".dot", ".gv", ".xgmml", ".gdf", ".gephi")


class Answers(NamedTuple):
    """What the user says about text that could be read in two ways; see `read_network`."""

    encoding: str | None = None
    header: bool | None = None
    footer: bool | None = None
    comments: bool | None = None


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search(r"^__MACOSX|/$", name)]
        if len(names) != 1:
            raise DataError(
                f"The archive holds {listing(names) or 'nothing'}, not one file. Unpack it."
            )
        return archive.open(names[0])


_UNPACK: dict[str, Callable[[Path], IO[bytes] | io.BufferedIOBase]] = {
    ".gz": gzip.open,
    ".graphmlz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}
_UNREADABLE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@contextmanager
def naming(*sources: object) -> Iterator[None]:
    """Start the message of any `DataError` with the names of those `sources` that are files."""
    try:
        yield
    except DataError as error:
        names = " with ".join(source.name for source in sources if isinstance(source, File))
        if names and not error._names_its_file:
            error.args, error._names_its_file = (f"{names}: {error}",), True
        raise


@contextmanager
def parsing(
    kind: str, remedy: str = "Check that it is whole, and save it again."
) -> Iterator[None]:
    """Turn whatever a library's parser makes of a broken file into a `DataError`."""
    try:
        yield
    except DataError:
        raise
    except MemoryError:
        raise DataError(f"There is too little memory to read this much {kind}.") from None
    except ImportError as error:
        extra = "geopandas" if kind == "a map layer" else "openpyxl pyarrow"
        raise DataError(
            f"Reading {kind} needs a further package: pip install {extra} ({error})."
        ) from None
    except Exception as error:
        raise DataError(
            f"It is not valid {kind.removeprefix('a ')} ({str(error).strip()[:200]}). {remedy}"
        ) from None


@dataclass(frozen=True)
class File:
    """A file on disk, which may be compressed.

    `name` is as the user wrote it, and `part` names a sheet, a layer or a variable.
    """

    name: str
    path: Path
    answers: Answers
    part: str | None

    @classmethod
    def at(cls, source: FileName, answers: Answers) -> "File":
        """Return the file at a path that may start with a tilde, and end in ``:PART``."""
        name = os.fspath(source)
        parted = re.fullmatch(r"(?is)(.*\.(?:xls[xm]|gpkg|mat|npz)):(.+)", name)
        path, part = parted.groups() if parted else (name, None)
        return cls(name, Path(path).expanduser(), answers, part)

    def one_of(self, parts: Mapping[str, T], fitting: list[str]) -> T:
        """Return the part that was named, or else the only one, or the only one `fitting`."""
        names = [self.part] if self.part else fitting or list(parts)
        if len(names) == 1 and names[0] in parts:
            return parts[names[0]]
        if not parts:
            raise DataError("It holds no table or matrix. Save it again.")
        names = list(parts) if self.part else names
        raise DataError(
            f"Which of its parts {listing(names)} is meant? Name one after a colon, as in "
            f"{quote(f'{self.path.name}:{names[0]}')}."
        )

    @property
    def title(self) -> str:
        """Its name, without any suffix."""
        return self.path.name.split(".")[0]

    @property
    def suffix(self) -> str:
        """Its suffix, apart from that of compression."""
        packed = self.path.suffix.lower() in _UNPACK
        return (Path(self.path.stem) if packed else self.path).suffix.lower()

    @cached_property
    def kind(self) -> str:
        """Its format: by its suffix, or else by how it starts."""
        start = self._read(4096).removeprefix(b"\xef\xbb\xbf")
        if not start.strip():
            raise DataError("The file is empty. Save it again.")
        if self.suffix in _UNREAD:
            raise DataError(f"waxglm reads no {self.suffix} files. Save the graph as GraphML.")
        named = [kind for kind, each in FORMATS.items() if self.suffix in each.suffixes.split()]
        alike = [kind for kind, each in FORMATS.items() if re.match(each.start, start)]
        return [*named, *alike, "text"][0]

    @cached_property
    def data(self) -> bytes:
        """Return its content, unless that is over the limit for its format."""
        limit = FORMATS[self.kind].limit * 10**6
        if self.path.stat().st_size > limit or len(data := self._read(limit + 1)) > limit:
            raise DataError(
                f"As {self.kind}, a file can hold at most {limit // 10**6:,} MB, and this holds "
                "more. Save it as smaller tables of nodes and links, or pass those as data frames."
            )
        return data

    def stream(self) -> io.BytesIO:
        """Return its content for a library's parser."""
        return io.BytesIO(self.data)

    @property
    def is_plain(self) -> bool:
        """Whether the bytes on disk are its text: UTF-8, unpacked, and with no lone CR."""
        if self.answers.encoding or self.path.suffix.lower() in _UNPACK:
            return False
        return b"\r" not in self.data or self.data.count(b"\r") == self.data.count(b"\r\n")

    def text(self) -> str:
        """Return its content as text, with plain line ends."""
        data, encoding = self.data, self.answers.encoding or "utf-8"
        try:
            text = data.decode(encoding).removeprefix("\ufeff")
        except LookupError:
            raise DataError(f'encoding={encoding!r} is not known. Try "cp1252".') from None
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise DataError(
                f"Line {line:,} is not {error.encoding} text. If this is a table, save it as UTF-8 "
                'CSV, or name its encoding, as in encoding="cp1252" or "utf-16".'
            ) from None
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

    def _read(self, most: int) -> bytes:
        unpack = _UNPACK.get(self.path.suffix.lower(), lambda path: path.open("rb"))
        try:
            with unpack(self.path) as stream:
                return stream.read(most)
        except _UNREADABLE as error:
            reason = getattr(error, "strerror", None) or error
            raise DataError(f"Cannot read it: {reason}.") from None


def opened(source: FileName | T, answers: Answers) -> File | T:
    """Return the file that `source` names, or else `source` itself."""
    return File.at(source, answers) if isinstance(source, str | os.PathLike) else source
