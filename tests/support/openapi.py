"""Describes the Connect JSON API in OpenAPI 3.1, from a descriptor set on standard input. `make generate` runs it."""

import json
import sys
from collections.abc import Iterator, Sequence
from textwrap import dedent
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor, MethodDescriptor
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool

Json = dict[str, Any]
Comments = dict[str, str]

PACKAGE = "baccarat.v1"
ABOUT = (
    "The calls of the protobuf package baccarat.v1, as Connect's JSON. A reply leaves out a field that is empty or "
    "zero, unless the proto marks it optional. A 64-bit integer is a string. A call that streams, as "
    "AuditService/StreamRecords does, is not plain JSON and is not described here."
)
# How a call's comment says that it takes no credential.
PUBLIC = "Roles: anyone"
SCALARS: dict[int, Json] = {
    FieldDescriptor.TYPE_BOOL: {"type": "boolean"},
    FieldDescriptor.TYPE_DOUBLE: {"type": "number", "format": "double"},
    FieldDescriptor.TYPE_INT32: {"type": "integer", "format": "int32"},
    FieldDescriptor.TYPE_INT64: {"type": "string", "pattern": "^-?[0-9]+$"},
    FieldDescriptor.TYPE_STRING: {"type": "string"},
}
ERRORS: Json = {
    "Error": {
        "type": "object",
        "description": "A refusal or a failure.",
        "required": ["code"],
        "properties": {
            "code": {"type": "string", "description": 'The Connect code, such as "failed_precondition".'},
            "message": {"type": "string", "description": "The cause, for people."},
            "details": {
                "type": "array",
                "description": "A google.rpc.ErrorInfo, whose `reason` names the cause for programs. A BadRequest "
                "names the field at fault, and a RetryInfo says how long to wait.",
                "items": {"$ref": "#/components/schemas/ErrorDetail"},
            },
        },
    },
    "ErrorDetail": {
        "type": "object",
        "description": "A message of the protobuf package google.rpc.",
        "required": ["type", "value"],
        "properties": {
            "type": {"type": "string", "description": 'Its full name, such as "google.rpc.ErrorInfo".'},
            "value": {"type": "string", "description": "Its binary form, in base64 that may lack padding."},
            "debug": {"type": "object", "description": "The same in JSON.", "additionalProperties": True},
        },
    },
}


def describe(files: Sequence[FileDescriptorProto]) -> Json:
    pool, comments = DescriptorPool(), Comments()
    for file in files:
        pool.Add(file)
        at = {tuple(place.path): dedent(place.leading_comments).strip() for place in file.source_code_info.location}
        comments |= {name: at.get(path, "") for name, path in declarations(file, (), file.package)}
    ours = [pool.FindFileByName(file.name) for file in files if file.package == PACKAGE]
    services = [service for file in ours for service in file.services_by_name.values()]
    calls = [call for service in services for call in service.methods if not call.server_streaming]
    schemas = dict(ERRORS)
    for file in ours:
        for name, message in file.message_types_by_name.items():
            schemas[name] = message_schema(message, comments)
        for name, enum in file.enum_types_by_name.items():
            meanings = [f"- `{value.name}`: {comments[f'{enum.full_name}.{value.name}']}" for value in enum.values]
            text = "\n".join([comments[enum.full_name], "", *meanings])
            schemas[name] = {"type": "string", "description": text, "enum": [value.name for value in enum.values]}
    bearer = {"type": "http", "scheme": "bearer", "description": "An API key or a player token."}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Baccarat", "version": "v1", "description": ABOUT},
        # Relative to the description's own address, so it holds under any prefix.
        "servers": [{"url": "."}],
        "security": [{"bearer": []}],
        "tags": [{"name": service.name, "description": comments[service.full_name]} for service in services],
        "paths": {
            f"/{call.containing_service.full_name}/{call.name}": {"post": operation(call, comments)} for call in calls
        },
        "components": {"securitySchemes": {"bearer": bearer}, "schemas": dict(sorted(schemas.items()))},
    }


def declarations(parent: Any, path: tuple[int, ...], prefix: str) -> Iterator[tuple[str, tuple[int, ...]]]:
    """The name and source path of each message, field, enum, value, service and call."""
    for part, children in parent.ListFields():
        if part.name in ("message_type", "nested_type", "field", "enum_type", "value", "service", "method"):
            for index, child in enumerate(children):
                if not getattr(child.options, "map_entry", False):
                    name, place = f"{prefix}.{child.name}", (*path, part.number, index)
                    yield name, place
                    yield from declarations(child, place, name)


def operation(call: MethodDescriptor, comments: Comments) -> Json:
    def content(name: str) -> Json:
        return {"content": {"application/json": {"schema": reference(name)}}}

    text = comments[call.full_name]
    return {
        "operationId": call.name,
        "tags": [call.containing_service.name],
        "description": text,
        **({"security": []} if PUBLIC in text else {}),
        "requestBody": {"required": True, **content(call.input_type.name)},
        "responses": {
            "200": {"description": comments[call.output_type.full_name], **content(call.output_type.name)},
            "default": {"description": ERRORS["Error"]["description"], **content("Error")},
        },
    }


def message_schema(message: Descriptor, comments: Comments) -> Json:
    fields = {each.json_name: field_schema(each) | {"description": comments[each.full_name]} for each in message.fields}
    return {"type": "object", "description": comments[message.full_name], "properties": fields}


def field_schema(field: FieldDescriptor) -> Json:
    if field.message_type and field.message_type.GetOptions().map_entry:
        return {"type": "object", "additionalProperties": value_schema(field.message_type.fields_by_name["value"])}
    return {"type": "array", "items": value_schema(field)} if field.is_repeated else value_schema(field)


def value_schema(field: FieldDescriptor) -> Json:
    kind = field.message_type or field.enum_type
    if kind and kind.full_name == "google.protobuf.Timestamp":
        return {"type": "string", "format": "date-time"}
    if kind and kind.full_name == f"{PACKAGE}.{kind.name}":
        return reference(kind.name)
    if field.type in SCALARS:
        return SCALARS[field.type]
    name = kind.full_name if kind else FieldDescriptorProto.Type.Name(field.type)
    sys.exit(f"{field.full_name} is a {name}, for which {__file__} has no schema yet")


def reference(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


if __name__ == "__main__":
    print(json.dumps(describe(FileDescriptorSet.FromString(sys.stdin.buffer.read()).file), indent=1))
