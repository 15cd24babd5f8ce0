"""Heat and vapour balances of one well-mixed air volume per m² of floor, with thermal storage and controllers.

    C dT/dt = sun + lamps + heating − cooling − sky − (U + ρc g) (T − T_out) − k (T − T_storage) − L E
    h dx/dt = E − g (x − x_out) − condensation

with g the air exchange, x the vapour density and E the evaporation. Both are integrated by the implicit Euler method.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from greencast.psychrometrics import Values, compute_absolute_humidity

AIR_HEAT_CAPACITY = 1_200.0  # J / (m³ K)
LATENT_HEAT = 2_450.0  # J / g
_MIN_TEMPERATURE, _MAX_TEMPERATURE = -60.0, 80.0
_SATURATION_TABLE = compute_absolute_humidity(np.arange(_MIN_TEMPERATURE, _MAX_TEMPERATURE + 1, 0.01), 100)


class HouseParameters(NamedTuple):
    """The defaults describe a heated glasshouse. Air flows and vapour conductances are in m/s, per m² of floor."""

    heat_capacity: float = 40_000.0  # J / (m² K): air, crop and frame
    storage_capacity: float = 400_000.0  # J / (m² K): soil, floor or a back wall
    coupling: float = 6.0  # W / (m² K), between air and storage
    storage_fraction: float = 0.2  # Of the absorbed radiation, which heats the storage directly.
    cover_loss: float = 6.0  # W / (m² K)
    sky_loss: float = 15.0  # W/m² under a clear sky
    height: float = 5.0  # m
    leakage: float = 0.0004
    wind_effect: float = 0.12  # per m/s
    condensation: float = 0.001
    sorption: float = 0.0  # The vapour conductance of walls and soil.
    heating_power: float = 220.0  # W/m²
    heating_gain: float = 30.0  # W / (m² K)
    heating_lag: float = 900.0  # s
    integral_time: float = 3_600.0  # s
    feedforward: float = 0.7  # The fraction of the heat load supplied at zero error.
    hysteresis: float = 0.0  # °C; above zero, heating is on-off.
    vent_capacity: float = 0.025
    vent_band: float = 5.0  # °C, the proportional band
    vent_band_slope: float = 0.4  # Its increase per °C of inside minus outside temperature.
    vent_stages: float = 0.0  # Above zero, the number of fan stages.
    vent_humidity_gain: float = 0.007  # Opening per percentage point over `humidity_limit`.
    pad_efficiency: float = 0.0
    cooling_power: float = 0.0  # W/m²
    coil_drop: float = 10.0  # °C, air minus cooling coil
    fog_rate: float = 0.0  # g / (m² s)


class BoundaryConditions(NamedTuple):
    """Weather and control inputs. Each is a (steps,) array or a constant."""

    outside_temperature: Values  # °C
    outside_vapour: Values  # g/m³
    absorbed_radiation: Values  # W/m², from the sun and lamps
    wind: Values
    clearness: Values
    heating_setpoint: Values
    ventilation_setpoint: Values
    min_opening: Values = 0.0
    max_opening: Values = 1.0
    min_heating: Values = 0.0  # W/m²
    heater_enabled: Values = 1.0
    humidity_limit: Values = 88.0  # %, above which the vents open
    fog_setpoint: Values = 0.0  # %
    insulation: Values = 0.0  # The fraction of losses that a screen or blanket prevents.
    leaf_area: Values = 2.0  # m² per m²
    wetness: Values = 0.0001  # m/s, the vapour conductance of wet floors
    exchange_factor: Values = 1.0


def simulate_climate(
    house: HouseParameters, conditions: BoundaryConditions, step: float, kernel: Callable[..., None] | None = None
) -> np.ndarray:
    """Return (steps, 4): temperature (°C), humidity (%), vent opening (0 to 1) and heating (W/m²).

    `step` is in seconds. `kernel` is `compute_states` compiled by Numba; without it, Python runs on lists for speed.
    """
    rows = np.stack(np.broadcast_arrays(*conditions), axis=1, dtype=float)
    states = np.empty((len(rows), 4))
    if kernel:
        kernel(HouseParameters(*map(float, house)), rows, step, _SATURATION_TABLE, states)
    else:
        compute_states(house, (row.tolist() for row in rows), step, _SATURATION_TABLE.tolist(), states)
    return states


def compute_states(house: HouseParameters, rows: Any, step: float, saturation_table: Any, states: np.ndarray) -> None:
    def get_saturation(celsius: float) -> float:
        return saturation_table[int(100 * (min(max(celsius, _MIN_TEMPERATURE), _MAX_TEMPERATURE) - _MIN_TEMPERATURE))]

    def clip_fraction(value: float) -> float:
        return min(max(value, 0.0), 1.0)

    temperature = storage = vapour = moisture = heating = integral = opening = 0.0
    is_heating = False
    for index, row in enumerate(rows):
        outside, outside_vapour, absorbed, wind, clearness, setpoint, vent_setpoint, min_opening, max_opening = row[:9]
        min_heating, enabled, humidity_limit, fog_setpoint, insulation, leaf_area, wetness, exchange_factor = row[9:]
        if index == 0:
            temperature = storage = max(setpoint, outside + 2) if house.heating_power else outside + 3
            vapour = 0.75 * get_saturation(temperature)
            moisture = 0.75
        saturation = get_saturation(temperature)
        humidity = 100 * vapour / saturation

        excess = temperature - vent_setpoint
        command = clip_fraction(excess / (house.vent_band + house.vent_band_slope * max(temperature - outside, 0.0)))
        if house.vent_stages:
            command = -(-command * house.vent_stages // 1) / house.vent_stages
        command = min(max(command, min_opening, house.vent_humidity_gain * (humidity - humidity_limit)), max_opening)
        opening += (command - opening) * min(step / 650, 1.0)
        exchange = house.leakage * (1 - insulation) + house.vent_capacity * opening * (1 - 0.8 * insulation)
        exchange *= (0.6 + house.wind_effect * wind) * exchange_factor
        # An evaporative pad cools the inlet air toward its wet-bulb temperature, adding 0.49 g/m³ of vapour per °C.
        outside_saturation = get_saturation(outside)
        pad_cooling = house.pad_efficiency * clip_fraction((opening - 0.2) / 0.2)
        pad_cooling = pad_cooling * (outside_saturation - outside_vapour) / (0.49 + 0.055 * outside_saturation)

        loss = house.cover_loss * (1 - insulation) * (0.85 + 0.04 * wind)
        conductance = leaf_area * (3e-4 + 1.6e-3 * absorbed / (absorbed + 90)) + wetness
        source = leaf_area / (leaf_area + 1) * 6e-5 * absorbed
        source += house.fog_rate * clip_fraction((fog_setpoint - humidity) / 12)
        cooling = clip_fraction(excess / 3) if house.cooling_power else 0.0
        gains = (1 - house.storage_fraction) * absorbed - house.sky_loss * clearness * (1 - insulation)
        gains -= LATENT_HEAT * (conductance * (saturation - vapour) + source) + house.cooling_power * cooling

        error = setpoint - temperature
        if house.hysteresis:
            is_heating = error > house.hysteresis or (is_heating and error > -house.hysteresis)
            demand = house.heating_power * is_heating
        else:
            load = (loss + AIR_HEAT_CAPACITY * exchange) * (setpoint - outside) + house.coupling * (setpoint - storage)
            load -= gains
            integral += house.heating_gain * error * step / house.integral_time
            integral = min(max(integral, 0.0), 0.6 * house.heating_power)
            demand = min(house.feedforward * load + house.heating_gain * error + integral, house.heating_power)
        heating += (max(demand, min_heating) * enabled - heating) * min(step / house.heating_lag, 1.0)

        inertia = house.heat_capacity / step
        air_loss = AIR_HEAT_CAPACITY * exchange
        forcing = inertia * temperature + loss * outside + air_loss * (outside - pad_cooling) + house.coupling * storage
        temperature = (forcing + gains + heating) / (inertia + loss + air_loss + house.coupling)
        storage_flux = house.storage_fraction * absorbed + house.coupling * (temperature - storage)
        storage += step * storage_flux / house.storage_capacity

        saturation = get_saturation(temperature)
        cover_vapour = get_saturation(outside + (0.3 + 0.7 * insulation) * (temperature - outside) - clearness)
        coil_vapour = get_saturation(temperature - house.coil_drop)
        cover = house.condensation * (vapour > cover_vapour)  # `cover` and `coil` are conductances, in m/s.
        coil = house.cooling_power * cooling / (AIR_HEAT_CAPACITY * house.coil_drop) * (vapour > coil_vapour)
        inertia = house.height / step
        forcing = inertia * vapour + (conductance + house.sorption * moisture) * saturation + cover * cover_vapour
        forcing = forcing + coil * coil_vapour + (source + exchange * (outside_vapour + 0.49 * pad_cooling))
        vapour = min(forcing / (inertia + conductance + house.sorption + cover + coil + exchange), saturation)
        moisture += (vapour / saturation - moisture) * step / 50_000
        states[index] = temperature, 100 * vapour / saturation, opening, heating
