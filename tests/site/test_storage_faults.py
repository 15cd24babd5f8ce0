"""Alerts are delivered, and no page stays green, whatever the state of the output directory."""

import errno
import os
import resource
import signal
import sqlite3
import stat
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import greencast
from greencast.site import archive
from tests.site.conftest import make_weeks

WARM, FROZEN = make_weeks(), make_weeks(mean=2)
INVALID_ROW = "INSERT INTO periods VALUES ('log', '2022-03-30T09:00:00', '', '?', '?')"


def list_subjects(sent):
    return {(alert.kind, alert.level) for alert in sent}


@contextmanager
def forbid_new_files(site, monkeypatch):
    """Make the output directory read-only. Permissions do not bind root, so its calls are intercepted too."""
    directories = [site.output_directory, *filter(Path.is_dir, site.output_directory.iterdir())]
    open_path, connect = Path.open, sqlite3.connect

    def open_existing(path, mode="r", *arguments, **options):
        if "w" in mode and path.is_relative_to(site.output_directory):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        return open_path(path, mode, *arguments, **options)

    def connect_read_only(path, **options):
        if path == site.archive_path:
            return connect(f"{path.as_uri()}?mode=ro", uri=True)
        return connect(path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_existing)
        patch.setattr(sqlite3, "connect", connect_read_only)
        for directory in directories:
            directory.chmod(0o500)
        try:
            yield
        finally:
            for directory in directories:
                directory.chmod(0o700)


@pytest.mark.parametrize("damage", ["overwritten", "truncated", "newer", "invalid row"])
def test_unusable_archive_is_reported_once_and_left_unmodified(site, damage):
    site.run(WARM, "03-31 02:00")
    intact = site.archive_path.read_bytes()
    if damage in ("newer", "invalid row"):
        with closing(sqlite3.connect(site.archive_path)) as database, database:
            database.execute("PRAGMA user_version = 99" if damage == "newer" else INVALID_ROW)
    else:
        site.archive_path.write_bytes(b"not a database" * 20 if damage == "overwritten" else intact[:5000])
    damaged = site.archive_path.read_bytes()
    sent = site.run(FROZEN, "03-31 03:00")
    assert {("cold", "now"), ("data", "now")} <= list_subjects(sent)
    assert "cannot be used" in site.result.unsaved[0] and site.result.unsaved[0] in site.load_page().text
    assert site.load_summary()["risks"]["cold"] == "now" and site.archive_path.read_bytes() == damaged
    assert not site.run(FROZEN, "03-31 04:00")
    site.archive_path.write_bytes(intact)
    assert [alert.message for alert in site.run(FROZEN, "03-31 05:00")] == ["Everything can be saved again."]
    with archive.open_archive(site.archive_path) as database:
        assert database.execute("SELECT count(*) FROM forecasts").fetchone() == (4,)


def test_read_only_directory_delivers_and_marks_pages(site, monkeypatch):
    site.run(WARM, "03-31 02:00")
    assert "box unlikely" in site.load_page().markup
    with forbid_new_files(site, monkeypatch):
        sent = site.run(FROZEN, "03-31 03:00")
        assert not site.run(FROZEN, "03-31 04:00")
    assert {("cold", "now"), ("data", "now")} <= list_subjects(sent)
    assert "cannot be written" in site.load_summary()["failed"]["message"]
    assert "Cold below 12 °C now" in site.load_page().text and site.load_summary()["risks"]["cold"] == "now"
    assert "box unlikely" not in site.load_page().markup + site.load_page("index.html").markup
    assert list_subjects(site.run(FROZEN, "03-31 05:00")) == {("data", "clear")}
    assert "failed" not in site.load_summary()


def test_full_disk_delivers_and_leaves_no_green_page(site):
    site.run(WARM, "03-31 02:00")
    FROZEN[:"2022-03-31 03:00"].to_csv(site.directory / "log.csv")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))  # No file anywhere can be written.
    try:
        result = greencast.run(site.directory / "site.toml", FROZEN[:"2022-03-31 03:00"].index[-1].tz_localize("UTC"))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    (request,) = site.server.requests
    assert "Cold below 12 \\u00b0C now" in request.body and "Messages may repeat" in result.unsaved[0]
    assert "box unlikely" not in site.load_page().markup + site.load_page("index.html").markup


def test_failure_is_delivered_despite_corrupt_archive(site):
    site.run(WARM, "03-31 02:00")
    site.archive_path.write_text("not a database" * 20)
    site.write_settings("crop = tomato")
    for _ in range(2):
        with pytest.raises(greencast.InputError):
            site.run(WARM, "03-31 03:00")
    (request,) = site.server.requests
    assert "The forecast failed" in request.body
    assert "No risk" not in site.load_page("index.html").text and "unlikely" not in site.load_page().text


def test_users_pages_are_never_replaced(site):
    own_page = "<html><body>My nursery, with forecasts by greencast</body></html>"
    site.output_directory.mkdir()
    (site.output_directory / "index.html").write_text(own_page)
    assert not site.run(WARM, "03-31 02:00")
    assert site.result.page.name == "greencast.html" and 'href="../greencast.html"' in site.load_page().markup
    (site.output_directory / "log/outlook.json").unlink()
    (site.output_directory / "log/report.html").write_text(own_page)
    assert "will not replace it" in site.run(WARM, "03-31 03:00")[0].message
    assert site.load_page().markup == site.load_page("index.html").markup == own_page


def test_state_directory_is_private(site):
    site.archive_path.parent.mkdir(0o755, parents=True)
    site.run(WARM, "03-31 02:00")
    assert stat.S_IMODE(site.archive_path.parent.stat().st_mode) == 0o700


def test_unusable_archive_sets_exit_status(command, make_readings, site):
    make_readings().to_csv("house.csv")
    Path("out/.greencast/archive.sqlite").mkdir(parents=True)
    assert "cannot be used" in command("forecast house.csv --out out", 2)
    assert "Tonight" in Path("out/report.html").read_text()
