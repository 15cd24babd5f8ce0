import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import greencast
from greencast.errors import InputError
from greencast.site import site_schema
from greencast.site.site_file import load_minimal_config, parse_site_config
from greencast.site.site_recovery import find_values
from tests.services.conftest import load_summaries, read_all_files

URL = "https://ntfy.example/s3cret"


def parse_text(directory, text):
    (path := directory / "site.toml").write_text(text)
    return parse_site_config(path, load_minimal_config(path))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("locaton = [1, 2]", "key locaton: There is no such key. Is it location?"),
        ("location = [100, 2]", "key location: "),
        ('hours = "24"', "key hours: It should be a whole number"),
        ('notify = "ntfy.sh/s3cret"', "key notify: The address to notify should be"),
        ('notify = "$NO_SUCH_VARIABLE"', "NO_SUCH_VARIABLE is not set"),
        ("format = 2", "key format: It is newer"),
        ('[[house]]\nname = "a"\n[[house]]\nname = "b"\ncrop = "rice"', "key house[2].crop: crop should be one of"),
        ('[[house]]\nname = "a"\ncold = 40', "key house[1].cold: A cold limit of 40"),
        ('[[house]]\nname = "a"\n[[house]]\nname = "a"', "key house[1].name: Each house needs a name of its own"),
        ('[[house]]\nname = "a"\nlocation = [1, 2]', "belongs at the top"),
        ('[[house]]\nname = "a"\nentities = { temperature = "sensor.a" }', "[home_assistant]"),
        ("crop = tomato", "line 2"),
        ("format = 2\nnew_key = 1", "key format: It is newer"),
        ('date_order = "x"', "key date_order: date_order should be dmy"),
        ("heat = 95", "Pass fahrenheit = true."),
        ("heat = true", "key heat: It should be a number."),
        ('location = "52,03 s3cret"', "key location: The location should be"),
        ("location = 5", "key location: It should be text in quotes or a list."),
        ("notify = ntfy.example/s3cret", "line 2"),
        ('notify = "$ntfy.example/s3cret"', "key notify: A $ should precede"),
        ('"ntfy.example/s3cret" = 1', "There is no such key"),
        ('out = "~no-such-user/www"', "key out: It starts with ~"),
        ('name = "a"', "key name: It belongs under a line [[house]]"),
        ('[house]\nname = "a"', "key house: It should be a list of tables, each under a line [[house]]"),
        ("house = [1]", "key house[1]: It should be a table"),
        ("[[house]]\nfiles = [1]", "key house[1].files: It should be text in quotes or a list of text in quotes"),
        ('[[house]]\nentities = { temprature = "a.b" }', "key house[1].entities.temprature: There is no such key. Is"),
        ('[home_assistant]\ntoken = "s3cret"', "key home_assistant.token: There is no such key"),
        ('home_assistant = "s3cret"', "key home_assistant: It should be a table"),
    ],
)
def test_site_file_error_names_its_key(command, text, message):
    Path("site.toml").write_text(f'files = "a.csv"\n{text}')
    output = command("run site.toml", 2)
    assert message in output and "s3cret" not in output


def test_invalid_site_file_marks_pages_and_notifies(command, make_readings, start_server):
    server = start_server()
    make_readings().to_csv("log-1.csv")
    Path("site.toml").write_text(header := f'files = "log-*.csv"\nnotify = "{server.url}/topic"\n')
    command("run site.toml")
    Path("site.toml").write_text(header + "hours = 100")
    command("run site.toml", 2)
    assert "key hours" in server.requests[0].body and "failed" in next(iter(load_summaries("outlook").values()))
    assert "out of date" in Path("outlook/index.html").read_text()


def test_house_inherits_top_level_keys_unless_it_sets_them(tmp_path):
    text = 'files = "a.csv"\ncrop = "lettuce"\ncold = 41\nunit = "F"\nfahrenheit = true\nlocation = "52, 4"\n'
    text += '[[house]]\nname = "a"\n[[house]]\nname = "b"\ncold = 50.0\nfiles = ["b.csv"]\nwhat_if = { heating = 9 }'
    site = parse_text(tmp_path, text)
    first, second = site.houses
    assert (first.thresholds.cold, second.thresholds.cold, second.thresholds.heat) == (5, 10, 25)
    assert (first.files, second.files) == ([tmp_path / "a.csv"], [tmp_path / "b.csv"])
    assert (first.what_if, second.what_if, second.options.unit) == ({}, {"heating": 5}, "F")
    assert site.location == (52, 4) and site.output_directory == tmp_path / "outlook" and not site.detect_houses


@pytest.mark.parametrize(
    ("template", "encoding"),
    [
        ('crop = tomato\nout = "www é"\nnotify = "{}" # phone', "utf-8"),
        ('out = "www é"\nnotify = "{}"', "utf-16"),
        ('out = "www é"\r\nnotify = "{}"\r\n', "cp1252"),
        ('out = ["www é"]\nnotify = [\n"{}",\n]', "utf-8-sig"),
        ('output = "www é"\nNotfy = "{}"', "utf-8"),
        ('[[house]]\nname = "a"\nout = "www é"\nnotify = "{}"', "utf-8"),
        ('out = "www é"\n[notify]\nurl = "{}"', "utf-8"),
        ("out = www é # pages\nnotify = {}", "utf-8"),
        ("out = “www é”\nnotify: “{}”", "utf-8"),
        ('about the site\nout = "www é\n# notify = "https://old.example/a"\nnotify = "{}', "utf-8"),
        ('out = "www é"\nnotify = "{}"\nnotify = "https://other.example/a"', "utf-8"),
    ],
)
def test_minimal_config_is_recovered_from_invalid_file(tmp_path, template, encoding):
    (path := tmp_path / "site.toml").write_bytes(f'files = "a.csv"\n{template.format(URL)}'.encode(encoding))
    site = load_minimal_config(path)
    assert site.output_directory == tmp_path / "www é" and site.channel.url == URL
    with pytest.raises(InputError) as raised:
        parse_site_config(path, site)
    assert "s3cret" not in raised.value.message


def test_no_valid_key_is_taken_for_misspelling():
    tables = [site_schema.SiteTable, site_schema.HouseTable, site_schema.HomeAssistantTable, site_schema.EntitiesTable]
    keys = {key for table in tables for key in table.model_fields}
    content = "\n".join(f'{key} = "{key}"' for key in keys).encode()
    assert (find_values(content, "out"), find_values(content, "notify")) == (["out"], ["notify"])


@given(
    st.lists(st.sampled_from([b"out=", b"notify=", b'"', b"~x", b"$", b"http://[", b"\\u0000", b"\n"]) | st.binary())
)
def test_minimal_config_never_raises(tmp_path_factory, fragments):
    (path := tmp_path_factory.getbasetemp() / "fuzzed.toml").write_bytes(b"".join(fragments))
    assert load_minimal_config(path).houses == []


@pytest.mark.parametrize(("line", "encoding"), [("crop = tomato", "utf-8"), ("", "utf-16"), ("hour = 24", "utf-8")])
def test_typo_is_reported_in_message_json_and_page(make_readings, start_server, tmp_path, line, encoding):
    server = start_server()
    make_readings().to_csv(tmp_path / "east.csv")
    text = f'files = "east.csv"\nout = "www"\nnotify = "{server.url}/s3cret"\n'
    (path := tmp_path / "site.toml").write_text(text)
    greencast.run(path)
    path.write_text(f"{line}\n{text}", encoding)
    with pytest.raises(InputError, match=r"site\.toml"):
        greencast.run(path)
    (request,) = server.requests
    assert "site.toml" in request.body and "site.toml" in load_summaries(tmp_path / "www")["east"]["failed"]["message"]
    assert "site.toml" in (tmp_path / "www/east/report.html").read_text()
    assert "s3cret" not in read_all_files(tmp_path / "www")


@pytest.mark.parametrize("directory_name", ["kas [noord]", "what?", "a*[!b]"])
def test_pattern_is_expanded_under_directory_with_glob_characters(make_readings, tmp_path, directory_name):
    (logs := tmp_path / directory_name / "logs").mkdir(parents=True)
    (tmp_path / "whats/logs").mkdir(parents=True)
    make_readings().to_csv(tmp_path / "whats/logs/other.csv")
    make_readings(mean=6).to_csv(logs / "east.csv")
    (logs.parent / "site.toml").write_text('files = "logs/*.csv"')
    result = greencast.run(logs.parent / "site.toml")
    assert list(load_summaries(logs.parent / "outlook")) == ["east"] and "Cold" in result.page.read_text()


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("kas [noord]/*.csv", ["1.csv", "2.csv", "log [a] 1.csv"]),
        ("~/[12].csv", ["1.csv", "2.csv"]),
        ("*/log [a] *.csv", ["log [a] 1.csv"]),
        ("{root}/kas [noord]/../kas*/?.csv", ["1.csv", "2.csv"]),
        ("kas [noord]/*.txt", ["*.txt"]),
    ],
)
def test_pattern_may_contain_literal_brackets(tmp_path, monkeypatch, pattern, expected):
    (directory := tmp_path / "kas [noord]").mkdir()
    monkeypatch.setenv("HOME", str(directory))
    for name in ["2.csv", "1.csv", ".hidden.csv", "log [a] 1.csv"]:
        (directory / name).touch()
    site = parse_text(tmp_path, f'files = "{pattern.format(root=tmp_path)}"')
    assert [path.resolve() for path in site.houses[0].files] == [directory / name for name in expected]


def test_init_writes_private_file_whose_examples_are_valid(command, make_readings):
    name = 'a "b" \\ [c] {d}'
    make_readings().to_csv(f"{name}.csv")
    command(f"init '{name}.csv'")
    path = Path("site.toml")
    assert path.stat().st_mode & 0o777 == 0o600
    text = path.read_text()
    assert tomllib.loads(text)["house"][0]["files"] == [f"{name}.csv"]
    for key in ["location", "notify", "hours", "cold", "what_if"]:
        text = text.replace(f"# {key} =", f"{key} =")
    site = parse_text(Path(), text)
    assert site.location and site.channel and site.houses[0].thresholds.cold == 10 and site.houses[0].what_if


def test_forecast_imports_neither_pydantic_nor_tomlkit(make_readings, tmp_path):
    make_readings().to_csv(tmp_path / "a.csv")
    script = "import sys; from greencast.cli import main; status = main(['forecast', 'a.csv', '--out', 'out']); "
    script += "sys.exit(status or any(name in sys.modules for name in ['pydantic', 'tomlkit', 'requests']))"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.DEVNULL).returncode == 0
