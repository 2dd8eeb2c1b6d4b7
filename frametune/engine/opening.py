"""From a request to its table and models."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from frametune.engine.grouping import By, Span, as_list, key_columns
from frametune.engine.request import Estimates, Request, Score, Scores
from frametune.engine.table import Table, clash
from frametune.errors import FrametuneError, listing
from frametune.metrics.columns import Column, column
from frametune.metrics.inputs import Input, Label
from frametune.metrics.task import Model
from frametune.sources import Batches, Data, as_time, computing, is_spark, local_batches


def open_predictions(
    request: Request, extras: Mapping[str, Column], reserved: Sequence[str]
) -> tuple[Table, Input, list[Model], Input | None, dict[str, Input]]:
    """The table, truth, models, time and `extras`, which may have nulls. `reserved` names the result's own columns."""
    time, is_ordered = request.time, any(entry.needs_order for entry in request.entries)
    check_time(time, request.every, is_ordered=is_ordered)
    given, more = _pair_up(request.estimate, request.score), list(extras.values())
    chosen = Selection(request.data, [*request.columns, *more], time, lambda: request.open(more))
    header = chosen.header
    with computing():
        keys = chosen.keys(request.by, request.every, reserved)
        observed = chosen.add(request.truth, "probability" if request.is_expected else "truth")
        models = [
            Model(name, None if part is None else chosen.add(part, "estimate"), chosen.add_score(each))
            for name, part, each in given
        ]
        weights = None if request.weight is None else chosen.add(request.weight, "weight")
        needed = list(chosen.inputs)
        further = {key: chosen.add(part, key) for key, part in {**request.times, **extras}.items()}
        order = None
        if time is not None and is_ordered:
            is_text = header.collect_schema()[time] in (pl.String, pl.Categorical)
            order = chosen.add(as_time(header, time) if is_text else time, "time")
    return chosen.table(keys, needed, weights), observed, models, order, further


def check_time(time: str | None, every: Span, *, is_ordered: bool = False) -> None:
    if time is not None and not isinstance(time, str):
        raise FrametuneError("time= takes the name of a column of dates. For an expression, use by=.")
    if time is not None and every is None and not is_ordered:
        raise FrametuneError("time= groups the rows by period. Say how long one is, as in every='1mo'.")


class Selection:
    """Gives each column a name of ours, so that none of the user's can clash with the names used later."""

    def __init__(
        self, data: Data, used: Sequence[Column], time: str | None, open_local: Callable[[], pl.LazyFrame]
    ) -> None:
        self._time, self._remote = time, None
        if is_spark(data):
            from frametune.sources.spark import open_spark

            self._remote = open_spark(data, used)
        self.header = open_local() if self._remote is None else self._remote.stand_in(time)
        self.selected: list[pl.Expr] = []
        self.inputs: list[Input] = []

    def keys(self, by: By, every: Span, reserved: Sequence[str]) -> dict[str, pl.Expr]:
        """Each key under its name in the result, whose own columns are `reserved`."""
        times = None if self._time is None or every is None else as_time(self.header, self._time)
        keys = key_columns(self.header, by, times, every)
        for name in keys.keys() & set(reserved):
            raise clash(name)
        return keys

    def table(self, keys: Mapping[str, pl.Expr], needed: Sequence[Input], weight: Input | None) -> Table:
        names = {f"key_{i}": name for i, name in enumerate(keys)}
        selected = [*self.selected, *(keys[name].alias(key) for key, name in names.items())]
        with computing():
            if self._remote is None:
                source: Batches = local_batches(self.header, selected)
            else:
                source = self._remote.pipe(lambda rows: rows.select(selected))
        return Table(source, names, needed, weight)

    def add(self, given: Column, role: str) -> Input:
        name, dtypes = f"input_{len(self.inputs)}", self.header.select(column(given)).collect_schema().dtypes()
        if len(dtypes) != 1:
            raise FrametuneError(f"The {role} must be one column, and this expression gives {len(dtypes)}.")
        values = column(given)
        is_number = role in ("score", "probability", "weight") or (role == "estimate" and not self.inputs[0].is_text)
        if is_number and dtypes[0] == pl.String and self._is_empty(values):
            values, dtypes = values.cast(pl.Float64), [pl.Float64()]
        self.selected.append(values.alias(name))
        self.inputs.append(
            Input(pl.col(name), dtypes[0], f"Column {given!r}" if isinstance(given, str) else f"The {role}")
        )
        return self.inputs[-1]

    def _is_empty(self, values: pl.Expr) -> bool:
        """A column without any value has no type to go by, and files and pandas give it as text."""
        return self._remote is None and self.header.select(values).drop_nulls().head(1).collect().is_empty()

    def add_score(self, score: Score | None) -> Input | dict[Label, Input] | None:
        if not isinstance(score, Mapping):
            return None if score is None else self.add(score, "score")
        if not score:
            raise FrametuneError("score is an empty mapping. Give {label: column} for each class.")
        in_order = sorted(score, key=lambda label: (isinstance(label, str), label))
        return {label: self.add(score[label], "score") for label in in_order}


def _pair_up(estimate: Estimates | None, score: Scores | None) -> list[tuple[str | None, Column | None, Score | None]]:
    """Each model's name, estimate and score."""
    estimates, scores = as_list(estimate), as_list(score)
    if not estimates and not scores:
        raise FrametuneError(
            "Say which column holds the predictions: estimate= for numbers or labels, or score= for probabilities."
        )
    if estimates and scores and len(estimates) != len(scores):
        raise FrametuneError(
            f"estimate names {len(estimates)} models and score {len(scores)}. Give one of each for every model."
        )
    names: list[str | None] = [None]
    if isinstance(estimate, list | tuple) or isinstance(score, list | tuple):
        names = [_name_of(part, i) for i, part in enumerate(scores or estimates, 1)]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise FrametuneError(f"Two models are named {listing(repeated)}. List each once, or use .alias().")
    return [(name, estimates[i] if estimates else None, scores[i] if scores else None) for i, name in enumerate(names)]


def _name_of(prediction: Score, place: int) -> str:
    if isinstance(prediction, str):
        return prediction
    name = None if isinstance(prediction, Mapping) else column(prediction).meta.output_name(raise_if_undetermined=False)
    return f"model_{place}" if name in (None, "literal") else str(name)
