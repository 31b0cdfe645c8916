"""A replica whose SQLite files cannot grow. Linux only, since the limit is put on a running process."""

import resource

from baccarat import Connection
from tests.support.audits import findings_of
from tests.support.calls import play_request, refused
from tests.support.ports import fetch
from tests.support.server import Server
from tests.support.waiting import wait_until


def test_it_is_not_ready_until_there_is_room_again(sqlite_site):
    with Server(*sqlite_site.flags, "--probe-listen", "127.0.0.1:0") as server, Connection(server.address) as calls:

        def readiness():
            return fetch(server.banner["probe"] + "/readyz")[0]

        calls.game.PlayRound(play_request())
        wait_until(lambda: not sqlite_site.count("log_queue"))
        full = sqlite_site.location.path.with_suffix(".sqlite3-wal").stat().st_size
        before = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (full, resource.RLIM_INFINITY))
        assert readiness() == 200
        assert refused(calls.game.PlayRound, play_request()).reason == "OUTCOME_UNKNOWN"
        wait_until(lambda: readiness() == 503)

        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, before)
        wait_until(lambda: readiness() == 200)
        assert calls.game.PlayRound(play_request()).round.number == 2
    assert findings_of(sqlite_site) == []
