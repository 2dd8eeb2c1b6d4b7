from tests.evaluation.conftest import source

__all__ = ["source"]
