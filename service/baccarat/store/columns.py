"""Column types that Python reads and writes as a record spells them.

SQLite stores that text. PostgreSQL stores its own compact types, and spells them itself on reading,
so no stored value, however damaged, can fail to load.
"""

import base64
from datetime import datetime
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Dialect, Text, TypeDecorator, cast, func, literal_column
from sqlalchemy.dialects import postgresql


class _Hex(TypeDecorator[str]):
    impl = postgresql.BYTEA
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return None if value is None else bytes.fromhex(value)

    def column_expression(self, column: ColumnElement[Any]) -> ColumnElement[str]:
        return func.encode(column, literal_column("'hex'"), type_=Text)


class _Base64(TypeDecorator[str]):
    impl = postgresql.BYTEA
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return None if value is None else base64.b64decode(value)

    def column_expression(self, column: ColumnElement[Any]) -> ColumnElement[str]:
        wrapped = func.encode(column, literal_column("'base64'"))
        return func.replace(wrapped, literal_column("chr(10)"), literal_column("''"), type_=Text)


class _Time(TypeDecorator[str]):
    impl = postgresql.TIMESTAMP(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> datetime | None:
        return None if value is None else datetime.fromisoformat(value)

    def column_expression(self, column: ColumnElement[Any]) -> ColumnElement[str]:
        in_utc = func.timezone(literal_column("'UTC'"), column)
        return func.to_char(in_utc, literal_column("""'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'"""), type_=Text)


class _Uuid(TypeDecorator[str]):
    impl = postgresql.UUID(as_uuid=False)
    cache_ok = True

    def column_expression(self, column: ColumnElement[Any]) -> ColumnElement[str]:
        return cast(column, Text)


class _Json(TypeDecorator[Any]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str:
        return orjson.dumps(value).decode()

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        try:
            return None if value is None else orjson.loads(value)
        except orjson.JSONDecodeError:
            return value


JSON = _Json()
HEX = Text().with_variant(_Hex(), "postgresql")
BASE64 = Text().with_variant(_Base64(), "postgresql")
TIME = Text().with_variant(_Time(), "postgresql")
UUID = Text().with_variant(_Uuid(), "postgresql")
# Ids are opaque bytes: no locale may order them, or call two of them equal.
NAME = Text().with_variant(Text(collation="C"), "postgresql")
