"""Opens a run in the store: anew, or where an earlier call with the same name left off."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from frametune.errors import FrametuneError
from frametune.store import Provenance, RunInfo, RunWriter, StoredRun
from frametune.tuning.models.describe import Described, as_json
from frametune.tuning.models.estimators import title
from frametune.tuning.models.shortcut import Params
from frametune.tuning.problem.dataset import beside
from frametune.tuning.problem.resampling import FoldId
from frametune.tuning.problem.scoring import check_suits, definition
from frametune.tuning.problem.setup import Setup
from frametune.tuning.problem.target import Scores
from frametune.tuning.runs.first_release import change_since_release
from frametune.tuning.runs.identity import UNSET, identity, identity_of_test_rows
from frametune.tuning.runs.own_code import OwnCode, metric_phrase, refusal
from frametune.tuning.runs.rescoring import KEY, Rescored, lacking, rescore
from frametune.tuning.search.candidates import parameter_names
from frametune.tuning.search.rounds import Enrol, Scored

_WEAKEST_FIRST: list[Scores] = [None, "decision", "probability"]
_SHORT_ENOUGH_TO_SHOW = {"model", "truth column", "positive label", "balance", "seed", *UNSET}


def open_run(
    writer: RunWriter,
    setup: Setup,
    candidates: Sequence[Params],
    *,
    on_disk: bool,
    replace: bool,
    save_predictions: bool,
) -> tuple[Enrol, Scored, Sequence[Described]]:
    """The way to add candidates to the run, and the fits and candidates that it has. Those given are only checked."""
    now = identity(setup, with_features=on_disk)
    definitions = {entry.name: definition(entry) for entry in setup.scorer.entries}
    # A run in which nothing ever worked has nothing to protect, and the user is here to mend it.
    stored = None if replace or not writer.stored or writer.stored.worked.is_empty() else writer.stored
    earlier = stored.provenance if stored else Provenance(scores=setup.target.scores)
    code = OwnCode(setup, stored)
    if stored:
        _check_same(stored, now, definitions, code.unchanged())
        if not earlier.code and (change := change_since_release(stored, setup, candidates)):
            raise refusal(stored, f"was stored by the first release of frametune, which {change}")
    code.check(candidates)

    resampling = setup.dataset.resampling
    provenance = Provenance(
        identity={**earlier.identity, **now},
        test_rows=identity_of_test_rows(setup.dataset),
        candidates=earlier.candidates,
        code=code.record(),
        definitions={**earlier.definitions, **definitions},
        scores=_common_scores(earlier.scores, setup),
        weighted=setup.dataset.weight is not None,
        held_out_per_fitted=resampling.held_out_per_fitted(),
    )
    info = RunInfo(
        model=now["model"] if len(now["model"]) <= 200 else title(setup.model),
        truth=setup.dataset.truth,
        task=setup.target.kind,
        metrics={entry.name: entry.better for entry in setup.scorer.entries},
        params=parameter_names(code.described),
        folds=resampling.ids,
        labels=setup.target.labels,
        positive=setup.target.positive,
        provenance=provenance,
    )
    # Before anything is written, so that a metric which is refused leaves the stored run as it was.
    rescored = {}
    if stored:
        behind = lacking(stored, setup.scorer.names).filter("has_predictions")
        rescored = rescore(stored, setup.scorer, behind, setup.dataset.data)
    writer.start(info, replace=stored is None)
    if save_predictions:
        _save_rows(writer, setup)

    def enrol(new: Sequence[Params]) -> list[int]:
        numbers = [code.number(params) for params in new]
        grown = dataclasses.replace(provenance, candidates=[*code.described], code=code.record())
        updated = dataclasses.replace(info, params=parameter_names(code.described), provenance=grown)
        writer.add_candidates(dict(zip(numbers, map(as_json, new), strict=True)), updated)
        return numbers

    return enrol, _catch_up(writer, stored, rescored, setup, save_predictions) if stored else {}, earlier.candidates


def _check_same(stored: StoredRun, now: Mapping[str, str], definitions: Mapping[str, str], same: set[str]) -> None:
    before = {**UNSET, **stored.provenance.identity}
    changes = [
        f"{what} ({before[what]}, not {now[what]})" if what in _SHORT_ENOUGH_TO_SHOW else what
        for what in now
        if before.get(what, now[what]) != now[what] and what not in same
    ]
    changes += [
        metric_phrase(name)
        for name, text in definitions.items()
        if stored.provenance.definitions.get(name, text) != text and metric_phrase(name) not in same
    ]
    if changes:
        raise refusal(stored, f"was made with another {changes[0]}")


def _common_scores(earlier: Scores, setup: Setup) -> Scores:
    """The kind of score that the earlier candidates and the new ones all give. The metrics must suit it."""
    common = min(earlier, setup.target.scores, key=_WEAKEST_FIRST.index)
    try:
        for entry in setup.scorer.entries:
            check_suits(entry, dataclasses.replace(setup.target, scores=common))
    except FrametuneError as error:
        raise FrametuneError(
            f"The run holds earlier candidates that cannot be scored on {entry.name}, since they give no "
            f"{'probabilities' if common else 'scores'}. Leave it out of metrics, or choose another name."
        ) from error
    return common


def _save_rows(writer: RunWriter, setup: Setup) -> None:
    rows = setup.dataset.resampling.rows
    training = setup.dataset.observed(rows)
    names = list(dict.fromkeys([*setup.dataset.carried, *setup.scorer.other_columns]))
    kept = beside(["row", *KEY, "estimate", *setup.target.score_columns], setup.dataset.take(names, rows))
    writer.save_rows(
        kept.with_columns(row=rows.astype(np.int64)),
        row=rows,
        truth=setup.target.numbers(training["truth"].to_numpy()),
        weight=training["weight"] if "weight" in training.columns else None,
    )


def _catch_up(writer: RunWriter, stored: StoredRun, rescored: Rescored, setup: Setup, save_predictions: bool) -> Scored:
    """Saves the values of any new metrics. Fits that failed or left too little are made again."""
    names, worked = [setup.scorer.main, *(entry.name for entry in setup.scorer.entries)], stored.worked
    done = worked.filter(pl.col("has_predictions") | (not save_predictions))
    behind = lacking(stored, names)
    done = done.join(behind.filter(~pl.col("has_predictions")), on=KEY, how="anti")
    values = done.join(stored.fold_metrics.filter(pl.col("metric") == names[0]), on=KEY, how="left")
    scored = {(c, FoldId(r, f)): value for c, r, f, value in values.select(*KEY, "value").iter_rows()}

    known = worked.select(*KEY, "seconds", "rounds").rows_by_key(KEY, named=True, unique=True)
    for key, metrics in rescored.items():
        writer.add_fit(*key, metrics=metrics, **known[key])
        scored[key[0], FoldId(*key[1:])] = metrics[names[0]]
    return scored
