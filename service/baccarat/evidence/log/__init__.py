"""The log's tree, its checkpoints, and the order of its records."""
