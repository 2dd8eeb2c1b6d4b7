"""Warnings about cells that differ in the file in a way that their numbers no longer show."""

import re
from collections.abc import Sequence

import polars as pl

from frametune.errors import listing, warn
from frametune.metrics.columns import column
from frametune.sources.file import option
from frametune.sources.files.spreadsheets import parsers
from frametune.sources.files.spreadsheets.inference import SAMPLE_ROWS
from frametune.sources.files.spreadsheets.labels import distinct_levels

_MOST_VERSIONS = 50
_MOST_CODES = 100_000


def warn_of_merged_names(cells: pl.LazyFrame, names: Sequence[str]) -> None:
    """Warn of columns read as fractions that may hold names: versions 1.1 and 1.10, or ids 12E3 and 120E2."""
    head = cells.select(column(name).str.strip_chars() for name in names).head(SAMPLE_ROWS).collect()
    for texts in head:
        for noun, find in (("versions", _merged_versions), ("ids", _merged_ids)):
            if merged := find(cells, texts):
                warn(
                    f"Read {listing(merged)} in column {texts.name!r} as one number. If they differ, as "
                    f"{noun} do, pass {option('text', texts.name)}."
                )


def warn_of_currencies(cells: pl.LazyFrame, names: Sequence[str]) -> None:
    for name in names:
        signs = cells.select(column(name).str.extract(r"\p{Sc}", 0)).drop_nulls().unique().collect().to_series()
        if len(signs) > 1:
            warn(
                f"Column {name!r} mixes the currencies {listing(signs.sort())}, whose amounts are read as they "
                "stand. Convert them to one currency, or keep the currencies in separate groups."
            )


def _merged_versions(cells: pl.LazyFrame, head: pl.Series) -> list[str]:
    if head.n_unique() > _MOST_VERSIONS or not head.str.contains(r"^(\d+\.\d\d?)?$").all():
        return []
    found = distinct_levels(cells, column(head.name).str.strip_chars())
    return next(([text, f"{text}0"] for text in found if re.fullmatch(r"\d+\.[1-9]", text) and f"{text}0" in found), [])


def _merged_ids(cells: pl.LazyFrame, head: pl.Series) -> list[str]:
    # A decimal mark or a sign shows that the column holds quantities.
    if head.str.contains("[-+.,]").any():
        return []
    text = pl.col("text")
    texts = cells.select(text=column(head.name).str.strip_chars()).with_columns(number=parsers.plain(text))
    codes = texts.filter(text.str.contains(r"^\d+[eE]\d+$")).unique().head(_MOST_CODES).collect()
    if codes.is_empty():
        return []
    spellings = texts.join(codes.lazy(), on="number", how="semi").group_by("number").agg(text.unique().sort().head(2))
    merged = spellings.filter(text.list.len() > 1).sort("number").head(1).collect()["text"].to_list()
    return merged[0] if merged else []
