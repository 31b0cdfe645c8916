"""What people type and hand in."""
