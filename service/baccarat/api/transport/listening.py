"""Where a server listens, and with what certificates."""

import asyncio
import ipaddress
import logging
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path

from baccarat.base.text import quote

STOP_GRACE_SECONDS = 10
TLS_RELOAD_SECONDS = 1.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Address:
    """`flag` is the setting that gave it, for messages."""

    host: str
    port: int
    flag: str

    @classmethod
    def parse(cls, text: str, flag: str) -> "Address":
        """HOST:PORT, resolved to one IP address: given several, gRPC would start on any that is free."""
        host, colon, port = text.strip().rpartition(":")
        if not (colon and port.isascii() and port.isdigit() and int(port) <= 65535):
            raise ValueError(f"{flag} {quote(text)} is not HOST:PORT, such as 127.0.0.1:50051")
        try:
            found = socket.getaddrinfo(host.strip("[]") or "0.0.0.0", None, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise ValueError(f"cannot listen on {quote(text)}: unknown host") from None
        host = str(min(found, key=lambda each: each[0])[4][0])
        # [::] means every address, on a machine without IPv6 too.
        return cls("0.0.0.0" if host == "::" and not socket.has_dualstack_ipv6() else host, int(port), flag)

    @property
    def is_loopback(self) -> bool:
        return ipaddress.ip_address(self.host).is_loopback

    def unavailable(self) -> ValueError:
        return ValueError(
            f"cannot listen on {self}: the port is taken, or the address is not this machine's; change {self.flag}"
        )

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Tls:
    """PEM files, as `context` and as `pems`. With `client_ca`, every caller must show a certificate that it issued."""

    def __init__(self, cert: Path, key: Path, client_ca: Path | None = None) -> None:
        self.cert, self.key, self.client_ca = cert, key, client_ca
        self.pems, self.context = self._read(), self._check()

    async def reload(self) -> float:
        """Take up renewed files, for new connections. Until they are whole and fit each other, the old ones stay."""
        if (pems := await asyncio.to_thread(self._read)) != self.pems:
            context = await asyncio.to_thread(self._check)
            if await asyncio.to_thread(self._read) == pems:
                self.pems, self.context = pems, context
                logger.info("TLS certificate reloaded")
        return TLS_RELOAD_SECONDS

    def _read(self) -> tuple[bytes, bytes, bytes | None]:
        return self.key.read_bytes(), self.cert.read_bytes(), self.client_ca.read_bytes() if self.client_ca else None

    def _check(self) -> ssl.SSLContext:
        """Of files that are unusable, gRPC would say only that it cannot bind."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(self.cert, self.key, password="")
        except OSError as error:
            raise ValueError(
                f"{self.cert} and {self.key} are not a PEM certificate and its unencrypted key ({error.strerror})"
            ) from None
        if self.client_ca:
            try:
                context.load_verify_locations(self.client_ca)
            except OSError as error:
                raise ValueError(f"{self.client_ca} is not a PEM certificate ({error.strerror})") from None
            context.verify_mode = ssl.CERT_REQUIRED
        return context
