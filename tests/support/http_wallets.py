"""The manual's example wallet on a loopback port, and what `serve` needs to call it."""

import runpy
import socket
import threading
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

import uvicorn
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from baccarat import PracticeWallet
from tests.support.programs import CHECKOUT

EXAMPLE = SimpleNamespace(**runpy.run_path(str(CHECKOUT / "docs/examples/http_wallet.py")))
EURO_TABLE = '[tables.euros]\ngame = "punto-banco"\nwallet = "operator"\ncurrency = "EUR"\n'


@cache
def key_pair(name="ours"):
    """The private and the public key, in PEM."""
    key = rsa.generate_private_key(65537, 2048)
    public = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()), public


@contextmanager
def serving(app, **options):
    """Gives the port of an ASGI app."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none", **options))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def example_wallet(folder, wallet=None):
    """Gives its `url`, `books`, our `key_file`, and the `flags` that serve a table `euros` against it."""
    books = wallet or PracticeWallet(folder / "books.db", EXAMPLE.OPENING_BALANCE)
    key_file, tables = folder / "wallet.key", folder / "euros.toml"
    key_file.write_bytes(key_pair()[0])
    tables.write_text(EURO_TABLE)
    with serving(EXAMPLE.wallet_app(books, key_pair()[1])) as port:
        url = f"http://127.0.0.1:{port}"
        flags = ["--tables", tables, "--wallet-url", url, "--wallet-key-file", key_file]
        yield SimpleNamespace(url=url, books=books, key_file=key_file, flags=flags)
