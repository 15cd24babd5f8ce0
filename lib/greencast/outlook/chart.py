"""Chart geometry for the pages' SVG. Matplotlib would double a forecast's start-up time and memory."""

from datetime import datetime
from typing import Any

import numpy as np

from greencast.models.pretrained.risks import RISKS
from greencast.outlook.formatting import format_time
from greencast.outlook.report_data import ReportData

LEFT, RIGHT, TOP, BOTTOM = 28, 294, 8, 150  # Within a view box of 300 × 184, which is a narrow phone's width.
PAST_HOURS = 24


def compute_chart(report: ReportData, target: str) -> dict[str, Any]:
    """Return the SVG paths, ticks and hourly readouts of the chart of `target`, in view-box coordinates."""
    units, hourly = report.units, report.main.hourly
    history = report.hourly_data.get_series(target)
    past = units.convert_value(history[-PAST_HOURS:].astype(float), target)
    columns = [target, f"{target}_lower", f"{target}_upper"]
    predicted, lower, upper = (units.convert_value(hourly[name].to_numpy(), target) for name in columns)
    alternative = predicted[:0]
    if report.alternative:
        alternative = units.convert_value(report.alternative.hourly[target].to_numpy(), target)
    times = report.hourly_data.times[len(history) - len(past) : len(history) + len(hourly)].to_pydatetime().tolist()
    all_values = np.r_[past, lower, upper, alternative]
    low, high = np.nanmin(all_values), np.nanmax(all_values)
    step = next((size for size in [0.5, 1, 2, 5, 10, 20] if high - low <= 4 * size), 50)
    ticks = step * np.arange(np.floor(low / step), max(np.ceil(high / step), np.floor(low / step) + 1) + 1)
    x_values = np.linspace(LEFT, RIGHT, len(times)).round(1).tolist()
    future_x = x_values[len(past) :]

    bottom_value, top_value = ticks[[0, -1]].tolist()

    def to_y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * float(value - bottom_value) / (top_value - bottom_value), 1)

    def build_path(positions: list[float], values: np.ndarray) -> str:
        """A NaN ends the subpath; "h0" keeps an isolated point visible."""
        points = zip(positions, values.tolist(), np.isnan(np.r_[np.nan, values][:-1]), strict=True)
        return " ".join(f"M{x},{to_y(y)} h0" if is_start else f"L{x},{to_y(y)}" for x, y, is_start in points if y == y)

    symbol = units.get_symbol(target)
    spec = "z.1f" if target == "temperature" else "z.0f"
    risks = [risk for risk in RISKS if RISKS[risk][0] == target]
    limits = {risk: units.convert_value(getattr(report.thresholds, risk), target) for risk in risks}
    readouts = ["no reading" if np.isnan(value) else f"measured {value:{spec}} {symbol}" for value in past]
    for median, minimum, maximum in zip(predicted, lower, upper, strict=True):
        readouts.append(f"{median:{spec}} {symbol} ({minimum:{spec}} to {maximum:{spec}})")
    return {
        "box": {"left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM},
        "past": build_path(x_values[: len(past)], past),
        "forecast": build_path(x_values[len(past) - 1 :], np.r_[past[-1], predicted]),
        "alternative": build_path(future_x[: len(alternative)], alternative),
        "interval": build_path(future_x + future_x[::-1], np.r_[upper, lower[::-1]]),
        "origin": x_values[len(past) - 1],
        "y_ticks": [(to_y(tick), f"{tick:zg}") for tick in ticks],
        "x_ticks": _build_time_ticks(times, x_values),
        "thresholds": [(to_y(y), risk, f"{y:.3g}") for risk, y in limits.items() if ticks[0] <= y <= ticks[-1]],
        "readouts": [f"{format_time(time)}: {readout}" for time, readout in zip(times, readouts, strict=True)],
    }


def _build_time_ticks(times: list[datetime], x_values: list[float]) -> list[tuple[float, str, str]]:
    """Return (x, hour label, day label) at midnight and noon. A label that would overflow the box is empty."""
    return [
        (x, f"{time.hour}h" if x < RIGHT - 7 else "", f"{time:%a} {time.day}" if time.hour and x < RIGHT - 20 else "")
        for index, (x, time) in enumerate(zip(x_values, times, strict=True))
        if time.hour % 12 == 0 and (index == 0 or time.hour != times[index - 1].hour)
    ]
