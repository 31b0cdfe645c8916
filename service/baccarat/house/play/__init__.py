"""The path of a write: orders, the batch that carries them out, and its commit."""
