"""Citus: the same tables, with those of players spread over workers. docs/operator/scaling.md is the manual."""
