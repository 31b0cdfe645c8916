"""Calls to other people's services. `cli` wires them to whatever needs them."""
