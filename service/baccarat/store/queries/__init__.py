"""What is asked of either database."""
