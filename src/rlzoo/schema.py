"""Typed settings: dataclasses that check their values, whether built in Python or read from a config."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from types import UnionType
from typing import Annotated, Any, TypeVar, dataclass_transform, get_args, get_type_hints

import pydantic

from rlzoo.errors import ConfigError, UnknownKey, unknown

Count = Annotated[int, pydantic.Field(ge=1)]
Whole = Annotated[int, pydantic.Field(ge=0)]
Positive = Annotated[float, pydantic.Field(gt=0)]
NonNegative = Annotated[float, pydantic.Field(ge=0)]
Fraction = Annotated[float, pydantic.Field(ge=0, le=1)]

T = TypeVar("T")

FIXED = "fixed"
# A setting that shapes the saved state or gives it its meaning, so that a resumed run cannot change it.
# Of a section it fixes the presence, and of a dictionary of sections their names.
Fixed = Annotated[T, FIXED]


@dataclasses.dataclass(frozen=True)
class PartOf:
    """Marks a dictionary that holds settings of a part of `group`, and perhaps its name."""

    group: str


_RULES = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)


@dataclass_transform(kw_only_default=True, field_specifiers=(dataclasses.field,))
def settings(cls: type[T]) -> type[T]:
    """Make `cls` a keyword-only dataclass that checks its fields' types and ranges when it is built."""
    return pydantic.dataclasses.dataclass(cls, config=_RULES, kw_only=True)  # type: ignore[return-value]


@settings
class NoSettings:
    """The settings of a part that has none."""


def parse(schema: type[T], values: Mapping[str, Any], prefix: str = "") -> T:
    """Build the dataclass `schema` from plain values. Errors name their key, after `prefix`."""
    _refuse_unknown_keys(schema, values, prefix)
    try:
        return _adapter(schema).validate_python(values)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        key = (prefix + ".".join(map(str, first["loc"]))).rstrip(".")
        if first["type"] == "missing":
            raise ConfigError(f"{key} needs a value.") from None
        if first["type"] == "value_error":
            raise ConfigError(f"{key}: {first['ctx']['error']}".removeprefix(": ")) from None
        if first["type"] == "dataclass_type" and (section := _section_at(schema, first["loc"])):
            raise not_a_section(key, section, first["input"]) from None
        raise ConfigError(f"{key} {first['msg'].removeprefix('Input ')}, got {first['input']!r}.") from None


def not_a_section(key: str, section: type, value: Any) -> ConfigError:
    """Return the error for a plain value given to `key`, which takes the settings of the dataclass `section`."""
    names = keys(section)
    alike = [name for name, default in defaults(section).items() if type(default) is type(value)]
    example = f"{key}.{alike[0]}={value}" if alike else f"{key}.NAME=VALUE"
    return ConfigError(f"{key} takes settings, as in {example}, not {value!r}. It has: {', '.join(names) or 'none'}.")


def defaults(schema: type) -> dict[str, Any]:
    """Return the default of each field that has one, as plain values."""
    values = {}
    for field in dataclasses.fields(schema):
        value = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        if value is not dataclasses.MISSING:
            values[field.name] = plain(value)
    return values


def plain(value: Any) -> Any:
    """Return settings as nested dictionaries and lists."""
    if dataclasses.is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value


def keys(schema: type) -> list[str]:
    """Return the names of a dataclass's settings."""
    return [field.name for field in dataclasses.fields(schema)]


def _refuse_unknown_keys(schema: type, values: Mapping[str, Any], prefix: str) -> None:
    sections = _sections(schema)
    for key, value in values.items():
        if key not in sections:
            error = UnknownKey(*unknown("key", str(key), sections, prefix).args)
            error.key = f"{prefix}{key}"
            error.value = value
            raise error
        for section in sections[key]:
            if isinstance(value, Mapping):
                _refuse_unknown_keys(section, value, f"{prefix}{key}.")


def _section_at(schema: type, path: Sequence[str | int]) -> type | None:
    """Return the dataclass that a path of keys leads to, unless the path goes through a list or a dictionary."""
    for key in path:
        sections = _sections(schema).get(str(key))
        if not sections:
            return None
        schema = sections[0]
    return schema


def _find_sections(schema: type) -> dict[str, list[type]]:
    """Return for each field the dataclasses that it may hold, which for a plain value are none."""
    hints = get_type_hints(schema)
    sections = {}
    for key in keys(schema):
        options = get_args(hints[key]) if isinstance(hints[key], UnionType) else [hints[key]]
        sections[key] = [option for option in options if isinstance(option, type) and dataclasses.is_dataclass(option)]
    return sections


_adapter: Callable[[type], pydantic.TypeAdapter] = cache(pydantic.TypeAdapter)
_sections: Callable[[type], dict[str, list[type]]] = cache(_find_sections)
