"""The views as Parquet files."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from frametune.errors import FrametuneError
from frametune.store.database import Db, read
from frametune.store.tables import identifier, literal
from frametune.store.views import VIEWS


def export(db: Db, folder: str | os.PathLike[str]) -> list[Path]:
    """Write each view of a results file to `<folder>/<view>.parquet`, and return those paths.

    This serves dashboards that never let go of a file. Pending results are included. Earlier exports are
    replaced only once all the new files are complete; anything else in the folder is left alone.
    """
    if not isinstance(folder, str | os.PathLike):
        raise FrametuneError(f"`folder` is the path of a folder, such as 'dashboard', not {folder!r}.")
    target = Path(folder).expanduser().resolve()
    with read(db) as connection:
        try:
            target.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=target, prefix=".export-") as drafts:
                for view in VIEWS:
                    _copy(connection, view, Path(drafts, view))
                return [Path(drafts, view).replace(target / f"{view}.parquet") for view in VIEWS]
        except (OSError, duckdb.IOException) as error:
            raise FrametuneError(
                f"Cannot export to '{target}': {error}. Give a folder that may be written to and has room."
            ) from error


def _copy(connection: duckdb.DuckDBPyConnection, view: str, path: Path) -> None:
    # Some readers take Parquet's JSON type for binary data.
    columns = ", ".join(
        f"{identifier(name)}::VARCHAR AS {identifier(name)}" if kind == "JSON" else identifier(name)
        for name, kind, *_ in connection.execute(f"DESCRIBE {view}").fetchall()
    )
    connection.execute(f"COPY (SELECT {columns} FROM {view}) TO {literal(str(path))} (FORMAT parquet)")
