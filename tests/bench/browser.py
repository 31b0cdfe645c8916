"""Calls as a page makes them: Connect JSON with a player token and Chromium's headers, at little cost to the caller."""

import asyncio
import gzip
import json
from contextlib import asynccontextmanager
from types import SimpleNamespace
from urllib.parse import urlsplit

import httptools

HEADERS = {
    "connection": "keep-alive",
    "sec-ch-ua": '"Chromium";v="156", "Not.A/Brand";v="24"',
    "sec-ch-ua-mobile": "?0",
    "sec-ch-ua-platform": '"Linux"',
    "user-agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/156.0 Safari/537.36",
    "content-type": "application/json",
    "connect-protocol-version": "1",
    "accept": "*/*",
    "sec-fetch-site": "same-origin",
    "sec-fetch-mode": "cors",
    "sec-fetch-dest": "empty",
    "accept-encoding": "gzip, deflate, br, zstd",
    "accept-language": "en-US,en;q=0.9",
}


def request(target, method, fields, player_id=None):
    body = json.dumps(fields).encode()
    headers = {"host": urlsplit(target.http).netloc, "origin": target.http, "referer": f"{target.http}/", **HEADERS}
    headers["content-length"] = len(body)
    if player_id:
        headers["authorization"] = f"Bearer {target.tokens[player_id]}"
    lines = [f"POST /baccarat.v1.{method} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode() + body


def read(reply):
    """The JSON of an answer that must be OK."""
    status, body = reply
    assert status == 200, reply
    return json.loads(gzip.decompress(body))


@asynccontextmanager
async def calling(target):
    """Gives a function from a request to its status and body. Each call in flight has a connection of its own."""
    address, idle = urlsplit(target.http), []

    async def call(sent):
        reader, writer = connection = (
            idle.pop() if idle else await asyncio.open_connection(address.hostname, address.port)
        )
        body, ended = [], []
        parser = httptools.HttpResponseParser(
            SimpleNamespace(on_body=body.append, on_message_complete=lambda: ended.append(parser.should_keep_alive()))
        )
        writer.write(sent)
        try:
            while not ended:
                if not (data := await reader.read(65_536)):
                    raise ConnectionError("the server closed the connection")
                parser.feed_data(data)
        finally:
            idle.append(connection) if ended == [True] else writer.close()
        return parser.get_status_code(), b"".join(body)

    try:
        yield call
    finally:
        for _, writer in idle:
            writer.close()
