"""The process's open files, shared out so that a full port starves neither another port nor the database."""

import resource
from contextlib import suppress
from dataclasses import dataclass

MAX_GRPC_CONNECTIONS = 4096
MAX_HTTP_CONNECTIONS = 4096
MAX_PROBE_CONNECTIONS = 128
# For the database, logs and pages.
RESERVED_FILES = 128

_WANTED_FILES = 16_384


@dataclass(frozen=True, slots=True)
class ConnectionLimits:
    grpc: int
    http: int
    probe: int

    @classmethod
    def claim(cls) -> "ConnectionLimits":
        """Raise the soft limit on open files as far as is useful and allowed, and share out the result."""
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if _useful(soft) < _useful(hard):
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (_useful(hard), hard))
        files = _useful(resource.getrlimit(resource.RLIMIT_NOFILE)[0])
        files -= min(RESERVED_FILES, files // 2)
        probe = min(MAX_PROBE_CONNECTIONS, files // 8)
        half = (files - probe) // 2
        return cls(min(MAX_GRPC_CONNECTIONS, half), min(MAX_HTTP_CONNECTIONS, half), probe)


def _useful(limit: int) -> int:
    return _WANTED_FILES if limit == resource.RLIM_INFINITY else min(limit, _WANTED_FILES)
