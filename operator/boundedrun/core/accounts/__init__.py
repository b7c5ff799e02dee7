"""Budgets that nest: a run books its budget from the account above it, and gives back what it did not use."""
