"""Each crop's risk thresholds. docs/outlook.md gives their sources."""

from math import inf, isfinite

from greencast.errors import InputError, Parameter, suppress_traceback
from greencast.models.pretrained.risks import Thresholds

CROPS = {
    "tomato": Thresholds(heat=30.0, cold=12.0),
    "cucumber": Thresholds(heat=32.0, cold=16.0),
    "pepper": Thresholds(heat=30.0, cold=16.0),
    "lettuce": Thresholds(heat=25.0, cold=2.0),
    "strawberry": Thresholds(heat=30.0, cold=2.0),
    "frost": Thresholds(heat=inf, cold=2.0, humid=inf),
}
# In °C and %. A value in °C above its range was probably meant in °F, and one in °F below it in °C.
PLAUSIBLE_RANGES = {"heat": (10, 60), "cold": (-8, 28), "humid": (1, 99.99)}


@suppress_traceback
def thresholds(
    crop: str = "tomato",
    *,
    heat: float | None = None,
    cold: float | None = None,
    humid: float | None = None,
    fahrenheit: bool = False,
) -> Thresholds:
    """Return the thresholds of `crop` in °C and %. `heat`, `cold` (°F with `fahrenheit`) and `humid` override them."""
    if (name := str(crop).strip().lower()) not in CROPS:
        raise InputError(t"{Parameter('crop')} should be one of {', '.join(CROPS)}; got {crop!r}.")
    overrides = {}
    for risk, value in {"heat": heat, "cold": cold, "humid": humid}.items():
        if value is None:
            continue
        if isinstance(value, bool | str) or not hasattr(value, "__float__") or not isfinite(value):
            raise InputError(t"{Parameter(risk)} should be a number; got {value!r}.")
        overrides[risk] = round((value - 32) / 1.8, 6) if fahrenheit and risk != "humid" else float(value)
        low, high = PLAUSIBLE_RANGES[risk]
        if risk == "humid" and not low < value <= high:
            raise InputError(t"{Parameter(risk)} should be a percentage between 1 and 100; got {value:g}.")
        if not (low if fahrenheit else -50) <= overrides[risk] <= high:
            unit = "°F" if fahrenheit else "°C"
            hint = t"°C? Convert it" if fahrenheit else t"°F? Pass {Parameter('fahrenheit', True)}"
            raise InputError(t"A {risk} limit of {value:g} {unit} makes no sense for a greenhouse. Is it in {hint}.")
    result = CROPS[name]._replace(crop=name, **overrides)
    if result.cold >= result.heat:
        values = f"{result.cold:g} and {result.heat:g} °C"
        raise InputError(t"{Parameter('cold')} should be below {Parameter('heat')}; they are {values}.")
    return result
