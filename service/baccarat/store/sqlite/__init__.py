"""SQLite for the running service."""
