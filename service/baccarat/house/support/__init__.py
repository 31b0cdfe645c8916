"""What settles a complaint: what an id stands for, a player's timeline, and what the wallet has yet to settle."""
