"""Telling whether pending batches are whole, and which others must wait behind one that is not."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import duckdb

from frametune.errors import FrametuneError, listing
from frametune.store import pending, tables

_MAY_LACK = {"lower", "upper", "weight", "score", "scores", "n_positive", "n_unlabelled", "rounds"}
_LATER = {"tests": {"threshold", "calibration"}}
# For batches without checksums: a table, a condition on its rows, and the tables of which one is then written too.
_WRITTEN_TOGETHER = [
    ("erased_records", "true", ["records"]),
    ("records", "true", ["evaluations"]),
    ("evaluations", "true", ["records"]),
    ("counts", "true", ["evaluations"]),
    ("calibration", "true", ["counts"]),
    (
        "evaluations",
        "bool_or(metric IN ('roc_auc', 'average_precision', 'brier', 'log_loss'))"
        " AND count(DISTINCT (model, period, segment)) <= 1000",
        ["counts"],
    ),
    (
        "counts",
        "list_has_all(list(DISTINCT threshold), [0, 0.1, 0.9, 1])"
        " AND EXISTS (FROM _ft_evaluations WHERE metric = 'brier')",
        ["calibration"],
    ),
    ("erased_runs", "true", ["runs"]),
    ("erased_runs", "true", ["metrics"]),
    ("erased_runs", "EXISTS (FROM _ft_runs WHERE task <> 'regression')", ["labels"]),
    ("erased_runs", "EXISTS (FROM _ft_fits)", ["candidates"]),
    ("erased_runs", "EXISTS (FROM _ft_fits WHERE has_predictions)", ["predictions"]),
    ("runs", "bool_or(status = 'running')", ["metrics"]),
    ("runs", "bool_or(status = 'running' AND task <> 'regression')", ["labels"]),
    ("labels", "true", ["runs"]),
    ("metrics", "true", ["runs", "fold_metrics"]),
    ("truths", "true", ["kept"]),
    ("kept", "true", ["truths"]),
    ("fits", "true", ["fold_metrics"]),
    ("fold_metrics", "true", ["fits", "metrics"]),
    ("predictions", "true", ["fits"]),
]


class Damaged(FrametuneError):
    """A batch cannot be merged until the user has seen to it."""


@dataclass(frozen=True)
class Damage:
    batch: str
    fault: str
    subject: str | None
    """Of the run or evaluation that it belongs to. If that is unknown, it could be any."""
    held: list[str]
    """The batch, and the others that must not be merged without it."""

    def concerns(self, name: str | None) -> bool:
        return name is None or self.subject in (None, pending.subject_of(name))

    def error(self, db: Path) -> Damaged:
        written = datetime.fromtimestamp(int(self.batch[:20]) // 10**9, UTC)
        others = [name for name in self.held if name != self.batch]
        behind = f" Other batches wait with it: {listing(others, most=len(others))}." if others else ""
        which = "it and those" if others and self.subject else "it"
        return Damaged(
            f"The pending batch '{pending.folder_of(db) / self.batch}' is incomplete or damaged: {self.fault}. "
            f"It is kept, and has changed nothing in the results file.{behind} Restore it from a copy; or move {which} "
            f"out of that folder, and repeat what was being saved at {written:%Y-%m-%d %H:%M} UTC."
        )


def inspect(waiting: list[Path]) -> tuple[list[Path], list[Damage]]:
    """The batches that can be merged, and what is wrong with the others.

    Later batches of the same name would be overwritten if a damaged one were restored, so they wait. So does
    the start of a run that replaces another, which would otherwise erase that run for a part of its successor.
    """
    faults = {batch: fault for batch in waiting if (fault := _fault(batch))}
    if not faults:
        return waiting, []
    subjects, found = {batch: _subject(batch) for batch in waiting}, []
    for batch, fault in faults.items():
        subject = subjects[batch]
        related = [other for other in waiting if subject is None or subjects[other] == subject]
        erasing = (other for other in related if subject and other <= batch and "erased_runs" in pending.files(other))
        first = max(erasing, default=batch)
        found.append(Damage(batch.name, fault, subject, [other.name for other in related if other >= first]))
    held = {name for damage in found for name in damage.held}
    return [batch for batch in waiting if batch.name not in held], found


def _fault(batch: Path) -> str | None:
    try:
        return next(_changes(batch) if pending.subject_in(batch) else _gaps(batch), None)
    except FileNotFoundError as error:
        return f"{Path(error.filename).name} is missing"
    except (OSError, ValueError, TypeError, duckdb.Error) as error:
        return f"it cannot be read ({str(error).splitlines()[0]})"


def _changes(batch: Path) -> Iterator[str]:
    written, files = dict(json.loads((batch / pending.CHECKSUMS).read_bytes())), pending.files(batch)
    for table in sorted({*written, *files}):
        if written.get(table) != pending.checksum(batch / f"{table}.parquet"):
            yield f"{table}.parquet is not as it was written"


def _gaps(batch: Path) -> Iterator[str]:
    """What shows without checksums, which the first release did not write: each file is tried on empty tables."""
    sources = pending.sources([batch])
    if not sources:
        yield "it holds no results"
    with duckdb.connect() as connection:
        tables.create(connection)
        connection.execute("CREATE TABLE _ft_erased_runs (run VARCHAR); CREATE TABLE _ft_erased_records (name VARCHAR)")
        for table, rows in sources.items():
            if (
                {*connection.table(f"_ft_{table}").columns}
                - _MAY_LACK
                - _LATER.get(table, set())
                - {*connection.sql(f"FROM {rows}").columns}
            ):
                yield f"{table}.parquet lacks columns"
            if connection.sql(f"SELECT DISTINCT batch FROM {rows}").fetchall() not in ([(batch.name,)], []):
                yield f"{table}.parquet is not as it was written"
            connection.execute(f"INSERT INTO _ft_{table} BY NAME SELECT * EXCLUDE (batch) FROM {rows}")
        for table, condition, partners in _WRITTEN_TOGETHER:
            applies = f"SELECT count(*) > 0 AND {condition} FROM _ft_{table}"
            if sources.keys().isdisjoint(partners) and connection.sql(applies).fetchall() == [(True,)]:
                yield f"{partners[0]}.parquet is missing"


def _subject(batch: Path) -> str | None:
    if subject := pending.subject_in(batch):
        return subject
    names = set()
    with duckdb.connect() as connection:
        for rows in pending.sources([batch]).values():
            with suppress(duckdb.Error, ValueError):
                names.update(connection.sql(f"SELECT DISTINCT COLUMNS('^(run|name)$') FROM {rows}").fetchall())
    return pending.subject_of(str(names.pop()[0])) if len(names) == 1 else None
