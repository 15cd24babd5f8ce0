"""A client of Open-Meteo: past and forecast hourly weather by location."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import available_timezones

import numpy as np
import pandas as pd

from greencast.errors import InputError
from greencast.io import open_meteo_csv
from greencast.models.pretrained.hourly import WEATHER
from greencast.outlook.formatting import format_duration
from greencast.preprocessing.cleaning import HOUR, clean_table, resample_hourly
from greencast.services import http
from greencast.services.state_files import load_state, save_state

SERVICE = "The weather service"
API_VARIABLES = ["temperature_2m", "relative_humidity_2m", "shortwave_radiation", "wind_speed_10m"]  # As in WEATHER.
PAST_DAYS, FORECAST_DAYS = 37, 5
MAX_CACHE_AGE = 72 * HOUR
CORRECTION_DAYS = 7
PRIOR_HOURS = 24  # A bias estimated from n hours is shrunk by n / (n + PRIOR_HOURS).


class Location(NamedTuple):
    latitude: float
    longitude: float

    @classmethod
    def from_value(cls, value: object) -> Location:
        """Parse "latitude,longitude" or a pair of numbers, in degrees."""
        try:
            parts = re.split(r"[,; ]+", value.strip().replace("−", "-")) if isinstance(value, str) else value
            latitude, longitude = map(float, parts)  # type: ignore[call-overload]
            if abs(latitude) <= 90 and abs(longitude) <= 180:
                return cls(latitude, longitude)
        except TypeError, ValueError:
            pass
        # The value is not repeated, because a failure is shown on the pages.
        raise InputError("The location should be latitude and longitude in degrees, such as 52.03,4.53.")

    def compute_checksum(self) -> int:
        """Return 8 bits that detect a change of location.

        A longer hash could be inverted by brute force. This one matches 1 in 256 locations, all over the world.
        """
        return hashlib.sha256(f"{self.latitude:.6f},{self.longitude:.6f}".encode()).digest()[0]


class FetchedWeather(NamedTuple):
    table: pd.DataFrame | None  # In UTC.
    timezone: str | None  # The location's, if a request for it has succeeded.
    notice: str = ""


class WeatherCache(NamedTuple):
    hourly: dict[str, Any] | None = None  # The response's "hourly" object; the rest of it has the coordinates.
    fetched_at: pd.Timestamp | None = None
    timezone: str | None = None
    retry_at: pd.Timestamp | None = None  # From a Retry-After header.


def fetch_weather(location: Location, cache_path: Path, now: pd.Timestamp) -> FetchedWeather:
    """Fetch the latest forecast. If that fails, use the one at `cache_path` unless it is older than MAX_CACHE_AGE."""
    cache = _load_cache(cache_path, location)
    try:
        if cache.retry_at and 0 < (cache.retry_at - now).total_seconds() <= http.MAX_RETRY_AFTER_SECONDS:
            raise http.ServiceError(f"{SERVICE} is limiting requests.")
        response = _call_api("api", location, API_VARIABLES, past_days=PAST_DAYS, forecast_days=FORECAST_DAYS)
        table = _parse_response(response, API_VARIABLES)
    except http.ServiceError as error:
        if error.retry_after:
            cache = cache._replace(retry_at=now + error.retry_after)
        _save_cache(cache_path, location, cache)
        if cache.fetched_at and (age := now - cache.fetched_at) < MAX_CACHE_AGE:
            notice = f"{error.message} Its forecast of {format_duration(age)} ago is used."
            with suppress(http.ServiceError):
                return FetchedWeather(_parse_response({"hourly": cache.hourly}, API_VARIABLES), cache.timezone, notice)
        return FetchedWeather(None, cache.timezone, f"{error.message} This forecast is made without the weather.")
    timezone = cache.timezone
    # Fetched once a day, since another location may have the same checksum.
    if not (timezone and cache.fetched_at and cache.fetched_at.date() == now.tz_convert("UTC").date()):
        timezone = fetch_timezone(location) or timezone
    _save_cache(cache_path, location, WeatherCache(response["hourly"], now, timezone))
    return FetchedWeather(table, timezone)


def fetch_timezone(location: Location) -> str | None:
    """Return the IANA name or None. A separate request: data in a named timezone ignore DST and relabel half hours."""
    try:
        name = _call_api("api", location, ["temperature_2m"], timezone="auto", forecast_days=1).get("timezone")
    except http.ServiceError:
        return None
    return name if name in available_timezones() else None


def fetch_previous_runs(location: Location, start: pd.Timestamp, end: pd.Timestamp, lead_days: int) -> pd.DataFrame:
    """Return each hour's weather from `start` to `end`, in UTC, as it was forecast `lead_days` earlier."""
    variables = [f"{variable}_previous_day{lead_days}" for variable in API_VARIABLES]
    dates = {"start_date": f"{start - 24 * HOUR:%Y-%m-%d}", "end_date": f"{end + 24 * HOUR:%Y-%m-%d}"}
    return _parse_response(_call_api("previous-runs-api", location, variables, **dates), variables)


def correct_bias(weather: pd.DataFrame, readings: pd.DataFrame) -> pd.DataFrame:
    """Remove the bias of `weather` against the outside sensors in the last CORRECTION_DAYS of `readings`."""
    recent = readings.filter(list(weather)).loc[readings.index[-1] - 24 * CORRECTION_DAYS * HOUR :]
    if recent.empty or recent.isna().all(axis=None):
        return weather
    weather = weather[~weather.index.duplicated()].copy()
    hour = weather.index.hour.to_numpy()
    for name, measured in resample_hourly(recent).reindex(weather.index, method="nearest", tolerance=HOUR / 2).items():
        predicted = weather[name].to_numpy()
        valid = ~np.isnan(measured.to_numpy() + predicted)
        if valid.sum() < PRIOR_HOURS:
            continue
        shrinkage = valid.sum() / (valid.sum() + PRIOR_HOURS)
        if name in ("radiation", "wind_speed"):
            weather[name] *= np.clip((measured[valid].sum() + 1) / (predicted[valid].sum() + 1), 0.3, 2) ** shrinkage
            continue
        residuals = (measured.to_numpy() - predicted)[valid]
        kernel = np.exp(3 * np.cos((np.arange(24)[:, None] - hour[valid]) * np.pi / 12))  # von Mises, on hour of day
        weather[name] += shrinkage * (kernel @ residuals / kernel.sum(axis=1))[hour]
    return weather.assign(**weather.filter(like="humidity").clip(1, 100))


def _load_cache(path: Path, location: Location) -> WeatherCache:
    """Return an empty cache if the one at `path` is invalid or for another location."""
    state = load_state(path)
    try:
        if state.get("location") == list(location):  # Versions before 0.3 stored the coordinates and the whole reply.
            state |= {"checksum": location.compute_checksum(), "hourly": state["reply"]["hourly"]}
        if state["checksum"] == location.compute_checksum() and isinstance(state["zone"], str | None):
            times = (state.get(key) for key in ["fetched", "retry_at"])
            fetched_at, retry_at = (pd.Timestamp(time).tz_convert("UTC") if time else None for time in times)
            return WeatherCache(state["hourly"], fetched_at, state["zone"], retry_at)
    except KeyError, TypeError, ValueError:
        pass
    return WeatherCache()


def _save_cache(path: Path, location: Location, cache: WeatherCache) -> None:
    """Replace the file at `path`. If that fails, delete one of an earlier version, which has coordinates."""
    fetched, retry_at = (time and time.isoformat() for time in [cache.fetched_at, cache.retry_at])
    state = {"checksum": location.compute_checksum(), "zone": cache.timezone, "fetched": fetched, "retry_at": retry_at}
    if not save_state(path, state | {"hourly": cache.hourly}) and "location" in load_state(path):
        with suppress(OSError):
            path.unlink()


def _call_api(subdomain: str, location: Location, variables: list[str], **parameters: Any) -> dict[str, Any]:
    key = os.environ.get("GREENCAST_WEATHER_KEY", "").strip()
    url = f"https://{'customer-' if key else ''}{subdomain}.open-meteo.com"
    history_url = subdomain != "api" and os.environ.get("GREENCAST_WEATHER_HISTORY_URL")
    if custom_url := history_url or os.environ.get("GREENCAST_WEATHER_URL"):
        url = http.validate_url(custom_url, "GREENCAST_WEATHER_URL")
    if url.rstrip("/").count("/") == 2:
        url = f"{url.rstrip('/')}/v1/forecast"
    query = location._asdict() | {"hourly": ",".join(variables), "wind_speed_unit": "ms", "timeformat": "unixtime"}
    query |= {"timezone": "GMT", **parameters, "apikey": key or None}
    # A reason may repeat a coordinate with other decimals, so its first decimal is enough to redact it.
    coordinates = (re.sub(r"(\.\d)\d*", r"\1", f"{abs(degrees):f}") for degrees in location)
    secrets = [key, *coordinates, *(str(abs(degrees)) for degrees in location)]
    if not isinstance(response := http.fetch_json(SERVICE, "GET", url, params=query, secrets=secrets), dict):
        raise http.ServiceError(f"{SERVICE} sent a reply that is not what was asked for.")
    return response


def _parse_response(response: dict[str, Any], variables: list[str]) -> pd.DataFrame:
    headers = dict(zip(WEATHER, variables, strict=False))
    try:
        columns = response["hourly"]
        times = pd.to_datetime(np.array(columns["time"], np.int64), unit="s", utc=True).rename("time")
        table = pd.DataFrame({name: np.array(columns[header], float) for name, header in headers.items()}, times)
        table = clean_table(open_meteo_csv.shift_to_step_start(table.sort_index(), headers))
    except KeyError, TypeError, ValueError:
        raise http.ServiceError(f"{SERVICE} sent a reply that is not what was asked for.") from None
    table = table.dropna(how="all").dropna(axis="columns", how="all")
    if table.empty:
        raise http.ServiceError(f"{SERVICE} has no weather for those days.")
    return table
