"""The report page in a 320-pixel viewport, in Chromium."""

import html
import json
import os
import re
import shutil
import subprocess

import pandas as pd
import pytest

import greencast

PROBE = """
<iframe src="report.html" style="width: 320px; height: 568px; border: 0" onload="
  const page = this.contentDocument, box = item => item.getBoundingClientRect(), chart = page.querySelector('svg');
  const labels = [...chart.querySelectorAll('text')].filter(item => item.textContent).map(box);
  const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
  chart.dispatchEvent(new PointerEvent('pointerdown', {clientX: box(chart).right - 20}));
  const metrics = {
    overflow: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    firstScreen: Math.max(...['.tiles', '.tiles + .box'].map(item => box(page.querySelector(item)).bottom)),
    fontHeight: Math.min(...labels.map(item => item.height)),
    collisions: labels.filter((a, k) => labels.slice(k + 1).some(b => overlap(a, b))).length,
    readout: chart.previousElementSibling.textContent,
    old: page.getElementById('old').hidden ? '' : page.getElementById('old').textContent,
  };
  const table = page.querySelector('table:not(.wide)');
  table.rows[20].scrollIntoView();
  metrics.header = box(table.querySelector('th')).top;
  document.title = JSON.stringify(metrics)"></iframe>
"""


def measure_page(outlook, directory):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not installed")
    outlook.write(directory)
    (directory / "probe.html").write_text(PROBE)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync allow-file-access-from-files hide-scrollbars dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    arguments = [f"--{flag}" for flag in flags.split()] + ["--host-resolver-rules=MAP * ~NOTFOUND"]
    arguments += [f"--user-data-dir={directory / 'profile'}", (directory / "probe.html").as_uri()]
    dom = subprocess.run([chromium, *arguments], capture_output=True, text=True, timeout=120).stdout
    return json.loads(html.unescape(re.search("<title>(.*)</title>", dom)[1]))


@pytest.mark.parametrize(("hours", "days_old"), [(24, 0), (72, 7)])
def test_page_fits_narrow_viewport(make_readings, tmp_path, hours, days_old):
    now = pd.Timestamp.now("UTC") - pd.Timedelta(days=days_old)
    outlook = greencast.forecast(
        make_readings(mean=33, swing=8, ago=24 * days_old), hours=hours, fahrenheit=True, now=now
    )
    metrics = measure_page(outlook, tmp_path)
    assert (
        not metrics["overflow"]
        and metrics["firstScreen"] < 568
        and metrics["fontHeight"] >= 12
        and not metrics["collisions"]
    )
    assert re.fullmatch(r"\w+ \d\d:00: [\d.]+ °F \(.+ to .+\)", metrics["readout"]) and abs(metrics["header"]) <= 1
    assert ("7 days old" in metrics["old"]) if days_old else not metrics["old"]
