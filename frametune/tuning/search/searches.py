"""The searches, by name."""

from collections.abc import Mapping, Sequence

import numpy as np

from frametune.errors import FrametuneError
from frametune.tuning.problem.resampling import FoldId
from frametune.tuning.search.base import DRAWS, Round, Search, Trial
from frametune.tuning.search.bayes import BayesSearch
from frametune.tuning.search.candidates import Grid
from frametune.tuning.search.racing import MIN_FOLDS, next_round


class GridSearch(Search):
    def __init__(self, grid: Grid, n_candidates: int | None, seed: int) -> None:
        if n_candidates is not None:
            raise FrametuneError("A grid search fits every candidate. With n_candidates, say search='random'.")
        super().__init__(grid, None, seed)


class RandomSearch(Search):
    def __init__(self, grid: Grid, n_candidates: int | None, seed: int) -> None:
        super().__init__(grid, DRAWS if n_candidates is None else n_candidates, seed)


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


SEARCHES: dict[str, type[Search]] = {"grid": GridSearch, "random": RandomSearch, "race": Race, "bayes": BayesSearch}
