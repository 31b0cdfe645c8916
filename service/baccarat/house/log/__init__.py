"""Sealing the log, reading it, and mending it after a restore."""
