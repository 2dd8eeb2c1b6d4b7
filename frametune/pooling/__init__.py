"""Summaries of groups that merge, and the metrics of any pool of them."""
