"""Each game: its deal, its facts, its spots and the count of its deals."""
