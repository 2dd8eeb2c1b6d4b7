"""Runs and pickles of the first release, which gave models their text as ordered categories."""

import itertools
import sys
import types
from collections.abc import Mapping, Sequence
from typing import Any

from sklearn.compose import make_column_selector
from sklearn.pipeline import Pipeline

from frametune import linear
from frametune.errors import listing
from frametune.store import StoredRun
from frametune.tuning.models.columns import is_text, reads_as_numbers
from frametune.tuning.models.describe import Opaque, described, restore
from frametune.tuning.models.estimators import configured, has_like_members, kind_of, parts
from frametune.tuning.models.forms import AS_IT_IS
from frametune.tuning.models.inputs import Layout, Own
from frametune.tuning.models.reach import follow
from frametune.tuning.models.shortcut import Params
from frametune.tuning.problem.setup import Setup
from frametune.tuning.problem.target import Target

_BLIND_TO_CATEGORIES = {"", "None", "frametune", "numpy", "scipy", "sklearn", *sys.stdlib_module_names}

# Pickles name these modules. Looking for one imports `frametune.tuning` first, and with it this file.
_MOVED: dict[str, Any] = {
    "models.linear": linear,
    "models.linear.estimators": linear.estimators,
    "models.linear.encoding": linear.encoding,
    "problem.task": types.SimpleNamespace(Task=Target),
}
sys.modules.update({f"frametune.tuning.{name}": module for name, module in _MOVED.items()})


def change_since_release(stored: StoredRun, setup: Setup, candidates: Sequence[Params]) -> str | None:
    """What that release did differently for this run, if it may have changed the fits."""
    labels = setup.target.labels
    is_one_of_many = setup.target.positive is not None and labels is not None and len(labels) > 2
    for entry in setup.scorer.entries:
        averaged = entry.averages and entry.keywords.keys() & {"average", "labels", "positive"} == {"average"}
        if is_one_of_many and averaged and entry.name in stored.directions:
            return f"averaged {entry.name} over all the classes, and not over the positive one and the rest"
    texts_now = [described(params) for params in candidates]
    earlier = stored.provenance.candidates
    again = [params for params, text in zip(candidates, texts_now, strict=True) if text in earlier] or [{}]
    kinds = {kind_of(each): {name: value for name, value in each.items() if name != "balance"} for each in again}
    if any(has_like_members(setup.model, params, seed=setup.seed) for params in kinds.values()):
        return "gave the like members of an ensemble one seed"
    models = [configured(setup.model, params, seed=setup.seed) for params in kinds.values()]
    known = {text for params in texts_now for text in params.values()}
    has_unknown_part = any(isinstance(restore(text), Opaque) for each in earlier for text in {*each.values()} - known)

    if setup.forms == [AS_IT_IS]:
        return None
    frame = setup.dataset.features_at(setup.dataset.resampling.rows).frame
    texts = [each for each in frame if is_text(each.dtype)]
    sees_types = has_unknown_part or follow(models).libraries - _BLIND_TO_CATEGORIES
    selects = any(isinstance(part, make_column_selector) for part in parts(models))
    # A missing text was None, where it is now NaN. The presets fill it in themselves.
    sees_gaps = any(isinstance(part, Pipeline) for part in parts(models)) and not any(
        getattr(part, "__module__", None) == "frametune.tuning.presets" for part in parts(models)
    )
    differs = (sees_types or selects or (sees_gaps and each.has_nulls()) or reads_as_numbers(each) for each in texts)
    if changed := [each.name for each in itertools.compress(texts, differs)]:
        return f"gave the model {listing(changed)} as ordered categories, and not as the table has them"
    others = [each.name for each in frame if each.dtype.is_temporal() or (each.dtype == bool and each.has_nulls())]
    if others and (selects or len(follow(models).digests) > 1):
        return f"may have given the model {listing(others)} as numbers, and not as the table has them"
    return None


def upgraded_fit(state: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes of a `Fit`, from those that were pickled."""
    form, levels, own = state["_form"], state["_categories"], {}
    if form.pandas:
        import pandas as pd

        for name, known in levels.items():
            if form.text_as_categories or name in state["_codes"]:
                dtype = pd.CategoricalDtype(pd.to_numeric(known) if name in state["_codes"] else known, ordered=True)
                own[name] = Own(name, dtype, places={level: at for at, level in enumerate(known)})
    return {**state, "_target": state["_task"], "_layout": Layout(levels, own=own), "_labels": None}
