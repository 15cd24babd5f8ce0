"""Errors in the user's input. The command line and notebooks show them without a traceback."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from string.templatelib import Template, convert
from typing import NamedTuple


class Parameter(NamedTuple):
    """A parameter that a message names, with an example `value` and, if its command-line spelling differs, a `flag`."""

    name: str
    value: object = None
    flag: str = ""

    def format_as(self, is_command_line: bool) -> str:
        """Return `--date-order dmy` for the command line, or `date_order='dmy'` for Python."""
        if not is_command_line:
            return self.name if self.value is None else f"{self.name}={self.value!r}"
        flag, value = self.flag or f"--{self.name.replace('_', '-')}", str(self.value)
        if self.value is None or self.value is True:
            return flag
        return f"{flag} {value if value.replace(':', '').lstrip('+').isalnum() else repr(value)}"

    def format_as_key(self) -> str:
        if self.value is None:
            return self.name
        return f"{self.name} = {json.dumps(self.value, ensure_ascii=False, default=str)}"


class InputError(ValueError):
    """A file, option or model that cannot be used. The message names the cause and the remedy.

    In a template string, an interpolated `Parameter` or `InputError` is spelled for each interface, and all other
    text is left as it is: `InputError(t"{Parameter('unit')} should be C, F or K; got {unit!r}.")`.

    Attributes:
        message: The message with parameters as command-line options; `str(error)` has keyword arguments.
        parameter: The name of the first parameter that the message refers to, or None.
    """

    def __init__(self, message: str | Template) -> None:
        parts = list(_flatten_template(message))
        python_message, self.message = (
            "".join(part if isinstance(part, str) else part.format_as(is_command_line) for part in parts)
            for is_command_line in (False, True)
        )
        self.parts = parts
        self.parameter = next((part.name for part in parts if isinstance(part, Parameter)), None)
        super().__init__(python_message)

    def format_for_site_file(self) -> str:
        """Return the message with its parameters as TOML keys: `date_order = "dmy"`."""
        return "".join(part if isinstance(part, str) else part.format_as_key() for part in self.parts)

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [f"InputError: {self}"]


def _flatten_template(message: str | Template) -> Iterator[str | Parameter]:
    for part in [message] if isinstance(message, str) else message:
        if isinstance(part, str):
            yield part
        elif isinstance(part.value, Parameter):
            yield part.value
        elif isinstance(part.value, InputError):
            yield from part.value.parts
        elif isinstance(part.value, Template):
            yield from _flatten_template(part.value)
        else:
            yield format(convert(part.value, part.conversion), part.format_spec)


def suppress_traceback[**Arguments, Value](function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Decorate a public function so that an InputError's traceback omits this package's frames."""

    @wraps(function)
    def wrapper(*arguments: Arguments.args, **options: Arguments.kwargs) -> Value:
        try:
            return function(*arguments, **options)
        except InputError as error:
            raise error.with_traceback(None) from None

    return wrapper


@contextmanager
def require_extra(extra: str, purpose: str) -> Iterator[None]:
    """Convert a failed import into an InputError that names the `extra` which `purpose` requires."""
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f"In a clone of greencast, run: pip install '.[{extra}]'"
        raise InputError(f"{purpose} needs the '{extra}' extra. {advice}") from error
