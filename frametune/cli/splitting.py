"""split: a copy of a table with its split and fold columns."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import polars as pl
from typer import Option

import frametune as ft
from frametune.cli import flags
from frametune.cli.flags import as_span, file_flags, given, listed, names, takes
from frametune.cli.output import Format, say, show, working
from frametune.errors import FrametuneError, listing, warn
from frametune.metrics.columns import column
from frametune.sources import File, open_table
from frametune.sources.files import HAND_SAVED, Kind, Saved, extension, find_files, read_saved

_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd"}
_TEXT = (".csv", ".tsv")
_FORMATS = (*_TEXT, ".jsonl", ".parquet", ".arrow")


@takes(file=file_flags)
def split(
    file: File,
    output: Annotated[
        Path, Option("--output", "-o", help="A new .csv, .tsv, .parquet, .arrow or .jsonl file.", metavar="PATH")
    ],
    train: Annotated[float | None, Option(help="The share of rows to train on.", show_default="0.75")] = None,
    validation: Annotated[float | None, Option(help="The share to validate on. The rest is the test set.")] = None,
    k: Annotated[int | None, Option("--k", "-k", help="Also deal the training rows into this many folds.")] = None,
    repeats: flags.Repeats = 1,
    strata: flags.Strata = None,
    group: flags.Group = None,
    key: Annotated[
        list[str] | None, names("Place each row by these columns alone: stable as rows come, at any size.")
    ] = None,
    time: Annotated[
        str | None, Option(help="Train on the earliest rows, and fold in time order.", metavar="COLUMN")
    ] = None,
    gap: flags.Gap = None,
    horizon: flags.Horizon = None,
    seed: flags.Seed = 0,
    format: Format = "table",
) -> None:
    """Copy a table, adding a split column and with --k a fold column.

    \b
    Examples:
      frametune split customers.csv --output folded.csv --k 5 --strata churn
      frametune split customers.csv --output keyed.parquet --train 0.9 --key id
    """
    if ((gap, horizon) != (None, None) and not (time and k)) or (repeats != 1 and (time or not k)):
        raise FrametuneError(
            "--gap goes with --time and --k, as --horizon does. --repeats goes with --k, and not with --time."
        )
    kind, paths = find_files(file)
    output = output.expanduser()
    _check_output(output, paths)
    shares = given(train=train, validation=validation)
    placing = given(strata=listed(strata), group=listed(group), key=listed(key))
    columns = [name for part in placing.values() for name in part] + ([time] if time else [])

    def add_columns(table: pl.LazyFrame) -> Any:
        if k is None or shares or "split" not in table.collect_schema():
            table = ft.add_split(table, **shares, **placing, time=time, seed=seed)
        if k is None:
            return table
        if time:
            return ft.add_time_folds(table, time, k=k, gap=as_span(gap), horizon=as_span(horizon))
        return ft.add_folds(table, k=k, repeats=repeats, **placing, seed=seed)

    with working("Splitting"):
        saved = read_saved(file, paths, columns=columns) if kind in HAND_SAVED else None
        is_text = extension(output) in _TEXT
        as_written = saved if is_text or (kind is Kind.JSON and extension(output) == ".jsonl") else None
        if saved:
            table = _with_cells(saved) if as_written else saved.lenient_table()
            if saved.faults:
                warn(f"Copied {listing(saved.faults)} as written. {next(iter(saved.faults.values()))}")
        else:
            table = open_table(file, columns=columns)
        before = table.collect_schema()
        if is_text and (nested := [name for name, dtype in before.items() if dtype.is_nested()]):
            raise FrametuneError(f"Column {nested[0]!r} holds lists or records. Write .parquet or .jsonl instead.")
        table = add_columns(table)
        added = [name for name in table.collect_schema() if name not in before]
        sizes = _sizes(table, added)
        if as_written:
            table = _as_written(table, as_written, added, is_text=is_text)
        _write(table, output, saved)
    show(sizes, format)
    say(f"Wrote {sizes['n'].sum():,} rows to {output}.")


def _check_output(output: Path, inputs: list[Path]) -> None:
    suffix = output.suffix.lower()
    if suffix not in _FORMATS and not (suffix in _COMPRESSIONS and extension(output) in _TEXT):
        raise FrametuneError(f"Cannot write {output}. End its name with one of {', '.join(_FORMATS)} or .csv.gz.")
    if output.exists() and any(output.samefile(path) for path in inputs):
        raise FrametuneError(f"{output} is part of the input, which is never overwritten. Choose another --output.")
    if output.is_dir() or not output.parent.is_dir():
        raise FrametuneError(f"Cannot write {output}. Name a file in a folder that exists.")


def _with_cells(saved: Saved) -> pl.LazyFrame:
    """The values that decide a row's place, beside the cells as they were written."""
    values = [value.alias(name) for name, value in saved.values.items()]
    return saved.cells.select(*values, *(column(name).alias(f"\0{name}") for name in saved.header))


def _as_written(table: pl.LazyFrame, saved: Saved, added: list[str], *, is_text: bool) -> pl.LazyFrame:
    """The cells and the new columns. In a text file the header is their first row, since it may repeat a name."""
    header = {f"\0{name}": written for name, written in saved.header.items()} | {name: name for name in added}
    if not is_text:
        return table.select(column(name).alias(written) for name, written in header.items())
    rows = table.select(column(name).cast(pl.String) for name in header)
    first = {name: written or None for name, written in header.items()}
    return pl.concat([pl.LazyFrame([first], schema=rows.collect_schema()), rows])


def _sizes(table: pl.LazyFrame, added: list[str]) -> pl.DataFrame:
    parts = ["split", *(name for name in added[:2] if name not in ("split", "fold_2"))]
    sizes = table.group_by(parts).len("n").collect().sort(parts, nulls_last=True)
    if sizes.is_empty():
        raise FrametuneError("The table has no rows to share out.")
    order = pl.col("split").cast(pl.String).replace_strict({"train": 0, "validation": 1}, default=2)
    return sizes.sort(order, maintain_order=True)


def _write(table: pl.LazyFrame, output: Path, saved: Saved | None) -> None:
    """Write beside the output and then rename, so that it is there whole or not at all."""
    with TemporaryDirectory(dir=output.parent, prefix=".frametune-") as folder:
        draft = Path(folder, output.name)
        ending = extension(output)
        if ending in _TEXT:
            # A file with semicolons keeps them, as its numbers may have decimal commas.
            separator = "\t" if ending == ".tsv" else ";" if saved and saved.separator == ";" else ","
            compression: Any = _COMPRESSIONS.get(output.suffix.lower(), "uncompressed")
            table.sink_csv(
                draft, separator=separator, include_header=not saved, compression=compression, check_extension=False
            )
        elif ending in Kind.PARQUET.value:
            table.sink_parquet(draft)
        elif ending in Kind.ARROW.value:
            table.sink_ipc(draft)
        else:
            table.sink_ndjson(draft)
        draft.replace(output)
