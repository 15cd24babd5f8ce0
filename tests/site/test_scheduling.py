"""The examples of docs/scheduling.md, with their paths moved to a temporary directory."""

import configparser
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.services.conftest import load_summaries


@pytest.fixture
def blocks(root):
    text = (root / "docs/scheduling.md").read_text()
    names = ["setup", "secrets", "service", "timer", "cron"]
    return dict(zip(names, re.findall(r"```\w+\n(.*?)```", text, re.DOTALL), strict=True))


def test_service_user_owns_default_output_directory(blocks):
    unit = configparser.ConfigParser()
    unit.read_string(blocks["service"])
    service = unit["Service"]
    site_file = Path(service["ExecStart"].split()[-1])
    assert site_file.parent == Path("/var/lib", service["StateDirectory"]) and f"--out {site_file}" in blocks["setup"]
    assert f". {service['EnvironmentFile']};" in blocks["cron"] and service["ExecStart"] in blocks["cron"]


@pytest.mark.skipif(not shutil.which("timeout", path=os.defpath), reason="the cron line needs coreutils")
def test_cron_line_loads_secrets_and_writes_readable_pages(blocks, make_readings, start_server, tmp_path):
    server = start_server()
    make_readings(mean=6).to_csv(tmp_path / "east.csv")
    (tmp_path / "site.toml").write_text('files = "east.csv"\nnotify = "$GREENCAST_NOTIFY"')
    secrets = blocks["secrets"].replace("https://ntfy.sh", server.url)
    (tmp_path / "secrets").write_text(secrets.replace("NOTIFY_TOKEN=''", "NOTIFY_TOKEN='tk_$a'"))
    line = blocks["cron"].split(maxsplit=6)[-1].replace("/opt/greencast/bin/", f"'{sys.executable}' -m ")
    line = re.sub(r"/(etc|var/lib)/greencast", f"'{tmp_path}'", line)
    environment = {"PATH": os.defpath, "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    subprocess.run(line, shell=True, check=True, env=environment, umask=0o077)
    (request,) = server.requests
    assert request.headers["Authorization"] == "Bearer tk_$a" and request.body.startswith("east: Cold")
    assert list(load_summaries(tmp_path / "outlook")) == ["east"]
    assert (tmp_path / "outlook/index.html").stat().st_mode & 0o777 == 0o644
