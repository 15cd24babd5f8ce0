"""Matching of column headers against the keyword patterns in keywords.toml."""

import re
import tomllib
import unicodedata
from functools import cache, lru_cache
from importlib.resources import files
from itertools import filterfalse

SECTIONS = tomllib.loads((files(__package__) / "keywords.toml").read_text(encoding="utf-8"))
_KEYWORDS = SECTIONS["words"] | SECTIONS["qualifiers"] | SECTIONS["units"] | SECTIONS["inputs"]
INPUTS = list(SECTIONS["inputs"])
_BASE_LETTERS = str.maketrans("\u0131łđ", "ild")  # Unicode does not decompose these.
_UNIT_NAMES = {"C": "cel[sc]ius|centigrade|摄氏", "F": "fahrenheit|华氏", "K": "kelvin"}


@lru_cache(50_000)
def normalize_header(header: str) -> str:
    """Return `header` in lower case without accents, with single spaces between its words and numbers."""
    header = re.sub(r"[º˚]|\ufffd(?=[CF])|((?<![^\W_])o|\*)(?=[CF]\b)", "°", header)
    letters = unicodedata.normalize("NFKD", header).casefold().translate(_BASE_LETTERS)
    letters = unicodedata.normalize("NFC", "".join(filterfalse(unicodedata.combining, letters)))
    return " ".join(re.findall(r"\d+|[a-zæø]+|[°%]|[^\W\d_a-zæø]+", letters))


@lru_cache(200_000)
def has_keyword(header: str, *categories: str) -> bool:
    """Return whether `header` matches any of `categories`, which are keys of keywords.toml."""
    return any(compile_pattern(category).search(normalize_header(header)) for category in categories)


@cache
def compile_pattern(*categories: str) -> re.Pattern[str]:
    return re.compile("|".join(pattern for category in categories for pattern in _KEYWORDS[category]))


@lru_cache(50_000)
def parse_unit(text: str, *, strict: bool = False) -> str | None:
    """Return the temperature unit in `text`: "C", "F" or "K". Unless `strict`, a bare letter ("temp_f") counts."""
    normalized = normalize_header(text)
    for unit, names in _UNIT_NAMES.items():
        if re.search(rf"(°|\bdeg(rees?)?|\bgrad(os|en|er)?) ?{unit.lower()}\b|\b{unit.lower()} °$|{names}", normalized):
            return unit
    match = re.search(r"[(\[*]\s*\W?([cfk])\s*(?:[)\]]|$)", unicodedata.normalize("NFKC", text).lower())
    match = match or re.search(r"(?:temp(?:eratur[ea]?)?(?: ?(?:in|out))?|air ?t|^t) ?([cfk])\b", normalized)
    match = match or re.search(r"temp\w*(?: (?:avg|mean|air|inside|outside|\d+))* ([cfk])$", normalized)
    return match[1].upper() if match and not strict else None
