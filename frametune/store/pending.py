"""The folder `<db>.pending/`, where results wait until the file is free.

A batch is a folder with a Parquet file for each table, and their checksums. It is written under a temporary name
and then renamed, so only a later mishap leaves it incomplete. Its name, `<time>-<subject><random>.v<format>`, sorts
by age. The first release wrote neither the checksums nor the subject.
"""

import glob
import hashlib
import json
import os
import re
import shutil
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

import duckdb
import filelock
import polars as pl

from frametune.errors import FrametuneError
from frametune.store.tables import FORMAT, IN_BATCHES, literal

Batch: TypeAlias = Mapping[str, pl.DataFrame]
"""New rows, by table."""

CHECKSUMS = "checksums.json"

_BATCH_NAME = re.compile(r"\d{20}-[0-9a-f]+\.v\d+")
_SUBJECT = re.compile(r"-([0-9a-f]{8})[0-9a-f]{12}\.")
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
    found = [folder_of(db) / name for name in _names(db)]
    for batch in found:
        refuse_newer(format_of(batch), batch)
    return found


def format_of(batch: Path) -> int:
    return int(batch.suffix.removeprefix(".v"))


def subject_of(name: str) -> str:
    """The mark of a run or evaluation in the names of its batches, which outlasts any damage to their files."""
    return hashlib.sha256(name.encode()).hexdigest()[:8]


def subject_in(batch: Path) -> str | None:
    return match[1] if (match := _SUBJECT.search(batch.name)) else None


def write(db: Path, batch: Batch) -> None:
    subject = subject_of(next(owner for rows in batch.values() for owner in rows["run" if "run" in rows else "name"]))
    # A clock that was set back must not put this batch before those already waiting.
    stamps = (int(name[:20]) + 1 for name in _names(db))
    name = f"{max([time.time_ns(), *stamps]):020}-{subject}{uuid.uuid4().hex[:12]}.v{FORMAT}"
    with scratch(db) as draft:
        for table, rows in batch.items():
            with _durable(draft / f"{table}.parquet") as file:
                rows.with_columns(batch=pl.lit(name)).write_parquet(file, compression="lz4", statistics=False)
        with _durable(draft / CHECKSUMS) as file:
            file.write(json.dumps({table: checksum(draft / f"{table}.parquet") for table in batch}).encode())
        draft.rename(draft.with_name(name))


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files(batch: Path) -> dict[str, Path]:
    """By table."""
    return {file.stem: file for file in sorted(batch.glob("*.parquet")) if file.stem in IN_BATCHES}


def sources(waiting: Iterable[Path]) -> dict[str, str]:
    """For each table, the SQL that reads its rows from these batches."""
    found = defaultdict(list)
    for batch in waiting:
        for table, file in files(batch).items():
            found[table].append(literal(glob.escape(str(file))))
    return {
        table: f"read_parquet([{', '.join(paths)}], hive_partitioning = false, union_by_name = true)"
        for table, paths in found.items()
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
    with saving(db), scratch(db):  # Keeps the folder in place until the lock is in it.
        try:
            lock.acquire(timeout=wait)
        except filelock.Timeout:
            raise FrametuneError(
                f"Another call is writing {what} in '{db}' right now. Wait for it to end, or use another name."
            ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # While still held: a rival who has it open sees that it is gone, and retries.
            os.unlink(lock.lock_file)
        lock.release()
        tidy(db)


@contextmanager
def saving(db: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, duckdb.Error, pl.exceptions.ComputeError) as error:
        raise FrametuneError(
            f"Cannot save to '{db}': {error}. Check that the disk has room and that the folder is writable, "
            "then call again; what was saved before is safe."
        ) from error


@contextmanager
def _durable(path: Path) -> Iterator[BinaryIO]:
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def _names(db: Path) -> list[str]:
    try:
        return sorted(filter(_BATCH_NAME.fullmatch, os.listdir(folder_of(db))))
    except (FileNotFoundError, NotADirectoryError):
        return []
