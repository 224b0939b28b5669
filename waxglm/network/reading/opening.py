"""Opening a file: its compression, its size, its format, and errors that name it."""

import bz2
import gzip
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from waxglm.errors import DataError, listing

# Bytes, once unpacked. A parser of graphs needs some tens of times a file's size in memory.
MAX_TABLE_BYTES, MAX_GRAPH_BYTES, MAX_WORKBOOK_BYTES = 1_000_000_000, 500_000_000, 50_000_000

_SUFFIXES = {
    "GraphML": ".graphml",
    "GML": ".gml",
    "node-link JSON": ".json",
    "BRITE": ".brite",
    "xlsx": ".xlsx .xlsm",
    "Parquet": ".parquet .pq",
    "a saved matrix": ".npy .npz .mtx",
    "a map layer": ".geojson .gpkg .shp",
    "text": ".csv .tsv",
}
_STARTS = {
    "GraphML": rb"\s*<[?!A-Za-z]",
    "node-link JSON": rb'\s*\{\s*"',
    "GML": rb"(\s*(#|Creator\b|Version\b).*\n)*\s*graph\s*\[",
    "BRITE": rb"\s*Topology:",
    "a saved matrix": rb"%%MatrixMarket",
}
_LIMITS = dict.fromkeys(list(_STARTS)[:-1], MAX_GRAPH_BYTES) | {"xlsx": MAX_WORKBOOK_BYTES}


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search(r"^__MACOSX|/$", name)]
        if len(names) != 1:
            raise DataError(
                f"The archive holds {listing(names) or 'nothing'}, not one file. Unpack it."
            )
        return archive.open(names[0])


_UNPACK: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


def is_path(source: Any) -> bool:
    """Whether `source` names a file."""
    return isinstance(source, str | os.PathLike)


@contextmanager
def naming(*sources: Any) -> Iterator[None]:
    """Start the message of any `DataError` with the names of those `sources` that are files."""
    try:
        yield
    except DataError as error:
        names = " with ".join(str(source) for source in sources if is_path(source))
        if names and not vars(error).get("names_its_file"):
            error.args, vars(error)["names_its_file"] = (f"{names}: {error}",), True
        raise


@contextmanager
def parsing(
    kind: str, remedy: str = "Check that it is whole, and save it again."
) -> Iterator[None]:
    """Turn whatever a library's parser makes of a broken file into a `DataError`."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except ImportError as error:
        extra = "geo" if kind == "a map layer" else "tables"
        raise DataError(f'Reading {kind} needs pip install "waxglm[{extra}]" ({error}).') from None
    except Exception as error:
        raise DataError(
            f"It is not valid {kind.removeprefix('a ')} ({str(error).strip()[:200]}). {remedy}"
        ) from None


@dataclass(frozen=True)
class File:
    """A file on disk, which may be compressed."""

    path: Path
    encoding: str | None = None

    @classmethod
    def at(cls, path: str | os.PathLike[str], encoding: str | None) -> "File":
        """Return the file at a path that may start with a tilde."""
        return cls(Path(path).expanduser(), encoding)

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
        named = [kind for kind, suffixes in _SUFFIXES.items() if self.suffix in suffixes.split()]
        return [*named, *(k for k, form in _STARTS.items() if re.match(form, start)), "text"][0]

    @cached_property
    def data(self) -> bytes:
        """Return its content, unless that is over the limit for its format."""
        limit = _LIMITS.get(self.kind, MAX_TABLE_BYTES)
        if self.path.stat().st_size > limit or len(data := self._read(limit + 1)) > limit:
            raise DataError(
                f"As {self.kind}, a file can hold at most {limit // 10**6:,} MB, and this holds "
                "more. Load its nodes and links as data frames, and pass those to Network."
            )
        return data

    @property
    def is_plain(self) -> bool:
        """Whether the bytes on disk are its text: UTF-8, unpacked, and with no lone CR."""
        if self.encoding or self.path.suffix.lower() in _UNPACK:
            return False
        return b"\r" not in self.data or self.data.count(b"\r") == self.data.count(b"\r\n")

    def text(self) -> str:
        """Return its content as text, with plain line ends."""
        data = self.data
        try:
            text = data.decode(self.encoding or "utf-8").removeprefix("\ufeff")
        except LookupError:
            raise DataError(f'encoding={self.encoding!r} is not known. Try "cp1252".') from None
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
        except (
            OSError,
            EOFError,
            RuntimeError,
            zlib.error,
            lzma.LZMAError,
            zipfile.BadZipFile,
        ) as error:
            raise DataError(
                f"Cannot read it: {getattr(error, 'strerror', None) or error}."
            ) from None
