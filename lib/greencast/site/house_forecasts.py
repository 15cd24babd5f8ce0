"""Forecasts every house of a site, reading each file once and fetching the weather once."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from greencast.errors import InputError
from greencast.io import house_detection, reader, validation
from greencast.io.inspection import Inspection
from greencast.io.layout import Layout
from greencast.io.options import ReadOptions
from greencast.io.time_columns import NoSuchTimeError, get_standard_offset
from greencast.outlook.builder import Outlook, forecast
from greencast.outlook.overview import Failure
from greencast.preprocessing.cleaning import HOUR
from greencast.services import open_meteo
from greencast.services.home_assistant import HomeAssistant
from greencast.site import identity
from greencast.site.configuration import HouseConfig, SiteConfig
from greencast.site.house_pool import HousePool
from greencast.site.identity import KnownHouse

BYTES_PER_HOUSE = 600_000  # Estimates the number of houses in a file that has not been read yet.


class HouseSource(NamedTuple):
    house: HouseConfig
    layouts: list[Layout]
    notes: list[str]


class HouseInput(NamedTuple):
    house: HouseConfig
    inspection: Inspection
    weather: open_meteo.FetchedWeather
    notes: list[str]


class SiteForecaster:
    def __init__(self, site: SiteConfig, now: pd.Timestamp, known_houses: dict[str, KnownHouse]) -> None:
        self.site = site
        self.known_houses = known_houses
        self.now = now
        url = site.home_assistant_url
        self.home_assistant = HomeAssistant(url, site.state_directory, now) if url else None
        self.weather = open_meteo.FetchedWeather(None, None)
        cache_path = site.state_directory / "weather.json"
        if site.location:
            self.weather = open_meteo.fetch_weather(site.location, cache_path, now)
        else:
            with suppress(OSError):
                cache_path.unlink()
        self._layout_cache: dict[tuple[object, ...], list[Layout] | InputError] = {}

    def forecast_houses(self, pool: HousePool) -> list[Outlook | Failure]:
        """Return a result per house. Each is forecast in `pool` while this process reads the next."""
        if is_pooled := self.site.has_overview and not self.site.chronos:  # Chronos-2 is too large to load in each.
            byte_count = sum(path.stat().st_size for path in self.site.houses[0].files if path.is_file())
            pool.prepare(byte_count // BYTES_PER_HOUSE if self.site.detect_houses else len(self.site.houses))
        sources = list(self._generate_sources())
        pool.prepare(len(sources) * is_pooled)
        site = replace(self.site, houses=[], channel=None)
        jobs = ((site, self.now, self._inspect_house(source)) for source in sources)
        results = pool.map_jobs(_forecast_house, jobs)
        if self.site.detect_houses:
            results += identity.find_missing_houses(self.known_houses, {result.house for result in results})
        return results

    def _generate_sources(self) -> Iterator[HouseSource | Failure]:
        for house in self.site.houses:
            layouts: list[Layout] = []
            notes: list[str] = []
            read_errors = []
            try:
                if house.entities and self.home_assistant:
                    frame, notes = self.home_assistant.fetch_readings(house.entities, self.now)
                    layouts = reader.open_layouts(frame, house.options)
                for path in house.files:
                    try:
                        layouts += self._open_layouts(path, house.options)
                    except InputError as error:
                        if not self.site.detect_houses or len(house.files) == 1:
                            raise
                        read_errors.append((path, error))
            except InputError as error:
                if self.site.detect_houses:
                    raise
                yield Failure(house.title, self.site.describe_error(error))
                continue
            if not self.site.detect_houses:
                yield HouseSource(house, layouts, notes)
                continue
            names = set()
            detected_houses = house_detection.find_houses(layouts, house.options)
            has_readings = not all(detected.is_empty for detected in detected_houses)
            for detected in identity.restore_names(detected_houses, self.known_houses):
                if detected.is_empty and detected.name not in self.known_houses and has_readings:
                    continue  # A probe that has never been connected.
                names.add(detected.name)
                yield HouseSource(replace(house, name=detected.name, options=detected.options), detected.layouts, notes)
            for path, read_error in read_errors:
                name = path.name if (stem := house_detection.strip_date(path.stem)) in names or not stem else stem
                names.add(name)
                yield Failure(name, self.site.describe_error(read_error))

    def _open_layouts(self, path: Path, options: ReadOptions) -> list[Layout]:
        key = path, options.time, options.date_order, options.encoding
        if key not in self._layout_cache:
            try:
                self._layout_cache[key] = reader.open_layouts(path, options)
            except InputError as error:
                self._layout_cache[key] = error
            except OSError as error:
                self._layout_cache[key] = InputError(f"{path} cannot be read: {error.strerror}.")
        if isinstance(result := self._layout_cache[key], InputError):
            raise result
        return result

    def _inspect_house(self, source: HouseSource | Failure) -> HouseInput | Failure:
        if isinstance(source, Failure):
            return source
        house = source.house
        try:
            inspection, options = inspect_in_local_timezone(source.layouts, house.options, self.weather.timezone)
        except Exception as error:
            return _to_failure(self.site, house, error)
        return HouseInput(replace(house, options=options), inspection, self.weather, source.notes)


def _forecast_house(site: SiteConfig, now: pd.Timestamp, house_input: HouseInput | Failure) -> Outlook | Failure:
    if isinstance(house_input, Failure):
        return house_input
    house, inspection, fetched, notes = house_input
    try:
        weather, notice = (site.weather, "") if fetched.table is None else _adapt_weather(fetched.table, inspection)
        outlook = forecast(
            inspection,
            model=house.model,
            weather=weather,
            setpoints=house.setpoints,
            what_if=house.what_if,
            hours=site.hours,
            thresholds=house.thresholds,
            fahrenheit=site.fahrenheit,
            chronos=site.chronos,
            house=house.title,
            now=now,
            **asdict(house.options),
        )
    except Exception as error:
        return _to_failure(site, house, error)
    notices = [*filter(None, [fetched.notice, notice]), *outlook.notices]
    uses_open_meteo = bool(site.location) and weather is not None
    return replace(outlook, notices=notices, notes=notes + outlook.notes, uses_open_meteo=uses_open_meteo)


def _to_failure(site: SiteConfig, house: HouseConfig, error: Exception) -> Failure:
    """An unexpected `error` is raised with its traceback, unless other houses depend on the run."""
    if not (site.has_overview or isinstance(error, InputError)):
        raise error
    return Failure(house.title, site.describe_error(error))


def inspect_in_local_timezone(
    layouts: list[Layout], options: ReadOptions, timezone: str | None
) -> tuple[Inspection, ReadOptions]:
    """Read a house with `timezone` as the default, or its standard offset if a timestamp does not exist in it."""
    if options.timezone or not timezone:
        return reader.assemble_inspection(layouts, options), options
    try:
        return reader.assemble_inspection(layouts, options := replace(options, timezone=timezone)), options
    except NoSuchTimeError:
        options = replace(options, timezone=get_standard_offset(timezone))
        inspection = reader.assemble_inspection(layouts, options)
        inspection.notes.append(f"The logger's clock ignores daylight saving, and was taken as UTC{options.timezone}.")
        return inspection, options


def _adapt_weather(weather: pd.DataFrame, inspection: Inspection) -> tuple[pd.DataFrame | None, str]:
    """Return `weather` in the house's timezone and bias-corrected, or None and the reason why it is unusable."""
    weather = validation.convert_to_logger_timezone(inspection, weather)
    if weather.index.tz != inspection.table.index.tz:
        return None, "The location's time zone could not be learnt, so this forecast is made without the weather."
    if not weather.index[0] <= inspection.end <= weather.index[-1] - 2 * HOUR:
        return None, "The weather does not cover the hours after the readings, so this forecast is made without it."
    return open_meteo.correct_bias(weather, inspection.table), ""
