"""Renders self-contained HTML pages. All text from the user's file is escaped."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import jinja2
import pandas as pd

from greencast.models.pretrained.hourly import TARGETS
from greencast.outlook import alerts, formatting, overview, text
from greencast.outlook.chart import compute_chart
from greencast.outlook.report_data import ReportData

INDEX_NAMES = ["index.html", "greencast.html"]  # The second is used if the user has a page of the first name.
_BANNER = re.compile(r"(<body[^>]*>)(?:<p id=\"failed\".*?</p>)?", re.DOTALL)
_CURRENT_SECTION = re.compile(r"<!--current-->.*?<!--/current-->", re.DOTALL)  # What is untrue once out of date.


@cache
def _create_environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader("greencast.outlook")
    options = {"autoescape": True, "trim_blocks": True, "lstrip_blocks": True, "auto_reload": False}
    environment = jinja2.Environment(loader=loader, **options)  # type: ignore[arg-type]
    modules = {"text": text, "formatting": formatting, "alerts": alerts, "overview": overview}
    environment.globals.update(modules, compute_chart=compute_chart)
    return environment


def render_report(report: ReportData, index_name: str | None = None) -> str:
    """Render a house's page, with a link to `index_name` in the parent directory."""
    targets = [target for target in TARGETS if target in report.main.hourly]
    template = _create_environment().get_template("report.html")
    return template.render(report=report, targets=targets, issued_at=report.issued_at, index_name=index_name)


def render_overview(houses: Mapping[str, ReportData | overview.Failure], issued_at: pd.Timestamp) -> str:
    """Render the index page. The keys of `houses` are directory names."""
    return _create_environment().get_template("overview.html").render(houses=houses, issued_at=issued_at)


def render_failure(previous_html: str | None, house: str, message: str, index_name: str | None = None) -> str:
    """Return `previous_html` without its alerts, or an empty page for `house`, under a banner that shows `message`."""
    environment = _create_environment()
    html = previous_html or environment.get_template("base.html").render(heading=house, index_name=index_name)
    banner = environment.get_template("failed.html").render(message=message, is_stale=bool(previous_html))
    return _BANNER.sub(lambda match: match[1] + banner, _CURRENT_SECTION.sub("", html), count=1)


def load_own_page(path: Path) -> str | None:
    """Return the page at `path`, or None if it is unreadable or greencast did not write it."""
    try:
        html = path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return None
    return html if "<title>Greenhouse outlook: " in html[:400] and "by greencast" in html else None
