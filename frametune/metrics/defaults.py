"""The metrics for when none are named."""

from collections.abc import Container
from typing import Literal, TypeAlias

from frametune.metrics.catalogue import CATALOGUE, Entry, Family

Kind: TypeAlias = Literal["regression", "binary", "multiclass", "per class"]
OF_SCORES = (Family.RANKING, Family.PROBABILITY)

_USUAL: dict[Kind, str] = {
    "regression": "rmse mae r2",
    "binary": "roc_auc average_precision log_loss brier accuracy sensitivity specificity precision f1",
    "multiclass": "roc_auc log_loss brier accuracy balanced_accuracy precision recall f1",
    "per class": "precision recall specificity f1",
}


def usual(kind: Kind, *, without: Container[Family | None] = ()) -> list[Entry]:
    """The first is the headline. `without` are the families that the predictions do not suit."""
    return [CATALOGUE[name] for name in _USUAL[kind].split() if CATALOGUE[name].family not in without]
