"""What people are told of runs and batches, and how each kind of recipient gets it."""
