"""Child runs: asking for one, making it, and keeping it within its parent."""
