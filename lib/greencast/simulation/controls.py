"""Random control inputs for a house: setpoints and their changes, screens, lamps, vents, irrigation and failures."""

import numpy as np

from greencast.psychrometrics import compute_absolute_humidity
from greencast.simulation.climates import DAY_STEPS, HOUR_STEPS
from greencast.simulation.physics import BoundaryConditions
from greencast.simulation.sampling import Sampler
from greencast.simulation.weather import WeatherSeries, filter_low_pass, sample_ar1_noise


class ControlSampler:
    """Samples the inputs of one `kind` of house over `weather`. `has_plans` adds large setpoint changes."""

    def __init__(self, kind: str, weather: WeatherSeries, rng: Sampler, has_plans: bool) -> None:
        self.kind, self.weather, self.rng, self.has_plans = kind, weather, rng, has_plans
        self.is_automated, self.is_indoor = kind == "computer-controlled glass", kind == "indoor unit"
        self.is_passive = kind in ("tunnel", "solar house", "hobby box")
        self.steps, self.days = len(weather.wind), len(weather.wind) // DAY_STEPS
        self.hour = np.arange(self.steps) % DAY_STEPS / HOUR_STEPS
        self.light = filter_low_pass(weather.radiation, rng.sample_log_uniform(2, 10))  # The controller's input.
        self.change_rate = rng.sample_log_uniform(*(0.03, 1.2) if self.is_automated else (0.005, 0.3))
        self.noise_scale = rng.sample_log_uniform(0.15, 1) if self.is_indoor else 1
        self.change_scale = rng.sample_log_uniform(0.4, 2)

    def sample_conditions(self) -> BoundaryConditions:
        rng, weather = self.rng, self.weather
        setpoints = self._sample_setpoints()
        opening_limits = self._sample_opening_limits()
        insulation = self._sample_insulation()
        darkness = 1 - (self.light / rng.uniform(100, 400)).clip(max=1)
        has_limit = rng.sample_bernoulli(0.75 if self.is_automated else 0.12)
        has_fog = rng.sample_bernoulli(0.4 if self.is_automated else 0.12)
        humidity_limit = rng.uniform(74, 93) + self._sample_schedule(rng.normal(0, 4), 2.5) if has_limit else 200
        absorbed = self._sample_solar_gain() * (1 - insulation) + self._sample_lamp_power()
        min_heating = darkness * (rng.uniform(0, 40) + self._sample_offset(8)).clip(0)
        vapour = compute_absolute_humidity(weather.temperature, weather.humidity)
        return BoundaryConditions(
            *(weather.temperature, vapour, absorbed, weather.wind, weather.clearness, *setpoints, *opening_limits),
            min_heating=min_heating * (self.is_automated and rng.sample_bernoulli(0.4)),
            heater_enabled=~rng.sample_events(self.steps, 0.012 / DAY_STEPS, 2 * HOUR_STEPS, 40 * HOUR_STEPS),
            humidity_limit=humidity_limit,
            fog_setpoint=rng.uniform(45, 80) + self._sample_offset(4) if has_fog else 0,
            insulation=insulation,
            leaf_area=self._sample_leaf_area(),
            wetness=self._sample_wetness(),
            exchange_factor=np.exp(self._sample_drift(0.05, 2, 60) + self._sample_noise(0.15, 0.3)),
        )

    def _sample_noise(self, scale: float, hours: float) -> np.ndarray:
        return self.noise_scale * scale * sample_ar1_noise(self.steps, hours * HOUR_STEPS, self.rng)

    def _sample_drift(self, min_scale: float, min_hours: float, max_hours: float) -> np.ndarray:
        scale = self.rng.sample_log_uniform(min_scale, 0.35)
        return self._sample_noise(scale, self.rng.sample_log_uniform(min_hours, max_hours))

    def _sample_offset(self, scale: float, rate: float = 0.15) -> np.ndarray:
        """Return one setting's offset from its initial value at each step."""
        return self.rng.sample_jumps(self.steps, rate * self.change_rate / DAY_STEPS, scale * self.change_scale)

    def _sample_schedule(self, day_offset: float, scale: float) -> np.ndarray:
        """Return a daily piecewise-linear curve, `day_offset` higher by day, whose 7 knots jump by about `scale`."""
        rng = self.rng
        solar_time = self.weather.solar_time.reshape(self.days, DAY_STEPS)
        ramp = rng.sample_log_uniform(0.5, 4) if self.is_automated else rng.sample_log_uniform(0.05, 2.5)
        rise, fall = np.full(self.days, rng.uniform(2, 9)), np.full(self.days, rng.uniform(15.5, 20.5))
        if rng.sample_bernoulli(0.55 if self.is_automated else 0.15):
            rise = (solar_time > -1).argmax(axis=1) / HOUR_STEPS + rng.uniform(-3, 1.5)
            fall = 24 - (solar_time[:, ::-1] < 1).argmax(axis=1) / HOUR_STEPS + rng.uniform(-2, 1)
        noon, dusk = (rise + fall) / 2 + rng.uniform(-1, 2), fall + rng.sample_log_uniform(0.05, 2.5)
        times = np.stack([rise - 1.5, rise, rise + ramp, noon, fall, dusk, dusk + rng.uniform(0.5, 4)], axis=1)
        levels = np.array([0, scale * rng.sample_or_zero(0.12, -3, 1), day_offset, day_offset, day_offset, 0, 0])
        for knots, low, high in [([3, 4], -1, 3), ([4], -2, 2), ([5], -4, 0.5), ([6], -2, 1)]:
            levels[knots] += scale * rng.sample_or_zero(0.5 if self.is_automated else 0.15, low, high)

        def sample_knot_jumps(rate: float, jump_scale: float, knot_groups: list[list[int]]) -> np.ndarray:
            jumps = np.zeros((self.days, 7))
            for knots in knot_groups:
                jumps[:, knots] += rng.sample_jumps(self.days, rate * self.change_rate, jump_scale)[:, None]
            return jumps

        levels = levels + sample_knot_jumps(0.25, scale * self.change_scale, [[2, 3, 4], [0, 1, 5, 6]])
        levels += sample_knot_jumps(0.06, scale * self.change_scale, [[knot] for knot in range(7)])
        levels += rng.normal(0, scale * rng.sample_log_uniform(0.05, 0.8) * rng.sample_bernoulli(0.25), (self.days, 1))
        times = times + sample_knot_jumps(0.1, 0.8, [[0, 1, 2], [4, 5, 6]]) + 24 * np.arange(self.days)[:, None]
        schedule = np.interp(np.arange(self.steps) / HOUR_STEPS, np.maximum.accumulate(times.ravel()), levels.ravel())
        return schedule + self._sample_offset(scale, 0.25)

    def _sample_setpoints(self) -> tuple[np.ndarray, np.ndarray]:
        rng = self.rng
        is_precise = self.is_automated or self.is_indoor
        night = rng.uniform(12, 22) if is_precise else rng.uniform(4, 21)
        heating = night + self._sample_schedule(rng.sample_or_zero(0.8, 0, 6 if self.is_automated else 9), 1)
        heating += rng.sample_or_zero(0.2, -0.1, 0.1) * (np.arange(self.steps) / DAY_STEPS - self.days / 2)
        heating += rng.normal(0, 2.5) * rng.sample_events(self.steps, 0.05 * self.change_rate / DAY_STEPS, 24, 600)
        if self.has_plans:
            all_day, nightly = (rng.sample_jumps(self.steps, 0.15 / DAY_STEPS, 2.2, persistence=0.4) for _ in range(2))
            is_night = np.abs(self.hour - 12.5) > 6.5
            heating += all_day + nightly * filter_low_pass(1.0 * is_night, rng.sample_log_uniform(1, 12))
        boost = (self.light / rng.uniform(250, 700)).clip(max=1)
        if self.is_automated:  # The setpoint rises with the light, and at night with the last 24 hours' radiation.
            heating += rng.sample_or_zero(0.5, 0, 4) * boost
            sums = np.cumsum(self.weather.radiation)
            last_day = (sums - np.r_[np.zeros(DAY_STEPS), sums[:-DAY_STEPS]]) / DAY_STEPS
            night_weight = filter_low_pass(1.0 * (np.abs(self.weather.solar_time) > 1), 8)
            heating += rng.sample_or_zero(0.3, 0, 2.5) * ((last_day - last_day.mean()) / 80).clip(-1, 1) * night_weight
        if self.is_passive:
            return np.minimum(heating, 12), rng.uniform(18, 33) + self._sample_offset(2)
        deadband = rng.sample_log_uniform(0.4, 4) if is_precise else rng.sample_log_uniform(1.5, 10)
        deadband += self._sample_schedule(rng.sample_or_zero(0.4, -1, 3), 0.6) + rng.sample_or_zero(0.3, 0, 3) * boost
        deadband += self.has_plans * rng.sample_jumps(self.steps, 0.12 / DAY_STEPS, 2, persistence=0.4)
        ventilation = heating + np.maximum(deadband, 0.2)
        if rng.sample_bernoulli(0.25):  # The vents have a separate thermostat.
            ventilation = np.maximum(heating + 0.5, np.quantile(ventilation, 0.8) + self._sample_offset(1.5))
        return heating, ventilation

    def _sample_opening_limits(self) -> tuple[np.ndarray, np.ndarray]:
        rng, weather = self.rng, self.weather
        is_enabled = ~rng.sample_events(self.steps, 0.004 / DAY_STEPS, 2 * HOUR_STEPS, 30 * HOUR_STEPS)
        if not self.is_passive:
            minimum = rng.sample_or_zero(0.4, 0, 0.1) * (weather.temperature / 12).clip(0, 1)
            return minimum + 0.3 * rng.sample_events(self.steps, 0.01 / DAY_STEPS, 3, 80), 1.0 * is_enabled
        initial = rng.sample_or_zero(0.45, -0.1, 0.7)
        jumps = rng.sample_jumps(self.steps, rng.sample_log_uniform(0.01, 0.2) / DAY_STEPS, 0.2)
        minimum = (initial + jumps).clip(0, 1) ** 2
        if rng.sample_bernoulli(0.5):
            return minimum, np.maximum(minimum, is_enabled * rng.sample_bernoulli(0.7))
        # Manual venting: at similar hours on most bright days, and wider in warm weather.
        jitter = rng.sample_log_uniform(0.1, 1.5)
        start, end = (rng.uniform(*hours) + rng.normal(0, jitter, self.days) for hours in [(7, 11), (15, 20)])
        is_opened = rng.random(self.days) > rng.sample_or_zero(0.6, 0, 0.3)
        is_opened &= weather.clearness.reshape(self.days, -1)[:, 100:160].mean(axis=1) > rng.uniform(0, 0.5)
        is_open = is_opened.repeat(DAY_STEPS) & (self.hour > start.repeat(DAY_STEPS))
        is_open &= self.hour < end.repeat(DAY_STEPS)
        return (np.maximum(minimum, (0.3 + (weather.temperature - 8) / 20).clip(0.1, 1) * is_open),) * 2

    def _sample_insulation(self) -> np.ndarray:
        """Return the effect of an energy screen, or of a solar house's thermal blanket."""
        rng = self.rng
        is_solar = self.kind == "solar house"
        if not rng.sample_bernoulli(0.85 if self.is_automated or is_solar else 0.12):
            return np.zeros(self.steps)
        is_dark = self.light < rng.sample_log_uniform(5, 200)
        if is_solar:
            closing_time = rng.uniform(0.7, 0.95) + rng.normal(0, 0.05, self.days)
            is_dark = np.abs(self.weather.solar_time) > closing_time.repeat(DAY_STEPS)
        is_cold = filter_low_pass(self.weather.temperature, HOUR_STEPS) < rng.uniform(6, 25) + self._sample_offset(2)
        return filter_low_pass(1.0 * (is_dark & is_cold), 3) * rng.uniform(*(0.55, 0.85) if is_solar else (0.25, 0.6))

    def _sample_solar_gain(self) -> np.ndarray:
        """Return the absorbed sunlight in W/m², after orientation, shadows, shading screens and whitewash."""
        rng, weather = self.rng, self.weather
        shadow = rng.sample_or_zero(0.3, 0, 0.7) * np.exp(-(((weather.solar_time - rng.uniform(-1, 1)) / 0.25) ** 2))
        direct = (1 + rng.uniform(-0.5, 0.5) * weather.solar_time.clip(-1, 1)) * (1 - shadow)
        shading = rng.sample_or_zero(0.45, 0.2, 0.6) * ((self.light - rng.uniform(300, 800)) / 60).clip(0, 1)
        whitewash = np.exp(rng.sample_jumps(self.steps, 0.004 / DAY_STEPS, 0.3))
        aspect = 1 + (direct - 1) * weather.clearness
        return rng.uniform(0.35, 0.8) * weather.radiation * aspect * (1 - shading) * whitewash

    def _sample_lamp_power(self) -> np.ndarray:
        rng = self.rng
        probability = 0.9 if self.is_indoor else 0.6 if self.is_automated else 0.03 if self.is_passive else 0.15
        if not rng.sample_bernoulli(probability):
            return np.zeros(self.steps)
        start = rng.uniform(0, 7 if rng.sample_bernoulli(0.7) else 24)
        jitter = rng.normal(0, rng.sample_or_zero(0.2, 0, 2), self.days).repeat(DAY_STEPS)
        elapsed_hours = (self.hour - start - self._sample_offset(1, 0.1)) % 24
        is_on = elapsed_hours < rng.uniform(8, 19) + self._sample_offset(1) + jitter
        is_on &= self.light < rng.sample_log_uniform(100, 900)
        is_on &= ~rng.sample_events(self.steps, 0.01 / DAY_STEPS, 24, 900)
        return filter_low_pass(rng.sample_log_uniform(15, 130) * is_on * np.exp(self._sample_offset(0.15, 0.1)), 1)

    def _sample_leaf_area(self) -> np.ndarray:
        growth = self.rng.uniform(-0.01, 0.06) * np.arange(self.steps) / DAY_STEPS
        initial = self.rng.sample_log_uniform(0.05 if self.is_passive else 0.1, 5)
        area = initial * np.exp(growth + self.rng.sample_jumps(self.steps, 0.02 / DAY_STEPS, 0.4, persistence=1))
        return area / (1 + area / 4) * np.exp(self._sample_drift(0.04, 6, 100))

    def _sample_wetness(self) -> np.ndarray:
        rng = self.rng
        hours = rng.uniform(6, 19) + rng.normal(0, rng.sample_log_uniform(0.05, 2), self.days)
        days = np.flatnonzero(rng.random(self.days) < rng.sample_log_uniform(0.1, 2))
        irrigation = np.zeros(self.steps)
        irrigation[(DAY_STEPS * days + HOUR_STEPS * hours[days].clip(0, 23)).astype(int)] = rng.sample_bernoulli(0.55)
        decay = rng.sample_log_uniform(1, 30) * HOUR_STEPS
        return 1e-4 + rng.sample_log_uniform(5e-5, 1.5e-3) * decay * filter_low_pass(np.r_[0, irrigation[1:]], decay)
