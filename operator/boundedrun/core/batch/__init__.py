"""The rules of a batch: whose turn it is, when the batch stops, and what gets it going again."""
