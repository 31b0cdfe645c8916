"""Values of a tables file, read with errors that name the table and the key."""

import difflib
import re
from collections.abc import Collection, Mapping
from enum import StrEnum
from typing import Any, TypeVar

from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import MAX_TEXT_BYTES, check_text, printable, quote
from baccarat.game.checks import TableError

_Choice = TypeVar("_Choice", bound=StrEnum)


class Section:
    """One TOML table. `misplaced` has what to say of keys that belong elsewhere."""

    def __init__(
        self,
        table_id: str,
        path: str,
        values: object,
        known: Collection[str],
        misplaced: Mapping[str, str] | None = None,
    ) -> None:
        self._table_id, self._prefix = table_id, f"{path}." if path else ""
        if not isinstance(values, dict):
            raise TableError(table_id, path or "tables", f"expected the keys {', '.join(known)}")
        self.values: dict[str, Any] = {}
        for written, value in values.items():
            key = plain_key(written)
            if key not in known:
                close = difflib.get_close_matches(key, known, n=1)
                advice = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}"
                raise self.error(printable(written), (misplaced or {}).get(key, f"unknown key; {advice}"))
            if key in self.values:
                raise self.error(key, "is given twice")
            self.values[key] = value

    def error(self, key: str, fault: str) -> TableError:
        return TableError(self._table_id, self._prefix + key, fault)

    def section(self, key: str, known: Collection[str], misplaced: Mapping[str, str] | None = None) -> "Section":
        return Section(self._table_id, self._prefix + key, self.values.get(key, {}), known, misplaced)

    def number(self, key: str, default: int) -> int:
        return self.whole(key, self.values.get(key, default))

    def whole(self, key: str, value: object) -> int:
        if isinstance(value, str) and re.fullmatch(r"\s*[0-9]{1,18}\s*", value):
            return int(value)
        # 1.000 may mean a thousand, so a decimal point is never taken as a whole number.
        if type(value) is not int:
            raise self.error(key, f"{quote(value)} is not a whole number; write digits alone, such as 1000")
        return value

    def text(self, key: str, default: str, max_bytes: int = MAX_TEXT_BYTES) -> str:
        value = self.values.get(key, default)
        if not isinstance(value, str):
            raise self.error(key, f"{quote(value)} is not text; put it in quotes")
        if default and not value:
            raise self.error(key, "is empty")
        try:
            check_text(value, "it", Cause.FIELD_INVALID, max_bytes)
        except Refusal as refusal:
            raise self.error(key, str(refusal)) from None
        return value

    def choice(self, key: str, choices: type[_Choice], default: _Choice | None = None) -> _Choice:
        allowed = " or ".join(f'"{choice}"' for choice in choices)
        if key not in self.values:
            if default is None:
                raise self.error(key, f"is missing; give {allowed}")
            return default
        try:
            return choices(re.sub(r"[\s_]+", "-", str(self.values[key]).strip().lower()))
        except ValueError:
            raise self.error(key, f"{quote(self.values[key])} is not {allowed}") from None


def plain_key(written: str) -> str:
    return written.strip().lower().replace("-", "_")
