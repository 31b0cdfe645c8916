"""A loopback TCP relay that can cut or swallow a connection, or act at a chosen message of a transaction."""

import re
import socket
import threading
from contextlib import suppress

from tests.support.waiting import wait_until

CHUNK_BYTES = 1 << 20
# Ends each round trip of PostgreSQL's extended protocol.
SYNC = b"S\0\0\0\4"


def locking_players(link, data):
    return b"lock_players" in data or b"lock_shard_players" in data


def writing_rounds(link, data):
    """The transaction holds its players' rows, and has dealt."""
    return b"write_batch" in data and b'"server_seed"' in data


def writing_leaves(link, data):
    """The transaction holds the sealing lock, and has signed a checkpoint."""
    return b"INSERT INTO log_leaves" in data


def committing_rounds(link, data):
    return b"COMMIT\0" in data and b'"server_seed"' in link.transaction


class Link:
    """One connection. `transaction` is what the client has sent since its last BEGIN."""

    def __init__(self, client, server, upstream_port):
        self.client, self.server = client, server
        self.server_side_port, self.upstream_port = server.getsockname()[1], upstream_port
        self.transaction = b""
        self.swallowed = self.client_left = False

    def forward(self, data):
        with suppress(OSError):
            self.server.sendall(data)

    def cut_client(self):
        """The client sees the connection end. The server does not."""
        self.swallowed = True
        _shut(self.client)

    def cut(self):
        _shut(self.client)
        _shut(self.server)


class Trap:
    """Once, calls `action(link, data)` in place of forwarding the data that `moment` picks."""

    def __init__(self, moment, action):
        self.moment, self._action = moment, action
        self.link = None

    def spring(self, link, data):
        # Only the parameter that has the rounds: a wager in the same batch names a round that is already stored.
        rounds = b"".join(each for each in link.transaction.split(b"\0") if b'"server_seed"' in each)
        self.round_ids, self.player_ids = _values("round_id", rounds), _values("player_id", rounds)
        self._action(link, data)
        self.link = link


class Relay:
    """`upstream()` gives the port for each new connection, or None to turn it away."""

    def __init__(self, upstream, address=("127.0.0.1", 0)):
        self._upstreams = {}
        self.port = self.listen(upstream, address)
        self._links = set()
        self._lock = threading.Lock()
        self._trap = None
        self._is_black_hole = False

    def __enter__(self):
        self._acceptors = [_start(self._accept, each) for each in self._upstreams]
        return self

    def __exit__(self, *exception):
        self._upstreams = dict.fromkeys(self._upstreams)
        for listener, acceptor in zip(self._upstreams, self._acceptors, strict=True):
            # Closing a listener does not wake its accept() on every system; a connection does.
            socket.create_connection(listener.getsockname()).close()
            acceptor.join()
            listener.close()
        self.cut()
        wait_until(lambda: not self.links)

    def listen(self, upstream, address):
        """Before entering: one more way in, with the same traps and black holes. Gives its port."""
        self._upstreams[listener := socket.create_server(address)] = upstream
        return listener.getsockname()[1]

    @property
    def links(self):
        with self._lock:
            return list(self._links)

    def arm(self, moment, action):
        self._trap = trap = Trap(moment, action)
        return trap

    def trap(self, moment, action):
        """Wait for the moment, act, and return the sprung trap."""
        trap = self.arm(moment, action)
        wait_until(lambda: trap.link, 60)
        return trap

    def black_hole(self):
        """From now on no byte and no close gets through, on old connections or new."""
        with self._lock:
            self._is_black_hole = True
            for link in self._links:
                link.swallowed = True

    def heal(self):
        """New connections work again. The swallowed ones stay dead and silent, as behind a firewall."""
        self._is_black_hole = False

    def cut(self, *, only_swallowed=False):
        for link in self.links:
            if link.swallowed or not only_swallowed:
                link.cut()

    def _accept(self, listener):
        while True:
            client, _ = listener.accept()
            if (upstream := self._upstreams[listener]) is None:
                client.close()
                return
            _start(self._serve, client, upstream())

    def _serve(self, client, port):
        with client, socket.socket() as server:
            if port is None or server.connect_ex(("127.0.0.1", port)):
                return
            for end in (client, server):
                with suppress(OSError):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            link = Link(client, server, port)
            with self._lock:
                link.swallowed = self._is_black_hole
                self._links.add(link)
            answers = _start(_carry_answers, link)
            self._carry_requests(link)
            answers.join()
        with self._lock:
            self._links.remove(link)

    def _carry_requests(self, link):
        for data in _whole_writes(_chunks(link.client)):
            if link.swallowed:
                continue
            link.transaction = data if b"BEGIN " in data else link.transaction[-CHUNK_BYTES:] + data
            with self._lock:
                trap = self._trap if self._trap and self._trap.moment(link, data) else None
                if trap:
                    self._trap = None
            if trap:
                trap.spring(link, data)
            else:
                link.forward(data)
        link.client_left = True
        if not link.swallowed:
            link.cut()


def _carry_answers(link):
    for data in _chunks(link.server):
        if not link.swallowed:
            with suppress(OSError):
                link.client.sendall(data)
    if not link.swallowed:
        link.cut()


def _chunks(end):
    with suppress(OSError):
        while data := end.recv(CHUNK_BYTES):
            yield data


def _whole_writes(chunks):
    """A batch's write is followed at once by its COMMIT. A fault strikes at the two together."""
    for data in chunks:
        while b"write_batch" in data and SYNC not in data and (more := next(chunks, None)):
            data += more
        yield data


def _values(name, data):
    return sorted({each.decode() for each in re.findall(f'"{name}":"([^"]+)"'.encode(), data)})


def _shut(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


def _start(target, *args):
    thread = threading.Thread(target=target, args=args, daemon=True)
    thread.start()
    return thread
