"""The log as static files: reading a mirror, and adding to it."""
