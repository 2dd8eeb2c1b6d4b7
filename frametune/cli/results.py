"""report and export: what is made from a results file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import frametune as ft
from frametune.cli.output import say, working

Db = Annotated[Path, Argument(help="A results file, from tune or record.", metavar="DB")]


def report(
    db: Db,
    path: Annotated[
        Path | None, Argument(help="The page to write.", metavar="[PATH]", show_default="DB, ending in .html")
    ] = None,
    title: Annotated[str | None, Option(help="The page's heading.")] = None,
    name: Annotated[list[str] | None, Option(help="Show only this run or record. Repeat it for several.")] = None,
) -> None:
    """Write a results file as one HTML page that works offline.

    \b
    Examples:
      frametune report runs.duckdb report.html
      frametune report runs.duckdb live.html --name live
    """
    with working("Writing the report"):
        page = ft.report(db, path or db.parent / f"{db.stem}.html", title=title, names=name or None)
    say(f"Wrote {page}.")


def export(db: Db, folder: Annotated[Path, Argument(help="It is created if need be.", metavar="FOLDER")]) -> None:
    """Write the views of a results file as Parquet, for dashboards.

    \b
    Examples:
      frametune export runs.duckdb dashboard
    """
    with working("Exporting"):
        paths = ft.export(db, folder)
    say(f"Wrote {len(paths)} Parquet files to {folder}.")
