"""Random greenhouses: construction and equipment parameters, by kind."""

from greencast.simulation.physics import HouseParameters
from greencast.simulation.sampling import Sampler

KIND_PROBABILITIES = {
    "computer-controlled glass": 0.36,
    "simply heated": 0.11,
    "pad and fan": 0.14,
    "tunnel": 0.16,
    "solar house": 0.06,
    "hobby box": 0.07,
    "indoor unit": 0.10,
}


def sample_house(kind: str, rng: Sampler) -> HouseParameters:
    """Sample the parameters of a house whose `kind` is a key of KIND_PROBABILITIES."""
    house = HouseParameters(
        heat_capacity=rng.sample_log_uniform(1e4, 4.5e4),
        storage_capacity=rng.sample_log_uniform(1e5, 1e6),
        coupling=rng.sample_log_uniform(1.5, 12),
        storage_fraction=rng.uniform(0.05, 0.3),
        cover_loss=rng.uniform(3.5, 9),
        sky_loss=rng.uniform(0, 35),
        height=rng.uniform(2.5, 6.5),
        leakage=rng.sample_log_uniform(1.5e-4, 2.5e-3),
        wind_effect=rng.uniform(0.03, 0.3),
        condensation=rng.sample_log_uniform(4e-4, 3e-3),
        sorption=rng.sample_log_uniform(3e-5, 3e-3),
        heating_power=0.0,
        vent_capacity=rng.sample_log_uniform(0.005, 0.08),
        vent_band=rng.sample_log_uniform(1.5, 10),
        vent_band_slope=rng.sample_or_zero(0.3, 0, 0.5),
        vent_humidity_gain=rng.sample_log_uniform(0.002, 0.03),
        fog_rate=rng.sample_log_uniform(0.01, 0.12),
    )
    match kind:
        case "computer-controlled glass":
            house = house._replace(
                heat_capacity=rng.sample_log_uniform(1.5e4, 6e4),
                leakage=rng.sample_log_uniform(1e-4, 1e-3),
                vent_capacity=rng.sample_log_uniform(0.015, 0.08),
                vent_band=rng.sample_log_uniform(1, 6),
                vent_band_slope=rng.uniform(0.05, 0.7),
            )
            return _add_heater(house, rng, rng.sample_log_uniform(130, 400), is_on_off=False)
        case "simply heated":
            house = house._replace(vent_stages=int(rng.choice([0, 0, 1, 3])))
            return _add_heater(house, rng, rng.sample_log_uniform(30, 300), is_on_off=rng.sample_bernoulli(0.6))
        case "pad and fan":
            house = house._replace(
                pad_efficiency=rng.sample_or_zero(0.85, 0.45, 0.88),
                vent_capacity=rng.sample_log_uniform(0.02, 0.09),
                vent_stages=int(rng.choice([0, 2, 3, 4])),
                vent_band=rng.sample_log_uniform(1.5, 7),
                wind_effect=rng.uniform(0.03, 0.12),
                cooling_power=rng.sample_or_zero(0.08, 100, 400),
            )
            return _add_heater(house, rng, rng.sample_or_zero(0.85, 90, 400), is_on_off=rng.sample_bernoulli(0.6))
        case "solar house":
            return house._replace(
                heat_capacity=rng.sample_log_uniform(8e3, 2.5e4),
                storage_capacity=rng.sample_log_uniform(5e5, 2e6),
                coupling=rng.sample_log_uniform(4, 10),
                cover_loss=rng.uniform(3, 6),
                leakage=rng.sample_log_uniform(1e-4, 6e-4),
                vent_capacity=rng.sample_log_uniform(0.003, 0.02),
            )
        case "tunnel":
            house = house._replace(heat_capacity=rng.sample_log_uniform(6e3, 3e4))
            return house._replace(vent_capacity=rng.sample_log_uniform(0.002, 0.05))
        case "hobby box":
            house = house._replace(
                heat_capacity=rng.sample_log_uniform(4e3, 2.5e4),
                height=rng.uniform(1, 2.5),
                cover_loss=rng.uniform(6, 20),
                vent_capacity=rng.sample_log_uniform(0.002, 0.04),
            )
            return _add_heater(house, rng, rng.sample_or_zero(0.25, 30, 200), is_on_off=True)
        case "indoor unit":
            house = house._replace(
                cover_loss=rng.sample_log_uniform(0.7, 20),
                leakage=rng.sample_log_uniform(3e-5, 2e-3),
                height=rng.uniform(1, 3),
                storage_fraction=rng.uniform(0, 0.2),
                vent_capacity=rng.sample_or_zero(0.3, 0.001, 0.01),
                cooling_power=rng.sample_or_zero(0.65, 60, 250),
                coil_drop=rng.uniform(4, 14),
            )
            return _add_heater(house, rng, rng.sample_or_zero(0.65, 40, 300), is_on_off=rng.sample_bernoulli(0.3))
    return house


def _add_heater(house: HouseParameters, rng: Sampler, power: float, is_on_off: bool) -> HouseParameters:
    lag = rng.sample_log_uniform(300, 900 if is_on_off else 2000)
    return house._replace(
        heating_power=power,
        heating_lag=lag,
        heating_gain=rng.sample_log_uniform(0.5, 2.2) * house.heat_capacity / (lag + 400),
        integral_time=rng.sample_log_uniform(1500, 20_000) if rng.sample_bernoulli(0.8) else 1e9,
        feedforward=rng.sample_or_zero(0.8, 0.4, 1.0),
        hysteresis=rng.sample_log_uniform(0.15, 1) * is_on_off,
    )
