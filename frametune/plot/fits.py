"""A fitted model's coefficients and importances, and observed against predicted values."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from frametune.errors import FrametuneError
from frametune.metrics.columns import Column, column
from frametune.plot import theme
from frametune.plot.results import FRAME_ROWS, Key, label, levels, panels, read
from frametune.plot.theme import Chart
from frametune.sources import open_table


def coefficients(result: Any, *, terms: int = 25) -> Chart:
    """The largest coefficients of a `Fit`, or of the frame from its `coefficients()`, without the intercept.

    `terms` is the most bars to draw; with more terms than that, zeros are only counted.
    Coefficients are in the units of their features, unless they are from `coefficients(standardized=True)`.
    """
    _check_count("terms", terms)
    if callable(getattr(type(result), "coefficients", None)):
        result = result.coefficients()
    rows, keys = read(result, "Fit.coefficients", labels=["term"], numbers=["coefficient"])
    rows = panels(rows, keys)
    # Only the first: a feature may be called "intercept" too.
    intercept = (pl.col("term") == "intercept") & pl.struct("panel", "term").is_first_distinct()
    if not rows.select(intercept.all()).item():
        rows = rows.filter(~intercept)
    sizes = rows.group_by("term", maintain_order=True).agg(size=pl.col("coefficient").abs().max())
    largest = sizes.sort("size", descending=True, nulls_last=True, maintain_order=True).head(terms)
    if sizes.height > terms and (largest["size"] > 0).any():
        largest = largest.filter(pl.col("size") > 0)
    rows = label(largest.select("term").join(rows, on="term", maintain_order="left"), "item", [Key("term", "term")])

    negative = alt.when(alt.datum.coefficient < 0).then(alt.value(theme.PALETTE[1]))
    bars = (
        alt.Chart()
        .mark_bar(height=12, cornerRadiusEnd=2)
        .encode(
            theme.x("coefficient", "Coefficient", zero=True).stack(None),
            theme.items(levels(rows, "item")),
            color=negative.otherwise(alt.value(theme.PALETTE[0])),
            tooltip=theme.tooltips(rows, panel="Group", item="Term", coefficient="Coefficient"),
        )
    )
    notes = [f"The largest {largest.height} of {sizes.height:,}"] if largest.height < sizes.height else []
    if zeros := (sizes["size"] == 0).sum():
        notes.append(f"{zeros:,} {'is' if zeros == 1 else 'are'} exactly zero")
    is_standardized = isinstance(result, pl.DataFrame) and vars(result).get("_standardized")
    unit = "Per standard deviation of each term" if is_standardized else "In the units of each feature"
    heading = theme.title("Coefficients", ". ".join([*notes, unit]))
    size = theme.scaled(rows, 420, 0)[0], 19 * largest.height
    return theme.assemble(rows, [bars, theme.guide(x=0)], heading, size)


def importance(result: Any, *, features: int = 25) -> Chart:
    """The features that matter most, from `Fit.importance`. `features` is the most bars to draw."""
    _check_count("features", features)
    rows, keys = read(result, "Fit.importance", labels=["feature"], numbers=["importance"], optional=["std_err"])
    rows = panels(rows, keys).sort("importance", descending=True, nulls_last=True, maintain_order=True)
    every = rows.select(pl.col("feature").unique(maintain_order=True))
    rows = label(
        every.head(features).join(rows, on="feature", maintain_order="left"), "item", [Key("feature", "feature")]
    )
    rows = rows.with_columns(
        lower=pl.col("importance") - pl.col("std_err"), upper=pl.col("importance") + pl.col("std_err")
    )

    base = alt.Chart().encode(theme.items(levels(rows, "item")))
    bars = base.mark_bar(height=12, cornerRadiusEnd=2, color=theme.PALETTE[0]).encode(
        theme.x("importance", "How much worse the metric gets", zero=True).stack(None),
        tooltip=theme.tooltips(rows, panel="Group", item="Feature", importance="Importance", std_err="Standard error"),
    )
    layers, notes = [bars, theme.guide(x=0)], ["Each column is shuffled in turn"]
    if rows["std_err"].count():
        layers.append(base.mark_rule(color="black").encode(x="lower:Q", x2="upper:Q"))
        notes.append("Lines are a standard error each way")
    if every.height > features:
        notes.insert(0, f"The largest {features} of {every.height:,}")
    size = theme.scaled(rows, 420, 0)[0], 19 * min(every.height, features)
    return theme.assemble(rows, layers, theme.title("Importance", ". ".join(notes)), size)


def _check_count(name: str, count: object) -> None:
    if not isinstance(count, int) or count < 1:
        raise FrametuneError(f"{name} must be a whole number of at least 1, not {count!r}.")


def predictions(
    data: Any,
    truth: str,
    estimate: str | Sequence[str] = "estimate",
    *,
    by: Column | Sequence[Column] | None = None,
) -> Chart:
    """Observed against predicted numbers, from `Run.predictions()`, `Fit.predictions` or any local table.

    A list for `estimate` means several models. Up to 5,000 points are drawn one by one; more are counted
    in a fine grid, which keeps every outlier in sight. Rows with a missing or infinite value are left out.
    """
    estimates = [estimate] if isinstance(estimate, str) else list(estimate)
    groups = [] if by is None else [by] if isinstance(by, Column) else list(by)
    points, keys = _points(data, truth, estimates, groups)
    both = pl.col("x").append(pl.col("y"))
    count, low, high = points.select(pl.len(), low=both.min(), high=both.max()).collect().row(0)
    if not count:
        raise FrametuneError(f"No row has a finite value in both {truth!r} and its estimate, so nothing can be drawn.")
    margin = (high - low or abs(high) or 1) * 0.03
    low, high = low - margin, high + margin
    base = alt.Chart().encode(
        theme.x("x", "Predicted", domain=[low, high], nice=False),
        theme.y("y", f"Observed {truth}", domain=[low, high], nice=False),
    )
    if count <= FRAME_ROWS:
        models, others = [key for key in keys if key.field == "key_model"], [k for k in keys if k.field != "key_model"]
        rows = label(panels(_ordered(points.collect(), keys), others), "series", models)
        marks = base.mark_circle(size=40 if count <= 500 else 16, opacity=0.6 if count <= 500 else 0.4).encode(
            tooltip=theme.tooltips(rows, panel="Group", series="Model", y="Observed", x="Predicted"),
            **theme.colours(rows, "model", then=None),
        )
    else:
        rows = panels(_ordered(_counted(points, keys, low, high), keys), keys)
        shade = alt.Scale(type="log", range=["#A9CFE7", "#00395C"])
        marks = base.mark_rect().encode(
            alt.X2("x_end"),
            alt.Y2("y_end"),
            alt.Color("n:Q", scale=shade, legend=theme.legend("Rows", gradientLength=120, format=",")),
            tooltip=theme.tooltips(rows, panel="Group", y="Observed from", x="Predicted from", n="Rows"),
        )
    heading = theme.title("Observed against predicted", "Perfect predictions lie on the diagonal")
    diagonal = theme.guide(x=low, y=low, x2=high, y2=high)
    return theme.assemble(rows, [marks, diagonal], heading, theme.scaled(rows, 360, 360))


def _points(data: Any, truth: str, estimates: list[str], groups: list[Column]) -> tuple[pl.LazyFrame, list[Key]]:
    """`x` and `y` for every model, on the rows that all models predicted."""
    if not estimates:
        raise FrametuneError("estimate is an empty list. Name at least one column of predictions.")
    table = open_table(data, columns=[truth, *estimates, *(name for name in groups if isinstance(name, str))])
    schema = table.collect_schema()
    for name in [truth, *estimates]:
        if not schema[name].is_numeric():
            raise FrametuneError(
                f"Column {name!r} holds {schema[name]}, and this chart is for numbers. "
                "For labels, draw ft.plot.confusion_matrix(ft.confusion_matrix(...))."
            )
    numbers = {name: column(name).cast(pl.Float64) for name in [truth, *estimates]}
    table = table.filter(values.is_finite() for values in numbers.values())
    keys = [Key(f"key_{place}", column(group).meta.output_name()) for place, group in enumerate(groups)]
    fields = {key.field: column(group) for key, group in zip(keys, groups, strict=True)}
    model = pl.Enum(list(dict.fromkeys(estimates)))
    points = pl.concat(
        table.select(**fields, key_model=pl.lit(name, model), x=numbers[name], y=numbers[truth])
        for name in model.categories
    )
    return points, [*keys, Key("key_model", "model")] if len(estimates) > 1 else keys


def _ordered(rows: pl.DataFrame, keys: list[Key]) -> pl.DataFrame:
    return rows.sort(*(key.field for key in keys), "x", "y", nulls_last=True)


def _counted(points: pl.LazyFrame, keys: list[Key], low: float, high: float) -> pl.DataFrame:
    """The number of points in each square of the finest grid that Altair can hold."""
    fields = [key.field for key in keys]
    side = (high - low) / 120
    places = pl.col("x", "y")
    fine = points.group_by(*fields, (places - low) // side).agg(n=pl.len().cast(pl.Int64)).collect()
    for merged in (1, 2, 3, 4, 6, 10, 15):
        cells = fine.group_by(*fields, places // merged).agg(pl.sum("n"))
        if cells.height <= FRAME_ROWS:
            break
    side *= merged
    return cells.with_columns(places * side + low, ((places + 1) * side + low).name.suffix("_end"))
