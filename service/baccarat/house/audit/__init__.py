"""The audit of a whole database, or of a mirror."""
