"""Reports, and the totals that keep them quick."""
