from tests.analysis.conftest import source

__all__ = ["source"]
