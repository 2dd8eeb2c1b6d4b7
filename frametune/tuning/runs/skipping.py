"""Tells the user when classes that a candidate never predicted have cost it its rank."""

import polars as pl

from frametune.errors import AdviceWarning, listing, warn
from frametune.metrics.catalogue import Entry
from frametune.tuning.runs.results import Results


def warn_of_skipped_classes(results: Results, main: Entry) -> None:
    """If a candidate predicted a single class, or the best mean does not rank first."""
    constant = results.values(main.name).filter(pl.col("standing") < main.bounds[0])["candidate"].unique().sort()
    if len(constant):
        _warn(f"Candidate {listing(constant)} predicted only one class, on some folds or all", main.name)
        return
    by_standing, by_value = (results.complete(main.name, of) for of in ("standing", "value"))
    if by_value.height:
        chosen, leader = (rows["candidate"][rows["mean"].arg_max() or 0] for rows in (by_standing, by_value))
        warn_if_passed_over(leader, chosen, main.name)


def warn_if_passed_over(by_value: int, chosen: int, name: str) -> None:
    if by_value != chosen:
        _warn(f"Candidate {chosen} is preferred to candidate {by_value}, which the mean {name} alone would pick", name)


def _warn(finding: str, name: str) -> None:
    warn(
        f"{finding}. The average {name} skips the classes where it is undefined, which flatters a model that never "
        "predicts some. So in ranking, such a class has the worst value, and predicting only one class ranks last. "
        "The values shown are unchanged. 'f1' and 'balanced_accuracy' skip no such class.",
        AdviceWarning,
    )
