"""A run in the store: continuing it, reading its results, choosing a candidate and fitting it."""
