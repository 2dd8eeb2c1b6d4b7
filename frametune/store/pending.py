"""The folder `<db>.pending/`, where results wait until the file is free.

A batch is a folder with a Parquet file for each table. It is written under a temporary name and then
renamed, so it exists whole or not at all. Its name, `<time>-<random>.v<format>`, sorts by age.
"""

import hashlib
import os
import re
import shutil
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

import filelock
import polars as pl

from frametune.errors import FrametuneError
from frametune.store.tables import FORMAT, literal

Batch: TypeAlias = Mapping[str, pl.DataFrame]
"""New rows, by table."""

_BATCH_NAME = re.compile(r"(\d{20})-[0-9a-f]+\.v(\d+)")
_ABANDONED_AFTER = 3600.0


def refuse_newer(version: int, path: Path) -> None:
    if version > FORMAT:
        raise FrametuneError(
            f"'{path}' is in results format {version}, and this release of frametune reads up to format "
            f"{FORMAT}. Upgrade frametune, or use another file."
        )


def folder_of(db: Path) -> Path:
    return db.with_name(f"{db.name}.pending")


def batches(db: Path) -> list[Path]:
    """The batches that are waiting, oldest first."""
    found = []
    for name in _names(db):
        if match := _BATCH_NAME.fullmatch(name):
            found.append(folder_of(db) / name)
            refuse_newer(int(match[2]), found[-1])
    return found


def write(db: Path, batch: Batch) -> None:
    # A clock that was set back must not put this batch before those already waiting.
    stamps = (int(match[1]) + 1 for match in map(_BATCH_NAME.fullmatch, _names(db)) if match)
    name = f"{max([time.time_ns(), *stamps]):020}-{uuid.uuid4().hex[:12]}.v{FORMAT}"
    with scratch(db) as draft:
        for table, rows in batch.items():
            with (draft / f"{table}.parquet").open("wb") as file:
                rows.with_columns(batch=pl.lit(name)).write_parquet(file, compression="lz4", statistics=False)
                file.flush()
                os.fsync(file.fileno())
        draft.rename(draft.with_name(name))


def sources(waiting: Iterable[Path]) -> dict[str, str]:
    """For each table, the SQL that reads its rows from these batches."""
    files = defaultdict(list)
    for batch in waiting:
        for file in batch.glob("[a-z]*.parquet"):
            files[file.stem].append(literal(re.sub(r"[\[*?]", r"[\g<0>]", str(file))))
    return {
        table: f"read_parquet([{', '.join(paths)}], hive_partitioning = false, union_by_name = true)"
        for table, paths in files.items()
    }


def remove(merged: Iterable[Path]) -> None:
    for batch in merged:
        shutil.rmtree(batch, ignore_errors=True)


def tidy(db: Path) -> None:
    """Remove what killed writers left half written, and the folder itself if nothing is in it."""
    with suppress(OSError):
        for draft in folder_of(db).glob("*.tmp"):
            if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER:
                shutil.rmtree(draft)
        folder_of(db).rmdir()


@contextmanager
def scratch(db: Path) -> Iterator[Path]:
    """A temporary folder on the file's own disk."""
    draft = folder_of(db) / f"{uuid.uuid4().hex}.tmp"
    while not draft.is_dir():
        draft.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):  # Another process has just tidied the empty folder away.
            draft.mkdir()
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def claim(db: Path, what: str, *, wait: float) -> Iterator[None]:
    """Be the only one, in any process, who writes `what`. The claim ends with the process."""
    lock = filelock.FileLock(folder_of(db) / f"{hashlib.sha256(what.encode()).hexdigest()[:16]}.lock")
    try:
        with scratch(db):  # Keeps the folder in place until the lock is in it.
            lock.acquire(timeout=wait)
    except filelock.Timeout:
        raise FrametuneError(
            f"Another call is writing {what} in '{db}' right now. Wait for it to end, or use another name."
        ) from None
    except OSError as error:
        raise cannot_save(db, error) from error
    try:
        yield
    finally:
        with suppress(OSError):  # While still held: a rival who has it open sees that it is gone, and retries.
            os.unlink(lock.lock_file)
        lock.release()
        tidy(db)


def cannot_save(db: Path, error: Exception) -> FrametuneError:
    return FrametuneError(
        f"Cannot save to '{db}': {error}. Check that the disk has room and that the folder is writable, "
        "then call again; what was saved before is safe."
    )


def _names(db: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder_of(db)))
    except (FileNotFoundError, NotADirectoryError):
        return []
