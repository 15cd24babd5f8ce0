import pickle

import pandas as pd
import pytest

import greencast
from greencast.errors import InputError, Parameter
from greencast.io.time_columns import NoSuchTimeError

TIMES = pd.date_range("2025-05-13", periods=48, freq="h", name="time")


def test_file_name_that_resembles_a_flag_is_unchanged(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError) as exc_info:
        greencast.read("bay--time.csv")
    assert str(exc_info.value) == exc_info.value.message == "bay--time.csv is not a file."
    assert exc_info.value.parameter is None


def test_header_that_resembles_a_flag_is_unchanged(tmp_path):
    path = tmp_path / "bay--time.csv"
    pd.DataFrame({"--unit temp": 70.0}, TIMES).to_csv(path)
    with pytest.raises(InputError) as exc_info:
        greencast.read(path)
    error = exc_info.value
    assert error.parameter == "unit"
    assert str(error).startswith("bay--time.csv: Column '--unit temp' states no unit")
    assert str(error).endswith("Pass unit='F', unit='K' or unit='C'.")
    assert error.message.startswith("bay--time.csv: Column '--unit temp' states no unit")
    assert error.message.endswith("Pass --unit F, --unit K or --unit C.")


@pytest.mark.parametrize(
    "name", ["time", "temperature", "humidity", "unit", "date_order", "timezone", "sensor", "encoding"]
)
def test_invalid_read_option_is_named_in_the_parameter_field(name):
    with pytest.raises(InputError, match="invalid") as exc_info:
        greencast.read(pd.DataFrame({"temperature": 20.0}, TIMES), **{name: "invalid"})
    assert exc_info.value.parameter == name
    assert f"--{name.replace('_', '-')} " in exc_info.value.message
    assert "--" not in str(exc_info.value)


@pytest.mark.parametrize(
    ("parameter", "python_text", "command_line_text"),
    [
        (Parameter("date_order"), "date_order", "--date-order"),
        (Parameter("date_order", "dmy"), "date_order='dmy'", "--date-order dmy"),
        (Parameter("timezone", "+01:00"), "timezone='+01:00'", "--timezone +01:00"),
        (Parameter("sensor", "Bay 2"), "sensor='Bay 2'", "--sensor 'Bay 2'"),
        (Parameter("replace", True), "replace=True", "--replace"),
        (Parameter("horizon", 0), "horizon=0", "--horizon 0"),
        (Parameter("targets", "co2", "--target"), "targets='co2'", "--target co2"),
    ],
)
def test_parameter_has_a_spelling_for_both_interfaces(parameter, python_text, command_line_text):
    error = InputError(t"Pass {parameter}.")
    assert str(error) == f"Pass {python_text}."
    assert error.message == f"Pass {command_line_text}."
    assert error.parameter == parameter.name


def test_template_applies_conversions_and_format_specs():
    assert str(InputError(t"{'a'!r} is {20.26:.1f}.")) == "'a' is 20.3."


def test_nested_error_keeps_both_spellings_and_the_first_parameter():
    inner_error = InputError(t"Pass {Parameter('unit', 'F')}.")
    hint = t" Check {Parameter('date_order')}."
    error = InputError(t"{'a--unit.csv'}: {inner_error}{hint}")
    assert str(error) == "a--unit.csv: Pass unit='F'. Check date_order."
    assert error.message == "a--unit.csv: Pass --unit F. Check --date-order."
    assert error.parameter == "unit"


@pytest.mark.parametrize("error_class", [InputError, NoSuchTimeError])
def test_error_survives_pickling(error_class):
    error = pickle.loads(pickle.dumps(error_class(t"Pass {Parameter('unit', 'F')}.")))
    assert type(error) is error_class
    assert (str(error), error.message, error.parameter) == ("Pass unit='F'.", "Pass --unit F.", "unit")
    assert InputError(t"a.csv: {error}").message == "a.csv: Pass --unit F."
