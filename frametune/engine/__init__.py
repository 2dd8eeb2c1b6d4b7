"""Summaries and sweeps over `Batches`: the rows of a request, reduced to a small table for each group."""
