"""The kinds of field that records are made of. Their limits are spelt out, since they are part of each format."""

from typing import Annotated, Any, TypeAlias, TypeVar

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

# A JSON object with the shape of its type.
Record: TypeAlias = dict[str, Any]

Count = Annotated[int, Field(ge=0, lt=2**53)]
Positive = Annotated[int, Field(gt=0, lt=2**53)]
Signed = Annotated[int, Field(gt=-(2**53), lt=2**53)]
Text = Annotated[str, Field(max_length=4096)]
Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Id = Annotated[str, Field(pattern="^[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}$")]
Time = Annotated[str, Field(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{6}Z$")]
Cards = Annotated[list[Annotated[str, Field(pattern="^[A2-9TJQK][CDHS]$")]], Field(min_length=2, max_length=3)]
# A shape that names a currency is generic in its code.
Code = TypeVar("Code")
NarrowCode = Annotated[str, Field(pattern="^[A-Z]{3}$")]
WideCode = Annotated[str, Field(pattern="^[A-Za-z0-9]{3,8}$")]


@with_config(ConfigDict(strict=True, extra="forbid"))
class Exact(TypedDict):
    """A shape with these fields and no others."""
