"""A recorded evaluation's part of the page."""

from frametune.reporting.evaluation.section import Evaluation

__all__ = ["Evaluation"]
