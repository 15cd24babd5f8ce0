import psychrolib
import pytest

from greencast import psychrometrics


@pytest.mark.parametrize("temperature", [12, 20, 30, 45])
@pytest.mark.parametrize("humidity", [50, 75, 100])
def test_moist_air_equals_psychrolib(temperature, humidity):
    psychrolib.SetUnitSystem(psychrolib.SI)
    deficit = psychrolib.GetSatVapPres(temperature) * (1 - humidity / 100) / 1000
    assert psychrometrics.compute_vapour_pressure_deficit(temperature, humidity) == pytest.approx(deficit, rel=0.004)
    dew_point = psychrolib.GetTDewPointFromRelHum(temperature, humidity / 100)
    assert psychrometrics.compute_dew_point(temperature, humidity) == pytest.approx(dew_point, abs=0.05)
