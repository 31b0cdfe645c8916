"""Playing against the operator's wallet: the wager, the calls, the outbox, and reconciling afterwards."""
