"""Tuning: models, search and runs."""
