"""What makes a run the same run: digests of its data and folds, and its settings in words."""

import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl

from frametune.tuning.models.columns import is_text, is_wide, unnamed, with_levels
from frametune.tuning.models.describe import describe, plain
from frametune.tuning.models.fingerprint import text_hash
from frametune.tuning.models.forms import AS_IT_IS
from frametune.tuning.problem.dataset import Dataset, pick
from frametune.tuning.problem.resampling import in_split
from frametune.tuning.problem.setup import Setup

UNSET = {"window": "None", "early_stopping": "None"}
"""The settings that a stored run may lack, because it is older than they are."""


def identity(setup: Setup, *, with_features: bool) -> dict[str, str]:
    """Each key is a phrase for the message that says what changed."""
    dataset, resampling = setup.dataset, setup.dataset.resampling
    folds = [pl.Series("row", resampling.rows), *(pl.Series(str(k), v) for k, v in resampling.labels.items())]
    uses_time = resampling.window is not None or setup.early_stopping is not None
    outcomes = dataset.observed(np.arange(dataset.data.height))
    return {
        "model": describe(setup.model),
        "truth column": repr(dataset.truth),
        "list of features": describe(dataset.features),
        "positive label": repr(setup.target.positive_label),
        "balance": repr(setup.balance),
        "seed": repr(setup.seed),
        "early_stopping": repr(setup.early_stopping),
        "window": repr(plain(resampling.window)),
        **({"time column": digest([] if resampling.times is None else [resampling.times])} if uses_time else {}),
        "set of folds": digest(folds) + " forward" * resampling.forward,
        "truth or weight": digest(outcomes.iter_columns()),
        "table": _digest_of_features(dataset) if with_features else "",
        **({} if setup.forms == [AS_IT_IS] else {"set of categories": _categories(dataset)}),
        **{f"column {name!r}": digest([dataset.data.get_column(name)]) for name in setup.scorer.other_columns},
    }


def _digest_of_features(dataset: Dataset) -> str:
    features = with_levels(pick(dataset.data, dataset.features), dataset.codes)
    split = [dataset.data.get_column("split")] if "split" in dataset.data.columns else []
    return digest([*features.iter_columns(), *split])


def _categories(dataset: Dataset) -> str:
    """Which text features are categories, and their order where it counts. The digest has their values alone."""
    own, found = dataset.own.own, []
    for name, dtype in dataset.own.frame.schema.items():
        kind: Any = own[name].dtype if name in dataset.own.labels else None
        if kind == "category" or (kind is None and is_text(dtype) and dtype != pl.String):
            found.append(f"{name} {list(kind.categories) if getattr(kind, 'ordered', False) else ''}")
    return digest([pl.Series(found, dtype=pl.String)])


def identity_of_test_rows(dataset: Dataset) -> str:
    """Equal for the runs that would be tested on the same rows, whatever their models and features."""
    rows = np.flatnonzero(in_split(dataset.data, "test"))
    return digest([pl.Series(rows), dataset.truths(rows)])


def digest(columns: Iterable[pl.Series]) -> str:
    """The same for the same values in any release, which Polars' own hashes are not."""
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return text_hash(repr(list(pool.map(_checksums, columns))))


def _checksums(values: pl.Series) -> tuple[int, ...]:
    return len(values), *map(zlib.crc32, _buffers(unnamed(values)))


def _buffers(values: pl.Series) -> Iterator[Any]:
    if values.has_nulls():
        yield np.packbits(values.is_null().to_numpy()).data
        values = values.drop_nulls()
    if is_text(values.dtype) or is_wide(values.dtype):
        values = values.cast(pl.String)
        yield values.str.len_bytes().to_numpy().data
        yield values.str.join().cast(pl.Binary).item()
    elif values.dtype.is_numeric() or values.dtype.is_temporal() or values.dtype == pl.Boolean:
        yield np.ascontiguousarray(values.to_physical().to_numpy()).data
    else:
        yield describe(values.to_list()).encode()
