"""What the gateway reads at the end of an agent's conversation, and what it adds there."""
