"""What an update of a recorded evaluation takes the place of."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import polars as pl

from frametune.errors import FrametuneError, listing
from frametune.metrics.catalogue import CATALOGUE, Family
from frametune.metrics.labels import positives
from frametune.monitoring.segments import GROUP, Keys, respellings
from frametune.pooling import spans
from frametune.pooling.details import Details
from frametune.store.records import StoredRecord
from frametune.store.tables import OF_GROUPS, literal

Replaces: TypeAlias = Literal["group", "model", "period"]

# Every line has counts at the quantiles of all models, so a stream of challengers must not add to them for ever.
_MOST_GRIDS = 4


@dataclass(frozen=True)
class Change:
    """What a call needs beside its own results."""

    rows: dict[str, pl.DataFrame]
    """More rows for its batch, by table."""
    cuts: set[float]
    """More thresholds for its counts."""
    doubts: list[str]


class Stored(StoredRecord):
    """A record that is about to be updated."""

    def has_positives(self) -> bool:
        names = [
            name for name, each in CATALOGUE.items() if each.family is Family.RANKING or each.share_of is positives
        ]
        needs_positives = f"metric IN ({', '.join(map(literal, names))}) AND value IS NOT NULL"
        evidence = {"evaluations": needs_positives, "counts": "positives > 0"}
        return any(self.query("1", table, f"AND {sign} LIMIT 1").height for table, sign in evidence.items())

    def built_in_metrics(self) -> list[str]:
        return [name for name in self.metrics if name in CATALOGUE]

    def continued(self, details: Details, result: pl.DataFrame, keys: Keys) -> tuple[Details, Keys]:
        """An update spells its segments as the stored ones, and keeps the quantiles of each model's first call."""
        earlier = self.details
        keys = replace(keys, kinds=earlier.by)
        new, old = keys.select(result), self.query("DISTINCT model, segment")
        models = zip(new["model"].unique(maintain_order=True), details.quantiles, strict=False)
        added = [values for model, values in models if model not in old["model"]]
        quantiles = [*earlier.quantiles, *added[: max(_MOST_GRIDS - len(earlier.quantiles), 0)]]
        if earlier.task and not result["n"].sum():  # Without labels, a call has only guessed at its task.
            details = replace(earlier, recipes={**details.recipes, **earlier.recipes})
        recipes = {**earlier.recipes, **details.recipes}
        return (
            replace(details, positive=earlier.positive, by=earlier.by, quantiles=quantiles, recipes=recipes),
            replace(keys, respelled=respellings(new["segment"].unique(), old["segment"])),
        )

    def change(self, new: pl.DataFrame, replaces: Replaces | None) -> Change:
        """For an update with these `model period segment n`. By itself, a batch replaces the groups that it has."""
        rows = {}
        if replaces == "period":
            rows = {"erased_periods": new.select("period").unique()}
        elif replaces == "model":
            rows = {table: self._of_other_models(table, new) for table in OF_GROUPS}
        return Change(rows, self._first_cuts(), [] if replaces else list(self._doubts(new)))

    def _first_cuts(self) -> set[float]:
        """The thresholds that each model was first recorded with, which are those that its groups can share."""
        first = "QUALIFY recorded_at = min(recorded_at) OVER (PARTITION BY model)"
        return set(self.query("DISTINCT threshold", rest=f"AND threshold IS NOT NULL {first}")["threshold"])

    def _of_other_models(self, table: str, new: pl.DataFrame) -> pl.DataFrame:
        """The rows in the groups of `new` that belong to none of its models."""
        models = ", ".join(map(literal, new["model"].unique()))
        rows = self.query("* EXCLUDE (name)", table, f"AND {_in_periods(new)} AND model NOT IN ({models})")
        return rows.join(new, on=GROUP, how="semi", nulls_equal=True, maintain_order="left")

    def _doubts(self, new: pl.DataFrame) -> Iterator[str]:
        """What replacing these groups does that may not be meant."""
        line = ["model", *GROUP]
        old = self.query("DISTINCT model, period, segment, n", rest=f"AND {_in_periods(new)} ORDER BY ALL")
        new = new.select(*line, "n").unique()
        replaced, left = (old.join(new, on=GROUP, how=how, nulls_equal=True) for how in ("semi", "anti"))
        update = f"This update of {self.name!r}"

        if (dropped := replaced.join(new, on=line, how="anti", nulls_equal=True)).height:
            yield (
                f"{update} drops the stored results of {listing(dropped['model'].unique().sort())} for "
                f"{_some(dropped)}. To keep other models, record them again and update with replaces='model'; "
                "if they are meant to go, give replaces='group'."
            )
        if (left := left.drop_nulls("period")).height:
            yield (
                f"{update} leaves the stored results for {_some(left)}, though it supplies that period. If they are "
                "stale, update with replaces='period'; if segments arrive separately, give replaces='group'."
            )
        before, after = (rows.group_by(GROUP).agg(pl.col("n").max()) for rows in (old, new))
        sizes = before.join(after, on=GROUP, nulls_equal=True, suffix="_new").sort(GROUP)
        if (shrunk := sizes.filter(2 * pl.col("n_new") < pl.col("n"))).height:
            yield (
                f"{update} shrinks {_some(shrunk)} to under half the rows ({shrunk['n'][0]:,} to "
                f"{shrunk['n_new'][0]:,}). An update replaces a group and never adds to it, so pass whole periods; "
                "if this is meant, give replaces='group'."
            )


def check_comparable(new: Details, old: Details, name: str) -> None:
    if new.weighted != old.weighted:
        stored_as, given_as = ("with", "without") if old.weighted else ("without", "with")
        raise FrametuneError(
            f"The evaluation {name!r} was recorded {stored_as} weight=, so it cannot be updated {given_as} it. "
            "Use another name, or if_exists='replace'."
        )
    for argument, given, stored in [
        ("truth", new.truth, old.truth),
        ("positive", old.positive if _label(new.positive) == _label(old.positive) else new.positive, old.positive),
        ("by", sorted(new.by) or None, sorted(old.by) or None),
        ("every", new.every, old.every),
    ]:
        if given != stored:
            raise FrametuneError(
                f"The evaluation {name!r} was recorded with {argument}={stored!r}, so it cannot be updated with "
                f"{argument}={given!r}. Use another name, or if_exists='replace'."
            )


def differences(new: Details, old: Details, name: str) -> Iterator[str]:
    """What an update may change, though its groups then mean something else than the stored ones."""
    if not old.task:  # Format 1 kept neither.
        return
    zones = {new.zone, old.zone}
    # Days are kept by the local clock, and shorter periods in UTC.
    is_shifted = None in zones and zones != {None, "UTC"} if spans.is_in_utc(new.every or "") else None not in zones
    if len(zones) > 1 and is_shifted:
        yield (
            f"The times of {name!r} were in {old.zone or 'no time zone'}, and this update has them in "
            f"{new.zone or 'none'}. Its periods do not line up with the stored ones, so rows may count twice. Convert "
            "the times, or record all periods again with if_exists='replace'."
        )
    if (new.average or "macro") != (old.average or "macro"):
        yield (
            f"{name!r} was recorded with average={old.average!r}, and this update has average={new.average!r}. Stored "
            "groups keep their values, which cannot be compared with the new ones. Record them again too."
        )


def _label(text: str | None) -> str | None:
    """From one file to the next, a label may be read as 1, 1.0, true or, while there are none, as text."""
    return text and {"true": "1", "false": "0"}.get(text.lower(), text.removesuffix(".0"))


def _in_periods(new: pl.DataFrame) -> str:
    periods = new["period"].unique()
    listed = ", ".join(["NULL", *(f"TIMESTAMP '{period}'" for period in periods.drop_nulls())])
    return f"(period IN ({listed}) OR (period IS NULL AND {periods.has_nulls()}))"


def _some(rows: pl.DataFrame) -> str:
    """The first of these groups, and how many more there are."""
    groups = rows.select(GROUP).unique().sort(GROUP)
    period, segment = groups.row(0)
    when = period and f"period {str(period).removesuffix(' 00:00:00')}"
    first = " in ".join(filter(None, [segment != "{}" and f"segment {segment}", when])) or "the whole table"
    return first if groups.height == 1 else f"{first} and {groups.height - 1:,} more"
