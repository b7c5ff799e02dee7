"""Queues notifications where they survive a restart, and sends them."""
