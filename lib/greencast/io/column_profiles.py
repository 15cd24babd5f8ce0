"""Column profiles: features of a column's header, unit and values, and the score that they give it for each role."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from itertools import product

import numpy as np
import pandas as pd

from greencast.io.keywords import INPUTS, SECTIONS, compile_pattern, has_keyword, normalize_header, parse_unit
from greencast.io.units import convert_to_celsius, is_cumulative
from greencast.preprocessing.cleaning import ERROR_CODES
from greencast.psychrometrics import compute_dew_point

MIN_SCORE = 5  # The lowest score at which a column takes a role.
MIN_SAMPLE_SIZE = 20
MAX_TIME_DIFFERENCE = pd.Timedelta("15min")
MAX_COMPARISONS = 30  # Per kind of relation, which bounds the cost for a sheet of many columns.
ROLES = SECTIONS["roles"] | {name: ["input", {name: 8}] for name in INPUTS if name not in SECTIONS["roles"]}
_QUANTITIES = ("temperature", "humidity", "other_quantity")
_WORD_BOUNDARY = re.compile(r"(?<=[a-z]{2})(?=[A-Z])")
_REMARK = re.compile(r"[(\[{][^()\[\]{}]*[)\]}]")
_PLACEMENT = re.compile(rf"(?i)(?<![^\W_])(?:{compile_pattern('placement').pattern})[ _]+(?!\d)[^()\[\],°%]*")


@dataclass(eq=False)
class ColumnProfile:
    label: str  # The header with any unit from the cells.
    sample: pd.Series  # A bounded sample of valid readings, indexed by time.
    words: tuple[str, ...]  # The words that may identify its house.
    features: frozenset[str]

    def matches(self, *terms: str) -> bool:
        """Return whether any of `terms` holds. A term is a conjunction of features, such as "humidity !outside"."""
        return any(_evaluate_term(term, self.features) for term in terms)

    def add_features(self, **conditions: object) -> None:
        self.features |= {name for name, holds in conditions.items() if holds}

    def get_score(self, role: str) -> int:
        return sum(_match_weights(self.features, role).values())

    def describe_score(self, role: str) -> str:
        """Return text such as "temperature score 11: temperature +8, no qualifier +3"."""
        terms = []
        for term, weight in _match_weights(self.features, role).items():
            labels = [SECTIONS["labels"].get(name, name) for name in term.split() if not name.startswith("!")]
            terms.append(f"{' and '.join(labels) or 'no evidence'} {weight:+}")
        return f"{role} score {self.get_score(role)}: {', '.join(terms)}".replace("_", " ")

    def to_celsius(self, default_unit: str | None = None) -> pd.Series:
        return convert_to_celsius(self.sample, parse_unit(self.label) or default_unit or "C")

    def compute_correlation(self, other: ColumnProfile) -> float:
        """Return the correlation at nearly equal times; 0 if there are too few or a sample is constant."""
        aligned = other.sample.reindex(self.sample.index, method="nearest", tolerance=MAX_TIME_DIFFERENCE)
        with np.errstate(all="ignore"):
            return float(np.nan_to_num(self.sample.corr(aligned, min_periods=MIN_SAMPLE_SIZE)))


@cache
def _evaluate_term(term: str, features: frozenset[str]) -> bool:
    return all((name.lstrip("!") in features) != name.startswith("!") for name in term.split())


@cache
def _match_weights(features: frozenset[str], role: str) -> dict[str, int]:
    tables = [SECTIONS["weights"][table] if isinstance(table, str) else table for table in ROLES[role]]
    return {term: weight for table in tables for term, weight in table.items() if _evaluate_term(term, features)}


@cache
def select_role(features: frozenset[str]) -> str | None:
    """Return the role with the highest score for `features`, or None if that is under MIN_SCORE."""
    scores = {role: sum(_match_weights(features, role).values()) for role in ROLES}
    return max(scores, key=scores.__getitem__) if max(scores.values()) >= MIN_SCORE else None


@lru_cache(50_000)
def parse_header(header: str, shared_words: tuple[str, ...] = ()) -> tuple[tuple[str, ...], frozenset[str]]:
    """Return the identifying words and the features of `header`. `shared_words` name its device or table."""
    header = _WORD_BOUNDARY.sub(" ", header)
    text = _PLACEMENT.sub(lambda match: match[0] * has_keyword(match[0], *_QUANTITIES, "outside", "depth"), header)
    full = compile_pattern("house_name").sub("", normalize_header(text))
    full = _remove_words(full, tuple(word for word in shared_words if has_keyword(word, "soil")))
    stem = compile_pattern("house_name").sub("", normalize_header(_REMARK.sub(" ", text)))
    misleading = tuple(word for word in shared_words if has_keyword(word, *_QUANTITIES, *INPUTS, "device", "weather"))
    stem = _remove_words(stem if has_keyword(stem, "temperature", "humidity", *INPUTS) else full, misleading)
    features = {name for name in SECTIONS["qualifiers"] | SECTIONS["units"] if compile_pattern(name).search(full)}
    features |= set([name for part in (stem, full) for name in INPUTS if compile_pattern(name).search(part)][:1])
    short_remarks = [remark for remark in _REMARK.findall(text) if " " not in normalize_header(remark)]
    conditions = {
        "degrees": parse_unit(header, strict=True) or re.search(r"[(\[][CF][)\]]", header),
        "device": has_keyword(full, "device") and has_keyword(" ".join([stem, *short_remarks]), "device"),
        "setting": has_keyword(re.sub(r"[(\[][^()\[\]]*\d[^()\[\]]*[)\]]", "", text), "adjustment"),
        "outside": has_keyword(stem, "weather") and not features & {"inside", "greenhouse"},
        "foreign_unit": any(name.endswith("_unit") for name in features),
    }
    features |= {name for name, holds in conditions.items() if holds}
    # The unit decides between several quantities. Otherwise the last does, as in "temp humidity sensor pressure".
    subject = head if has_keyword(head := stem.partition(" from ")[0], *_QUANTITIES) else stem
    ends = {name: match.end() for name in _QUANTITIES for match in compile_pattern(name).finditer(subject)}
    by_unit = ends.keys() & {"humidity" if "percent" in features else "temperature" if "degrees" in features else ""}
    features |= by_unit or set(sorted(ends, key=ends.__getitem__)[-1:])
    features |= {"object"} if features & {"device", "medium"} else set()
    features |= {"unknown"} if features <= {"percent", "degrees", "inside", "outside", "greenhouse", "air"} else set()
    name = re.sub(r"(?<!°) [cfk]$" if parse_unit(header) else "$", "", normalize_header(header))
    name = compile_pattern("filler", "air", "temperature", "humidity", *SECTIONS["units"]).sub(" ", name)
    words = tuple(_remove_words(name, shared_words).split())
    qualifiers = [word for word in words if not has_keyword(word, "inside", "greenhouse", "outside")]
    name_count = sum(not re.fullmatch(r"\d+|[a-z]", word) for word in qualifiers)
    shape = "compound_name" if name_count > 1 else "qualified" if name_count else "numbered" if qualifiers else "plain"
    return words, frozenset({*features, shape})


def _remove_words(text: str, words: tuple[str, ...]) -> str:
    return reduce(lambda rest, word: f" {rest} ".replace(f" {word} ", " ", 1).strip(), words, text)


def build_profiles(samples: dict[str, pd.Series], labels: dict[str, str]) -> dict[str, ColumnProfile]:
    """Profile a sheet's columns from `samples` of their readings. `labels` are their headers with any cell unit."""
    texts = [normalize_header(_WORD_BOUNDARY.sub(" ", labels[header])) for header in samples if samples[header].count()]
    shared = tuple(word for word in "".join(texts[:1]).split() if all(f" {word} " in f" {text} " for text in texts))
    shared = shared if any(has_keyword(_remove_words(text, shared), "temperature") for text in texts) else ()
    if not any(has_keyword(_remove_words(text, shared), "air", "inside", "greenhouse") for text in texts):
        shared = tuple(word for word in shared if not has_keyword(word, "soil"))  # It may be a probe.
    profiles = {}
    for header, sample in samples.items():
        is_valid = np.isfinite(values := sample.to_numpy()) & ~np.isin(values, ERROR_CODES) & ~sample.index.duplicated()
        column = ColumnProfile(labels[header], sample[is_valid].sort_index(), *parse_header(labels[header], shared))
        column.add_features(empty=np.isnan(values).all(), **_describe_values(column.sample))
        profiles[header] = column
    _add_header_relations(list(profiles.values()))
    _add_value_relations(list(profiles.values()))
    return profiles


def _describe_values(sample: pd.Series) -> dict[str, object]:
    """Return the features of the range, resolution and daily cycle of `sample`, and whether each holds."""
    if len(values := sample.to_numpy()) < MIN_SAMPLE_SIZE:
        return {}
    low, median, high = np.quantile(values, [0.15, 0.5, 0.95])
    hours = sample.index.hour.to_numpy()
    dark_hour_count = np.sum(np.bincount(hours, np.abs(values) <= 0.02 * high) > 0.9 * np.bincount(hours))
    is_row_number = (np.diff(values) > 0).all() and np.ptp(values) > 60 and (values % 1 == 0).all()
    return {
        "constant": np.ptp(values) == 0,
        "counter": is_row_number or (np.ptp(hours) > 12 and (values == hours).all()),
        "beyond_temperature_range": not (-50 < median < 140 or 230 < median < 340),
        "beyond_percent_range": np.mean((values >= 0) & (values <= 105)) < 0.2,
        "mostly_zero": median == 0,
        "often_zero": low < 0.01 * high,
        "like_celsius": low > -20 and 3 < median < 38 and high < 60 and len(np.unique(values)) > 4,
        "like_humidity": low > 10 and median > 30 and high < 100.5 and np.ptp(values) > 5,
        "dark_at_night": 4 <= dark_hour_count <= 20,
        "negative_at_night": low < min(-5, -0.025 * high),
        "never_dark": 0.2 * high < low < high and np.ptp(hours) > 20,
        "cumulative": is_cumulative(values),
    } | {f"over_{limit}": high > limit for limit in (5, 30, 100, 1600)}


def _add_header_relations(columns: list[ColumnProfile]) -> None:
    thermal = [column for column in columns if column.matches("temperature !setting", "degrees !setting")]
    moist_words = {c.words for c in columns if c.matches("humidity !soil !derived !setting !foreign_unit")}
    paired = moist_words & {column.words for column in thermal}
    names = {column: frozenset(column.words) - {"c", "f"} for column in columns}  # Without a unit's letter.
    celsius = {names[column] for column in thermal if parse_unit(column.label) != "F" and column.matches("!empty")}
    probes = [column.words for column in columns if column.matches("soil_probe")]
    ports = {word for words in probes for word in words if word.isdigit()}
    is_soil_logger = not moist_words and any("soil" not in words for words in probes)
    has_temperature = any(column.matches("temperature") for column in thermal)
    for column in columns:
        column.add_features(beside_temperature=has_temperature, unlabelled_channels=thermal and not has_temperature)
        column.add_features(copy_in_fahrenheit=parse_unit(column.label) == "F" and names[column] in celsius)
        column.add_features(paired=column.words in paired, beside_soil_probe=is_soil_logger or ports & {*column.words})


def _add_value_relations(columns: list[ColumnProfile]) -> None:
    units = [parse_unit(c.label) for c in _filter_roles(columns, "temperature")[:4] if c.to_celsius().median() < 30]
    for column in (column for column in columns if units and column.matches("temperature over_30 !paired !constant")):
        column.add_features(hot=38 < column.to_celsius(units[0]).median() < 100)  # A pipe, a heater or a chip.
    air = _filter_roles(columns, "temperature", "outside_temperature")[:4]
    humidities = _filter_roles(columns, "humidity", "outside_humidity")
    unknown = [column for column in columns if column.matches("unknown !constant !empty !counter")]
    doubtful = [column for column in humidities if column.matches("humidity over_5 !over_30")]  # Perhaps in g/m³.
    for column in [column for column in doubtful + unknown if air and column not in air][:MAX_COMPARISONS]:
        lowest = min(correlations := [column.compute_correlation(temperature) for temperature in air])
        column.add_features(opposes_temperature=lowest < -0.4, independent=lowest > -0.2 and any(correlations))
        for temperature, correlation in zip(air, correlations, strict=True):
            if correlation > 0.4 and column.matches("unknown !percent"):
                low, median, high = (column.sample - temperature.sample).quantile([0.1, 0.5, 0.9])
                is_warmer = low > -6 and median > 0.3 and high < 30 and temperature.matches("!outside")
                is_close = correlation > 0.7 and low > -20 and high < 30
                column.add_features(follows_temperature=is_warmer or is_close, warmer=is_warmer)
    peaks = {c: c.sample.quantile(0.95) for c in _filter_roles(columns, "radiation") if c.matches("irradiance_unit")}
    for column, peak in peaks.items():  # Reflected, diffuse and transmitted radiation are fractions of the global.
        column.add_features(dimmer_than_rival=peak < 0.9 * max(peaks.values()))
    # A weather station's bare "Humidity" is outside: its dew point and its temperature show it.
    for humidity in humidities[:2] if len(air) > 1 else []:
        suspects = [column for column in columns if column.matches("degrees !temperature", "temperature qualified")]
        for dew_point, temperature in product(suspects[:4], air):
            if dew_point is not temperature and _is_dew_point(dew_point, temperature, humidity):
                dew_point.add_features(dew_point_of_others=True)
                humidity.add_features(outside=temperature.matches("outside") and not humidity.words)
        by_side = {column.matches("outside"): humidity.compute_correlation(column) for column in air[::-1]}
        is_outside = by_side.get(True, 0) < min(-0.6, by_side.get(False, -1) - 0.3)
        humidity.add_features(opposes_outside_temperature=is_outside and not humidity.words and len(humidities) == 1)


def _filter_roles(columns: list[ColumnProfile], *roles: str) -> list[ColumnProfile]:
    return [column for column in columns if select_role(column.features) in roles]


def _is_dew_point(dew_point: ColumnProfile, temperature: ColumnProfile, humidity: ColumnProfile) -> bool:
    unsaturated = humidity.sample[humidity.sample < 93]  # Saturated air is at its dew point.
    expected = compute_dew_point(temperature.to_celsius().clip(-60, 80), unsaturated)
    errors = (dew_point.to_celsius(parse_unit(temperature.label)) - expected).abs().dropna()
    return len(errors) >= MIN_SAMPLE_SIZE and dew_point.matches("!constant") and errors.quantile(0.9) < 0.4
