"""A tuning run as it is stored: its description, reading it back, and adding to it afterwards."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime
from typing import Any, Literal

import polars as pl
from duckdb import DuckDBPyConnection

from frametune.errors import FrametuneError, unknown
from frametune.evaluation import Calibration
from frametune.store.database import Store
from frametune.store.tables import fetch, literal

FIT_KEY: dict[str, Any] = {"candidate": pl.Int32, "repeat": pl.Int32, "fold": pl.Int32}
_KEY = "candidate, repeat, fold"


@dataclass(frozen=True)
class CodeRecord:
    """Digests of the user's functions, classes and variables, by their names."""

    settings: Mapping[str, Mapping[str, str]]
    """Of the model and of each metric of the user's."""
    candidates: Sequence[Mapping[str, str] | None]
    """None for a candidate that the first release stored."""


@dataclass(frozen=True)
class Provenance:
    """What a run was made from. The fields are keys of stored JSON, so none is renamed or dropped."""

    identity: Mapping[str, str] = field(default_factory=dict)
    """What must stay the same for the run to continue, each under a phrase for the user."""
    test_rows: str = ""
    """A digest of them."""
    candidates: Sequence[Mapping[str, str]] = ()
    """The description of each parameter, in the order of the candidates' numbers."""
    code: CodeRecord | None = None
    """None in a run of the first release."""
    definitions: Mapping[str, str] = field(default_factory=dict)
    """Of every metric that the run has had, by name."""
    scores: Literal["probability", "decision"] | None = None
    """The kind of score that every candidate gives."""
    weighted: bool = False
    held_out_per_fitted: float = 0.0

    @classmethod
    def of_json(cls, stored: Mapping[str, Any]) -> "Provenance":
        known = {each.name: stored[each.name] for each in fields(cls) if each.name in stored}
        if code := known.get("code"):
            known["code"] = CodeRecord(code["settings"], code["candidates"])
        return cls(**known)


@dataclass(frozen=True)
class RunInfo:
    """What a run is about."""

    model: str
    truth: str
    task: Literal["regression", "binary", "multiclass"]
    metrics: Mapping[str, str | None]
    """Each metric's direction: "higher", "lower", "zero" or None. The first is the main one."""
    params: Sequence[str]
    folds: Sequence[tuple[int, int]]
    """Every (repeat, fold) that a candidate must be scored on to be ranked."""
    labels: pl.Series | None = None
    """A classifier's labels, in the truth's own type. Classes are passed as positions in it."""
    positive: int | None = None
    """The position of the positive label."""
    provenance: Provenance = field(default_factory=Provenance)


@dataclass(frozen=True)
class StoredRun:
    """A run's small tables as they were when it was loaded, and the way to its large ones."""

    store: Store
    name: str
    info: RunInfo
    status: str
    created_at: datetime
    directions: Mapping[str, str | None]
    """Of every stored metric, those added later too."""
    candidates: pl.DataFrame
    """`candidate params dropped`, with `params` as JSON text."""
    fits: pl.DataFrame
    """`candidate repeat fold error seconds has_predictions rounds`; `error` is null for a fit that worked."""
    fold_metrics: pl.DataFrame
    """`candidate repeat fold metric value`"""
    tests: pl.DataFrame
    """`candidate metric value n recorded_at threshold calibration`; the rows of one look share their time."""

    @property
    def provenance(self) -> Provenance:
        return self.info.provenance

    @property
    def worked(self) -> pl.DataFrame:
        """The rows of `fits` without an error."""
        return self.fits.filter(pl.col("error").is_null())

    def predictions(self, candidates: Sequence[int] | None = None) -> pl.DataFrame:
        """`row candidate repeat fold truth weight estimate`, then `score` or a `score_<label>` per class.

        Labels have their own type, and `weight` is null in an unweighted run. Scores are null where the
        model gave none. Ask for a few candidates at a time to keep memory low.
        """
        labels, scores = self.info.labels, {}
        if self.info.task == "binary":
            scores = {"score": "score"}
        elif labels is not None:
            scores = {f"score_{label}": f"scores[{index + 1}]" for index, label in enumerate(labels)}
        chosen = "true" if candidates is None else f"candidate IN ({', '.join(['NULL', *map(str, candidates)])})"
        columns = ", ".join(['"row"', _KEY, "truth, weight, estimate", *scores.values()])
        rows = self._query(
            f'SELECT {columns} FROM _ft_predictions JOIN _ft_truths USING (run, "row")'
            f" WHERE run = {literal(self.name)} AND {chosen}"
        )
        rows.columns = [*rows.columns[: rows.width - len(scores)], *scores]
        if labels is not None:
            rows = rows.with_columns(
                labels.gather(rows[name].cast(pl.Int64)).alias(name) for name in ["truth", "estimate"]
            )
        return rows.sort("candidate", "repeat", "row", "fold")

    def kept(self) -> pl.DataFrame | None:
        """The frame given to `RunWriter.save_rows`, with its types."""
        parts = self._query(f"SELECT parquet FROM _ft_kept WHERE run = {literal(self.name)} ORDER BY part")
        return pl.concat(map(pl.read_parquet, parts["parquet"])) if parts.height else None

    def add_test(
        self,
        candidate: int,
        metrics: pl.DataFrame,
        *,
        threshold: float | None = None,
        calibration: Calibration | None = None,
    ) -> None:
        """Record one look at the test rows, given as `metric value n`, and how scores became labels."""
        rows = metrics.select("metric", pl.col("value").cast(pl.Float64), pl.col("n").cast(pl.Int64))
        rows = rows.with_columns(candidate=pl.lit(candidate, pl.Int32), recorded_at=now(), run=pl.lit(self.name))
        fields_as_json = pl.lit(calibration and json.dumps(asdict(calibration)), pl.String)
        rows = rows.with_columns(threshold=pl.lit(threshold, pl.Float64), calibration=fields_as_json)
        with self.store.read(self.name) as connection:
            self._check_not_replaced(connection)
        self.store.write({"tests": rows})
        self.store.finish()

    def _query(self, sql: str) -> pl.DataFrame:
        with self.store.read(self.name) as connection:
            self._check_not_replaced(connection)
            return fetch(connection, sql)

    def _check_not_replaced(self, connection: DuckDBPyConnection) -> None:
        created = connection.execute(f"SELECT created_at FROM _ft_runs WHERE run = {literal(self.name)}")
        if created.fetchall() != [(self.created_at,)]:
            raise FrametuneError(
                f"The run {self.name!r} in {self.store} has been replaced since. Load it again with load_run."
            )


def read_run(store: Store, name: str) -> StoredRun:
    """The run of this name, or an error that lists the others."""
    if run := find_run(store, name):
        return run
    with store.read() as connection:
        raise unknown("run", name, fetch(connection, "SELECT run FROM _ft_runs ORDER BY created_at")["run"])


def find_run(store: Store, name: str) -> StoredRun | None:
    with store.read(name) as connection:

        def rows(table: str, order: str) -> pl.DataFrame:
            query = f"SELECT * EXCLUDE (run) FROM _ft_{table} WHERE run = {literal(name)} ORDER BY {order}"
            return fetch(connection, query)

        for head in rows("runs", "model").iter_rows(named=True):
            details = json.loads(head["details"])
            info = RunInfo(
                model=head["model"],
                truth=head["truth"],
                task=head["task"],
                metrics=details["metrics"],
                params=json.loads(head["params"]),
                folds=[tuple(fold) for fold in details["folds"]],
                labels=pl.read_parquet(head["typed_labels"]).to_series() if head["typed_labels"] else None,
                positive=head["positive"],
                provenance=Provenance.of_json(details["extra"]),
            )
            return StoredRun(
                store,
                name,
                info,
                head["status"],
                head["created_at"],
                directions={**info.metrics, **dict(rows("metrics", "metric").iter_rows())},
                candidates=rows("candidates", "candidate"),
                fits=rows("fits", _KEY),
                fold_metrics=rows("fold_metrics", f"{_KEY}, metric"),
                tests=rows("tests", "recorded_at, metric"),
            )
    return None


def head_row(info: RunInfo, status: str, created_at: datetime) -> pl.DataFrame:
    details = {"metrics": dict(info.metrics), "folds": list(info.folds), "extra": info.provenance}
    return pl.select(
        model=pl.lit(info.model),
        truth=pl.lit(info.truth),
        task=pl.lit(info.task),
        positive=pl.lit(info.positive, pl.Int32),
        main_metric=pl.lit(next(iter(info.metrics))),
        params=pl.lit(json.dumps(list(info.params), ensure_ascii=False)),
        n_folds=len(info.folds),
        status=pl.lit(status),
        created_at=created_at,
        details=pl.lit(json.dumps(details, default=vars)),
        typed_labels=pl.lit(None if info.labels is None else as_parquet(info.labels.to_frame()), pl.Binary),
    )


def direction_rows(directions: Mapping[str, str | None]) -> pl.DataFrame:
    return pl.DataFrame(list(directions.items()), {"metric": pl.String, "better": pl.String}, orient="row")


def label_rows(labels: pl.Series) -> pl.DataFrame:
    """Each label as text, and as a number if a DOUBLE holds it exactly. False and true are 0 and 1."""
    rows = []
    for position, label in enumerate(labels):
        is_number = isinstance(label, int | float) and float(label) == label
        text = str(int(label)) if is_number and float(label).is_integer() else str(label)
        rows.append((position, text, float(label) if is_number else None))
    return pl.DataFrame(rows, {"position": pl.Int32, "label": pl.String, "number": pl.Float64}, orient="row")


def as_parquet(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    frame.write_parquet(buffer, compression="lz4", statistics=False)
    return buffer.getvalue()


def now() -> datetime:
    """UTC, without a zone: BI drivers read a plain TIMESTAMP best."""
    return datetime.now(UTC).replace(tzinfo=None)
