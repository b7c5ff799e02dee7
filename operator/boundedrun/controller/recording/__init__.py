"""What the operator tells the history service: the state of runs, and the ends of their logs."""
