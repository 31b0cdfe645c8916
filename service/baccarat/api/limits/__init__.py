"""What one caller may take of a replica: calls, bytes and values."""
