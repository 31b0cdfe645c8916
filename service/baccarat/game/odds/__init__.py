"""Exact odds, and how far luck can move a total."""
