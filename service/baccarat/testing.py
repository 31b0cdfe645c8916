"""For a host's tests. To use it, put `pytest_plugins = ["baccarat.testing"]` in the top conftest.py."""

from collections.abc import Iterator

import pytest

import baccarat


@pytest.fixture
def baccarat_house(tmp_path_factory: pytest.TempPathFactory) -> Iterator["baccarat.SyncHouse"]:
    """A new rehearsal house on SQLite. Each player has 10,000 credits, and `find_client_seed` gives any outcome."""
    with baccarat.open_house_sync(tmp_path_factory.mktemp("baccarat"), rehearsal=True) as house:
        yield house
