"""What a search is: it is asked which fits to make next, and is told how they went."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from frametune.tuning.models.describe import Described
from frametune.tuning.models.shortcut import Params
from frametune.tuning.problem.resampling import FoldId
from frametune.tuning.search.candidates import Grid, expand

DRAWS = 20
"""The candidates of a search that draws them, unless it is told how many."""


@dataclass(frozen=True, eq=False)
class Trial:
    """A candidate, as a search and the loop know it from one round to the next."""

    params: Params


Round: TypeAlias = Mapping[Trial, Sequence[FoldId]]


class Search:
    """Asks for all of its candidates on every fold, in one round."""

    stored: Sequence[Described] = ()
    """The candidates that the run had before this call. The loop sets it before it first asks."""
    width = 1
    """How many candidates keep the workers busy. The loop sets this too."""

    def __init__(self, grid: Grid, n_candidates: int | None, seed: int) -> None:
        self.candidates = expand(grid, n_candidates, seed)
        """The model and a stored run are checked against these. Others that are asked for must be of their kinds."""
        self.size = len(self.candidates)
        """How many it expects to ask for."""

    def start(self, folds: Sequence[FoldId]) -> None:
        """Called before anything is stored, so it may refuse the folds."""
        self.folds, self.waiting = folds, [Trial(params) for params in self.candidates]

    def ask(self) -> Round:
        """The fits to make next, side by side. None ends the search."""
        trials, self.waiting = self.waiting, []
        return dict.fromkeys(trials, self.folds)

    def tell(self, trial: Trial, losses: Mapping[FoldId, float]) -> None:
        """A trial's results in the latest round. Lower is better, and NaN is a fit that failed or has no value."""
