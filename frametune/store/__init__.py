"""The results file. Nothing else in the package writes to it.

`open_store` names the place, `write_run` saves a tuning run into it, and `read_run` loads one.
`read` gives a connection to the public views.
"""

from frametune.store.database import Db, Store, open_store, read
from frametune.store.exporting import export
from frametune.store.macros import install_sql, macro_library
from frametune.store.runs import CodeRecord, Provenance, RunInfo, StoredRun, read_run
from frametune.store.views import STANDING, VIEWS
from frametune.store.writer import HeldOut, RunWriter, write_run

__all__ = [
    "STANDING",
    "VIEWS",
    "CodeRecord",
    "Db",
    "HeldOut",
    "Provenance",
    "RunInfo",
    "RunWriter",
    "Store",
    "StoredRun",
    "export",
    "install_sql",
    "macro_library",
    "open_store",
    "read",
    "read_run",
    "write_run",
]
