"""The searches. Each is asked which fits to make next, and is told how they went."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from frametune.errors import FrametuneError
from frametune.tuning.models.shortcut import Params
from frametune.tuning.problem.resampling import FoldId
from frametune.tuning.search.candidates import Grid, expand
from frametune.tuning.search.racing import MIN_FOLDS, next_round


@dataclass(frozen=True, eq=False)
class Trial:
    """A candidate, as a search and the loop know it from one round to the next."""

    params: Params


Round: TypeAlias = Mapping[Trial, Sequence[FoldId]]


class Search:
    """Asks for all of its candidates on every fold, in one round."""

    def __init__(self, grid: Grid, n_candidates: int | None, seed: int) -> None:
        self.candidates = expand(grid, n_candidates, seed)
        """The model and a stored run are checked against these. Others that are asked for must be of their kinds."""

    def start(self, folds: Sequence[FoldId]) -> None:
        """Called before anything is stored, so it may refuse the folds."""
        self.folds, self.waiting = folds, [Trial(params) for params in self.candidates]

    def ask(self) -> Round:
        """The fits to make next, side by side. None ends the search."""
        trials, self.waiting = self.waiting, []
        return dict.fromkeys(trials, self.folds)

    def tell(self, trial: Trial, losses: Mapping[FoldId, float]) -> None:
        """A trial's results in the latest round. Lower is better, and NaN is a fit that failed or has no value."""


class GridSearch(Search):
    def __init__(self, grid: Grid, n_candidates: int | None, seed: int) -> None:
        if n_candidates is not None:
            raise FrametuneError("A grid search fits every candidate. With n_candidates, say search='random'.")
        super().__init__(grid, None, seed)


class RandomSearch(Search):
    def __init__(self, grid: Grid, n_candidates: int | None, seed: int) -> None:
        super().__init__(grid, 20 if n_candidates is None else n_candidates, seed)


class Race(Search):
    def start(self, folds: Sequence[FoldId]) -> None:
        if len(folds) < MIN_FOLDS:
            raise FrametuneError(f"A race needs at least {MIN_FOLDS} folds. Add more, or use search='grid'.")
        super().start(folds)
        self._losses: dict[Trial, dict[FoldId, float]] = {trial: {} for trial in self.waiting}

    def ask(self) -> Round:
        losses = np.array([[known.get(at, np.nan) for at in self.folds] for known in self._losses.values()])
        fitted = np.array([[at in known for at in self.folds] for known in self._losses.values()])
        asked: dict[Trial, list[FoldId]] = {}
        for candidate, fold in next_round(losses, fitted):
            asked.setdefault(self.waiting[candidate], []).append(self.folds[fold])
        return asked

    def tell(self, trial: Trial, losses: Mapping[FoldId, float]) -> None:
        self._losses[trial] |= losses


SEARCHES: dict[str, type[Search]] = {"grid": GridSearch, "random": RandomSearch, "race": Race}
