"""`wrap`: a command in the user's own terminal, under the budget of a run with no template."""
