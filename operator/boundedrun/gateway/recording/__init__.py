"""What the gateway tells the history service: every call and refusal, and on request what was said."""
