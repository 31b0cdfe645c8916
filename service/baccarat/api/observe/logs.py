"""JSON logs on standard error, a line a call. A reader that stalls costs lines, never play."""

import logging
import os
import re
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from enum import StrEnum
from typing import Any, Self

import orjson
import structlog

from baccarat.api.dispatch import Attempt
from baccarat.api.observe.outcomes import describe, describe_slips
from baccarat.base.clock import format_time, now_us

MAX_WAITING_LINES = 20_000
FLUSH_SECONDS = 0.05
LAST_FLUSH_SECONDS = 2

_TRACEPARENT = re.compile("[0-9a-f]{2}-([0-9a-f]{32})-")


class LogLevel(StrEnum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


class Logs(logging.Handler):
    """While entered, it takes all that is logged. `observe` adds each call, at the level info."""

    def __init__(self, level: LogLevel) -> None:
        super().__init__(level.name)
        self.dropped = 0
        self._lines: deque[bytes] = deque()
        self._stop = threading.Event()
        self._writer = threading.Thread(target=self._write_lines, name="baccarat-logs", daemon=True)
        self.formatter = structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                structlog.processors.TimeStamper("iso", key="time"),
                structlog.stdlib.add_log_level,
                structlog.stdlib.add_logger_name,
                structlog.stdlib.ExtraAdder(),
                structlog.processors.format_exc_info,
            ],
            processor=structlog.processors.JSONRenderer(),
        )

    def __enter__(self) -> Self:
        logging.getLogger().addHandler(self)
        logging.getLogger("baccarat").setLevel(self.level)
        logging.captureWarnings(True)
        self._writer.start()
        return self

    def __exit__(self, *exception: object) -> None:
        logging.getLogger().removeHandler(self)
        self._stop.set()
        self._writer.join(LAST_FLUSH_SECONDS)

    def emit(self, record: logging.LogRecord) -> None:
        # gRPC reports an error when a caller leaves just as its answer is sent. Nothing is wrong with the server.
        if record.name != "grpc._cython.cygrpc" or not record.getMessage().startswith("ExecuteBatchError"):
            self._add(self.format(record).encode())

    def observe(self, attempt: Attempt) -> None:
        # Past the logging module, whose records cost more than a signature does.
        if self.level > logging.INFO:
            return
        shared: dict[str, Any] = {"time": format_time(now_us()), "level": "info", "event": "call"}
        shared["duration_ms"] = round((time.monotonic() - attempt.started) * 1000, 1)
        if traced := _TRACEPARENT.match(attempt.headers.get("traceparent", "")):
            shared["trace_id"] = traced[1]
        is_many = attempt.call.name == "PlayRounds" and attempt.request and attempt.request.slips
        for facts in describe_slips(attempt) if is_many else [describe(attempt)]:
            self._add(orjson.dumps(shared | facts))

    def _add(self, line: bytes) -> None:
        if len(self._lines) < MAX_WAITING_LINES:
            self._lines.append(line)
        else:
            self.dropped += 1

    def _write_lines(self) -> None:
        while not self._stop.wait(FLUSH_SECONDS) or self._lines:
            data = b"".join([self._lines.popleft() + b"\n" for _ in range(len(self._lines))])
            with suppress(OSError):
                while data:
                    data = data[os.write(sys.stderr.fileno(), data) :]
