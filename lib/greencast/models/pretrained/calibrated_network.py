"""The pretrained network with one house's calibration and fine-tuning: from hourly data to a distribution."""

from typing import Any, NamedTuple

import numpy as np

from greencast.models.pretrained import calibration, chronos, fine_tuning, inference
from greencast.models.pretrained.distribution import MEDIAN, Distribution, enforce_quantile_constraints
from greencast.models.pretrained.hourly import MAX_HORIZON_HOURS, MEAN, TARGETS, WEATHER, has_enough_history
from greencast.models.pretrained.inference import ForecastInputs
from greencast.models.pretrained.network_inputs import QUANTILE_LEVELS
from greencast.models.pretrained.postprocessing import widen_tails_after_level_shift

# By horizon. Chronos-2 is much less accurate in the first hours, so its weight rises from 0 to 0.5.
CHRONOS_WEIGHTS = 0.5 * (1 - 0.7 ** np.arange(MAX_HORIZON_HOURS))


class CalibratedNetwork(NamedTuple):
    interval_scales: tuple[float, ...] = (1.0, 1.0)  # One factor per target.
    tuning: tuple[dict[str, Any], ...] = ()  # Results of `tune_readout`, with "target" and the covariate mode, "told".

    def forecast(self, inputs: ForecastInputs, use_chronos: bool = False) -> Distribution:
        """Return the distribution at each origin of `inputs`; `use_chronos` blends it with Chronos-2's."""
        hourly, origins, future_covariates, partial_hour, _ = inputs
        readouts = [readout for readout in self.tuning if readout["kept"]]
        output = inference.run_network(inputs, with_features=bool(readouts))
        quantiles = output.quantiles
        if readouts:
            quantiles = quantiles + _compute_readout_shifts(inputs, output, readouts)[..., None, None]
        # The scales are fitted without future covariates. On validation sites they did not transfer to other hours.
        is_history_only = np.isnan(future_covariates).all(axis=-1)[..., None, None, None]
        quantiles = np.where(is_history_only, calibration.scale_quantiles(quantiles, self.interval_scales), quantiles)
        if use_chronos:
            chronos_inputs = (
                chronos.ChronosInputs.from_hourly(hourly.values[: origin + 1], covariates)
                for origin, covariates in zip(origins, future_covariates, strict=True)
            )
            chronos_quantiles = [chronos.predict_quantiles(item, QUANTILE_LEVELS.tolist()) for item in chronos_inputs]
            quantiles = blend_with_chronos(quantiles, np.stack(chronos_quantiles))
        quantiles = widen_tails_after_level_shift(np.sort(quantiles), hourly, origins, partial_hour)
        is_valid = has_enough_history(hourly.values[:, : len(TARGETS), MEAN])[origins, None, :, None, None]
        quantiles = np.where(is_valid, enforce_quantile_constraints(quantiles, partial_hour), np.nan)
        return Distribution(hourly, origins, quantiles, quantiles[:, :, :, MEAN, MEDIAN])


def _compute_readout_shifts(
    inputs: ForecastInputs, output: inference.NetworkOutput, readouts: list[dict[str, Any]]
) -> np.ndarray:
    """Apply each readout only where it was validated: in the first 24 hours, and in its own covariate mode."""
    is_known = ~np.isnan(inputs.future_covariates)
    has_weather = is_known[..., : len(WEATHER)].any(axis=-1)
    has_setpoints = is_known[..., len(WEATHER) :].any(axis=-1)
    is_eligible = ~has_setpoints & (np.arange(is_known.shape[1]) < fine_tuning.HORIZON_HOURS)
    features = fine_tuning.build_readout_features(output, inputs.hour_of_day)
    shifts = np.zeros(output.quantiles.shape[:3])
    for readout in readouts:
        mask = is_eligible & (has_weather == (readout["told"] == "weather"))
        shifts[..., TARGETS.index(readout["target"])] += mask * (features @ readout["coefficients"])
    return shifts * fine_tuning.compute_half_widths(output.quantiles)


def blend_with_chronos(quantiles: np.ndarray, chronos_quantiles: np.ndarray) -> np.ndarray:
    """Average with Chronos-2's (origins, horizons, TARGETS, levels) of the mean; shift lows and highs equally."""
    shift = CHRONOS_WEIGHTS[: quantiles.shape[1], None, None] * (chronos_quantiles - quantiles[:, :, :, MEAN])
    return quantiles + np.nan_to_num(shift)[:, :, :, None]
