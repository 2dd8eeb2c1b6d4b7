"""tune: from a raw table to a leaderboard, test metrics and a report."""

import ast
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import polars as pl
from typer import Option

import frametune as ft
from frametune.cli import flags
from frametune.cli.flags import as_label, as_span, file_flags, given, listed, names, takes
from frametune.cli.leaderboard import announce
from frametune.cli.output import Format, say, working
from frametune.errors import FrametuneError, listing, unknown
from frametune.metrics.catalogue import resolve
from frametune.sources import File, column_names, open_table
from frametune.sources.files import HAND_SAVED, PLACING, find_files

_MOST_CLASSES = 20
_MOST_ROUNDS = 1000


@takes(file=file_flags)
def tune(
    file: File,
    truth: flags.Truth,
    model: Annotated[
        list[str] | None, names("Any of linear, logistic, naive_bayes, forest, boosting. By default a linear one.")
    ] = None,
    task: Annotated[
        Literal["classification", "regression"] | None, Option(help="For a truth of a few whole numbers.")
    ] = None,
    grid: Annotated[
        list[str] | None,
        Option(help="A parameter's values, as penalty=0.01,0.1. May be repeated.", metavar="NAME=VALUES"),
    ] = None,
    features: Annotated[list[str] | None, names("The columns to learn from. By default all the others.")] = None,
    exclude: Annotated[list[str] | None, names("Columns not to learn from, such as ids.")] = None,
    keep: Annotated[list[str] | None, names("Features to store with the predictions, as the others are.")] = None,
    metrics: flags.Metrics = None,
    positive: flags.Positive = None,
    weight: flags.Weight = None,
    balance: Annotated[
        Literal["weight", "under", "over"] | None, Option(help="Even out the classes of the rows fitted on.")
    ] = None,
    early_stopping: Annotated[
        int | None, Option(help="Stop boosting after this many rounds without gain.", metavar="ROUNDS")
    ] = None,
    search: Annotated[Literal["grid", "random", "race", "bayes"], Option(help="How to go through the grid.")] = "grid",
    n_candidates: Annotated[int | None, Option(help="How many candidates to draw from the grid.")] = None,
    timeout: Annotated[
        str | None, Option(help="For each model, start no candidate after this long, such as 10m.", metavar="SPAN")
    ] = None,
    calibrate: Annotated[
        Literal["isotonic", "sigmoid"] | None, Option(help="Calibrate the tested model's probabilities.")
    ] = None,
    threshold: Annotated[
        str | None, Option(help="The tested model's cut: a number, or a metric to maximise.", metavar="CUT")
    ] = None,
    train: Annotated[float, Option(help="The share to train on, unless FILE has a split or folds.")] = 0.75,
    k: Annotated[int, Option("--k", "-k", help="The number of folds, unless FILE has them.")] = 5,
    repeats: flags.Repeats = 1,
    strata: flags.Strata = None,
    group: flags.Group = None,
    time: Annotated[
        str | None, Option(help="Test on the latest rows, and fold in time order.", metavar="COLUMN")
    ] = None,
    gap: flags.Gap = None,
    horizon: flags.Horizon = None,
    window: Annotated[str | None, Option(help="Fit only on rows this recent, such as 2y.", metavar="SPAN")] = None,
    db: Annotated[Path, Option(help="The results file.", metavar="PATH")] = Path("frametune.duckdb"),
    name: Annotated[str | None, Option(help="The run's name.", show_default="TRUTH-MODEL")] = None,
    if_exists: Annotated[
        Literal["continue", "replace"], Option(help="If the file has a run of that name.")
    ] = "continue",
    report: Annotated[
        Path | None, Option(help="The HTML page to write.", metavar="PATH", show_default="beside the results file")
    ] = None,
    save_predictions: Annotated[bool, Option(help="Store every candidate's out-of-fold predictions.")] = True,
    n_jobs: Annotated[int, Option(help="The number of workers; -1 for one on each core.")] = -1,
    seed: flags.Seed = 0,
    format: Format = "table",
) -> None:
    """Tune built-in models, test the best one and write a report.

    \b
    Examples:
      frametune tune customers.csv --truth churn --positive yes --exclude id
      frametune tune customers.csv --truth spend --features age --grid penalty=0.1,1 --db runs.duckdb
    """
    from frametune.tuning.presets import preset

    page = report or db.parent / f"{db.stem}.html"
    if page.suffix.lower() not in (".html", ".htm"):
        raise FrametuneError(f"--report names a web page, so it must end with .html, unlike {page}.")
    if not time and (gap, horizon, window) != (None, None, None):
        raise FrametuneError("--gap, --horizon and --window go with --time.")
    placing = given(strata=listed(strata), group=listed(group), time=time)
    excluded = [*listed(exclude), *listed(group), *([time] if time else [])]
    named = [truth, *listed(features), *listed(keep), *listed(strata), *excluded, *([weight] if weight else [])]
    with working("Reading"):
        if find_files(file)[0] in HAND_SAVED:
            # A stray cell in a column that plays no part is no reason to stop.
            file = replace(file, text=[*file.text, *(name for name in listed(exclude) if named.count(name) == 1)])
        data = _read(file, named, positive, only_named=bool(features))
    models = [name.lower().replace("-", "_").replace(" ", "_") for name in listed(model)]
    classification = task == "classification" if task else _is_classification(data[truth], models, positive)
    models = list(dict.fromkeys(models)) or ["logistic" if classification else "linear"]
    presets = {each: preset(each, classification=classification) for each in models}
    if early_stopping is not None:
        if "boosting" not in presets:
            raise FrametuneError("--early-stopping goes with --model boosting.")
        presets["boosting"][1]["model__max_iter"] = [_MOST_ROUNDS]
    grids = _grids(presets, grid or [])
    if classification and not time:
        placing.setdefault("strata", truth)
    spans = given(gap=as_span(gap), horizon=as_span(horizon))
    data = _resampled(data, placing, spans, train=train, k=k, repeats=repeats, seed=seed)

    test = "split" in data.columns and (data["split"] == "test").any()
    decision = given(calibrate=calibrate, threshold=_as_threshold(threshold))
    if decision and not (test and classification and save_predictions):
        raise FrametuneError(f"--{min(decision)} needs a truth of labels, test rows and stored predictions.")

    options = given(
        features=listed(features),
        exclude=[name for name in excluded if name not in listed(features)],
        keep=listed(keep),
        metrics=listed(metrics),
        positive=as_label(positive, data.lazy(), truth),
        weight=weight,
        balance=balance,
        time=time if window or early_stopping else None,
        window=as_span(window),
        search=search,
        n_candidates=n_candidates,
        timeout=timeout,
        db=db,
        if_exists=if_exists,
        save_predictions=save_predictions,
        n_jobs=n_jobs,
        seed=seed,
    )
    runs = []
    for each, (estimator, _) in presets.items():
        title = name if name and len(models) == 1 else f"{name or truth}-{each}"
        patience = early_stopping if each == "boosting" else None
        runs.append(ft.tune(estimator, data, truth, grid=grids[each], name=title, early_stopping=patience, **options))
    announce(runs, db, format, test=test, cluster=listed(group), **decision)
    with working("Writing the report"):
        ft.report(db, page)
    say(f"\nThe results are in {db}, and the report is {page}.")


def _read(file: File, named: list[str], positive: str | None, *, only_named: bool) -> pl.DataFrame:
    """Every column in use is asked for by name, since only those have their spellings checked."""
    used = [name for name in column_names(file, named) if not only_named or name in named or PLACING.fullmatch(name)]
    return open_table(
        file, columns=list(dict.fromkeys([*used, *named])), labels=named[:1], positive=positive, only=True
    ).collect()


def _is_classification(truth: pl.Series, models: list[str], positive: str | None) -> bool:
    if not truth.dtype.is_numeric() or positive is not None or {"logistic", "naive_bayes"} & set(models):
        return True
    values = truth.cast(pl.Float64).drop_nans().drop_nulls().unique().sort()
    if "linear" in models or len(values) > _MOST_CLASSES or (values % 1 != 0).any():
        return False
    if set(values) <= {0, 1} or set(values) == {-1, 1}:
        return True
    raise FrametuneError(
        f"Column {truth.name!r} holds {listing(values.cast(pl.Int64))}, which could be classes or amounts. "
        "Say which: --task classification or --task regression."
    )


def _grids(
    presets: dict[str, tuple[Any, dict[str, list[Any]]]], settings: list[str]
) -> dict[str, dict[str, list[Any]]]:
    """Each model's own grid, with the values of --grid for the parameters that it has."""
    grids = {model: dict(grid) for model, (_, grid) in presets.items()}
    # The presets that need their table prepared are pipelines that end in a step called "model".
    parameters = {
        model: {key.removeprefix("model__"): key for key in estimator.get_params() if _is_tunable(key, estimator)}
        for model, (estimator, _) in presets.items()
    }
    for setting in settings:
        name, _, values = setting.partition("=")
        name = name.strip().removeprefix("model__")
        if not values:
            raise FrametuneError(f"--grid takes a parameter and its values, as in penalty=0.01,0.1, not {setting!r}.")
        owners = [model for model in presets if name in parameters[model]]
        if not owners:
            raise unknown("parameter", name, sorted(set().union(*parameters.values())), most=30)
        for model in owners:
            grids[model][parameters[model][name]] = [_literal(value) for value in listed([values])]
    return grids


def _as_threshold(text: str | None) -> float | dict[str, str] | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return {"maximize": resolve([str(text)])[0].name}


def _is_tunable(key: str, estimator: Any) -> bool:
    return key.startswith("model__") or not hasattr(estimator, "steps")


def _literal(text: str) -> object:
    try:
        return ast.literal_eval(text.capitalize() if text in ("true", "false", "none") else text)
    except (SyntaxError, ValueError):
        return text


def _resampled(
    data: pl.DataFrame, placing: dict[str, Any], spans: dict[str, Any], *, train: float, k: int, repeats: int, seed: int
) -> Any:
    """The table with a split and folds, unless it has its own."""
    own = [name for name in data.columns if PLACING.fullmatch(name)]
    if own:
        say(f"Using the table's own {listing(own)}.")
    else:
        data = ft.add_split(data, train=train, **placing, seed=seed)
    if set(own) - {"split"} or (data["split"].cast(pl.String) == "validation").any():
        if spans:
            raise FrametuneError(f"--{min(spans)} shapes new folds, and the table has its own. Leave it out.")
        return data
    if "time" in placing:
        return ft.add_time_folds(data, placing["time"], k=k, **spans)
    return ft.add_folds(data, k=k, repeats=repeats, **placing, seed=seed)
