"""Storing an evaluation for dashboards."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, get_args

import polars as pl

from frametune.engine.grouping import By, Span
from frametune.engine.repeats import fold_columns
from frametune.engine.request import Estimates, Request, Scores
from frametune.engine.task import TablePlan
from frametune.errors import AdviceWarning, FrametuneError, unknown, warn
from frametune.evaluation.measuring import evaluated, planned
from frametune.metrics.binding import Averaging
from frametune.metrics.catalogue import Metrics
from frametune.metrics.columns import Column
from frametune.metrics.inputs import Label
from frametune.monitoring import quiet
from frametune.monitoring.contents import Contents
from frametune.monitoring.segments import Keys
from frametune.monitoring.summaries import Buckets
from frametune.monitoring.updates import Change, Replaces, Stored, check_comparable, differences
from frametune.pooling import spans
from frametune.pooling.details import Details
from frametune.sources import Data, is_spark
from frametune.store.database import Db, FileStore, check_name

_CHOICES = ("error", "replace", "update")
_WAIT_FOR_RIVAL = 60.0


def record(
    data: Data,
    truth: Column,
    *,
    db: Db,
    name: str,
    if_exists: Literal["error", "replace", "update"] = "error",
    replaces: Replaces | None = None,
    estimate: Estimates | None = None,
    score: Scores | None = None,
    metrics: Metrics | None = None,
    positive: Label = None,
    threshold: float | None = None,
    top: float | None = None,
    top_n: int | None = None,
    average: Averaging | None = None,
    labels: Sequence[Label] | None = None,
    by: By = None,
    time: str | None = None,
    every: Span = None,
    weight: Column | None = None,
    ci: float | None = None,
    cluster: Column | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> pl.DataFrame:
    """Evaluate, and store the metrics, curves and a summary of each group in the results file `db`, under `name`.

    Takes every argument of `evaluate`, and returns its table. `load_record` rolls the groups up, dashboards find
    them in the views `ft_evaluations`, `ft_rollups` and `ft_curves`, and `report` draws them.

    If the name is taken, `if_exists="replace"` erases what it holds. `"update"` replaces a part, so a nightly job
    can be run again; each period must be passed whole. `replaces` says which part: `"group"`, each segment and
    period in `data` with all its models; `"model"`, only the models given; `"period"`, everything in those periods.
    Unset, it acts as `"group"`, and warns if that drops a model, leaves a segment behind or halves a group.

    Unlike `evaluate`, it takes a table with no positives, or no labels yet, and stores null for what is undefined.
    """
    request = Request.of(locals())
    check_name(name)
    _check_choices(if_exists, replaces, every)
    store = FileStore(db)
    is_update = _earlier(store, name, if_exists) is not None

    if not is_spark(data):  # So that a file is parsed, and a stream read, only once.
        request = replace(request, data=request.open([] if ci is None else fold_columns(request)))
    result, plan, buckets = _evaluate(request, store if is_update else None, name)
    keys = _keys(result, request, name)
    contents = Contents(result, plan, buckets, truth, keys)

    with store.claim(f"the evaluation {name!r}", wait=_WAIT_FOR_RIVAL):
        details, change = contents.details, Change({"erased_records": pl.DataFrame({"name": [name]})}, set(), [])
        if earlier := _earlier(store, name, if_exists):
            check_comparable(details, earlier, name)
            with store.read(name) as connection:
                stored = Stored(connection, name)
                details, keys = stored.continued(details, result, keys)
                change = stored.change(keys.select(result, "n"), replaces)
            change.doubts.extend(differences(contents.details, earlier, name))
        batch = contents.tables(keys, details.quantiles, change.cuts)
        batch["records"] = pl.DataFrame({"details": [details.as_json()]})
        for table, rows in change.rows.items():
            batch[table] = pl.concat([rows, batch.get(table, rows.clear())], how="diagonal_relaxed")
        # Before anything is written, so that a job that makes warnings into errors keeps what is stored.
        for doubt in change.doubts:
            warn(doubt, AdviceWarning)
        store.prepare()
        store.write({table: rows.with_columns(name=pl.lit(name)) for table, rows in batch.items() if rows.height})
    store.finish()
    for message in contents.left_out:
        warn(message)
    return result


def _check_choices(if_exists: str, replaces: str | None, every: Span) -> None:
    if if_exists not in _CHOICES:
        raise unknown("if_exists option", if_exists, _CHOICES)
    if replaces is not None and replaces not in get_args(Replaces):
        raise unknown("replaces option", replaces, get_args(Replaces))
    if replaces is not None and if_exists != "update":
        raise FrametuneError("replaces= says what an update takes the place of. Give if_exists='update' with it.")
    if replaces == "period" and every is None:
        raise FrametuneError("replaces='period' needs time= and every=. To replace everything: if_exists='replace'.")


def _evaluate(request: Request, store: FileStore | None, name: str) -> tuple[pl.DataFrame, TablePlan, list[Buckets]]:
    """`store` is given for an update, since what it holds tells a quiet night from a mistake."""

    def has_had_positives() -> bool:
        if store is None:
            return False
        with store.read(name) as connection:
            return Stored(connection, name).has_positives()

    try:
        plan = planned(replace(request, excuse=quiet.excuse(has_had_positives)))
        buckets = [Buckets(plan.task)] if plan.task.has_score else []
        return evaluated(plan, with_direction=True), plan, buckets
    except FrametuneError:
        if not quiet.is_unlabelled(request):
            raise
    if store and request.metrics is None and request.score is None:
        # Estimates alone may not show whether they are amounts or classes.
        with store.read(name) as connection:
            request = replace(request, metrics=Stored(connection, name).built_in_metrics() or None)
    found = quiet.evaluate_unlabelled(request)
    warn("No row has a truth, so the metrics are stored as null, with n = 0. Update them when the labels arrive.")
    return *found, []


def _earlier(store: FileStore, name: str, if_exists: str) -> Details | None:
    """What is stored under this name, if it is to be updated."""
    if not store.path.exists():
        return None
    with store.read(name) as connection:
        stored = Stored(connection, name)
        details = stored.details if stored.exists() else None
    if details and if_exists == "error":
        raise FrametuneError(
            f"{store} already has an evaluation named {name!r}. Use another name, if_exists='update' to add or "
            "replace groups and periods, or if_exists='replace' to start again."
        )
    return details if if_exists == "update" else None


def _keys(result: pl.DataFrame, request: Request, name: str) -> Keys:
    models = [request.score, request.estimate]
    added = {
        "period": request.every is not None,
        "model": any(isinstance(given, list | tuple) for given in models),
        "class": request.average == "none",
    }
    by = [key for key in result.columns[: result.columns.index("metric")] if not added.get(key)]
    named = [given.meta.output_name() if isinstance(given, pl.Expr) else given for given in models]
    every = None if request.every is None else spans.as_text(request.every)
    model = next(given for given in [*named, name] if isinstance(given, str))
    kinds = {key: result.schema[key].is_numeric() or result.schema[key] == pl.Boolean for key in by}
    return Keys(by, kinds, every, model)
