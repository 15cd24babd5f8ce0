"""The options that resolve ambiguities in a file."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from datetime import tzinfo

from greencast.errors import InputError, Parameter
from greencast.io.keywords import normalize_header

_DATE_ORDERS = {"dayfirst": "dmy", "monthfirst": "mdy", "yearfirst": "ymd"}


@dataclass
class ReadOptions:
    """The keyword arguments of `read` and `inspect`; each is also a command-line option."""

    time: str | None = None  # A header, or two joined by a comma for date and time of day.
    temperature: str | None = None
    humidity: str | None = None  # A header, or "none".
    unit: str | None = None  # C, F or K
    date_order: str | None = None  # dmy, mdy or ymd
    timezone: str | None = None  # "Europe/Amsterdam" or "+01:00"
    sensor: str | None = None
    encoding: str | None = None  # "cp949"

    @classmethod
    def from_mapping(cls, options: Mapping[str, object]) -> ReadOptions:
        names = [field.name for field in fields(cls)]
        for name, value in options.items():
            if name not in names:
                raise InputError(f"There is no option {name!r} for reading a file; there are {', '.join(names)}.")
            if isinstance(value, bool) or not isinstance(value, str | int | tzinfo | None):
                raise InputError(t"{Parameter(name)} should be text; got {value!r}.")
        return cls(**{name: None if value is None else str(value) for name, value in options.items()})

    def __post_init__(self) -> None:
        try:
            b"a".decode(self.encoding or "ascii", "ignore")
        except LookupError:
            raise InputError(t"{Parameter('encoding')} should be a codec such as gbk; got {self.encoding!r}.") from None
        if self.unit is not None:
            unit = normalize_header(self.unit).strip("° ").removeprefix("deg").strip()
            if unit not in ("c", "f", "k", "celsius", "fahrenheit", "kelvin"):
                raise InputError(t"{Parameter('unit')} should be C, F or K; got {self.unit!r}.")
            self.unit = unit[0].upper()
        if self.date_order is not None:
            order = normalize_header(self.date_order).replace(" ", "")
            if order not in [*_DATE_ORDERS, *_DATE_ORDERS.values()]:
                raise InputError(t"{Parameter('date_order')} should be dmy, mdy or ymd; got {self.date_order!r}.")
            self.date_order = _DATE_ORDERS.get(order, order)


def format_names(names: Iterable[object], max_count: int = 30) -> str:
    quoted = [repr(str(name)) for name in names]
    return ", ".join(quoted[:max_count]) + (f" and {len(quoted) - max_count} more" if len(quoted) > max_count else "")


def find_matching_names(query: str, names: Iterable[str]) -> list[str]:
    """Return the `names` that contain the words of `query`, ignoring case and punctuation."""
    words = f" {normalize_header(query)} "
    return [name for name in names if words in f" {normalize_header(name)} "]


def resolve_name(query: str, names: Collection[str], parameter: str) -> str:
    """Return the one name that equals `query`, exactly or normalised, or contains it. An error names `parameter`."""
    if query in names:
        return query
    matches = [name for name in names if normalize_header(name) == normalize_header(query)]
    if len(matches := matches or find_matching_names(query, names)) != 1:
        raise InputError(t"{Parameter(parameter, query)} should match one of {format_names(matches or names)}.")
    return matches[0]


def sanitize_label(text: str, taken: Collection[str] | None = None) -> str:
    """Remove the characters that HTML, Markdown, Matplotlib or a spreadsheet would interpret.

    With `taken`, return a column name that is not among them. It is capitalised, unlike every standard name.
    """
    label = " ".join(re.sub(r"[^\w°%/().,-]|(?<!\w)_+|_+(?!\w)", " ", text).split()).lstrip("-.,/%) ")
    name = label[:1].upper() + label[1:] or "Column"
    return label if taken is None else f"{name} {len(taken) + 1}" if name in taken else name
