"""Labels as people type them: Yes, yes. and YES are one label, and NA is none."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

import polars as pl

from frametune.errors import FrametuneError, listing, warn
from frametune.sources.file import option
from frametune.sources.files.spreadsheets.inference import NO_LABEL, SAMPLE_ROWS

_MOST_LEVELS = SAMPLE_ROWS // 2


def unify_labels(cells: pl.LazyFrame, values: dict[str, pl.Expr], spellings: Sequence[str]) -> dict[str, pl.Expr]:
    """The text columns with each label in one spelling: that of `spellings`, or else its commonest."""
    levels = {name: distinct_levels(cells, value) for name, value in values.items()}
    spelling: dict[str, str | None] = dict.fromkeys(map(_fold, NO_LABEL))
    spelling |= {_fold(label): label for label in spellings}
    unified = {}
    for name, found in levels.items():
        if "NA" not in spellings:
            _refuse_doubtful_na(name, found)
        for label in found:
            spelling.setdefault(_fold(label), label)
        if (alike := _alike(found)) and not set(alike) <= set(spellings):
            warn(f"Read {listing(alike)} in column {name!r} as one label. If they differ, pass {option('text', name)}.")
        changes = {label: new for label in found if (new := spelling[_fold(label)]) != label}
        changes = {label: new for label, new in changes.items() if label not in spellings}
        unified[name] = values[name].replace(changes) if changes else values[name]
    return unified


def tidy_levels(cells: pl.LazyFrame, name: str, value: pl.Expr) -> pl.Expr:
    """Text other than labels. Case may matter in it, as in ids; how an accent is stored does not."""
    found = distinct_levels(cells, value)
    composed = {level: unicodedata.normalize("NFC", level) for level in found}
    if alike := _alike(dict.fromkeys(composed.values())):
        warn(
            f"Column {name!r} holds {listing(alike)}, which are kept apart. If they are the same, spell them "
            "alike in the file."
        )
    changes = {level: new for level, new in composed.items() if new != level}
    return value.replace(changes) if changes else value


def distinct_levels(cells: pl.LazyFrame, value: pl.Expr) -> list[str]:
    """The distinct values, commonest first; none for a column of ids, which could be too many to hold."""
    values = cells.select(value.alias("level")).drop_nulls()
    if values.head(SAMPLE_ROWS).collect().n_unique() > _MOST_LEVELS:
        return []
    counts = values.group_by("level").len().sort("len", "level", descending=True)
    return counts.head(100 * _MOST_LEVELS).collect()["level"].to_list()


def _fold(label: str) -> str:
    words = unicodedata.normalize("NFKC", label).casefold().replace("\0", " ").split()
    return re.sub(r"(?<=\w)\.$", "", " ".join(words))


def _alike(levels: Iterable[str]) -> list[str]:
    """One set of levels that differ only in how they are typed, if there is any."""
    groups = defaultdict(list)
    for level in levels:
        if level not in NO_LABEL:
            groups[_fold(level)].append(level)
    return next((group for group in groups.values() if len(group) > 1), [])


def _refuse_doubtful_na(name: str, labels: list[str]) -> None:
    others = [label for label in labels if label not in NO_LABEL]
    are_codes = all(re.fullmatch("[A-Z]{2,5}", label) for label in others) and not {"YES", "NO"} >= set(others)
    if "NA" in labels and are_codes:
        raise FrametuneError(
            f"Column {name!r} holds 'NA' beside {listing(others)}, so it could be a label or missing. "
            f"For a label, pass {option('text', name)}; for a missing value, {option('missing', 'NA')}."
        )
