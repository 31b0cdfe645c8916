"""Exclusions and loss limits: setting them, holding slips to them, and showing them."""
