"""The pandas table that some data is, or was saved from."""

import importlib.util
from typing import Any

from frametune.sources.files.paths import Kind, find_files
from frametune.sources.frames import Data, as_file


def index_names(data: Data) -> list[str]:
    """The columns that are, or were, a pandas index."""
    if hasattr(data, "iloc"):
        return [str(name) for name in data.index.names if name is not None and name not in data.columns]
    saved = _saved_by_pandas(data)
    return [name for name in saved.schema.pandas_metadata["index_columns"] if isinstance(name, str)] if saved else []


def as_pandas(data: Data) -> Any:
    """With the types that only pandas has, such as ordered categories. None for a table that never was one."""
    if hasattr(data, "iloc"):
        return data
    saved = _saved_by_pandas(data)
    return saved.to_table().to_pandas() if saved and importlib.util.find_spec("pandas") else None


def _saved_by_pandas(data: Data) -> Any:
    file = as_file(data)
    if file is None and not hasattr(data, "replace_schema_metadata"):
        return None
    kind, paths = (None, []) if file is None else find_files(file)
    if kind not in (None, Kind.PARQUET, Kind.ARROW):
        return None
    import pyarrow as pa
    import pyarrow.dataset as ds

    try:
        saved = ds.dataset(paths, format="parquet" if kind is Kind.PARQUET else "ipc") if paths else ds.dataset(data)
    except pa.ArrowException:  # An Arrow stream, which pandas does not write.
        return None
    return saved if saved.schema.pandas_metadata else None
