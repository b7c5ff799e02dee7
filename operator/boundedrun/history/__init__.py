"""The history service: what outlives a run. No budget depends on it."""
