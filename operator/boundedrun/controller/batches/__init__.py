"""Batches: their lists of items, the runs of those items, and the passes that start and stop them."""
