"""Evaluations that are kept in a results file, for dashboards."""

from frametune.monitoring.recording import record

__all__ = ["record"]
