"""Which files a path stands for, and what kind they are."""

import glob
import os
import re
from dataclasses import fields
from enum import Enum
from pathlib import Path
from urllib.parse import unquote

from frametune.errors import FrametuneError, listing
from frametune.sources.file import File
from frametune.sources.files.text import is_empty
from frametune.sources.handles import first_bytes

COMPRESSIONS = (".gz", ".zst", ".bz2", ".xz", ".zip")
UNREAD = (".snappy", ".lz4", ".deflate", ".orc", ".avro", ".rds", ".rdata")


class Kind(Enum):
    """The kinds of file, each with its extensions."""

    PARQUET = (".parquet", ".pq", ".parq")
    ARROW = (".arrow", ".feather", ".ipc", ".arrows")
    JSON = (".jsonl", ".ndjson", ".json")
    DUCKDB = (".duckdb", ".ddb", ".db")
    WORKBOOK = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
    DELIMITED = (".csv", ".tsv", ".tab", ".psv")


HAND_SAVED = (Kind.DELIMITED, Kind.WORKBOOK, Kind.JSON)

_CELL_OPTIONS = ("decimal", "day_first", "date_format", "missing", "text")
_OPTIONS = {
    Kind.JSON: (*_CELL_OPTIONS, "encoding"),
    Kind.DUCKDB: ("table",),
    Kind.WORKBOOK: (*_CELL_OPTIONS, "header_line", "last_line", "sheet"),
    Kind.DELIMITED: (*_CELL_OPTIONS, "header_line", "last_line", "encoding", "separator", "ragged"),
}


def extension(path: Path) -> str:
    """The extension that tells the format, which comes before that of a compression."""
    return (Path(path.stem) if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()


def find_files(file: File) -> tuple[Kind, list[Path]]:
    """The files to read, each once and in a stable order."""
    given = [file.path] if isinstance(file.path, str | os.PathLike) else file.path
    paths = list(dict.fromkeys(path for pattern in given for path in _expand(os.fspath(pattern))))
    if not paths:
        raise FrametuneError("The list of files is empty.")
    # Spark writes a part with nothing in it for a partition with no rows.
    paths = [path for path in paths if not (is_part(path) and is_empty(path))] or paths
    kinds = {kind_of(path): str(path) for path in paths}
    if len(kinds) > 1:
        raise FrametuneError(
            f"{listing(kinds.values())} are different kinds of file. Choose one kind with a pattern, "
            "such as 'folder/**/*.parquet'."
        )
    [kind] = kinds
    # An option that was passed over, such as missing=-999, would leave a wrong number.
    for option in fields(file)[1:]:
        if getattr(file, option.name) != option.default and option.name not in _OPTIONS.get(kind, ()):
            raise FrametuneError(f"The option {option.name} does not apply to a file like {paths[0]}. Leave it out.")
    return kind, paths


def is_part(path: Path) -> bool:
    """Whether the file is named as Spark and Arrow name the pieces of a table."""
    return re.match(r"part-\d", path.name) is not None


def partitions(path: Path) -> dict[str, str | None]:
    """The columns that the folders of a hive-partitioned table hold.

    >>> partitions(Path("scores/region=north%20east/month=1/part-0.parquet"))
    {'region': 'north east', 'month': '1'}
    """
    pairs = [map(unquote, folder.split("=")) for folder in path.parent.parts if folder.count("=") == 1]
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs if key}


def _expand(pattern: str) -> list[Path]:
    if "://" in pattern:
        raise FrametuneError(
            f"{pattern!r} is not a local path. Download it, or pass a Polars scan of it, such as pl.scan_parquet(url)."
        )
    if not pattern:
        raise FrametuneError("The path is empty. Name a file, a folder or a pattern.")
    path = Path(os.path.expanduser(pattern))
    # A name that exists is never a pattern, though it may look like one: "scores [final].csv".
    if path.exists():
        return _contents(path)
    folder = next(parent for parent in [*path.parents, Path()] if parent.is_dir())
    matches = glob.glob(str(path.relative_to(folder)), root_dir=folder, recursive=True)
    files = [folder / match for match in sorted(matches) if not _is_bookkeeping(Path(match))]
    if not files:
        wanted = "No file matches" if any(mark in pattern for mark in "*?") else "There is no file"
        raise FrametuneError(f"{wanted} {pattern!r}. Check the path; the current folder is {Path.cwd()}.")
    return [inner for match in files for inner in _contents(match)]


def _contents(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise FrametuneError(f"{path} is a pipe or a device, which can be read only once. Save it as a file.")
    if (path / "_delta_log").is_dir():
        raise FrametuneError(f"{path} is a Delta table, whose files include old rows. Use pl.scan_delta(path).")
    files = [
        inner
        for inner in sorted(path.rglob("*"))
        if inner.is_file() and not _is_bookkeeping(inner.relative_to(path))
        if is_part(inner) or _recognised(inner)
    ]
    if not files:
        raise FrametuneError(f"The folder {path} holds no data files, such as .parquet or .csv.")
    return files


def _is_bookkeeping(path: Path) -> bool:
    """Spark's markers, checksums and unfinished parts, hidden files, and the lock file of an open workbook."""
    markers = ("_SUCCESS", "_metadata", "_common_metadata", "_temporary", "_started_", "_committed_")
    is_checksum = path.suffix == ".crc"
    return is_checksum or any(part.startswith((".", "~$", *markers)) for part in path.parts)


def kind_of(path: Path) -> Kind:
    if kind := _recognised(path):
        return kind
    if re.match(rb"(?s).{8}DUCK..\0", first_bytes(path, 15)):
        return Kind.DUCKDB
    if path.suffix.lower() in UNREAD:
        raise FrametuneError(
            f"Cannot read {path}, since {path.suffix} is not supported. Write the table as Parquet, or as CSV or "
            "JSON that is plain or compressed with gzip, zstd or bzip2."
        )
    return Kind.DELIMITED


def _recognised(path: Path) -> Kind | None:
    """By its extension, or as one of the Parquet parts that warehouses write without one."""
    named = next((kind for kind in Kind if extension(path) in kind.value), None)
    return named or (Kind.PARQUET if first_bytes(path, 4) == b"PAR1" else None)
