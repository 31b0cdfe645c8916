"""One slip a player at a time: two would pin the same commitment, and the later would count as turned away."""

import threading
from weakref import WeakValueDictionary


class Turns:
    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()

    def of(self, player_id: str) -> threading.Lock:
        """A player's lock lasts only while a thread holds it or waits for it."""
        with self._guard:
            return self._locks.setdefault(player_id, threading.Lock())
