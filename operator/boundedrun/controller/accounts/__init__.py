"""The books of quotas, batches and parent runs, and the lines that wait for them."""
