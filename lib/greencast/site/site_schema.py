"""The keys of `site.toml` and their types. Import this module lazily: only `greencast run` needs pydantic."""

import difflib
import re
from dataclasses import fields
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic_core import ErrorDetails

from greencast.errors import InputError
from greencast.io.options import ReadOptions
from greencast.models.pretrained.hourly import SENSORS

_TYPE_NAMES = {  # By pydantic's error type.
    "string_type": "text in quotes",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a table",
    "model_type": "a table",
}


class StrictTable(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", hide_input_in_errors=True, defer_build=True)


def _create_string_table(name: str, keys: list[str]) -> Any:
    key_types: dict[str, Any] = dict.fromkeys(keys, (str | None, None))
    return create_model(name, __base__=StrictTable, **key_types)


EntitiesTable = _create_string_table("EntitiesTable", list(SENSORS))
ReadOptionsTable = _create_string_table("ReadOptionsTable", [field.name for field in fields(ReadOptions)])


class HouseDefaults(ReadOptionsTable):  # type: ignore[valid-type, misc]
    """The keys of a house that may also be set at the top level, for every house."""

    files: str | list[str] = Field(default_factory=list)
    crop: str = "tomato"
    heat: float | None = None
    cold: float | None = None
    humid: float | None = None
    model: str | None = None
    setpoints: str | None = None
    what_if: dict[str, Any] = Field(default_factory=dict)


class HouseTable(HouseDefaults):
    name: str | None = None
    entities: EntitiesTable = Field(default_factory=EntitiesTable)  # type: ignore[valid-type]


class HomeAssistantTable(StrictTable):
    url: str = ""
    publish: bool = False


class SiteTable(HouseDefaults):
    format: int = 1
    out: str | None = None
    hours: int = 24
    fahrenheit: bool | None = None
    chronos: bool = False
    weather: str | None = None
    location: str | list[Any] | None = None
    notify: str | None = None
    home_assistant: HomeAssistantTable = Field(default_factory=HomeAssistantTable)
    house: list[HouseTable] = Field(default_factory=list)


_TABLES: dict[str, type[BaseModel]] = {
    "house": HouseTable,
    "home_assistant": HomeAssistantTable,
    "entities": EntitiesTable,
}


def validate_document(document: dict[str, Any], file_name: str) -> SiteTable:
    """Check the keys and types of `document`. The InputError names the first invalid key, but never its value."""
    try:
        return SiteTable.model_validate(document)
    except ValidationError as error:
        details = error.errors(include_input=False)
    key, description = _describe_error(details[0], details)
    raise InputError(f"{file_name}, key {key}: {description}")


def _describe_error(error: ErrorDetails, all_errors: list[ErrorDetails]) -> tuple[str, str]:
    """Return the key of `error`, such as "house[2].cold", and what is wrong with it."""
    table: type[BaseModel] = SiteTable
    path: list[str] = []
    for depth, part in enumerate(error["loc"], 1):
        if isinstance(part, int):
            path[-1] += f"[{part + 1}]"
        elif part not in table.model_fields:
            # A quoted key may be a secret, such as a URL that was pasted in the wrong position.
            name = part if re.fullmatch(r"[-\w ]+", part) else "(in quotes)"
            return ".".join([*path, name]), _describe_unknown_key(part, table)
        else:
            path.append(part)
            if part not in _TABLES:
                # The rest of `loc` names a member of a union, which has an error of its own.
                members = [other for other in all_errors if other["loc"][:depth] == error["loc"][:depth]]
                return ".".join(path), _describe_types(members)
            table = _TABLES[part]
    if path == ["house"]:
        return "house", "It should be a list of tables, each under a line [[house]]."
    return ".".join(path), _describe_types([error])


def _describe_unknown_key(key: str, table: type[BaseModel]) -> str:
    if table is not SiteTable and key in SiteTable.model_fields:
        return "It belongs at the top of the file, above the first section in brackets."
    if table is SiteTable and key in HouseTable.model_fields:
        return "It belongs under a line [[house]]."
    matches = difflib.get_close_matches(key.lower(), table.model_fields, 1)
    hint = f"Is it {matches[0]}?" if matches else f"There are: {', '.join(table.model_fields)}."
    return f"There is no such key. {hint}"


def _describe_types(errors: list[ErrorDetails]) -> str:
    names = []
    for error in errors:
        name = _TYPE_NAMES.get(error["type"], "another value")
        is_list_item = isinstance(error["loc"][-1], int) and error["type"] != "model_type"
        names.append(f"a list of {name}" if is_list_item else name)
    return f"It should be {' or '.join(dict.fromkeys(names))}."
