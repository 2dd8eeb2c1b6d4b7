from tests.store.conftest import db, empty_file

__all__ = ["db", "empty_file"]
