"""Turns tables of values into typed settings, with errors that name the setting."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import msgspec

from streamseg.base.errors import StreamsegError, unknown

Typed = TypeVar("Typed", bound=msgspec.Struct)


def convert(
    values: Mapping[str, Any], kind: type[Typed], owner: str, also_known: Iterable[str] = ()
) -> Typed:
    """Numbers and booleans may be given as text, as they are on a command line."""
    for key in values:
        if key not in kind.__struct_fields__:
            raise unknown("setting", key, (*kind.__struct_fields__, *also_known), f" in {owner}")
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        key = re.split(r"\W", place)[0]
        if not key:
            raise StreamsegError(f"{owner}: {problem}") from None
        field = next(f for f in msgspec.inspect.type_info(kind).fields if f.name == key)  # type: ignore[attr-defined]
        expected = getattr(field.type, "type", field.type)
        if isinstance(expected, msgspec.inspect.LiteralType):
            choices = map(str, expected.values)
            raise unknown("value", str(values[key]), choices, f" for {owner}.{key}") from None
        key = place.rstrip("`") if "." in place else key  # a field of one of a list's entries
        raise StreamsegError(f"bad value for {owner}.{key}: {problem.replace('`', '')}") from None
