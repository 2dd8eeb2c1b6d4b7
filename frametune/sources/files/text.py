"""Text files, compressed or not, in the form that the Polars readers take."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from frametune.errors import FrametuneError, listing
from frametune.sources.file import option

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[io.TextIOWrapper]:
    """The decoded text, with every kind of line end as a newline."""
    try:
        with io.TextIOWrapper(_open_bytes(path), "utf-8-sig" if _is_utf8(encoding) else encoding) as stream:
            yield stream
    except UnicodeError as error:
        raise wrong_encoding(path, encoding) from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise FrametuneError(f"Cannot read {path}: {error}.") from error


def is_empty(path: Path) -> bool:
    """Whether the file has no bytes but line ends, once it is unpacked."""
    with open_text(path, "latin-1") as stream:
        return len(start := stream.read(8)) < 8 and not start.strip()


def scannable(path: Path, encoding: str) -> Path | bytes:
    """The path if Polars can scan the file where it is, or else its text as UTF-8."""
    if _is_utf8(encoding) and path.suffix.lower() not in (".bz2", ".xz", ".zip"):
        return path
    return recoded(path, encoding)


def recoded(path: Path, encoding: str) -> bytes:
    with open_text(path, encoding) as stream:
        return stream.read().encode()


def wrong_encoding(path: Path, encoding: str) -> FrametuneError:
    return FrametuneError(
        f"{path} is not {encoding} text. Give its encoding: {option('encoding', 'cp1252')} for a CSV from "
        "Excel in Western Europe or the Americas, 'utf-16' for Excel's Unicode text."
    )


def _is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


def _open_bytes(path: Path) -> Any:
    ending = path.suffix.lower()
    if ending == ".zst":
        import pyarrow as pa

        return pa.input_stream(path, compression="zstd")
    if ending == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
            if len(names) != 1:
                raise FrametuneError(f"{path} holds {listing(names)}, not one file. Unpack it first.")
            return archive.open(names[0])
    return _OPENERS.get(ending, open)(path, "rb")
