"""The leading columns of a result, as the results file has them: `model period segment class`."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from frametune.pooling.spans import as_stored
from frametune.store.runs import label_rows

GROUP = ["period", "segment"]
LINE = ["model", *GROUP, "class"]

_FRACTION = re.compile(r"-?[0-9]+(\.[0-9]+(e-[0-9]+)?|e-[0-9]+)")


@dataclass(frozen=True)
class Keys:
    """Converts the results of one call, whose first columns are its groups."""

    by: list[str]
    kinds: Mapping[str, bool]
    """Whether each `by` holds numbers or Booleans. Updates match on JSON text, which follows this and its order."""
    every: str | None
    model: str
    """For results that have no `model` column."""
    respelled: Mapping[str, str] = field(default_factory=dict)
    """Segments that the file already has in another spelling."""

    def select(self, result: pl.DataFrame, *values: str) -> pl.DataFrame:
        """The stored keys, and those of the values that the result has."""
        groups, rest = result[:, : len(self.by)], result[:, len(self.by) :]
        periods = pl.lit(None, pl.Datetime("us")) if self.every is None else as_stored(rest["period"], self.every)
        return rest.select(
            "model" if "model" in rest else pl.lit(self.model).alias("model"),
            periods.alias("period"),
            self._segments(groups, rest.height).alias("segment"),
            as_text(rest["class"]) if "class" in rest else pl.lit(None, pl.String).alias("class"),
            *(name for name in values if name in rest),
        )

    def _segments(self, groups: pl.DataFrame, height: int) -> pl.Series:
        if not self.by:
            return pl.repeat("{}", height, eager=True)
        groups.columns = [f"key_{position}" for position in range(groups.width)]
        runs = groups.to_struct().rle_id()
        columns = map(_values, groups.filter(runs.is_first_distinct()))
        distinct = (dict(zip(self.by, row, strict=True)) for row in zip(*columns, strict=True))
        segments = ({key: plain_value(group[key], kind) for key, kind in self.kinds.items()} for group in distinct)
        spelled = [json.dumps(segment, ensure_ascii=False, separators=(",", ":")) for segment in segments]
        return pl.Series(spelled, dtype=pl.String).replace(self.respelled).gather(runs)


def respellings(new: Iterable[str], stored: Iterable[str]) -> dict[str, str]:
    """For new segments, the stored ones that differ from them only by a Float32 having been widened.

    >>> respellings(['{"rate":0.1}', '{"rate":0.3}'], ['{"rate":0.10000000149011612}', '{"rate":0.30000001}'])
    {'{"rate":0.1}': '{"rate":0.10000000149011612}'}
    """
    given, known = set(new), set(stored)
    if given <= known:
        return {}
    free = {_narrowed(segment): segment for segment in sorted(known - given)}
    return {segment: free.pop(key) for segment in sorted(given - known) if (key := _narrowed(segment)) in free}


def _narrowed(segment: str) -> tuple[Any, ...]:
    def narrowed(value: Any) -> Any:
        if not isinstance(value, float | str) or not _FRACTION.fullmatch(str(value)) or str(float(value)) != str(value):
            return value
        single = np.float32(value)
        return float(str(single) if float(single) == float(value) else value)

    return tuple(map(narrowed, json.loads(segment).values()))


def _values(keys: pl.Series) -> list[Any]:
    """Narrow fractions go by way of their shortest text, so that a Float32 0.1 stays 0.1."""
    if keys.dtype not in (pl.Float16, pl.Float32):
        return keys.to_list()
    narrow = np.float16 if keys.dtype == pl.Float16 else np.float32
    return [value if value is None or value.is_integer() else float(str(narrow(value))) for value in keys]


def as_text(classes: pl.Series) -> pl.Series:
    """Labels as the file has them."""
    labels = classes.drop_nulls().unique()
    return classes.replace_strict(labels, label_rows(labels)["label"], default=None, return_dtype=pl.String)


def plain_value(value: Any, is_bare: bool) -> Any:
    """A value for JSON. A file's shop 7 may be read as 7, 7.0 or '7', depending on the other rows.

    Likewise true may be read as 'true', and pandas turns a date into its midnight.

    >>> [plain_value(value, True) for value in (7, 7.0, "7", "007")], plain_value(7.0, False)
    ([7, 7, 7, '007'], '7')
    """
    if value is None:
        return None
    if isinstance(value, bool) or (isinstance(value, str) and value in ("true", "false")):
        return value in (True, "true") if is_bare else str(value).lower()
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float | Decimal) and math.isfinite(value):
        value = int(value) if value == int(value) else float(value)
    elif isinstance(value, str) and re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value):
        value = int(value)
    elif not isinstance(value, int):
        return str(value)
    return value if is_bare else str(value)
