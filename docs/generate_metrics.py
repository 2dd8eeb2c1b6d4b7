"""Writes docs/metrics.md from the catalogue: `python -m docs.generate_metrics`."""
# ruff: noqa: E501  (a row of a Markdown table is one line)

import inspect
import math
import re
from pathlib import Path

from frametune.metrics.catalogue import CATALOGUE, Entry, Family

PAGE = Path(__file__).with_name("metrics.md")

_INTRODUCTION = """\
# Metrics

<!-- Written by docs/generate_metrics.py from the docstrings in frametune/metrics/. Edit those, then run it. -->

Each of the {count} metrics is a Polars expression, `ft.<name>`, a DuckDB aggregate, `ft_<name>`, and a name for
`metrics=`. See [SQL](sql.md) for the macros and [names](names.md) for yardstick's and scikit-learn's equivalents.

```python
import polars as pl

import frametune as ft

preds = pl.DataFrame({{"region": list("nnnss"), "y": [1, 0, 1, 0, 1], "prob": [0.9, 0.8, 0.6, 0.3, 0.4]}})
preds.group_by("region").agg(ft.roc_auc("y", "prob"), ft.f1("y", "prob", threshold=0.5))
```

Arguments are column names or expressions. The result is valid in `select`, `group_by().agg`, `over` and
`group_by_dynamic`, eager or lazy.

## Rules for all metrics

| subject | rule |
|---|---|
| missing values | A row with null or NaN in its truth, prediction or weight is left out. |
| weights | Every metric takes `weight`. Whole weights equal repeated rows, and a row of weight 0 has no effect. A negative or infinite weight is an error. |
| sample size | Where a formula needs n, it is the sum of the weights or the number of rows, whichever is larger. |
| undefined values | The result is null, and its group keeps its row. No rows gives null. |
| ties and order | Tied scores are one point. Row order does not matter. |
| types | Arithmetic is in 64-bit floats, whatever the columns' types. Labels may be Boolean, whole numbers, text, Categorical or Enum. |
| errors | Input that would give a wrong number raises the engine's own error, with `frametune:` and the fix in its message. |
"""

_FAMILIES = {
    Family.REGRESSION: """\
## Regression

`ft.<name>(truth, estimate, *, weight=None)`. An infinite truth or estimate is an error. Quantiles interpolate linearly,
and a weighted median is the mean of the lower and upper ones.
""",
    Family.LABELS: """\
## Labels

`ft.<name>(truth, estimate, *, weight=None, positive=None, threshold=None, average=None, labels=None)`

| option | meaning |
|---|---|
| `positive` | The label of interest, against the rest. Boolean, 0/1 and -1/+1 need none. It is never guessed. |
| `threshold` | The second argument is a score, and a row is predicted positive when `score >= threshold`. For Float32 scores the threshold is rounded to Float32. |
| `average` | `"macro"` is the mean over classes, `"weighted"` weighs each by its share of the truth, and `"micro"` pools their cells. Classes where the metric is undefined are skipped. Without it the metric is binary. |
| `labels` | The classes that the average covers. By default, those in the group's truth or estimate. |

{as_they_are} take any labels as they are, and have no `average` or `labels`.
""",
    Family.PROBABILITY: """\
## Probabilities

`ft.<name>(truth, score, *, weight=None, positive=None)`. A score outside [0, 1] is an error. `log_loss` and `brier` also
take a score per class, `{{label: column}}`, and do not rescale rows to sum to 1. A calibration bin of equal width holds
its lower edge, and the last one holds 1 too. Quantile bins are [score bands](thresholds.md#read-the-score-in-bands).
""",
    Family.RANKING: """\
## Ranking

`ft.<name>(truth, score, *, weight=None, positive=None, average=None, labels=None)`. Only the order of the scores
matters, and they may be infinite. With a score per class, `{{label: column}}`, each class is scored against the rest,
and `average` is `"macro"` (the default) or `"weighted"`, over all classes or those in `labels`.
""",
    Family.TRUTH: """\
## The truth alone

`ft.<name>(truth, *, weight=None, positive=None)`. In a table function it covers the rows that have predictions.
""",
}


def _range(entry: Entry) -> str:
    low, high = entry.bounds
    return ("(-∞" if math.isinf(low) else f"[{low:g}") + ", " + ("∞)" if math.isinf(high) else f"{high:g}]")


def _row(entry: Entry) -> str:
    """A docstring is the definition, then a paragraph with "Null ...", any notes, and the SQL form."""
    definition, details = (" ".join(part.split()) for part in inspect.getdoc(entry.function).split("\n\n")[:2])
    before, null, after, sql = re.fullmatch(r"(.*?)Null (.*?)\. (.*?)SQL: ``(.*)``\.", details).groups()
    definition = " ".join(f"{definition} {before} {after}".split())
    better = {"zero": "near 0", None: "neither"}.get(entry.better, entry.better)
    return f"| `{entry.name}` | {definition} | {better} | {_range(entry)} | {null} | `{sql}` |\n"


def page() -> str:
    sections = [_INTRODUCTION.format(count=len(CATALOGUE))]
    for family, introduction in _FAMILIES.items():
        entries = [entry for entry in CATALOGUE.values() if entry.family is family]
        *some, last = (f"`{entry.name}`" for entry in entries if not entry.averages)
        header = "| metric | definition | better | range | null | SQL |\n|---|---|---|---|---|---|\n"
        sections += [
            introduction.format(as_they_are=f"{', '.join(some)} and {last}"),
            header + "".join(map(_row, entries)),
        ]
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
