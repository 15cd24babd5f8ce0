"""The quantities that an export may hold: a window of real or simulated readings, and decoys derived from it."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd

import greencast
from greencast import psychrometrics
from greencast.datasets import corpus

WINDOW_DAYS = 6
BASE_STEP = "5min"
MEASURED_COLUMNS = ["temperature", "humidity", "outside_temperature", "outside_humidity", "radiation", "wind_speed"]
SIMULATION_STARTS = ("2024-01-20", "2024-04-05", "2024-07-01", "2024-09-10")
MAX_CELSIUS = 42  # Hotter windows may rightly be questioned as °F, which would make the expected outcome uncertain.


@cache
def load_windows(is_real: bool) -> list[list[pd.DataFrame]]:
    """Return gapless windows of WINDOW_DAYS, grouped by site. Real ones come from the corpus's training sites."""
    if not is_real:
        return [
            _split_windows(greencast.simulate(30, seed, start=start, faults=False))
            for seed, start in enumerate(SIMULATION_STARTS)
        ]
    sites = [_split_windows(corpus.load_compartment(paths[0])) for paths in corpus.list_sites("training").values()]
    return [windows for windows in sites if windows]


def _split_windows(table: pd.DataFrame) -> list[pd.DataFrame]:
    if "humidity" not in table:
        return []
    table = table.filter(MEASURED_COLUMNS).resample(BASE_STEP).mean().interpolate(limit=12, limit_area="inside")
    windows = [window for _, window in table.resample(f"{WINDOW_DAYS}D")]
    row_count = pd.Timedelta(days=WINDOW_DAYS) // pd.Timedelta(BASE_STEP)
    return [
        window
        for window in windows
        if len(window.dropna()) == row_count
        and window["temperature"].max() < MAX_CELSIUS
        and window[["temperature", "humidity"]].resample("D").std().min(axis=None) > 0.5
    ]


class Climate:
    """One window of readings on `times`, from which `get_series` derives any quantity in its standard unit."""

    def __init__(self, times: pd.DatetimeIndex, required: set[str], rng: np.random.Generator, mean: float | None):
        """Use a window that measured the `required` weather, and shift its temperatures to `mean` °C if given."""
        required = required & {"outside_temperature", "radiation"}
        real_sites = [windows for windows in load_windows(True) if required <= set(windows[0])]
        self.is_real = bool(rng.random() < 0.6 and real_sites)
        sites = real_sites if self.is_real else load_windows(False)
        windows = sites[rng.integers(len(sites))]
        window = windows[rng.integers(len(windows))]
        self.rng = rng
        self.hours = ((times - times[0].normalize()) / pd.Timedelta(hours=1)).to_numpy()
        self.step_seconds = float(np.median(np.diff(self.hours)) * 3600)
        window_hours = (window.index - window.index[0].normalize()) / pd.Timedelta(hours=1)
        self._series = {(str(name), 1, 1): np.interp(self.hours, window_hours, window[name]) for name in window}
        shift = 0 if mean is None else mean - window["temperature"].mean()
        for key in self._series.keys() & {("temperature", 1, 1), ("outside_temperature", 1, 1)}:
            self._series[key] += shift
        self._house = 1

    def get_series(self, quantity: str, house: int = 1, sensor: int = 1) -> np.ndarray:
        """Return `quantity` in `house`. A `sensor` above 1 is a second instrument for the same quantity."""
        if (key := (quantity, house, sensor)) not in self._series:
            previous_house = self._house
            self._house = house
            self._series[key] = self._derive_series(*key)
            self._house = previous_house
        return self._series[key]

    def _derive_series(self, quantity: str, house: int, sensor: int) -> np.ndarray:
        if sensor > 1:
            values = self.get_series(quantity, house)
            values = (
                values
                + 0.15 * (values - values.min()) * self.sample_noise(0.5)
                + self.rng.normal(0, 0.05 * values.std())
            )
            return values.clip(1, 100) if quantity.endswith("humidity") else values
        if house > 1 and quantity in ("temperature", "humidity"):
            offset = (1.5 + 0.6 * (house % 7)) * (-1) ** house
            values = self.get_series(quantity)
            if quantity == "temperature":
                return values + offset + self.sample_noise(0.4)
            return (0.9 * values + 5 - 2 * offset + self.sample_noise(2)).clip(5, 99)
        return DERIVATIONS[quantity](self)

    def __getitem__(self, quantity: str) -> np.ndarray:
        return self.get_series(quantity, self._house)

    def sample_noise(self, scale: float, hours: float = 2) -> np.ndarray:
        """Return noise with a standard deviation of about `scale`, correlated over `hours`."""
        knots = np.arange(0, self.hours[-1] + hours, hours)
        return np.interp(self.hours, knots, self.rng.normal(0, scale, len(knots)))

    def apply_lag(self, quantity: str, hours: float) -> np.ndarray:
        """Return `quantity` through a first-order low-pass filter with a time constant of `hours`."""
        return pd.Series(self[quantity]).ewm(alpha=1 - np.exp(-self.step_seconds / 3600 / hours)).mean().to_numpy()

    def accumulate_daily(self, values: np.ndarray) -> np.ndarray:
        return pd.Series(values).groupby(self.hours // 24).cumsum().to_numpy()

    def build_schedule(self, night: float, day: float) -> np.ndarray:
        """Return a daily schedule of offsets from the tenth percentile of the temperature."""
        return np.round(np.quantile(self["temperature"], 0.1)) + np.interp(
            self.hours % 24, [5, 8, 18, 21], [night, day, day, night]
        )


def _compute_wet_bulb(climate: Climate, prefix: str = "") -> np.ndarray:
    return 0.4 * climate[f"{prefix}temperature"] + 0.6 * climate[f"{prefix}dew_point"]


def _apply_psychrometric(function: Callable, prefix: str = "") -> Callable[[Climate], np.ndarray]:
    return lambda climate: function(climate[f"{prefix}temperature"], climate[f"{prefix}humidity"])


# Temperatures are in °C, humidities in %, radiation in W/m², wind in m/s, pressure in hPa and vapour pressure in kPa.
DERIVATIONS: dict[str, Callable[[Climate], np.ndarray]] = {
    "outside_temperature": lambda c: 0.7 * c["temperature"] - 2 + c.sample_noise(1.5, 8),
    "outside_humidity": lambda c: (
        78 - 3 * (c["outside_temperature"] - c["outside_temperature"].mean()) + c.sample_noise(6)
    ).clip(15, 99),
    "radiation": lambda c: (np.sin((c.hours - 6) * np.pi / 12) * (550 + c.sample_noise(120))).clip(0),
    "wind_speed": lambda c: np.abs(2.5 + c.sample_noise(1.5, 6) + c.sample_noise(0.5, 0.3)),
    "heating_setpoint": lambda c: c.build_schedule(-1, 2),
    "ventilation_setpoint": lambda c: c.build_schedule(3, 6),
    "co2": lambda c: (620 - 0.3 * c["radiation"] + c.sample_noise(50)).clip(340),
    "temperature_max": lambda c: c["temperature"] + 0.3 + np.abs(c.sample_noise(0.4, 0.3)),
    "temperature_min": lambda c: c["temperature"] - 0.3 - np.abs(c.sample_noise(0.4, 0.3)),
    "humidity_max": lambda c: (c["humidity"] + 1.5 + np.abs(c.sample_noise(2, 0.3))).clip(max=100),
    "humidity_min": lambda c: c["humidity"] - 1.5 - np.abs(c.sample_noise(2, 0.3)),
    "outside_humidity_max": lambda c: (c["outside_humidity"] + 3).clip(max=100),
    "outside_max": lambda c: c["outside_temperature"] + 0.3 + np.abs(c.sample_noise(0.3, 0.3)),
    "outside_min": lambda c: c["outside_temperature"] - 0.3 - np.abs(c.sample_noise(0.3, 0.3)),
    "soil": lambda c: 0.6 * c.apply_lag("temperature", 6) + 0.4 * c["temperature"].mean() - 1.5 + c.sample_noise(0.1),
    "water": lambda c: c.apply_lag("temperature", 14) - 2.5 + c.sample_noise(0.15),
    "leaf": lambda c: c["temperature"] - 1 + 0.004 * c["radiation"] + c.sample_noise(0.3),
    "pipe": lambda c: (45 - 0.05 * c["radiation"] + c.sample_noise(6)).clip(c["temperature"] + 1, 75),
    "cpu": lambda c: 0.8 * c["temperature"] + 30 + c.sample_noise(1.5, 0.2),
    "box": lambda c: c.apply_lag("temperature", 0.7) + 3 + 0.008 * c["radiation"] + c.sample_noise(0.2),
    "dew_point": _apply_psychrometric(psychrometrics.compute_dew_point),
    "outside_dew_point": _apply_psychrometric(psychrometrics.compute_dew_point, "outside_"),
    "wet_bulb": _compute_wet_bulb,
    "outside_wet_bulb": lambda c: _compute_wet_bulb(c, "outside_"),
    "heat_index": lambda c: 1.1 * c["temperature"] - 3.94 + 0.026 * c["humidity"],
    "wind_chill": lambda c: c["outside_temperature"] - 0.7 * c["wind_speed"],
    "vpd": _apply_psychrometric(psychrometrics.compute_vapour_pressure_deficit),
    "vapour_pressure": _apply_psychrometric(psychrometrics.compute_vapour_pressure),
    "absolute_humidity": _apply_psychrometric(psychrometrics.compute_absolute_humidity),
    "humidity_deficit": lambda c: c["absolute_humidity"] * (100 / c["humidity"] - 1),
    "humidity_setpoint": lambda c: np.where(c["radiation"] > 5, 75.0, 85.0),
    "soil_moisture": lambda c: 62 - 0.5 * ((c.hours + 15) % 36) + c.sample_noise(0.4),
    "gust": lambda c: 1.5 * c["wind_speed"] + 0.5 + np.abs(c.sample_noise(0.8, 0.2)),
    "direction": lambda c: (220 + c.sample_noise(70)) % 360,
    "pressure": lambda c: 1011 + c.sample_noise(6, 24),
    "rain": lambda c: (c.sample_noise(0.5) - 0.6).clip(0),
    "rain_sum": lambda c: c.accumulate_daily(c["rain"]),
    "net_radiation": lambda c: 0.65 * c["radiation"] - 45 + c.sample_noise(10),
    "soil_heat_flux": lambda c: 0.12 * c.apply_lag("radiation", 2) - 14 + c.sample_noise(2),
    "longwave": lambda c: 300 + 3 * c["outside_temperature"] + c.sample_noise(20),
    "radiation_sum": lambda c: c.accumulate_daily(c["radiation"]) * c.step_seconds / 1e4,
    "radiation_index": lambda c: c["radiation"],  # Scaled into a light sensor's counts, which are not radiation.
    "par": lambda c: 1.45 * c["radiation"],
    "lux": lambda c: 75 * c["radiation"],
    "uv": lambda c: c["radiation"] / 120,
    "voltage": lambda c: 3.9 - 0.001 * c.hours + c.sample_noise(0.02),
    "battery": lambda c: 96 - 0.05 * c.hours,
    "signal": lambda c: -70 + c.sample_noise(4, 0.2),
    "opening": lambda c: (12 * (c["temperature"] - np.quantile(c["temperature"], 0.6))).clip(0, 100),
    "screen": lambda c: np.where(c["radiation"] > 20, 0.0, 100.0),
    "switch": lambda c: (c["opening"] > 5).astype(float),
    "ph": lambda c: 6 + c.sample_noise(0.15, 8),
    "ec": lambda c: 2.2 + c.sample_noise(0.2, 8),
    "noise": lambda c: c.sample_noise(1),
    "row": lambda c: np.arange(1.0, len(c.hours) + 1),
}
