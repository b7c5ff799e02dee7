"""`boundedrun ui`: pages rendered on this machine, from what the user's own credentials may read."""
