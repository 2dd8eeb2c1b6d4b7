"""Intervals, comparisons and weak slices.

`evaluate` loads `settings`, and the package loads `comparison` and `slices`. Those three import the rest only
when they are called, so that NumPy and SciPy delay nobody else.
"""
