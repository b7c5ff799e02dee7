"""What the verbs do to a batch."""
