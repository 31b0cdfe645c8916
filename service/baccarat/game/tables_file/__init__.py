"""The TOML tables file. docs/games.md describes it."""
