"""The forecast's components, against pandas, SciPy and closed-form results."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from greencast import Forecaster
from greencast.models.pretrained import calibration, distribution, fine_tuning, network_inputs
from greencast.models.pretrained.calibrated_network import CalibratedNetwork
from greencast.models.pretrained.distribution import Distribution
from greencast.models.pretrained.hourly import HIGH, LAST, LOW, MEAN, SENSORS, HourlyData
from greencast.models.pretrained.network_inputs import QUANTILE_LEVELS


def make_normal_distribution(hourly, origins, horizons, centre=20.0, size=1.0):
    quantiles = np.broadcast_to(
        centre + size * stats.norm.ppf(QUANTILE_LEVELS), (len(origins), horizons, 2, 3, len(QUANTILE_LEVELS))
    )
    return Distribution(hourly, np.array(origins), quantiles, quantiles[:, :, :, MEAN, 4])


def test_hourly_statistics_equal_pandas(house):
    table = house.iloc[7:-5].sample(frac=0.4, random_state=0).sort_index()
    hourly = HourlyData.from_table(table)
    for statistic, name in {MEAN: "mean", LOW: "min", HIGH: "max", LAST: "last"}.items():
        expected = table.reindex(columns=SENSORS).resample("h").agg(name)
        np.testing.assert_allclose(hourly.values[..., statistic], expected[:-1], rtol=1e-6)
        np.testing.assert_allclose(hourly.partial_hour[:, statistic], expected.iloc[-1, :2], rtol=1e-6)


def test_align_covariates_interpolates_weather_and_holds_setpoints():
    times = pd.date_range("2024-01-01", periods=2, freq="h")
    hourly = HourlyData.from_table(pd.DataFrame({"temperature": 20.0}, times))
    weather = pd.DataFrame({"radiation": [0, 60, 0]}, times[0] + pd.to_timedelta([0, 6, 13], "h"))
    setpoints = pd.DataFrame({"heating_setpoint": [16, 20]}, times[0] + pd.to_timedelta([1, 2.5], "h"))
    covariates = hourly.align_covariates(weather, setpoints)
    np.testing.assert_array_equal(covariates[:8, 2], [0, 10, 20, 30, 40, 50, 60, np.nan])
    np.testing.assert_array_equal(covariates[[0, 1, 2, 3, -1], 5], [np.nan, 16, 18, 20, 20])


def test_profile_equals_seasonal_ewma(house):
    values = HourlyData.from_table(house).values[None, :840]
    inputs = network_inputs.build_network_inputs(
        values, np.array([500]), np.full((1, 1, 48, 7), np.nan), np.full((1, 1, 2, 5), np.nan)
    )
    series = pd.Series(values[0, :501, 0, MEAN])
    expected = series.groupby(series.index % 24).transform(lambda days: days.ewm(halflife=2.5).mean())[-24:]
    np.testing.assert_allclose(inputs.to_horizon_layout(inputs.base)[0, 0, :, 0], np.tile(expected, 2), rtol=1e-5)


@pytest.mark.parametrize("threshold", [16.5, 19, 20, 20.4, 22])
def test_exceedance_probability_matches_normal_cdf(threshold):
    quantiles = 20 + stats.norm.ppf(QUANTILE_LEVELS)
    assert distribution.compute_exceedance_probability(quantiles, threshold, LOW) == pytest.approx(
        stats.norm.cdf(threshold - 20), abs=0.01
    )
    assert distribution.compute_exceedance_probability(quantiles, threshold, HIGH) == pytest.approx(
        stats.norm.sf(threshold - 20), abs=0.01
    )


def test_extreme_quantiles_match_multivariate_normal(house):
    lag = np.abs(np.subtract.outer(*[np.arange(14)] * 2))
    correlation = np.where(lag, (1 - distribution.NUGGET) * np.exp(-lag / distribution.CORRELATION_HOURS), 1)
    lows = stats.multivariate_normal(np.full(14, 20), correlation, seed=0).rvs(20_000).min(axis=1)
    forecast = make_normal_distribution(HourlyData.from_table(house), [100], 24)
    actual = forecast.compute_extreme_quantiles("temperature", LOW, slice(3, 17))[0]
    np.testing.assert_allclose(actual[1:-1], np.quantile(lows, QUANTILE_LEVELS[1:-1]), atol=0.15)


@pytest.mark.parametrize("size", [0.8, 1.0, 1.4])
def test_calibration_recovers_true_scale(size):
    times = pd.date_range("2024-01-01", periods=24 * 900, freq="h")
    hourly = HourlyData.from_table(
        pd.DataFrame({"temperature": np.random.default_rng(0).normal(20, size, len(times))}, times)
    )
    backtest = make_normal_distribution(hourly, np.arange(0, 21_000, 24), 24)
    assert calibration.fit_interval_scales(backtest, 1) == (pytest.approx(size, abs=0.04), 1)


@pytest.mark.parametrize(("effect", "is_accepted"), [(1.0, True), (0.0, False)])
def test_readout_is_accepted_only_if_test_error_falls(effect, is_accepted):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(6000, 50))
    residuals = effect * features[:, 0] + rng.normal(size=6000)
    result = fine_tuning.tune_readout(
        fine_tuning.ReadoutSamples(features, np.ones(6000), residuals, np.linspace(0, 60, 6000))
    )
    assert result["kept"] is is_accepted and ("coefficients" in result) is is_accepted
    if is_accepted:
        assert result["coefficients"][0] == pytest.approx(1, abs=0.25) and result["gain"] > 0.2


def test_accepted_readout_shifts_first_day_and_is_saved(house, tmp_path, monkeypatch):
    monkeypatch.setattr(fine_tuning, "MIN_STANDARD_ERRORS", -np.inf)
    monkeypatch.setattr(fine_tuning, "MIN_IMPROVEMENT", -1)
    tuned = Forecaster().fit(house, tune=True)
    assert len(tuned.description["notes"]) == 4 and all("was kept" in note for note in tuned.description["notes"])
    tuned.save(tmp_path)
    untuned = Forecaster().fit(house)
    assert untuned.saved.network == CalibratedNetwork(tuned.saved.network.interval_scales)
    is_shifted = Forecaster.load(tmp_path).predict(house, 48)["predicted"] != untuned.predict(house, 48)["predicted"]
    assert is_shifted.tolist() == ([True] * 24 + [False] * 24) * 2
