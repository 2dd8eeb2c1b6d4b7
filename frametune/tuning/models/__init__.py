"""Fitting any estimator and asking it for predictions, and the ways in which candidates share that work."""
