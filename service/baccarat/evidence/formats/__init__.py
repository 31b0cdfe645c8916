"""One module for each released format. What these write and accept never changes."""
