"""Joint assignment of a sheet's columns to roles and houses, by their scores."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise
from string.templatelib import Template

import pandas as pd

from greencast.errors import InputError, Parameter
from greencast.io.column_profiles import MIN_SCORE, ColumnProfile, build_profiles, parse_header, select_role
from greencast.io.inspection import CHOICE_PHRASE
from greencast.io.keywords import INPUTS, has_keyword, normalize_header
from greencast.io.options import ReadOptions, find_matching_names, format_names, resolve_name, sanitize_label
from greencast.schema import VARIABLES, list_variables

MIN_MARGIN = 3  # With a smaller lead over the next column, the user is asked.
SETPOINTS = list_variables("setpoint")
SITE_VARIABLES = ("outside", "radiation", "wind_speed", "rain", "cloud_cover", "net_longwave")  # Shared by all houses.
_TARGETS = ("temperature", "humidity")
_LIKE_HUMIDITY = "unknown like_humidity !degrees !outside !counter"


def classify_header(header: str) -> str | None:
    """Return the role that `header` alone gives its column, or None."""
    return select_role(parse_header(header)[1])


def find_measuring_headers(headers: list[str], name: str) -> list[str]:
    """Return the `headers` with the role `name`, where no readings are at hand."""
    return ColumnIndex.from_headers(headers).list_headers(name)


def select_same_house_headers(humidities: list[str], reference: str, temperatures: list[str]) -> list[str]:
    """Return the `humidities` that belong to `reference` rather than to the other `temperatures`."""
    return ColumnIndex.from_headers([*temperatures, *humidities]).select_for_house("humidity", reference)


def _have_compatible_numbers(*names: tuple[str, ...]) -> bool:
    """Return False for two `names` that number the same word differently, as "zone 1" and "zone 2" do."""
    first, second = ({pair for pair in pairwise(("", *words)) if pair[1].isdigit()} for words in names)
    return bool(first & second) or dict(first).keys().isdisjoint(dict(second))


class ColumnIndex:
    """A sheet's columns by role and by house, built once. A house is identified by its temperature's header."""

    def __init__(self, profiles: dict[str, ColumnProfile]) -> None:
        self.profiles = profiles
        self.by_role: dict[str | None, list[str]] = {role: [] for role in [None, *_TARGETS]}
        for header, column in profiles.items():
            self.by_role.setdefault(select_role(column.features), []).append(header)
        self.houses = self.list_headers("temperature")  # Including those whose sensor is dead.
        self.leaders = self._select_leaders(self.houses, "temperature")
        self.plausible = {role: self._rank_headers(profiles, role, min_score=1) for role in _TARGETS}
        self.plausible["humidity"] = self.plausible["humidity"] or self.filter_headers(profiles, _LIKE_HUMIDITY)
        tags = {header: {*column.words, *pairwise(column.words)} for header, column in profiles.items()}
        houses_by_tag = defaultdict(list)
        for house in self.houses:
            for tag in tags[house]:
                houses_by_tag[tag].append(house)
        # Maps a role and a house to the headers that share the most tags with that house; "" has those that share none.
        self.owned: dict[tuple[str | None, str], list[str]] = defaultdict(list)
        for header, column in profiles.items():
            groups = (houses_by_tag[tag] for tag in tags[header] if len(houses_by_tag[tag]) < len(self.houses))
            max_count = max((counts := Counter(house for group in groups for house in group)).values(), default=0)
            for house in [house for house, count in counts.items() if count == max_count] or [""]:
                self.owned[select_role(column.features), house].append(header)

    @classmethod
    def from_headers(cls, headers: list[str]) -> ColumnIndex:
        placeholder = pd.Series(20.0, pd.to_datetime([0]))
        return cls(build_profiles(dict.fromkeys(headers, placeholder), {header: header for header in headers}))

    def filter_headers(self, headers: Iterable[str], *terms: str) -> list[str]:
        return [header for header in headers if self.profiles[header].matches(*terms)]

    def list_headers(self, role: str) -> list[str]:
        """Return the headers with `role`; minima and maxima only if there is no other."""
        return self.filter_headers(headers := self.by_role.get(role, []), "!secondary") or headers

    def _rank_headers(self, headers: Iterable[str], role: str, min_score: int = -1000) -> list[str]:
        scores = {header: self.profiles[header].get_score(role) for header in headers}
        return [header for header in sorted(scores, key=lambda header: -scores[header]) if scores[header] >= min_score]

    def _select_leaders(self, headers: list[str], role: str) -> list[str]:
        """Return the best of `headers` for `role`, then those that it leads by under MIN_MARGIN."""
        best_score = max((self.profiles[header].get_score(role) for header in headers), default=0)
        return self._rank_headers(headers, role, best_score - MIN_MARGIN + 1)

    def select_for_house(self, role: str, house: str) -> list[str]:
        """Return the headers with `role` and the words of `house`, or else those that it or no other house owns."""
        words = self.profiles[house].words if house in self.profiles else parse_header(house)[0]
        owned = self.owned.get((role, house), [])
        others = self.owned.get((role, ""), []) if house in self.houses else self.by_role.get(role, [])
        same = [header for header in owned + others if self.profiles[header].words == words]
        if same and (role not in INPUTS or len(self.houses) > 1):  # The only house has all the other sensors too.
            return same
        if role == "humidity" and self.leaders == [house] and len(owned + others) == 1 == len(self.by_role[role]):
            return owned + others  # "Channel 1 temperature" and "Channel 2 humidity".
        if role == "humidity" and len(others) < len(self.by_role[role]):  # Each house has its own.
            others = self.filter_headers(others, "plain")
        compatible = [name for name in owned + others if _have_compatible_numbers(words, self.profiles[name].words)]
        return [header for header in compatible if header in owned] or compatible

    def assign_columns(self, options: ReadOptions, kind: str, notes: list[str]) -> dict[str, str]:
        """Map table column names to headers. If `kind` is "weather", temperature and humidity are outside ones."""
        if kind == "setpoints":
            live = self.filter_headers(self.profiles, "!empty")
            return {name: header for name in SETPOINTS for header in reversed(live) if has_keyword(header, name)}
        assigned = {} if kind == "weather" else self._assign_targets(options, notes)
        house = assigned.get("temperature") or options.sensor
        for role in ["outside_temperature", "outside_humidity", *INPUTS, *SETPOINTS]:
            scored_role = role.removeprefix("outside_") if kind == "weather" and role not in self.by_role else role
            headers = self.select_for_house(scored_role, house) if house else []
            if not headers and (not house or role.startswith(SITE_VARIABLES)):
                headers = self.by_role.get(scored_role, [])
            headers = sorted(set(self.filter_headers(headers, "!empty")) - {*assigned.values()}, key=normalize_header)
            if role.startswith(
                (*SITE_VARIABLES, "co2")
            ):  # On equal scores, "wind speed" precedes "northward wind speed".
                headers.sort(key=lambda header: len(self.profiles[header].words))
            headers = self._rank_headers(self.filter_headers(headers, "!secondary", "pipe") or headers, scored_role)
            for header in headers[: 4 if role in INPUTS else 1]:
                is_main = header == headers[0] and (len(headers) == 1 or role in VARIABLES)
                name = normalize_header(header).replace(" ", "_").replace("co_2", "co2")
                if not re.fullmatch(rf"(energy_|blackout_)?{role}(_(\d|lee|wind|low|grow))?", name):
                    name = role if is_main else ""
                assigned[name if name and name not in assigned else sanitize_label(header, assigned)] = header
        return assigned

    def _assign_targets(self, options: ReadOptions, notes: list[str]) -> dict[str, str]:
        """Assign the inside temperature and humidity. Either may be absent, since another file can supply it."""
        assigned: dict[str, str] = {}
        for role in _TARGETS:
            if (requested := getattr(options, role) or "").lower() == "none":
                continue
            if requested:
                assigned[role] = resolve_name(requested, self.profiles, role)
            elif leaders := self._select_leaders(self._list_candidates(role, assigned, options), role):
                assigned[role] = leaders[0]
                if len(leaders) > 1:
                    alternative = t", or pass {Parameter(role, 'none')}" if role == "humidity" else t""
                    message = t"Several columns could be the air {role}: {format_names(leaders)}. Choose one"
                    raise InputError(t"{message}; the likeliest is {Parameter(role, leaders[0])}{alternative}.")
            used = set(assigned.values())
            if options.sensor and options.temperature:  # One of several houses: the others' columns are used elsewhere.
                used |= {*self.houses, *self.by_role["humidity"]}
            if unused := [header for header in self.plausible[role] if header not in used]:
                choice = f"Column {assigned[role]!r}" if role in assigned else "No column"
                notes.append(f"{choice} {CHOICE_PHRASE} {role}, rather than {format_names(unused, 12)}.")
        return assigned

    def _list_candidates(self, role: str, assigned: dict[str, str], options: ReadOptions) -> list[str]:
        headers = self.by_role[role]
        if role == "humidity" and (house := assigned.get("temperature") or options.sensor):
            headers = [header for header in self.select_for_house(role, house) if header != house]
        if not options.sensor or (options.temperature and len(headers) == 1):
            return headers
        # A requested series of no known quantity is the temperature, if nothing else is.
        unknown = self.filter_headers(self.by_role[None], "unknown") if role == "temperature" and not headers else []
        return find_matching_names(options.sensor, self.by_role[role] + unknown) or headers

    def format_suggestion(self) -> Template:
        """Return advice for a sheet where no column reaches MIN_SCORE as the temperature."""
        unknown = self.filter_headers(self.profiles, "unknown !beyond_percent_range")
        similar = self._rank_headers(self.filter_headers(unknown, "like_celsius"), "temperature")
        if (header := next(iter(self.plausible["temperature"] + similar), None)) is None:
            return t"Name them with {Parameter('temperature', 'COLUMN')} and {Parameter('humidity', 'COLUMN')}."
        correlations = {name: self.profiles[name].compute_correlation(self.profiles[header]) for name in unknown}
        if not self.plausible["temperature"]:  # Of the columns that move together, the warmest is inside.
            candidates = [name for name in similar if name == header or correlations[name] > 0.7]
            candidates.sort(key=lambda name: -self.profiles[name].sample.mean())
            header = self._rank_headers(candidates, "temperature")[0]
        partners = [name for name in self.filter_headers(unknown, _LIKE_HUMIDITY) if name != header]
        partner = min(partners, key=correlations.__getitem__, default="")
        humidity = t" with {Parameter('humidity', partner)}" if partner and correlations[partner] < 0.5 else t""
        warning = ", but it may be a probe in the soil" * self.profiles[header].matches("beside_soil_probe")
        return t"The likeliest is {Parameter('temperature', header)}{humidity}{warning}."

    def describe_roles(self, assigned: dict[str, str]) -> dict[str, str]:
        """Map the `assigned` headers and their best rivals to the evidence for their roles."""
        reasons = {}
        for name, header in assigned.items():
            role = name if name in _TARGETS else select_role(self.profiles[header].features)
            is_scored = role and self.profiles[header].get_score(role) >= MIN_SCORE
            reasons[header] = self.profiles[header].describe_score(role) if role and is_scored else "requested by name"
        for role in _TARGETS:
            for header in self.plausible[role][:12]:
                reasons.setdefault(header, f"not used; {self.profiles[header].describe_score(role)}")
        return reasons
