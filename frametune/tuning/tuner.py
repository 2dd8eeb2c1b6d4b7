"""`tune`: from a model, a table and a grid to a run."""

import numpy as np
from sklearn.base import clone, is_classifier

from frametune.errors import FrametuneError, unknown
from frametune.folds.timed import Span
from frametune.metrics.catalogue import Metrics
from frametune.sources import Data
from frametune.store import Db, open_store, read_run, write_run
from frametune.tuning.models.describe import plain
from frametune.tuning.models.estimators import title, variants, weight_keyword
from frametune.tuning.models.forms import are_linear, forms_for
from frametune.tuning.models.shortcut import Estimator
from frametune.tuning.models.stopping import booster_of
from frametune.tuning.problem.balance import check_balance
from frametune.tuning.problem.dataset import Names, read_dataset
from frametune.tuning.problem.setup import Setup, check_folds_have_classes, make_scorer, read_target
from frametune.tuning.runs.continuing import open_run
from frametune.tuning.runs.run import Run
from frametune.tuning.runs.skipping import warn_of_skipped_classes
from frametune.tuning.search.budget import Timeout, deadline_of
from frametune.tuning.search.candidates import Grid
from frametune.tuning.search.job import Job
from frametune.tuning.search.rounds import refuse_if_all_failed, run_search, warn_of_failures
from frametune.tuning.search.searches import SEARCHES

_IF_EXISTS = ("continue", "replace")


def tune(
    model: Estimator,
    data: Data,
    truth: str,
    *,
    grid: Grid = None,
    features: Names = None,
    exclude: Names = None,
    keep: Names = None,
    metrics: Metrics | None = None,
    positive: object = None,
    weight: str | None = None,
    balance: str | None = None,
    time: str | None = None,
    window: Span | None = None,
    early_stopping: int | None = None,
    search: str = "grid",
    n_candidates: int | None = None,
    timeout: Timeout | None = None,
    db: Db | None = None,
    name: str | None = None,
    if_exists: str = "continue",
    save_predictions: bool = True,
    n_jobs: int | None = -1,
    seed: int = 0,
) -> Run:
    """Fit and score every candidate on the table's folds, or else on its validation rows.

    Args:
        model: Any scikit-learn estimator or Pipeline. It is not changed.
        data: A table with the columns of `add_folds`, `add_time_folds` or `add_split`. Test rows are not used.
        truth: The column to predict.
        grid: A dict of lists (all combinations), a list of such dicts, or a frame of candidates.
        features: By default every column but the truth, weight, time, `exclude`, split and folds.
        exclude: Columns that are no features, such as ids.
        keep: Features to return with the predictions, as the other columns are.
        metrics: Names or `Metric`s. The first is the main one.
        positive: The label of interest. Boolean, 0/1 and -1/+1 labels need none.
        weight: A column of case weights, for the fit and for the metrics.
        balance: "weight", "under" or "over" evens out the classes of the rows fitted on. It may be a grid key.
        time: The column that says when each row happened, for `window` and `early_stopping`.
        window: Fit only on the rows this recent, such as "2y", in each fold and in the final fit.
        early_stopping: For LightGBM, XGBoost and histogram boosting: stop after this many rounds without gain on
            some of the fitting rows, which are set aside. The final fit takes the median number of rounds.
        search: "grid"; "random"; "race", which stops fitting candidates that are clearly beaten; or "bayes", which
            proposes candidates near those that did well.
        n_candidates: How many to draw from the grid, which may then hold SciPy distributions. For "random"
            and "bayes" the default is 20.
        timeout: Start no candidate after this long: seconds, or a span such as "10m".
        db: The results file. Without one, results stay in memory.
        name: The run's name in the file; by default the model's class.
        if_exists: "continue" keeps the finished fits of a run of that name; "replace" erases it.
        save_predictions: Whether to store every candidate's out-of-fold predictions.
        n_jobs: The number of worker processes, as in joblib.
        seed: For the search, `balance`, and every `random_state` of the model that is None.

    >>> import polars as pl, frametune as ft
    >>> x = [i / 2 for i in range(12)]
    >>> data = pl.DataFrame({"x": x, "y": [3 * each + 1 for each in x], "fold": [1, 2, 3] * 4})
    >>> ft.tune(ft.LinearReg(), data, "y", grid={"penalty": [1, 0.01, 0.1]}).best()
    {'penalty': 0.01}
    """
    deadline = deadline_of(timeout)
    seed, n_jobs, early_stopping = plain(seed), plain(n_jobs), plain(early_stopping)
    _check_options(search, if_exists, n_jobs, seed, early_stopping)
    searcher = SEARCHES[search](grid, n_candidates, seed)
    candidates = searcher.candidates
    if balance is not None and any("balance" in params for params in candidates):
        raise FrametuneError("balance is both an argument and a key of the grid. Keep one of them.")
    kinds = variants(model, ({k: v for k, v in each.items() if k != "balance"} for each in candidates), seed=seed)
    for kind in kinds if early_stopping else []:
        booster_of(kind)  # Refuses a model that cannot stop early.
    classification = is_classifier(kinds[0])
    balances = {check_balance(params.get("balance", balance), classification=classification) for params in candidates}
    dataset = read_dataset(
        data,
        truth,
        features=features,
        exclude=exclude,
        keep=keep,
        weight=weight,
        time=time,
        window=window,
        positive=positive,
        classification=classification,
        with_pandas=not are_linear(kinds),
    )
    searcher.start(dataset.resampling.ids)
    target = read_target(dataset, kinds, positive)
    scorer = make_scorer(dataset, target, metrics, balances)
    forms = forms_for(kinds, dataset.features_at(np.arange(dataset.data.height)), target.labels)
    setup = Setup(clone(model), forms, dataset, target, scorer, balance, seed, early_stopping)
    if weight is not None or "weight" in balances:
        for kind in kinds:
            weight_keyword(kind)  # Refuses a model that takes no weights.
    check_folds_have_classes(setup)

    store, name = open_store(db), title(model) if name is None else name
    with write_run(store, name) as writer:
        enrol, scored, searcher.stored = open_run(
            writer,
            setup,
            candidates,
            on_disk=db is not None,
            replace=if_exists == "replace",
            save_predictions=save_predictions,
        )
        job = Job(setup, save_predictions=save_predictions)
        numbered, errors = run_search(searcher, job, writer, enrol, scored, n_jobs=n_jobs, deadline=deadline, name=name)
        fits = sum(number in numbered for number, _ in scored)
        refuse_if_all_failed(errors, fits)
    warn_of_failures(errors, fits)
    run = Run(read_run(store, name), setup, numbered)
    if scorer.main != scorer.entries[0].name:
        warn_of_skipped_classes(run._results, scorer.entries[0])
    return run


def _check_options(search: str, if_exists: str, n_jobs: object, seed: object, early_stopping: object) -> None:
    if early_stopping is not None and (type(early_stopping) is not int or early_stopping < 1):
        raise FrametuneError(f"early_stopping is {early_stopping!r}. Give the rounds to wait for a gain, such as 20.")
    if not isinstance(search, str) or search not in SEARCHES:
        raise unknown("search", search, SEARCHES)
    if if_exists not in _IF_EXISTS:
        raise unknown("if_exists option", if_exists, _IF_EXISTS)
    if n_jobs == 0 or not isinstance(n_jobs, int | None):
        raise FrametuneError(f"n_jobs is {n_jobs!r}. Give a number of workers, or -1 for one on every core.")
    if not (isinstance(seed, int) and 0 <= seed < 2**32):
        raise FrametuneError(f"seed is {seed!r}. Give a whole number from 0 to 2**32 - 1.")
