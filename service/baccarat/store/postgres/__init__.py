"""PostgreSQL for the running service."""
