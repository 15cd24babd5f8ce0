"""One record per known variable: its unit, physical bounds, role and normalisation."""

from typing import Literal, NamedTuple


class Variable(NamedTuple):
    """`centre`, `scale` and `min_scale` normalise the pretrained network's inputs; changing them needs new weights."""

    unit: str
    bounds: tuple[float, float]  # A reading outside them is a sensor fault.
    role: Literal["target", "weather", "setpoint", "sensor"]
    centre: float = 0.0
    scale: float = 1.0
    min_scale: float = 0.0


DEFAULT_BOUNDS = (-90.0, 1e6)
VARIABLES = {
    "temperature": Variable("°C", (-50.0, 70.0), "target", 20, 8, 0.08),
    "humidity": Variable("%", (0.01, 105.0), "target", 75, 18, 0.3),
    "outside_temperature": Variable("°C", (-70.0, 60.0), "weather", 12, 10, 0.2),
    "outside_humidity": Variable("%", (0.01, 105.0), "weather", 75, 20, 0.8),
    "radiation": Variable("W/m²", DEFAULT_BOUNDS, "weather", 150, 250, 3),
    "wind_speed": Variable("m/s", (0.0, 250.0), "weather", 3, 2.5, 0.1),
    "cloud_cover": Variable("%", DEFAULT_BOUNDS, "weather", 55, 35, 3),
    "heating_setpoint": Variable("°C", (-10.0, 45.0), "setpoint", 18, 6),
    "ventilation_setpoint": Variable("°C", (-10.0, 60.0), "setpoint", 22, 6),
    "co2": Variable("ppm", (100.0, 9_000.0), "sensor"),
    "net_longwave": Variable("W/m²", (-500.0, 500.0), "sensor"),
    "pipe": Variable("°C", (-20.0, 130.0), "sensor"),
}


def find_variable(column: str) -> Variable | None:
    """Return the record whose name `column` starts with, as `pipe_low` does with `pipe`; None if there is none."""
    return next((variable for name, variable in VARIABLES.items() if column.startswith(name)), None)


def list_variables(role: str) -> tuple[str, ...]:
    """Return the names of the variables with this `role`, in the order of the pretrained network's inputs."""
    return tuple(name for name, variable in VARIABLES.items() if variable.role == role)
