"""What a call is, and how its handler declares it.

To add a call, add it to its service in `proto/`, and write a function under `@serves` in that service's module in
`handlers/`. Every transport then serves it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from google.protobuf.descriptor import FileDescriptor, ServiceDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from baccarat.api.access import TOKEN_ROLE, Caller, Role

PUBLIC = None
TOKEN = frozenset({TOKEN_ROLE})
PLAY = frozenset({Role.PLAY, Role.ADMIN}) | TOKEN
AUDIT = frozenset({Role.AUDIT, Role.ADMIN})
SUPPORT = frozenset({Role.SUPPORT, Role.SUPERVISOR, Role.ADMIN})
SUPERVISOR = frozenset({Role.SUPERVISOR, Role.ADMIN})
LOGIN = frozenset({Role.LOGIN, Role.ADMIN})
ADMIN = frozenset({Role.ADMIN})

Handler = Callable[[Any, Caller, Any], Any]
H = TypeVar("H", bound=Handler)

_handlers: dict[str, tuple[Handler, frozenset[str] | None]] = {}


@dataclass(frozen=True, slots=True)
class Call:
    service: str
    name: str
    request_type: type[Message]
    response_type: type[Message]
    streams: bool
    handler: Handler
    roles: frozenset[str] | None

    def is_served_by(self, house: object) -> bool:
        """A handler that takes an `Archive` only reads, so commands can also use it straight on a database."""
        return isinstance(house, self.handler.__annotations__["house"])


def serves(roles: frozenset[str] | None) -> Callable[[H], H]:
    """Make a function the handler of the call that it is named for, as `play_round` is for PlayRound."""

    def register(handler: H) -> H:
        _handlers[handler.__name__.title().replace("_", "")] = handler, roles
        return handler

    return register


def calls_in(*services: ServiceDescriptor) -> tuple[Call, ...]:
    """Raises `KeyError` for a call that has no handler."""
    calls = []
    for method in (method for service in services for method in service.methods):
        types = GetMessageClass(method.input_type), GetMessageClass(method.output_type)
        service = method.containing_service.full_name
        calls.append(Call(service, method.name, *types, method.server_streaming, *_handlers[method.name]))
    return tuple(calls)


def with_dependencies(*files: FileDescriptor) -> list[FileDescriptor]:
    """Each once, after those that it imports."""
    return list(dict.fromkeys(each for file in files for each in (*with_dependencies(*file.dependencies), file)))
