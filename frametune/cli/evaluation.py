"""evaluate, compare, bands and record."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from typer import BadParameter, Option

import frametune as ft
from frametune.cli import flags
from frametune.cli.flags import as_label, file_flags, given, listed, names, takes
from frametune.cli.output import Format, say, show, working
from frametune.errors import FrametuneError
from frametune.sources import File, column_names, open_table
from frametune.sources.files import fold

_SCORE = "A column of scores for each model; or one for each class, as label=column."
Threshold = Annotated[float | None, Option(help="A score from this up is positive. 0.5 for probabilities.")]
Top = Annotated[float | None, Option(help="In place of a threshold, flag this share of the highest scores.")]
TopN = Annotated[int | None, Option(help="Or flag at most this many rows of each group.")]
By = Annotated[list[str] | None, names("Columns to group by.")]
Time = Annotated[str | None, Option(help="A column of dates.", metavar="COLUMN")]
Every = Annotated[str | None, Option(help="Group the dates by 1d, 1w, 1mo, 1q...", metavar="SPAN")]
Average = Annotated[
    Literal["macro", "weighted", "micro", "hand_till", "none"] | None,
    Option(help="For several classes: macro, weighted, micro, hand_till, or none for a row each.", metavar="NAME"),
]
_NEED_THE_TABLE = ("truth", "score", "estimate", "positive", "labels")


@dataclass(frozen=True)
class Arguments:
    """The arguments that these commands share, as far as they can be known without the table."""

    truth: str
    scores: list[str]
    estimates: list[str]
    positive: str | None
    labels: list[str]
    columns: list[str]
    options: dict[str, Any]

    def ask(self, file: File) -> dict[str, Any]:
        """The library's arguments, among them the opened table."""
        classes, scores = self._classes_and_scores(file)
        labels = [self.truth, *self.estimates]
        columns, spellings = [*labels, *scores, *self.columns], [*classes, *self.labels]
        table = open_table(file, columns=columns, labels=labels, positive=self.positive, classes=spellings, only=True)
        by_class = {as_label(label, table, self.truth): name for label, name in zip(classes, scores, strict=False)}
        return given(
            data=table,
            truth=self.truth,
            score=by_class or _one_or_more(scores),
            estimate=_one_or_more(self.estimates),
            positive=as_label(self.positive, table, self.truth),
            labels=[as_label(label, table, self.truth) for label in self.labels],
            **self.options,
        )

    def _classes_and_scores(self, file: File) -> tuple[list[str], list[str]]:
        """Several label=column are a score for each class, unless they are columns, as depth=3 may be."""
        are_pairs = len(self.scores) > 1 and all("=" in item for item in self.scores)
        if not are_pairs or set(map(fold, self.scores)) <= set(map(fold, column_names(file, [self.truth]))):
            return [], self.scores
        classes, _, scores = zip(*(item.rpartition("=") for item in self.scores), strict=True)
        if len(set(classes)) < len(classes):
            raise FrametuneError("--score gives one class two columns. Name each class once.")
        return list(classes), list(scores)


def _question(
    truth: flags.Truth,
    score: Annotated[list[str] | None, names(_SCORE)] = None,
    estimate: Annotated[list[str] | None, names("A column of predicted numbers or labels for each model.")] = None,
    positive: flags.Positive = None,
    metrics: flags.Metrics = None,
    threshold: Threshold = None,
    top: Top = None,
    top_n: TopN = None,
    average: Average = None,
    labels: Annotated[list[str] | None, names("The classes that --average covers. By default, those seen.")] = None,
    by: By = None,
    time: Time = None,
    every: Every = None,
    weight: flags.Weight = None,
    ci: Annotated[float | None, Option(help="The level of the confidence intervals, such as 0.95.")] = None,
    cluster: Annotated[
        str | None, Option(help="For intervals: a column whose rows are not independent.", metavar="COLUMN")
    ] = None,
    resamples: Annotated[int | None, Option(help="For intervals that need a bootstrap.")] = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same intervals.")] = None,
) -> Arguments:
    as_given = {name: value for name, value in locals().items() if name not in _NEED_THE_TABLE}
    options = as_given | {"metrics": listed(metrics), "by": listed(by)}
    columns = [*listed(by), *(name for name in (time, weight, cluster) if name is not None)]
    return Arguments(truth, listed(score), listed(estimate), positive, listed(labels), columns, options)


def _one_or_more(columns: list[str]) -> str | list[str]:
    return columns[0] if len(columns) == 1 else columns


@takes(file=file_flags, question=_question)
def evaluate(file: File, question: Arguments, format: Format = "table") -> None:
    """Metrics of the predictions in a file.

    \b
    Examples:
      frametune evaluate scores.csv --truth churn --score prob --positive yes --by region
      frametune evaluate scores.csv --truth spend --estimate forecast --time day --every 1mo
    """
    with working("Evaluating"):
        result = ft.evaluate(**question.ask(file))
    show(result, format)


@takes(file=file_flags, question=_question)
def compare(
    file: File,
    question: Arguments,
    group: Annotated[
        str | None, Option(help="Compare the groups of rows in this column, not the models.", metavar="COLUMN")
    ] = None,
    baseline: Annotated[
        str | None, Option(help="With --group: the one to compare with. By default, the largest.", metavar="VALUE")
    ] = None,
    format: Format = "table",
) -> None:
    """Each model against the first, or groups of rows against one, with an interval and a p-value.

    \b
    Examples:
      frametune compare scores.csv --truth churn --score old_prob,prob --positive yes
      frametune compare scores.csv --truth churn --score prob --positive yes --group region --baseline north
    """
    if group is None and baseline is not None:
        raise BadParameter("--baseline is a value of --group. Among models, the baseline is the first one listed.")
    with working("Comparing"):
        if group is None:
            result = ft.compare(**question.ask(file))
        else:
            asked = replace(question, columns=[*question.columns, group]).ask(file)
            result = ft.compare_groups(**asked, group=group, baseline=baseline)
    show(result, format)


@takes(file=file_flags)
def bands(
    file: File,
    truth: flags.Truth,
    score: Annotated[list[str], names(_SCORE)],
    bands: Annotated[int | None, Option(help="How many bands of equal weight. 10 by default.")] = None,
    cuts: Annotated[
        list[str] | None, Option(help="In their place, the scores at which bands begin.", metavar="NUMBERS")
    ] = None,
    positive: flags.Positive = None,
    by: By = None,
    time: Time = None,
    every: Every = None,
    weight: flags.Weight = None,
    format: Format = "table",
) -> None:
    """The decile table: the rate of positives, lift and gain in each band of scores.

    \b
    Examples:
      frametune bands scores.csv --truth churn --score prob --positive yes
      frametune bands scores.csv --truth churn --score prob --positive yes --cuts 0.2,0.5 --by region
    """
    if cuts is not None and bands is not None:
        raise BadParameter("--bands and --cuts both say where the bands lie. Give one of them.")
    try:
        wanted = bands if cuts is None else [float(cut) for cut in listed(cuts) or [""]]
    except ValueError:
        raise BadParameter("--cuts lists numbers, as in --cuts 0.2,0.5.") from None
    question = _question(truth, score, positive=positive, by=by, time=time, every=every, weight=weight)
    if not question.scores:
        raise BadParameter("--score is empty. Name the column of scores.")
    with working("Banding"):
        result = ft.score_bands(**question.ask(file), **given(bands=wanted))
    show(result, format)


@takes(file=file_flags, question=_question)
def record(
    file: File,
    question: Arguments,
    db: Annotated[str, Option(help="The results file. It is created if need be.", metavar="PATH")],
    name: Annotated[str, Option(help="The evaluation's name in that file.")],
    if_exists: Annotated[
        Literal["error", "replace", "update"],
        Option(help="If the name is taken. update replaces only the groups and periods in FILE."),
    ] = "error",
    replaces: Annotated[
        Literal["group", "model", "period"] | None,
        Option(
            help="What an update takes the place of: the groups in FILE, only their given models, or whole periods."
        ),
    ] = None,
    format: Format = "table",
) -> None:
    """Evaluate, and store the metrics and curves for dashboards.

    \b
    Examples:
      frametune record scores.csv --truth churn --score prob --positive yes --db runs.duckdb --name live
    """
    with working("Recording"):
        result = ft.record(**question.ask(file), db=db, name=name, if_exists=if_exists, replaces=replaces)
    show(result, format)
    say(f"Recorded {name!r} in {db}.")
